"""Under the shims, every built-in piece of Keras gives what it gave on four real releases."""

import re
import sys

import keras
import pytest

import optcompat
from optcatalog.api import paths
from optcatalog.api.releases import interface
from optcatalog.api.rows import NotCovered
from optcatalog.eras import ERAS
from tests.sweep import running
from tests.sweep.expressions import paths_in
from tests.sweep.probes import PROBES, TOPICS

ROUNDING = {
    r"activations.selu|categorical_hinge, ONE_HOT, CERTAIN": (
        "Exactly on a kink, Keras 2.2 and 2.3 took the slope of the other side."
    ),
    r"PiecewiseConstantDecay\(\[4, 10\], \[1, |Random(Height|Width).*BYTES": (
        "The values are the same, as floats where they were integers."
    ),
}
"""Differences that pass in silence, each with its reason."""

NOT_FOLLOWED = {
    r"penalty\(layers.Bidirectional": "Standalone Keras trained with it, and did not list it.",
    r"GlobalAveragePooling1D\(\), masked\(EMPTY_ROW|cumprod, EDGES|MeanSquaredError\(\), ROWS\[": (
        "Where some releases gave NaN, this gives 0."
    ),
    r"sparse_top_k_categorical_accuracy": "For a column of labels, Keras 2.3 gave a flat result.",
    r"variety\(layers.ConvLSTM1D.*False": (
        "Called eagerly, ConvLSTM kept the dropout mask of its first call for ever."
    ),
    r"after=tf.nn.softmax": (
        "Outside a step, nothing leads from an eager tensor back to the logits that Keras 2.3 saw."
    ),
}
"""Accidents of old releases that are not brought back. docs/layers.md lists them for users."""

REFUSED = {
    r"BatchNormalization\((axis=)?\[1, 3\]": "takes one axis",
    r"LocallyConnected.*implementation=[23]": "Only `implementation=1`",
    r"'gaussian'|'mitchellcubic'": "Invalid value for argument `interpolation`",
    r"merge_repeated=True": "merge_repeated",
}
"""What is not brought back, each with the words of its error."""


def is_allowed(name, difference):
    if any(re.search(pattern, name) for pattern in ROUNDING | NOT_FOLLOWED):
        return "Error" not in difference
    return any(re.search(pattern, name) and said in difference for pattern, said in REFUSED.items())


@pytest.mark.slow
@pytest.mark.parametrize("topic", TOPICS)
@pytest.mark.parametrize("era", ERAS)
def test_each_probe_gives_what_the_release_gave(era, topic, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with optcompat.install(era):
        root = keras if ERAS[era].standalone else sys.modules["tensorflow"].keras
        found = running.differences(era, root, TOPICS[topic])
    assert {name: how for name, how in found.items() if not is_allowed(name, how)} == {}


@pytest.mark.parametrize("era", ERAS)
def test_each_probe_is_recorded(era):
    assert running.read(era).keys() == PROBES.keys(), "Record them with tests/sweep/record.py."


SWEPT = "activations backend constraints initializers layers losses metrics optimizers.schedules "
SWEPT += "preprocessing regularizers utils"
NO_PROBE = {
    "Base classes and their parts, which tests/behaviours extends.": """
        Constraint Initializer Input InputLayer InputSpec Iterator Layer LearningRateSchedule Loss
        Metric PyDataset Reduction Regularizer SensitivitySpecificityBase Wrapper
    """,
    "They set or tell the state of the process, which tests/surface covers.": """
        batch_set_value clear_session control_dependencies eager enable_tf_random_generator function
        get_session gradients image_dim_ordering is_symbolic_tensor is_tf_random_generator_enabled
        learning_phase learning_phase_scope manual_variable_initialization name_scope placeholder
        set_epsilon set_floatx set_image_data_format set_image_dim_ordering set_learning_phase
        set_session symbolic
    """,
    "They store, fetch, show or look up, and compute nothing.": """
        tokenizer_from_json
        CustomObjectScope GeneratorEnqueuer OrderedEnqueuer Progbar SequenceEnqueuer
        ask_to_proceed_with_overwrite deserialize_keras_object disable_interactive_logging
        enable_interactive_logging func_dump func_load get_custom_objects get_file
        get_registered_name get_registered_object get_source_inputs is_interactive_logging_enabled
        model_to_dot object_list_uid plot_model print_summary register_keras_serializable
        serialize_keras_object validate_file
    """,
    "The old release runs them only on a GPU.": "CuDNNGRU CuDNNLSTM multi_gpu_model",
}


def meaning(path, era):
    """One name for all the aliases of a thing. None for what is refused."""
    end = paths.follow(interface(era).preferred(path), ERAS[era])
    is_refused = isinstance(end.row, NotCovered)
    return (
        None if is_refused else interface("keras3").preferred(end.path).removeprefix("tensorflow.")
    )


def test_each_public_name_has_a_probe():
    public, probed = set(), {None}
    for era in ERAS:
        ran = [PROBES[name] for name, digest in running.read(era).items() if digest is not None]
        probed |= {meaning(path, era) for path in paths_in(ran)}
        names = interface(era)
        modules = {
            m for m in names.modules if m.startswith(tuple(f"keras.{s}" for s in SWEPT.split()))
        }
        public |= {
            meaning(p, era) for p in names if p.rpartition(".")[0] in modules and p not in modules
        }
    excused = {name for names in NO_PROBE.values() for name in names.split()}
    assert sorted(path for path in public - probed if path.rpartition(".")[2] not in excused) == []
