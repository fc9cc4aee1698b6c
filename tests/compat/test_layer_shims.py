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


@pytest.mark.parametrize(("calls", "warned"), [(1, False), (2, True)])
def test_a_normalization_that_one_step_calls_twice_warns_under_keras_2_2(calls, warned, recwarn):
    with optcompat.enable("batch_normalization", era="keras2.2"):
        given, normalize = keras.Input((3,)), keras.layers.BatchNormalization()
        model = keras.Model(given, sum(normalize(given * (n + 1)) for n in range(calls)))
        model.compile("sgd", "mse")
        model.fit(X, X, batch_size=3, verbose=0)
    assert any("called twice" in str(each.message) for each in recwarn) == warned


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
