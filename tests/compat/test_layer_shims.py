"""The shims for layers and symbolic tensors: alone, beside Keras 3 code, and undone.

What they compute is checked against the old releases in tests/surface.
"""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import optcompat
from optcatalog.api import layers as rows

X = np.sin(np.arange(12, dtype="float32")).reshape(4, 3)


@pytest.mark.parametrize("row", rows.ROWS, ids=lambda row: row.name)
def test_a_shim_alone_leaves_a_plain_model_alone_and_is_undone(row):
    def members():
        classes = (keras.Layer, keras.Model, keras.Variable, keras.KerasTensor, keras.Operation)
        return [
            {name: value for name, value in vars(owner).items() if name != "__annotations__"}
            for owner in (*classes, tf.Module, keras.backend)
        ]

    before = members()
    with optcompat.enable(row.name, era=row.eras[0].name):
        model = keras.Sequential(
            [keras.Input((3,)), keras.layers.Dense(1, kernel_initializer="ones")]
        )
        np.testing.assert_allclose(model(X), X.sum(axis=1, keepdims=True), atol=1e-6)
    assert members() == before


@pytest.mark.parametrize("era", ["keras2.2", "tf2.10"])
def test_a_model_of_stock_layers_is_saved_as_plain_keras3(era, tmp_path):
    with optcompat.install(era):
        x = keras.Input((4,), dtype="int32")
        rows = keras.layers.Embedding(5, 2)(x)
        attended = keras.layers.MultiHeadAttention(1, 2)(rows, rows) + rows
        pooled = keras.layers.BatchNormalization()(keras.ops.mean(attended, axis=1))
        model = keras.Model(x, keras.Sequential([keras.layers.Dense(1)])(pooled))
        ids = np.int32([[1, 2, 3, 4]])
        expected = model(ids).numpy()
        model.save(tmp_path / "plain.keras")
    assert b"optcompat" not in (tmp_path / "plain.keras").read_bytes()
    np.testing.assert_allclose(keras.saving.load_model(tmp_path / "plain.keras")(ids), expected)


def test_functions_and_added_losses_are_saved_with_the_model(tmp_path):
    with optcompat.enable("added_losses"):
        x = keras.Input((3,))
        model = keras.Model(x, tf.cast(tf.concat([x[:, :1], tf.square(x)], -1), tf.float32))
        model.add_loss(tf.reduce_sum(keras.layers.Dense(1, kernel_initializer="ones")(x)))
        model.save(tmp_path / "side.keras")
    copy = keras.saving.load_model(tmp_path / "side.keras")
    np.testing.assert_allclose(copy(X), np.concatenate([X[:, :1], X**2], -1), rtol=1e-6)
    np.testing.assert_allclose(copy.losses, [X.sum()], atol=1e-6)


def test_a_file_cannot_name_a_function_that_does_more_than_compute():
    with optcompat.enable("symbolic_functions"):
        layer = tf.square(keras.Input((3,)))._keras_history.operation
    with pytest.raises(ValueError, match=r"tf\.io\.read_file is not among the functions"):
        type(layer).from_config({**layer.get_config(), "target": "tf.io.read_file"})


def test_an_input_that_is_not_fed_is_named():
    with optcompat.enable("backend_graph"):
        x, other = keras.Input((3,)), keras.Input((3,), name="other")
        with pytest.raises(ValueError, match="depends on `other`"):
            keras.backend.function([x], [x * other])([X])


def test_a_random_tensor_made_outside_a_model_is_drawn_at_each_step():
    with optcompat.enable("backend_graph", era="keras2.2"):
        draw = keras.backend.function([], [2 * tf.keras.backend.random_normal((3,))])
        assert not np.array_equal(draw([]), draw([]))


def test_a_fixed_learning_phase_holds_for_the_layers_built_under_it():
    with optcompat.enable("backend_graph", era="keras2.2"):
        x = keras.Input((3,))
        keras.backend.set_learning_phase(0)
        kept = keras.layers.Dropout(0.99)(x)
        keras.backend.set_learning_phase(1)
        model = keras.Model(x, [kept, keras.layers.Dropout(0.99, seed=0)(x)])
        for training in (True, False):
            first, second = model(X, training=training)
            np.testing.assert_array_equal(first, X)
            assert np.count_nonzero(second) < X.size / 2


def test_a_normalization_that_keras_2_2_calls_twice_keeps_the_average_of_its_last_call():
    with optcompat.install("keras2.2"):
        x, normalization = keras.Input((1,)), keras.layers.BatchNormalization()
        model = keras.Model(x, normalization(normalization(x) * 0 + 5))
        model.compile("sgd", "mse")
        for _ in range(2):
            model.train_on_batch(np.float32([[1], [3]]), np.zeros((2, 1)))
    assert float(normalization.moving_mean[0]) == pytest.approx(5, rel=1e-4)


def test_dropout_trains_in_a_model_that_plain_keras_3_saved():
    given = keras.Input((500,))
    config = keras.Model(given, keras.layers.Dropout(0.5)(given)).get_config()
    with optcompat.enable("training_flag"):
        dropped = keras.Model.from_config(config)(np.ones((1, 500)), training=True)
    assert set(np.unique(dropped)) == {0, 2}


def test_call_hands_its_flag_to_the_layers():
    with optcompat.enable("training_flag"):
        given = keras.Input((500,))
        model = keras.Model(given, keras.layers.Dropout(0.5)(given))
        assert set(np.unique(model.call(tf.ones((1, 500)), training=True))) == {0, 2}


def test_a_lambda_declares_its_shape_for_a_list_of_inputs():
    with optcompat.install("keras2.2"):
        inputs = [keras.Input((3,)), keras.Input((2,))]
        assert keras.layers.Lambda(lambda x: x[1], output_shape=(2,))(inputs).shape == (None, 2)


def test_an_op_whose_attribute_has_another_name_in_python_follows_its_variable():
    with optcompat.enable("graph_tensors", era="keras2.2"):
        weight = keras.Variable(np.float32([[1]]))
        flat = tf.squeeze(weight, 0)
        weight.assign([[2]])
        assert tf.function(lambda: flat + 0)().numpy() == [2]


class Scale(tf_keras.layers.Layer):
    def call(self, x):
        return x * 2


@pytest.mark.parametrize("make", [lambda: tf_keras.layers.Dense(2), Scale])
def test_a_layer_of_the_real_keras_2_is_refused_on_a_keras_3_tensor(make):
    layer = make()
    with optcompat.install(), pytest.raises(optcompat.UnsupportedError, match="never train"):
        layer(keras.Input((3,)))


@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_a_file_of_plain_keras_3_keeps_its_hard_sigmoid(name, tmp_path):
    keras.Sequential([keras.Input((1,)), keras.layers.Activation("hard_sigmoid")]).save(
        tmp_path / name
    )
    with optcompat.enable("hard_sigmoid"):
        loaded = keras.saving.load_model(tmp_path / name)
        assert float(loaded(np.ones((1, 1)))[0, 0]) == pytest.approx(0.5 + 1 / 6)
        assert float(keras.activations.get("hard_sigmoid")(np.float32(1))) == pytest.approx(0.7)


def test_a_sessions_config_sets_the_devices_and_their_growth(monkeypatch):
    done = []
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: ["first", "second"])
    monkeypatch.setattr(tf.config, "set_visible_devices", lambda *args: done.append(args))
    monkeypatch.setattr(tf.config.experimental, "set_memory_growth", lambda *a: done.append(a))
    options = tf.compat.v1.GPUOptions(allow_growth=True, visible_device_list="1")
    with optcompat.install("keras2.2"):
        tf.Session(config=tf.compat.v1.ConfigProto(gpu_options=options))
    assert done == [(["second"], "GPU"), ("second", True)]


def test_a_model_for_several_gpus_normalizes_each_share_of_the_batch():
    with optcompat.install("keras2.2"), pytest.warns(UserWarning, match="one device"):
        model = keras.Sequential([keras.layers.BatchNormalization(epsilon=0, input_shape=(1,))])
        parallel = keras.utils.multi_gpu_model(model, gpus=2)
        found = parallel(np.float32([[0], [2], [10], [30]]), training=True)
    np.testing.assert_allclose(np.ravel(found), [-1, 1, -1, 1], atol=1e-5)


def test_a_session_runs_an_update_of_a_keras_variable_and_fetches_it():
    with optcompat.enable("variable_members"), tf.Graph().as_default():
        total = keras.Variable(1.0)
        update = total.assign_add(2)
        with tf.compat.v1.Session() as session:
            session.run(total.initializer)
            session.run(update)
            session.run(update)
            assert session.run(total) == 5


@pytest.mark.parametrize("padding", ["valid", "same"])
@pytest.mark.parametrize("data_format", ["channels_last", "channels_first"])
@pytest.mark.parametrize(
    ("size", "options"),
    [(3, {"dilation_rate": 2}), ((2, 3), {"dilation_rate": 3}), (3, {"strides": 2})],
)
def test_a_transposed_convolution_runs_on_any_cpu(size, options, data_format, padding):
    options = {"padding": padding, "data_format": data_format, "activation": "tanh", **options}
    x = tf.constant(np.random.default_rng(0).normal(size=(2, 4, 6, 5)), "float32")

    def with_gradients(layer):
        with tf.GradientTape() as tape:
            y = layer(x)
        return [y, *tape.gradient(y, layer.trainable_weights)]

    old = tf_keras.layers.Conv2DTranspose(3, size, bias_initializer="normal", **options)
    expected = with_gradients(old)
    with optcompat.enable("layer_formulas"):
        new = keras.layers.Conv2DTranspose(3, size, **options)
        new.build(x.shape)
        new.set_weights(old.get_weights())
        for found, wanted in zip(with_gradients(new), expected, strict=True):
            np.testing.assert_allclose(found, wanted, atol=1e-4)
