"""Where tf-keras differs from an older release, and which of those differences stay."""

import re
from collections.abc import Mapping

from optcatalog.eras import TF215, Era
from optcatalog.traits import Part, Trait

NOT_REPRODUCED: Mapping[Trait, str] = {
    Trait.DEBIASED_MOVING_AVERAGES: "the correction of moving averages",
    Trait.SAMPLE_VARIANCE_IN_BATCH_NORM: "the scale of the moving variance",
    Trait.GRAPH_MODE: "running in TensorFlow 1's graph",
    Trait.TRAINING_IN_KWARGS: "whether `**kwargs` holds `training`",
    Trait.TARGETS_LIKE_OUTPUTS: "the type of the targets",
    Trait.ONLY_TRAINED_OUTPUTS: "outputs without a loss",
    Trait.SHORT_METRIC_NAMES: "the names of the metrics",
    Trait.ACCURACY_BY_LOSS: "the choice of the accuracy",
    Trait.METRIC_NAMES_AT_COMPILE: "`metrics_names` before the first step",
    Trait.BATCH_LOSS_IN_LOGS: "the loss that callbacks get after a batch",
    Trait.OUTPUT_LOSSES_BY_BATCH: "the logged loss of one of several outputs",
    Trait.QUIET_PREDICT: "the progress bar of `predict`",
    Trait.LISTS_HOLD_INPUTS: "how lists are read as data",
    Trait.CLASS_WEIGHTS_IN_VALIDATION: "class weights in a `validation_split`",
    Trait.VALIDATION_BATCH_FROM_GENERATOR: "the size of the validation batches",
    Trait.STEPS_TAKE_WHOLE_ARRAYS: "the batches for a number of steps",
    Trait.SEQUENCE_GOES_ROUND: "where an epoch starts in a Sequence",
    Trait.SHUFFLING_BY_NUMPY: "the seed of the shuffling",
    Trait.STOPPING_FROM_BASELINE: "the baseline of EarlyStopping",
    Trait.STOPPING_AFTER_ONE_EPOCH: "early stopping after the first epoch",
    Trait.STOPPING_RISES_BY_ACC: "the direction that EarlyStopping takes from a name",
    Trait.MODELS_ALWAYS_AS_HDF5: "the format that `save` writes",
    Trait.INITIAL_STATE_ONLY_AFTER_RESET: "the `initial_state` of a stateful layer",
    Trait.INNER_PENALTY_ON_MERGED: "an activity penalty inside Bidirectional",
    Trait.DROPOUT_AT_EACH_STEP: "how often a recurrent layer draws its dropout",
    Trait.DROPOUT_OF_WHOLE_STATE: "which gates share a mask of recurrent dropout",
    Trait.MASK_FOR_EACH_GATE: "which gates share a mask of dropout",
    Trait.CONTRAST_UNCLIPPED: "the range of RandomContrast's results",
    Trait.CONTRAST_FOR_EACH_IMAGE: "how often RandomContrast draws",
    Trait.CROP_FOR_EACH_IMAGE: "how often RandomCrop draws",
    Trait.FLIP_FIXED_WHEN_TRACED: "how often RandomFlip draws",
    Trait.IMAGES_TURN_OFF_CENTRE: "the centre of ImageDataGenerator's transforms",
    Trait.DECODED_LABELS_TRIMMED: "the width of `ctc_decode`'s result",
    Trait.FLAT_CLASS_WEIGHT_IGNORED: "a `class_weight` that names none of several outputs",
}
"""The traits that have no correction, each with what a report calls it."""
_LAYERS: Mapping[Trait, str] = {
    Trait.DEBIASED_MOVING_AVERAGES: "BatchNormalization",
    Trait.SAMPLE_VARIANCE_IN_BATCH_NORM: "BatchNormalization",
    Trait.INNER_PENALTY_ON_MERGED: "Bidirectional",
    Trait.DROPOUT_AT_EACH_STEP: "LSTM|GRU",
    Trait.DROPOUT_OF_WHOLE_STATE: "LSTM|GRU",
    Trait.CONTRAST_UNCLIPPED: "RandomContrast",
    Trait.CONTRAST_FOR_EACH_IMAGE: "RandomContrast",
    Trait.CROP_FOR_EACH_IMAGE: "RandomCrop",
    Trait.FLIP_FIXED_WHEN_TRACED: "RandomFlip",
}
"""The layers that such a trait is about."""


def differences(era: Era) -> frozenset[Trait]:
    """The traits that either the era's release or tf-keras has, and the other has not."""
    return era.traits ^ TF215.traits


def runs_programs_of(era: Era) -> bool:
    """For standalone Keras, tf-keras can compute a saved model but cannot run a whole program."""
    return not era.standalone


def left_as_is(era: Era, config: str) -> list[str]:
    """For a report: what no correction undoes in a model whose config has this text."""
    found = (one for one in differences(era) if one in NOT_REPRODUCED and one.part is Part.MODEL)
    return sorted(NOT_REPRODUCED[one] for one in found if re.search(_LAYERS.get(one, ""), config))
