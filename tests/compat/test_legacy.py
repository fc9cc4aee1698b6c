"""The helpers in `optcompat.legacy`, and the shims beside Keras 3's own code.

Right answers come from tf-keras or from arithmetic. `tests/surface` has those of older releases.
"""

import pickle
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from keras import layers

import optcompat
import optmigrate
from optcatalog.api import paths
from optcatalog.api.releases import interface
from optcatalog.api.rows import Replaced
from optcatalog.eras import TF210
from optcompat import legacy
from optcompat._shims.modules import load

X = np.sin(np.arange(24, dtype="float32") * 1.7).reshape(2, 3, 4)


@pytest.fixture
def installed():
    with optcompat.install():
        yield


def test_the_plain_form_of_a_backend_function_gives_the_same():
    second = {"dtype": "int32", "shape": (6, -1), "pattern": (1, 0, 2), "axis": 0, "a": 2}
    rows = [row for row in paths.names(TF210).values() if isinstance(row, Replaced) and row.plain]
    assert len(rows) > 30
    for row in rows:
        old = interface("tf2.10").signature(row.old)
        required = [name for name in old.positional if name not in old.defaults]
        x = tf.constant(X[:1] + 1)
        args = [x, *(second.get(name, x[:, ::-1]) for name in required[1:])]
        if row.old.endswith(".stack"):
            args = [[x, x]]
        want, got = getattr(tf_keras.backend, row.old.split(".")[-1])(*args), load(row.plain)(*args)
        assert (got.dtype, got.shape) == (want.dtype, want.shape), row.old
        np.testing.assert_allclose(got, want, atol=1e-6, err_msg=row.old)


def test_initial_weights_are_set_once_in_a_layer_that_is_built_while_tracing(installed):
    class Net(keras.Model):
        def __init__(self):
            super().__init__(self)
            self.dense = layers.Dense(1, use_bias=False, weights=[np.array([[2.0]])])

        def call(self, x):
            return self.dense(x)

    for through_fit in (True, False):
        net, x = Net(), np.ones((2, 1), "float32")
        if through_fit:
            net.compile(keras.optimizers.SGD(0.25), "mse")
            net.fit(x, 0 * x, batch_size=1, verbose=0)  # Each step halves the weight.
        assert tf.function(net)(x)[0, 0] == (0.5 if through_fit else 2)


def test_initial_weights_of_another_shape_are_refused(installed):
    with pytest.raises(ValueError, match=r"shapes \[\(4, 1\), \(1,\)\], but was given \[\(2,\)\]"):
        layers.Dense(1, weights=[np.ones(2)])(X)


def test_a_layer_that_was_called_before_does_not_fix_a_new_model_s_input(installed):
    shared = layers.Dense(2)
    shared(keras.Input((4,)))
    assert keras.Sequential([shared, layers.Dense(1)])(X).shape == (2, 3, 1)


def test_a_copy_from_a_sequential_model_s_config_is_built(installed):
    model = keras.Sequential([layers.Dense(2, input_dim=3)])
    assert keras.Sequential.from_config(model.get_config()).count_params() == 8


def test_sizes_and_axes_are_taken_as_tf_keras_took_them(installed):
    for package in (tf_keras.layers, layers):
        stack = package.Dense(5 / 2), package.BatchNormalization(axis=[2])
        assert stack[1](stack[0](X)).shape == (2, 3, 2)


def test_three_numbers_are_a_kernel_only_in_keras_1_s_style():
    with optcompat.install("keras2.2"):
        found = [
            layers.Conv2D(1, 3, 2),
            layers.Conv2D(1, 3, 2, padding="same"),
            layers.Conv2D(1, 3, (2, 2)),
            layers.Conv3D(1, 3, 2, 1),
        ]
    assert [(layer.kernel_size[:2], layer.strides[:2]) for layer in found] == [
        ((3, 2), (1, 1)),
        ((3, 3), (2, 2)),
        ((3, 3), (2, 2)),
        ((3, 2), (1, 1)),
    ]


def test_a_sequence_s_channels_stay_last_when_an_image_s_come_first(installed):
    keras.backend.set_image_dim_ordering("th")
    try:
        assert layers.Conv1D(5, 2)(X).shape == (2, 2, 5)
        assert layers.Conv2D(5, 2).data_format == "channels_first"
    finally:
        keras.backend.set_image_data_format("channels_last")


@pytest.mark.parametrize(("name", "gates"), [("LSTM", 4), ("GRU", 3)])
def test_a_cudnn_layer_computes_what_the_ordinary_one_does(name, gates):
    # With one input and one unit, cuDNN's layout of the matrices is the ordinary one.
    ours, theirs = getattr(legacy.layers, f"CuDNN{name}")(1), getattr(tf_keras.layers, name)(1)
    ours(X[..., :1]), theirs(X[..., :1])
    kernel, recurrent, bias = ours.get_weights()
    bias = bias.reshape(2, gates)
    if name == "LSTM":
        bias = bias.sum(axis=0)
        assert list(bias) == list(theirs.get_weights()[2])
    theirs.set_weights([kernel, recurrent, bias])
    np.testing.assert_allclose(ours(X[..., :1]), theirs(X[..., :1]), atol=1e-6)


def test_the_classifier_maps_labels_and_passes_each_parameter_on(installed):
    def build(scale):
        start = [scale * np.array([[-1.0, 1.0]]), np.zeros(2)]
        model = keras.Sequential([layers.Dense(2, "softmax", input_dim=1, weights=start)])
        model.compile("sgd", "categorical_crossentropy", ["accuracy"], run_eagerly=True)
        return model

    x, y = np.array([[-1.0], [2.0], [3.0]]), np.array(["no", "yes", "no"])
    estimator = legacy.scikit_learn.KerasClassifier(build, epochs=2, verbose=0).set_params(scale=9)
    assert len(estimator.fit(x, y).epoch) == 2
    assert list(estimator.predict(x)) == ["no", "yes", "yes"]
    assert estimator.score(x, y) == pytest.approx(2 / 3)
    with pytest.raises(ValueError, match="depth is not a legal parameter"):
        estimator.set_params(depth=2)


def test_an_estimator_brings_its_shims_to_another_process():
    with optcompat.install("keras2.2"):
        sent = pickle.dumps(legacy.scikit_learn.KerasRegressor(dict, verbose=keras.utils.np_utils))
    try:
        assert pickle.loads(sent).sk_params["verbose"] is keras.utils.np_utils
        assert keras.optimizers.Adam is optcompat.keras22.Adam
    finally:
        optcompat.uninstall()


def test_small_utilities_agree_with_tf_keras():
    from tf_keras.src.utils import generic_utils

    labels, rows = [[0], [3], [1]], [np.arange(5), None]
    assert (legacy.utils.to_ordinal(labels) == tf_keras.utils.to_ordinal(labels)).all()
    for where in ((1, 3), ([4, 0],)):
        assert str(legacy.utils.slice_arrays(rows, *where)) == str(
            generic_utils.slice_arrays(rows, *where)
        )
    assert legacy.utils.transpose_shape((9, 5, 6, 3), "channels_first", (1, 2)) == (9, 3, 5, 6)


def test_an_enqueuer_ends_each_epoch():
    class Counting(keras.utils.Sequence):
        epoch = 0

        def __len__(self):
            return 2

        def __getitem__(self, index):
            return 10 * self.epoch + index

        def on_epoch_end(self):
            self.epoch += 1

    batches = legacy.utils.OrderedEnqueuer(Counting()).get()
    assert [next(batches) for _ in range(5)] == [0, 1, 10, 11, 20]


def test_a_star_import_brings_what_it_did_and_hides_nothing_else():
    with optcompat.install("keras2.2"):
        names = {"preprocessing": "mine", "random": "mine"}
        exec("from keras.layers import *; from keras.engine import *; from keras import *", names)
        assert names["K"].floatx() == "float32"
        assert names["merge"].Add is names["Add"] is layers.Add
        assert names["random"] == "mine"
        exec("preprocessing = 'mine'; from keras.layers import *", names)
        assert names["preprocessing"] == "mine"


def test_what_is_not_covered_can_be_imported_and_then_tells_the_way_out(installed):
    from tensorflow.keras.layers import DenseFeatures

    class Mine(DenseFeatures):
        pass

    for use in (Mine, lambda: tf.contrib, lambda: keras.Sequential().to_yaml()):
        with pytest.raises(optcompat.UnsupportedError, match=r"is gone in Keras 3.*\. \w+.*\.$"):
            use()
    assert not hasattr(tf, "contrib")


def test_json_of_either_release_is_rebuilt():
    old = tf_keras.Sequential([tf_keras.layers.Activation("hard_sigmoid", input_shape=(3, 4))])
    new = keras.Sequential([keras.Input((3, 4)), layers.Activation("hard_sigmoid")])
    with pytest.warns(optmigrate.MigrationWarning, match="legacy_hard_sigmoid"):
        np.testing.assert_allclose(optmigrate.model_from_json(old.to_json())(X), old(X), 1e-6)
    np.testing.assert_allclose(optmigrate.model_from_json(new.to_json())(X), new(X))
    config = {"class_name": "Sequential", "config": new.get_config()}
    np.testing.assert_allclose(optmigrate.model_from_config(config)(X), new(X))


def test_json_does_not_run_its_code_unasked():
    text = keras.Sequential([keras.Input((3, 4)), layers.Lambda(lambda x: 2 * x)]).to_json()
    with pytest.raises(optmigrate.UnsafeSourceError, match="allow_code"):
        optmigrate.model_from_json(text)
    np.testing.assert_allclose(optmigrate.model_from_json(text, allow_code=True)(X), 2 * X)


@pytest.mark.parametrize("era", ["keras2.2", "tf2.10"])
def test_a_model_from_old_arguments_saves_to_a_file_for_plain_keras_3(era, tmp_path):
    with optcompat.install(era):
        first = layers.Dense(output_dim=2, batch_input_shape=(2, 3, 4), name="block/dense")
        first.activation = keras.activations.relu
        model = keras.Sequential([first, layers.LeakyReLU(alpha=0.1), layers.AveragePooling1D()])
        model.compile(keras.optimizers.Lion(), keras.losses.sparse_categorical_crossentropy)
        model.optimizer.build(model.trainable_variables)
        want = model(X)
        model.save(tmp_path / "model.keras")
        assert model.get_layer("block/dense").name == "block/dense"
        assert keras.saving.load_model(tmp_path / "model.keras").get_layer("block/dense")
    again = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(again(X), want)
    assert b"optcompat" not in (tmp_path / "model.keras").read_bytes()


def test_keras_3_s_own_applications_are_built_the_same_beside_the_shims():
    def built():
        model = keras.applications.ConvNeXtTiny(
            input_shape=(32, 32, 3), include_top=False, weights=None
        )
        return [(type(layer), layer.output.shape) for layer in model.layers if layer.weights]

    want = built()
    with optcompat.install("keras2.2"):
        assert built() == want


def test_uninstall_leaves_no_old_name_behind():
    def snapshot():
        held = (keras, layers, keras.utils, tf, tf.keras.losses, np, keras.Layer, layers.Dense)
        modules = {name for name in sys.modules if "keras" in name}
        return [dict(vars(thing)) for thing in held], modules

    optcompat.install("keras2.2").__exit__()  # Imports what it needs, which is there to stay.
    before = snapshot()
    with optcompat.install("keras2.2"):
        exec("import keras.engine.topology, keras_preprocessing.text, tensorflow.contrib.keras")
    assert snapshot() == before
