"""`verify` checks predictions wherever it can, and does not pass a file where it cannot."""

import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tf_keras import layers
from tf_keras.api._v1.keras import layers as v1_layers

from optcatalog.eras import TF215
from optmigrate._formats.parsing.traced_functions import NotRunnable, inference_call
from optmigrate._reference.stand_in.corrections import imitating
from tests.migrate.verify.test_verify import FIXTURES, convert, having, run, verify


@pytest.fixture
def importable(tmp_path, monkeypatch):
    """Writes modules into a folder on the path, apart from the user's own files."""
    (site := tmp_path / "site").mkdir()
    monkeypatch.setattr(sys, "path", [str(site), *sys.path])

    def write(**sources):
        for name, source in sources.items():
            file = site.joinpath(*name.split("__", 1)).with_suffix(".py")
            file.parent.mkdir(exist_ok=True)
            file.write_text(source)

    yield write
    for name in [name for name in sys.modules if name.startswith("installed_")]:
        del sys.modules[name]


def test_unchecked_predictions_give_status_1_and_the_way_to_get_them_checked(tmp_path):
    (code := tmp_path / "mlp_of_the_zoo.py").write_text(
        "import keras\nfrom fixtures.scripts import zoo\ndef build(): return zoo.mlp(keras)\n"
    )
    words = FIXTURES / "tf115/adam", tmp_path / "new.keras"
    assert run("convert", *words, "--model", code).exit_code == 0
    done = run("verify", *words, "--steps", 1)
    assert (done.exit_code, "DIFFERENT" in done.stdout) == (1, False)
    assert done.stdout.splitlines()[-1].startswith("NOT VERIFIED, since the predictions")
    assert "--model FILE.py:FUNCTION" in done.stdout.splitlines()[-1]
    assert run("verify", *words, "--steps", 1, "--model", code).exit_code == 0


class Squash(layers.Layer):
    def call(self, x):
        return tf.tanh(2 * x)


SQUASH = """
import keras
class Squash(keras.layers.Layer):
    def call(self, x): return keras.activations.tanh({} * x)
"""


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    tf_keras.utils.set_random_seed(0)
    first = layers.Masking(input_shape=(3, 2))
    model = tf_keras.Sequential([first, layers.Dense(2), layers.SimpleRNN(2), Squash()])
    model.save(folder := tmp_path_factory.mktemp("traced") / "saved")
    return folder


@pytest.mark.parametrize("factor", [2, 3])
@pytest.mark.parametrize("builds_in_tf_keras", [True, False])
def test_a_saved_model_is_held_to_its_traces_and_not_to_the_code_that_was_given(
    traced, factor, builds_in_tf_keras, importable, tmp_path
):
    class Squash(keras.Layer):
        def call(self, x):
            return keras.ops.tanh(factor * x)

    if builds_in_tf_keras:
        importable(**{f"installed_squash{factor}": SQUASH.format(factor)})
        Squash = __import__(f"installed_squash{factor}").Squash
    options = {"custom_objects": {"Squash": Squash}}
    found = verify(traced, convert(traced, tmp_path / "new.keras", **options), **options)
    assert having("different", found).keys() == (set() if factor == 2 else {"predictions"})
    assert ("trainable" in having("same", found)) == builds_in_tf_keras
    assert factor == 3 or "traced functions" in having("same", found)["predictions"]


@pytest.mark.parametrize("op", ["WriteFile", "PrintV2", "EagerPyFunc", "SaveV2"])
def test_a_traced_function_with_an_unlisted_op_is_not_run(op, traced, tmp_path):
    graph = SavedModel.FromString((traced / "saved_model.pb").read_bytes())
    for function in graph.meta_graphs[0].graph_def.library.function:
        if "while_body" in function.signature.name:
            function.node_def.add(name="extra", op=op)
    (tmp_path / "saved_model.pb").write_bytes(graph.SerializeToString())
    with pytest.raises(NotRunnable, match=op):
        inference_call(tmp_path / "saved_model.pb")


def test_the_traced_inputs_and_outputs_are_taken_in_the_model_s_order(tmp_path):
    z, a = tf_keras.Input((2,), name="z"), tf_keras.Input((2,), name="a")
    shared = layers.Dense(1, name="y")
    outputs = [shared(z), layers.Dense(1, name="b")(a), shared(a)]
    tf_keras.Model([z, a], outputs).save(tmp_path / "saved")
    found = verify(tmp_path / "saved", convert(tmp_path / "saved", tmp_path / "new.keras"))
    assert found.ok and "traced functions" in having("same", found)["predictions"]


def test_a_saved_model_without_traces_is_rebuilt_though_a_layer_has_no_weights(tmp_path):
    model = tf_keras.Sequential([layers.Masking(input_shape=(3, 2)), layers.Dense(1)])
    model.save(tmp_path / "saved", save_traces=False)
    found = verify(tmp_path / "saved", convert(tmp_path / "saved", tmp_path / "new.keras"))
    assert found.ok and "tf-keras" in having("same", found)["predictions"]


NET = """
from tensorflow.keras import Sequential, layers
def build(): return Sequential([layers.Dense(3, "tanh", input_shape=(4,)), layers.Dense(1)])
"""


def test_a_builder_from_an_installed_package_is_built_by_tf_keras_too(importable, tmp_path):
    importable(installed_nets____init__="from .plain import build", installed_nets__plain=NET)
    (tmp_path / "entry_to_nets.py").write_text("from installed_nets import build\n")
    old = tf_keras.Sequential([layers.Dense(3, "tanh", input_shape=(4,)), layers.Dense(1)])
    old.save_weights(tmp_path / "old.h5")
    words = tmp_path / "old.h5", tmp_path / "new.keras", "--model", tmp_path / "entry_to_nets.py"
    done = run("convert", *words, "--verify")
    assert (done.exit_code, "from tf-keras" in done.stdout) == (0, True), done.stdout


@pytest.fixture(params=["LSTM", "GRU"])
def cudnn(request, tmp_path):
    """A whole file and a weights file in cuDNN's layout, and the plain layer's name."""
    tf_keras.utils.set_random_seed(0)
    kind = getattr(v1_layers, f"CuDNN{request.param}")
    with imitating(TF215):
        recurrent = kind(2, bias_initializer="random_normal", input_shape=(3, 5))
        model = tf_keras.Sequential([recurrent, layers.Dense(1)])
        model.compile(tf_keras.optimizers.legacy.SGD(), "mse")
        model.save(tmp_path / "whole.h5")
        model.save_weights(tmp_path / "weights.h5")
    return tmp_path, request.param


def test_weights_from_cudnn_s_layout_raise_no_alarm_in_a_plain_layer(cudnn):
    folder, name = cudnn

    def build():
        recurrent = getattr(keras.layers, name)(2)
        return keras.Sequential([keras.Input((3, 5)), recurrent, keras.layers.Dense(1)])

    new = convert(folder / "weights.h5", folder / "new.keras", build=build)
    assert verify(folder / "weights.h5", new, build=build).ok
    # The whole file's own CuDNN layer computes the same, by other code.
    assert verify(folder / "whole.h5", new, weights_only=True).ok
    model = keras.models.load_model(new)
    kernel = model.layers[0].cell.kernel
    kernel.assign(kernel.numpy()[::-1])
    model.save(new)
    assert "weights" in having("different", verify(folder / "weights.h5", new, build=build))


def test_a_cudnn_layer_is_checked_without_a_gpu(cudnn):
    folder, _ = cudnn
    found = verify(folder / "whole.h5", convert(folder / "whole.h5", folder / "new.keras"), 1)
    assert found.ok and having("same", found).keys() >= {"predictions", "gradients"}


SAMPLER = """
import keras
import tensorflow as tf
class Sample(keras.layers.Layer):
    def call(self, x): return x + 0.5 * tf.random.normal(tf.shape(x))
"""


def test_a_model_that_samples_gets_the_same_numbers_on_both_sides(importable, tmp_path):
    class Sample(layers.Layer):
        pass

    importable(installed_sampler=SAMPLER)
    options = {"custom_objects": {"Sample": __import__("installed_sampler").Sample}}
    tf_keras.Sequential([layers.Dense(2, input_shape=(3,)), Sample()]).save(tmp_path / "old.h5")
    new = convert(tmp_path / "old.h5", tmp_path / "new.keras", **options)
    assert verify(tmp_path / "old.h5", new, **options).ok


def test_a_file_that_gives_back_none_of_the_weights_fails(tmp_path):
    old = tf_keras.Sequential([layers.Dense(1, input_shape=(2,))])
    old.save_weights(tmp_path / "ckpt")
    keras.Sequential([keras.layers.Dense(1)]).save(tmp_path / "unbuilt.keras")
    found = verify(tmp_path / "ckpt", tmp_path / "unbuilt.keras")
    assert "no variable holds" in having("different", found)["weights"]


def test_a_metric_of_the_user_s_that_was_dropped_is_named(tmp_path):
    def f1(y_true, y_pred):
        return y_pred

    old = tf_keras.Sequential([layers.Dense(1, input_shape=(2,))])
    old.compile(tf_keras.optimizers.legacy.SGD(), "mse", [f1, "mae"])
    old.train_on_batch(np.eye(2), np.ones(2))
    old.save(tmp_path / "old.h5")
    found = verify(tmp_path / "old.h5", convert(tmp_path / "old.h5", tmp_path / "new.keras"), 1)
    assert "`f1`" in having("not checked", found)["metrics"]
