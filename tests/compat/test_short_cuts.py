"""The short ways of `quick_calls` give what the long ones do."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import optcompat

X = np.sin(np.arange(6, dtype="float32")).reshape(2, 3)


@pytest.fixture(autouse=True)
def shims():
    with optcompat.install():
        yield


def test_an_eager_dense_layer_has_its_outputs_and_gradients():
    layer = keras.layers.Dense(2, "relu", bias_initializer="ones")
    layer(X)
    with tf.GradientTape() as tape:
        outputs = layer(tf.constant(X))
    wanted = np.maximum(X @ layer.kernel.numpy() + 1, 0)
    np.testing.assert_allclose(outputs, wanted, atol=1e-6)
    kernel, bias = tape.gradient(outputs, layer.weights)
    np.testing.assert_allclose(kernel, X.T @ (wanted > 0), atol=1e-6)
    np.testing.assert_allclose(bias, (wanted > 0).sum(0))


def test_a_dense_layer_with_a_penalty_still_adds_it():
    layer = keras.layers.Dense(1, activity_regularizer="l2")
    for _ in range(2):
        outputs = layer(tf.constant(X))
    assert float(*layer.losses) == pytest.approx(0.01 * np.sum(outputs**2) / 2)


def test_repeated_predictions_follow_the_weights_and_the_inputs():
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dropout(0.5), keras.layers.Dense(1)])
    for step in range(8):
        model.set_weights([np.full((3, 1), step), np.ones(1)])
        x = X.astype("float64") + step
        np.testing.assert_allclose(model.predict(x, verbose=0), step * x.sum(1)[:, None] + 1, 1e-5)
    assert any(vars(model)["_short_predictions"].traces.values())
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match="incompatible"):
        model.predict(X[:, :2], verbose=0)
