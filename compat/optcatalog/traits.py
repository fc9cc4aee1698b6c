"""Each way in which some releases of Keras 2 compute otherwise than the rest, with those releases.

Code that depends on the release asks `era.has(Trait.NAME)`, and never compares versions or eras.
A difference that all of Keras 2 shares needs no trait. The records in tests/behaviours/traits
hold what the real releases gave, and a test holds the ranges to them.
"""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto

Version = tuple[int, ...]


class Line(StrEnum):
    """A series of releases. From 2.4 on, the `keras` package belongs to TensorFlow's line."""

    KERAS = "keras"
    """Standalone Keras, by its own version."""
    TF = "tf"
    """tf.keras, by TensorFlow's version."""


@dataclass(frozen=True)
class Span:
    """The releases of one line from `first` on, up to but without `end`."""

    line: Line
    first: Version = ()
    end: Version = (3,)


def _keras(since: Version = (), before: Version = (3,)) -> Span:
    return Span(Line.KERAS, since, before)


def _tf(since: Version = (), before: Version = (3,)) -> Span:
    return Span(Line.TF, since, before)


# Three generations of tf.keras kept some habits of the standalone Keras that it was copied from.
_EARLY_TF = _tf(before=(1, 13))
_TF1 = _tf(before=(2, 0))
_BEFORE_TRAIN_STEP = _tf(before=(2, 2))
_UP_TO_KERAS22 = _keras(before=(2, 3))
_KERAS23 = _keras(since=(2, 3))


class Part(Enum):
    """What a trait belongs to, and so who must honour it."""

    OPTIMIZER = auto()
    """The optimizers' constructors and maths."""
    MODEL = auto()
    """What a saved model computes. The shims, the converter and the reference all honour it."""
    PROGRAM = auto()
    """How code builds, feeds and steers a model. No file holds that, so it is for the shims."""
    FILES = auto()
    """How files are written and read."""


class Trait(Enum):
    """Each has one sentence on what those releases did, its part, and the releases."""

    def __init__(self, description: str, part: Part, *spans: Span) -> None:
        self.description, self.part, self.spans = description, part, spans

    def holds_in(self, line: Line, version: Version) -> bool:
        return any(span.line is line and span.first <= version < span.end for span in self.spans)

    # Optimizers

    SMALL_EPSILON = (
        "The optimizers' default epsilon is 1e-8, not 1e-7.",
        Part.OPTIMIZER,
        _keras(before=(2, 1, 3)),
    )
    GLOBAL_CLIPNORM = (
        "`clipnorm` limits the norm over all gradients, not that of each.",
        Part.OPTIMIZER,
        _keras(),
    )
    SPARSE_AS_DENSE = (
        "A sparse gradient is treated as a dense one.",
        Part.OPTIMIZER,
        _keras(),
        _tf(before=(1, 14)),
    )
    LR_IGNORED = (
        "`lr=` is accepted and has no effect.",
        Part.OPTIMIZER,
        _tf(since=(2, 11)),
    )

    # Layers

    PENALTY_SUMMED = (
        "An activity penalty is summed over the batch, not averaged.",
        Part.MODEL,
        _keras(),
        _EARLY_TF,
    )
    MASKED_STEPS_IN_BATCH_NORM = (
        "Masked steps count in BatchNormalization's statistics.",
        Part.MODEL,
        _keras(),
        _tf(before=(2, 12)),
    )
    FROZEN_BATCH_NORM_USES_BATCH = (
        "A frozen BatchNormalization normalizes by the batch's statistics in training.",
        Part.MODEL,
        _keras(),
        _TF1,
    )
    DEBIASED_MOVING_AVERAGES = (
        "Moving averages are corrected for their start at zero.",
        Part.MODEL,
        _keras(since=(2, 1, 3), before=(2, 3)),
    )
    SAMPLE_VARIANCE_IN_BATCH_NORM = (
        "The variance that BatchNormalization keeps is scaled by n / (n - 1 - epsilon), and its "
        "fused kernel serves only images with their channels last.",
        Part.MODEL,
        _keras(since=(2, 1, 4)),
    )
    BILINEAR_FROM_CORNER = (
        "Bilinear resizing has no half-pixel offset.",
        Part.MODEL,
        _keras(),
        _tf(before=(1, 15)),
    )
    BIDIRECTIONAL_REPEATS_OUTPUT = (
        "At a masked step, Bidirectional repeats its last output in place of zeros.",
        Part.MODEL,
        _keras(),
        _EARLY_TF,
    )
    MASKED_STEPS_GIVE_STATE = (
        "At a masked step, a recurrent layer gives its first state, not its last output.",
        Part.MODEL,
        _keras(before=(2, 2, 5)),
        _EARLY_TF,
    )
    SOFTMAX_IGNORES_MASK = (
        "The Softmax layer does not leave masked values out.",
        Part.MODEL,
        _keras(),
        _tf(before=(2, 4)),
    )
    ATTENTION_IGNORES_MASKS = (
        "MultiHeadAttention neither uses nor passes on the masks of its inputs.",
        Part.MODEL,
        _tf(before=(2, 10)),
    )
    INNER_PENALTY_ON_MERGED = (
        "The activity regularizer of a layer inside Bidirectional acts on the merged output.",
        Part.MODEL,
        _keras(),
    )
    DROPOUT_AT_EACH_STEP = (
        "An LSTM or GRU that cuDNN could run draws a new mask for its inputs at each step.",
        Part.MODEL,
        _tf(since=(2, 0)),
    )
    DROPOUT_OF_WHOLE_STATE = (
        "With `implementation=2`, one mask of recurrent dropout serves all gates, and a GRU "
        "carries the dropped state on. Later releases switch to `implementation=1`.",
        Part.MODEL,
        _keras(),
        _tf(before=(2, 1)),
    )
    CONTRAST_UNCLIPPED = (
        "RandomContrast does not clip its results to the range from 0 to 255.",
        Part.MODEL,
        _tf(before=(2, 9)),
    )
    CONTRAST_FOR_EACH_IMAGE = (
        "RandomContrast draws a factor for each image, not one for the batch.",
        Part.MODEL,
        _tf(since=(2, 9), before=(2, 12)),
    )
    CROP_FOR_EACH_IMAGE = (
        "RandomCrop draws an offset for each image, not one for the batch.",
        Part.MODEL,
        _tf(since=(2, 10), before=(2, 12)),
    )
    FLIP_FIXED_WHEN_TRACED = (
        "In a traced function, RandomFlip tosses its coins once, and treats all images alike.",
        Part.MODEL,
        _tf(since=(2, 10), before=(2, 12)),
    )
    INVERSE_ADDS_MEAN_FIRST = (
        "`Normalization(invert=True)` adds the mean before it scales.",
        Part.MODEL,
        _tf(since=(2, 10), before=(2, 11)),
    )
    MASK_FOR_EACH_GATE = (
        "LSTM and GRU have `implementation=1` by default, whose dropout differs from gate to gate.",
        Part.PROGRAM,
        _UP_TO_KERAS22,
        _TF1,
    )
    IDENTITY_TILED = (
        "The Identity initializer fills a rectangle with several identity matrices.",
        Part.PROGRAM,
        _keras(since=(2, 2, 1), before=(2, 2, 5)),
    )
    APPLICATIONS_AS_A_PACKAGE = (
        "`keras.applications` has the architectures and weights of `keras_applications`.",
        Part.PROGRAM,
        _keras(),
    )
    HARD_SIGMOID_GATES = (
        "The gates of LSTM and GRU are hard sigmoids by default.",
        Part.PROGRAM,
        _UP_TO_KERAS22,
        _TF1,
    )
    GRU_RESETS_BEFORE = (
        "GRU has `reset_after=False` by default.",
        Part.PROGRAM,
        _keras(),
        _TF1,
    )
    STACKED_STATES_FLAT = (
        "Stacked cells have one flat list of states, not one entry for each cell.",
        Part.PROGRAM,
        _keras(),
        _EARLY_TF,
    )
    INITIAL_STATE_ONLY_AFTER_RESET = (
        "A stateful layer takes its `initial_state` only while its own states are all zeros.",
        Part.PROGRAM,
        _tf(since=(2, 1)),
    )
    NAMES_COUNT_FROM_ONE = (
        "The first unnamed Dense is `dense_1`, not `dense`.",
        Part.PROGRAM,
        _keras(),
    )

    # Layers that a program defines

    SHAPES_AS_TUPLES = (
        "`build` and `compute_output_shape` get tuples, not `tf.TensorShape`s.",
        Part.PROGRAM,
        _keras(),
    )
    DECLARED_OUTPUT_SHAPES = (
        "A layer's output has the shape that it declares, by default that of its input.",
        Part.PROGRAM,
        _keras(),
    )
    ASSIGNABLE_WEIGHT_LISTS = (
        "A layer may assign or append to `trainable_weights`.",
        Part.PROGRAM,
        _keras(),
    )
    INNER_LAYERS_UNTRACKED = (
        "The layers inside a layer train only if it lists their weights.",
        Part.PROGRAM,
        _UP_TO_KERAS22,
        _EARLY_TF,
    )
    VARIABLES_ONLY_IN_ATTRIBUTES = (
        "A layer finds a `tf.Variable` in an attribute, but not in a list or a `tf.Module`.",
        Part.PROGRAM,
        _KERAS23,
    )
    CELLS_BUILT_WITH_CONSTANTS = (
        "A cell's `build` gets the shapes of the constants after that of its input, in a list.",
        Part.PROGRAM,
        _keras(),
        _EARLY_TF,
    )
    TRAINING_IN_KWARGS = (
        "`call(self, x, **kwargs)` is given `training`.",
        Part.PROGRAM,
        _tf(since=(2, 0)),
    )
    TRAINABLE_WEIGHTS_FIRST = (
        "A model's `weights` has the trainable ones first, and `get_weights` goes layer by layer.",
        Part.PROGRAM,
        _keras(),
        _tf(before=(1, 14)),
    )
    GRAPH_MODE = (
        "Programs run in TensorFlow 1's graph without asking for it.",
        Part.PROGRAM,
        _keras(),
        _TF1,
    )

    # Losses

    CLIPPED_CROSSENTROPY = (
        "A cross-entropy always clips the probabilities, and never uses the logits behind them.",
        Part.MODEL,
        _UP_TO_KERAS22,
        _tf(before=(1, 14)),
    )
    LOGITS_FROM_LAST_OP = (
        "A cross-entropy uses logits only if the output's last op is its own softmax or sigmoid. "
        "The softmax activation is no such op on more than two axes.",
        Part.MODEL,
        _KERAS23,
        _tf(since=(1, 14), before=(2, 4)),
    )
    SOFTMAX_LAYER_AS_ACTIVATION = (
        "The Softmax layer is no single op on more than two axes either, so it gives no logits.",
        Part.MODEL,
        _KERAS23,
    )
    LOGITS_ONLY_OF_ACTIVATIONS = (
        "The Softmax layer and the backend's softmax and sigmoid do not keep their logits for a "
        "cross-entropy, so it finds them only in a graph, and only behind its own kind of op.",
        Part.MODEL,
        _keras(),
        _tf(before=(2, 14)),
    )
    HUBER_FOR_EACH_ELEMENT = (
        "`huber_loss` takes no mean over the last axis.",
        Part.PROGRAM,
        _KERAS23,
    )
    HINGE_LABELS_AS_GIVEN = (
        "The hinge losses take a label of 0 as 0, not as -1.",
        Part.MODEL,
        _UP_TO_KERAS22,
        _tf(before=(1, 14)),
    )
    COSINE_AS_MEAN = (
        "The cosine loss is the mean over the last axis, not the sum.",
        Part.MODEL,
        _keras(before=(2, 0, 9)),
    )
    ZERO_WEIGHTS_LEFT_OUT = (
        "Neither masked steps nor samples of weight 0 count in the loss's mean.",
        Part.MODEL,
        _UP_TO_KERAS22,
        _EARLY_TF,
    )
    MASKED_STEPS_IN_LOSS = (
        "Masked steps count as zeros in the loss's mean.",
        Part.MODEL,
        _KERAS23,
        _tf(since=(1, 13), before=(2, 11)),
    )
    LOSS_READS_MASK = (
        "A loss object leaves out the steps that its prediction masks, also outside `fit`.",
        Part.PROGRAM,
        _tf(since=(2, 11)),
    )
    TARGETS_LIKE_OUTPUTS = (
        "A target is fed in its output's type, a flat one as a column, and no axis is dropped.",
        Part.PROGRAM,
        _keras(),
        _TF1,
    )
    ONLY_TRAINED_OUTPUTS = (
        "An output without a loss takes no target and has no metrics.",
        Part.PROGRAM,
        _keras(),
        _BEFORE_TRAIN_STEP,
    )
    LOSS_REDUCED_TO_MEAN = (
        "A loss that is no scalar is averaged before its gradient is taken, not summed.",
        Part.PROGRAM,
        _KERAS23,
    )

    # Metrics and logs

    METRICS_PER_BATCH = (
        "A metric is a function of one batch, whose values are averaged by the batches' sizes.",
        Part.PROGRAM,
        _UP_TO_KERAS22,
        _EARLY_TF,
    )
    SHORT_METRIC_NAMES = (
        "A metric is logged as `acc`, `weighted_acc` or under its function's name.",
        Part.PROGRAM,
        _UP_TO_KERAS22,
        _TF1,
    )
    ACCURACY_BY_LOSS = (
        '`"accuracy"` is chosen by the loss, not by the shapes.',
        Part.PROGRAM,
        _keras(),
        _BEFORE_TRAIN_STEP,
    )
    BINARY_ACCURACY_ROUNDS = (
        "The binary accuracy rounds a prediction, so one of 1.6 matches neither 0 nor 1.",
        Part.PROGRAM,
        _keras(),
    )
    METRIC_NAMES_AT_COMPILE = (
        "`metrics_names` is known from `compile` on, and a name that is taken gets a number.",
        Part.PROGRAM,
        _keras(),
        _BEFORE_TRAIN_STEP,
    )
    BATCH_LOSS_IN_LOGS = (
        "After a batch, the logs hold that batch's loss, not the running mean.",
        Part.PROGRAM,
        _keras(),
        _BEFORE_TRAIN_STEP,
    )
    OUTPUT_LOSSES_BY_BATCH = (
        "In the logged loss of one of several outputs, each batch counts alike whatever its size.",
        Part.PROGRAM,
        _KERAS23,
        _tf(since=(1, 13), before=(2, 2)),
    )
    EPOCH_LOGS_FROM_LAST_STEP = (
        "An epoch's logs are whatever its last step returned.",
        Part.PROGRAM,
        _tf(since=(2, 2), before=(2, 11)),
    )
    LAST_LOSS_OF_GENERATOR = (
        "The loss of an evaluation on a generator is that of its last batch.",
        Part.PROGRAM,
        _KERAS23,
    )
    QUIET_PREDICT = (
        "`predict` shows no progress bar by default.",
        Part.PROGRAM,
        _keras(),
        _tf(before=(2, 9)),
    )

    # Data

    LISTS_HOLD_INPUTS = (
        "A list holds one entry for each input, a flat array is a column, and sparse matrices are "
        "made dense.",
        Part.PROGRAM,
        _keras(),
        _tf(before=(2, 1)),
    )
    SAMPLE_WEIGHT_OVERRIDES_CLASSES = (
        "`class_weight` is ignored beside `sample_weight`, not multiplied with it.",
        Part.PROGRAM,
        _keras(before=(2, 2, 5)),
        _tf(before=(1, 14)),
    )
    CLASS_LABELS_CUT_DOWN = (
        "`class_weight` takes a soft label of 0.9 as class 0. Later releases round it.",
        Part.PROGRAM,
        _tf(since=(2, 2), before=(2, 13)),
    )
    FLAT_CLASS_WEIGHT_IGNORED = (
        "With several outputs, a `class_weight` that names none of them is ignored, not an error.",
        Part.PROGRAM,
        _keras(),
        _tf(before=(2, 2)),
    )
    CLASS_WEIGHTS_IN_VALIDATION = (
        "`class_weight` counts in a `validation_split` too.",
        Part.PROGRAM,
        _keras(),
        _BEFORE_TRAIN_STEP,
    )
    VALIDATION_BATCH_FROM_GENERATOR = (
        "Beside a generator, validation goes in batches as large as the generator's last.",
        Part.PROGRAM,
        _keras(),
        _BEFORE_TRAIN_STEP,
    )
    STEPS_TAKE_WHOLE_ARRAYS = (
        "With a number of steps and no batch size, every step gets the whole arrays.",
        Part.PROGRAM,
        _keras(),
        _TF1,
    )
    SEQUENCE_GOES_ROUND = (
        "A Sequence goes on where the epoch before ended, and is not looked at beforehand.",
        Part.PROGRAM,
        _keras(),
        _tf(before=(2, 1)),
    )
    SHUFFLING_BY_NUMPY = (
        "Arrays are shuffled by NumPy's global generator.",
        Part.PROGRAM,
        _keras(),
        _TF1,
    )
    UNSEEDED_INITIALIZER_REPEATS = (
        "An initializer without a seed gives the same values each time that it is used.",
        Part.PROGRAM,
        _tf(since=(2, 10)),
    )
    IMAGES_TURN_OFF_CENTRE = (
        "`ImageDataGenerator` turns and zooms around a point one pixel off the centre, takes `tx` "
        "for the rows, and stretches an image to the full range before it changes the brightness.",
        Part.PROGRAM,
        _keras(),
        _tf(before=(2, 9)),
    )
    LAST_WINDOWS_LEFT_OUT = (
        "With a `sampling_rate`, `timeseries_dataset_from_array` leaves out the last windows.",
        Part.PROGRAM,
        _tf(before=(2, 13)),
    )
    DECODED_LABELS_TRIMMED = (
        "`K.ctc_decode` gives as many columns as its longest result has, not one for each step.",
        Part.PROGRAM,
        _keras(),
        _tf(before=(2, 3)),
    )
    BEAMS_KEEP_REPEATS = (
        "The beam search of `K.ctc_decode` does not merge a label with the same label after it.",
        Part.PROGRAM,
        _keras(since=(2, 2, 5)),
    )
    SEEDS_FROM_NUMPY = (
        "Initial weights and dropout follow `np.random.seed`, not `tf.random.set_seed`.",
        Part.PROGRAM,
        _keras(),
    )

    # What trains, and callbacks

    MODEL_FLAG_LEAVES_LAYERS = (
        "Setting a model's `trainable` leaves the flags of its layers alone.",
        Part.PROGRAM,
        _keras(),
        _tf(before=(1, 14)),
    )
    MODELS_OWN_UPDATES_IGNORED = (
        "An update that is added to a model, and not to one of its layers, never runs.",
        Part.PROGRAM,
        _keras(),
    )
    STATISTICS_FIXED_AT_FIRST_STEP = (
        "Whose moving statistics are updated is fixed at the first step, not by `compile`.",
        Part.PROGRAM,
        _keras(),
        _tf(before=(1, 14)),
    )
    STOPPING_FROM_BASELINE = (
        "EarlyStopping starts with the baseline as its best.",
        Part.PROGRAM,
        _keras(),
        _tf(before=(2, 5)),
    )
    STOPPING_AFTER_ONE_EPOCH = (
        "EarlyStopping may stop after the first epoch.",
        Part.PROGRAM,
        _keras(),
        _tf(before=(2, 7)),
    )
    STOPPING_RISES_BY_ACC = (
        "EarlyStopping takes any name with `acc` in it as rising, and `auc` as falling.",
        Part.PROGRAM,
        _keras(),
        _tf(before=(2, 7)),
    )
    SIGNED_MIN_DELTA = (
        "EarlyStopping keeps the sign of `min_delta`.",
        Part.PROGRAM,
        _keras(),
    )
    STOPPING_DESPITE_PROGRESS = (
        "EarlyStopping may stop in an epoch that improved, as it does with a patience of 0.",
        Part.PROGRAM,
        _tf(since=(2, 5), before=(2, 12)),
    )

    # Files

    HDF5_UNDER_ANY_NAME = (
        "`save_weights` writes one HDF5 file, whatever its name.",
        Part.FILES,
        _keras(),
    )
    MODELS_ALWAYS_AS_HDF5 = (
        "`save` writes one HDF5 file, whatever its name.",
        Part.FILES,
        _keras(),
        _TF1,
    )
    OPTIMIZER_IN_WEIGHT_FILES = (
        "`load_weights` restores the optimizer from a `.keras` or `.weights.h5` file.",
        Part.FILES,
        _tf(since=(2, 12)),
    )
