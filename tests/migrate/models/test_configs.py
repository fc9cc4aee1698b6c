"""What a config may not do, what the user's objects add, and what is said about the rest."""

import contextlib
import copy
import json
import re
import shutil
import sys
from pathlib import Path

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorflow.python.util import dispatch, tf_export

import optmigrate
from optcatalog.eras import Release
from optcompat._layers.tf_op import is_allowed
from optmigrate import ModelError, OptmigrateError, SourceError, UnsafeSourceError
from optmigrate._models import build_model, compile_arguments
from optmigrate._models.stock_names import had_layer, had_loss
from optmigrate._saved.limits import CONFIG_DEPTH
from tests.migrate.models.old_models import FOLDER, old_model

MANUAL = Path(__file__).parents[3] / "docs" / "models.md"


def layer(class_name, name="x", **config):
    return {"class_name": class_name, "config": {"name": name, **config}}


def sequential(*layers):
    start = layer("InputLayer", "start", batch_input_shape=[None, 2])
    return {"class_name": "Sequential", "config": {"name": "net", "layers": [start, *layers]}}


def build(*layers, **options):
    return build_model(sequential(*layers), keras_version="2.10.0", **options)


def compiled(training, **options):
    model = build(layer("Dense", units=2)).model
    return compile_arguments(training, model, keras_version="2.10.0", **options)


class Scale(keras.layers.Layer):
    def __init__(self, factor, activation=None, **kwargs):
        super().__init__(**kwargs)
        self.factor, self.activation = factor, keras.activations.get(activation)

    def call(self, x):
        return self.activation(x * self.factor)


def test_a_sequential_of_standalone_keras_gains_no_axis():
    assert old_model("keras2.2.4", "penalties").rebuild().model.input_shape == (None, 3)


def test_a_model_that_needs_optcompat_says_so_and_a_plain_one_does_not():
    notes = build(layer("Activation", activation="hard_sigmoid")).notes
    assert "legacy_hard_sigmoid: `import optcompat`" in notes[0]
    assert old_model("tf2.10.1", "dicts").rebuild().notes == ()


def test_masked_steps_of_a_release_that_the_file_does_not_tell_are_noted():
    def noted(release):
        return any("TensorFlow 2.1" in note for note in old_model(release, "masks").rebuild().notes)

    assert noted("tf1.15.5") and not noted("tf2.4.4")


def test_all_unknown_layers_are_named_at_once():
    wrapped = layer("TimeDistributed", layer=layer("Addons>GroupNorm"))
    with pytest.raises(ModelError, match=r"`Scale`, `Addons>GroupNorm`.*--custom-objects"):
        build(layer("Scale"), wrapped)


def test_one_error_names_everything_that_a_file_needs(tmp_path):
    penalty = {"class_name": "Spread", "config": {}}
    dense = layer("Dense", units=1, activation="cube", kernel_regularizer=penalty)
    schedule = {"class_name": "Warmup", "config": {}}
    optimizer = {"class_name": "Lars", "config": {"name": "Lars", "learning_rate": schedule}}
    source = shutil.copy(FOLDER.parent / "tf210/adam.h5", tmp_path)
    with h5py.File(source, "r+") as file:
        lambda_ = layer("Lambda", "lambda", function=["", None, None])
        file.attrs["model_config"] = json.dumps(sequential(layer("Scale"), dense, lambda_))
        file.attrs["training_config"] = json.dumps({"loss": "dice", "optimizer_config": optimizer})
    with pytest.raises(ModelError) as raised:
        optmigrate.convert(source, tmp_path / "new.keras")
    assert re.findall(r"(\w+) `(\w+)`", raised.value.cause) == [
        *[("layer", "Scale"), ("activation", "cube"), ("regularizer", "Spread")],
        *[("Lambda", "lambda_"), ("loss", "dice"), ("optimizer", "Lars"), ("schedule", "Warmup")],
    ]


@pytest.mark.parametrize(
    ("name", "way_out"),
    [
        ("PruneLowMagnitude", "strip_pruning"),
        ("DenseFeatures", "FeatureSpace"),
        ("KerasLayer", "--target tf-keras"),
    ],
)
def test_layers_of_other_libraries_are_refused_by_name_with_the_way_out(name, way_out):
    with pytest.raises(ModelError, match=f"`{name}`.*{way_out}"):
        build(layer(name, layer=layer("Dense", units=1)))


def test_op_layers_reach_every_function_of_tensorflow_that_only_computes():
    """Keras 2 made an op layer of any exported function that dispatches."""
    exported = {
        tf_export.get_canonical_name_for_symbol(symbol, add_prefix_to_v1_names=True)
        for symbol in tf_export._NAME_TO_SYMBOL_MAPPING.values()
        if hasattr(symbol, dispatch.FALLBACK_DISPATCH_ATTR)
    }
    names = {name.removeprefix("compat.v1.") for name in exported if name and not is_allowed(name)}
    not_for_op_layers = re.compile(
        r"""(raw_ops|io|audio|debugging|ragged|sparse|sets|train|keras|\w*\.?experimental)\..*
          | .*(xla_|rpc_|tpu|mesh|relayout|d_tensor|ragged_|_grad|backprop|check_p|py_func).*
          | case|cond|fold[lr]|scan|tuple|no_op|[Pp]rint|numpy_function|timestamp|fingerprint
          | conv|decode_raw|string_split|edit_distance|quantize_v2|random_index_shuffle
          | audio_microfrontend|random.fixed_unigram_candidate_sampler""",
        re.VERBOSE,
    )
    assert len(exported) > 700
    assert {name for name in names if not not_for_op_layers.fullmatch(name)} == set()


def test_floor_division_of_floats_and_of_sizes():
    x = tf_keras.Input((4,))
    old = tf_keras.Model(x, tf.broadcast_to(x[:, :1] // 0.75, [tf.size(x) // 4, 2]) % 3.0)
    model = build_model(json.loads(old.to_json()), keras_version="2.15.0").model
    rows = np.array([[2.0, 0, 0, 0], [-1.0, 0, 0, 0]], "float32")
    np.testing.assert_array_equal(model(rows), [[2, 2], [1, 1]])


@pytest.mark.parametrize("saved_as", ["Scale", "mine>Scale"])
def test_a_custom_layer_gets_its_config_and_the_old_hard_sigmoid(saved_as):
    saved = layer(saved_as, factor=2.0, activation="hard_sigmoid")
    model = build(saved, custom_objects={"Scale": Scale}).model
    np.testing.assert_allclose(model(np.array([[0.5, 9.0]])), [[0.2 * 1.0 + 0.5, 1.0]])


def cube(x):
    return x**3


def test_a_custom_activation_is_named_and_can_be_given():
    saved = layer("Activation", activation="cube")
    with pytest.raises(ModelError, match="`cube`"):
        build(saved)
    model = build(saved, custom_objects={"cube": cube}).model
    np.testing.assert_allclose(model(np.array([[2.0, 3.0]])), [[8, 27]])


def test_an_unknown_loss_is_named_and_can_be_given():
    with pytest.raises(ModelError, match=r"`quartic`.*--custom-objects"):
        compiled({"loss": "quartic"})
    assert compiled({"loss": "quartic"}, custom_objects={"quartic": max})[0]["loss"] is max


@pytest.mark.parametrize("name", ["dice", "tversky", "categorical_generalized_cross_entropy"])
def test_a_loss_of_the_users_is_not_taken_for_one_that_keras_added_later(name):
    with pytest.raises(ModelError, match=f"`{name}`"):
        compiled({"loss": name})


@pytest.mark.parametrize(
    ("name", "version"),
    [("Attention", "2.2.4"), ("GroupNormalization", "2.4.0"), ("RMSNormalization", "2.15.0")],
)
def test_a_layer_of_the_users_is_not_taken_for_one_that_keras_added_later(name, version):
    with pytest.raises(ModelError, match=f"`{name}`.*--custom-objects"):
        build_model(sequential(layer(name)), keras_version=version)


def test_every_layer_and_loss_of_the_last_keras_2_counts_as_its_own():
    def public(module, base):
        members = (getattr(module, name) for name in dir(module))
        return {m.__name__ for m in members if isinstance(m, type) and issubclass(m, base)}

    last = Release.parse("2.15.0")
    layers = public(tf_keras.layers, tf_keras.layers.Layer)
    losses = public(tf_keras.losses, tf_keras.losses.Loss)
    left = {name for name in layers if not had_layer(last, name)}
    assert left == {"AbstractRNNCell", "DenseFeatures", "Lambda", "Wrapper"}
    assert {name for name in losses if not had_loss(last, name)} == {"Loss"}


def test_an_unknown_metric_is_dropped_with_a_note_and_the_others_keep_their_names():
    wrapped = {"class_name": "MeanMetricWrapper", "config": {"name": "top", "fn": "top_two"}}
    arguments, notes = compiled({"loss": "mse", "metrics": ["f1", "mae", wrapped]})
    assert [metric.name for metric in arguments["metrics"]] == ["mae"]
    assert [re.search("`(.*)` was dropped", note)[1] for note in notes] == ["f1", "top_two"]


def test_the_metric_ce_is_a_crossentropy_or_is_dropped():
    (metric,) = compiled({"loss": "binary_crossentropy", "metrics": ["ce"]})[0]["metrics"]
    assert (type(metric), metric.name) == (keras.metrics.BinaryCrossentropy, "ce")
    arguments, notes = compiled({"loss": "mse", "metrics": ["ce"]})
    assert "metrics" not in arguments and "`ce` was dropped" in notes[0]


def test_lambda_bytecode_is_not_looked_at_unasked():
    saved = layer("Lambda", "scale", function=["not even base64", None, None])
    with pytest.raises(UnsafeSourceError, match=r"`scale` is a Lambda.*--allow-code"):
        build(saved)
    with pytest.raises(UnsafeSourceError):
        build(layer("TimeDistributed", layer=saved))


def test_a_lambda_is_replaced_by_the_function_of_its_name():
    saved = layer("Lambda", "scale", function=["", None, None], arguments={"by": 3.0})
    model = build(saved, custom_objects={"scale": lambda x, by: x * by}).model
    np.testing.assert_allclose(model(np.array([[1.0, 2.0]])), [[3, 6]])


BYTECODE = dict(line.split() for line in (FOLDER / "bytecode.txt").read_text().splitlines())


@pytest.mark.parametrize("python", ["2.7", "3.6", "3.10"])
def test_the_bytecode_of_other_pythons_is_translated(python):
    model = build(layer("Lambda", function=[BYTECODE[python], None, None]), allow_code=True).model
    np.testing.assert_allclose(model(np.array([[1.0, 8.0]])), [[8 / 2 - 1]])


@pytest.mark.parametrize("python", ["3.12", "3.13"])
def test_the_bytecode_of_later_pythons_is_refused_and_not_misread(python):
    with pytest.raises(ModelError, match="cannot be translated"):
        build(layer("Lambda", function=[BYTECODE[python], None, None]), allow_code=True)


def test_allowed_bytecode_is_translated_and_never_run(tmp_path):
    marker = str(tmp_path / "ran")
    saved = tf_keras.layers.Lambda(lambda x, path: open(path, "w"), arguments={"path": marker})  # noqa: SIM115
    with pytest.raises(ModelError, match="cannot be translated"):
        build({"class_name": "Lambda", "config": saved.get_config()}, allow_code=True)
    assert not Path(marker).exists()


@pytest.mark.parametrize(
    "saved",
    [
        {**layer("Trap"), "module": "trap", "registered_name": "Trap"},
        {**layer("Dense", units=1), "module": "trap"},
        layer("Activation", activation={"class_name": "function", "module": "trap", "config": "f"}),
        layer("Dense", units=1, kernel_regularizer={**layer("Trap"), "module": "trap"}),
        layer("Dense", units=1, kernel_initializer={**layer("Trap"), "module": "trap"}),
        layer("Dense", units=1, dtype={**layer("Trap", "float32"), "module": "trap"}),
        layer("Lambda", function="f", function_type="function", module="trap"),
        layer("Scale", factor={**layer("Trap"), "module": "trap"}),
    ],
)
def test_a_config_cannot_have_a_module_imported(saved, tmp_path, monkeypatch):
    (tmp_path / "trap.py").write_text("class Trap: ...\ndef f(x): return x\n")
    monkeypatch.syspath_prepend(tmp_path)
    with contextlib.suppress(ModelError):
        build(saved, custom_objects={"Scale": Scale})
    with contextlib.suppress(ModelError):
        compiled({"loss": saved, "metrics": [saved]})
    assert "trap" not in sys.modules


@pytest.mark.parametrize(
    "saved",
    [
        layer("TFOpLambda", function="io.read_file"),
        layer("TFOpLambda", function="numpy_function"),
        layer("TFOpLambda", function="math.abs.__globals__"),
        layer("TensorFlowOpLayer", node_def={"op": "ReadFile"}),
        layer("StringLookup", vocabulary="words.txt"),
    ],
)
def test_a_config_cannot_reach_files_or_python(saved):
    with pytest.raises(UnsafeSourceError):
        build(saved)


def test_layers_that_load_other_programs_are_unknown():
    with pytest.raises(ModelError, match="`TFSMLayer`"):
        build(layer("TFSMLayer", filepath="elsewhere"))


def test_an_einsum_that_was_saved_without_its_inputs_says_so():
    with pytest.raises(ModelError, match="without its inputs"):
        build(layer("TFOpLambda", function="einsum"))


def test_models_can_nest_deeply_but_not_past_the_limit():
    def nested(depth):
        saved = layer("Dense", units=1)
        for level in range(depth):
            saved = layer("Sequential", f"level_{level}", layers=[saved])
        return saved

    assert build(nested(6)).model.output_shape == (None, 1)
    with pytest.raises(SourceError, match=f"more than {CONFIG_DEPTH} levels"):
        build(nested(5000))


def _places(value):
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])


@settings(max_examples=40)
@given(st.data(), st.sampled_from([None, -1, 0, 7, "x", [], {}, [[]], True, 0.5]))
def test_a_damaged_config_gives_a_model_or_a_typed_error(data, damage):
    config = copy.deepcopy(old_model("tf2.4.4", "nested").forms["h5"][0])
    places = list(_places(config))
    holder, key = places[data.draw(st.integers(0, len(places) - 1))]
    holder[key] = damage
    with contextlib.suppress(OptmigrateError):
        assert build_model(config, keras_version="2.4.0").model.built


def test_the_manuals_custom_objects_do_what_it_says():
    module = {}
    exec(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1], module)
    normalize = layer("Lambda", "normalize", function=["", None, None])
    model = build(normalize, layer("Gate"), custom_objects=module).model
    np.testing.assert_allclose(model(np.array([[0.0, 255.0]])), [[-0.5, 0.5]])
    loss = compiled({"loss": "quartic"}, custom_objects=module)[0]["loss"]
    np.testing.assert_allclose(loss(np.zeros((1, 2)), np.array([[1.0, 2.0]])), [8.5])
