"""Theano convolves where TensorFlow correlates, so its kernels are mirrored, and their slots."""

import json

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf

import optcompat
import optmigrate

KERNEL = np.arange(6, dtype="float32").reshape(3, 1, 2)


def write(path, optimizer):
    """One Conv1D and its momentum, as Keras 2.2 laid them out."""
    layer = {"name": "conv", "filters": 2, "kernel_size": [3], "use_bias": False}
    layers = [{"class_name": "Conv1D", "config": {**layer, "batch_input_shape": [None, 4, 1]}}]
    entry = {"class_name": optimizer, "config": {"lr": 0.1, "momentum": 0.9}}
    with h5py.File(path, "w") as file:
        file.attrs.update(keras_version="2.2.4", backend="theano")
        file.attrs["model_config"] = json.dumps({"class_name": "Sequential", "config": layers})
        file.attrs["training_config"] = json.dumps({"optimizer_config": entry, "loss": "mse"})
        file["model_weights/conv/conv/kernel"] = KERNEL
        file["model_weights"].attrs["layer_names"] = [b"conv"]
        file["model_weights/conv"].attrs["weight_names"] = [b"conv/kernel"]
        file["optimizer_weights/iterations"] = np.int64(5)
        file["optimizer_weights/param_1"] = 10 * KERNEL
        file["optimizer_weights"].attrs["weight_names"] = [b"iterations", b"param_1"]


class MySGD(optcompat.Optimizer):
    def get_updates(self, loss, params):
        (kernel,), (gradient,) = params, self.get_gradients(loss, params)
        moment = tf.Variable(tf.zeros(kernel.shape))
        self.weights = [self.iterations, moment]
        return [moment.assign(0.9 * moment - gradient), kernel.assign_add(moment)]


@pytest.mark.parametrize("cls", [optcompat.SGD, MySGD])
def test_kernels_and_their_slots_are_mirrored(cls, tmp_path):
    write(tmp_path / "old.h5", cls.__name__)
    conv = keras.layers.Conv1D(2, 3, use_bias=False, name="conv")
    model = keras.Sequential([keras.Input((4, 1)), conv])
    model.compile(cls() if cls is MySGD else cls(momentum=0.9), "mse")
    with pytest.warns(optmigrate.MigrationWarning, match="Theano"):
        optmigrate.restore(tmp_path / "old.h5", model=model, optimizer=model.optimizer)
    np.testing.assert_array_equal(model.get_weights()[0], KERNEL[::-1])
    np.testing.assert_array_equal(model.optimizer.get_weights()[-1], 10 * KERNEL[::-1])
