"""What a user would write for Keras 3: fixtures/scripts/custom.py ported, and models to build."""

import keras
import tensorflow as tf

import optcompat
from fixtures.scripts import zoo


class Gate(keras.layers.Layer):
    def build(self, input_shape):
        self.gate = self.add_weight(name="gate", shape=(input_shape[-1],), initializer="zeros")

    def call(self, x):
        return x * keras.ops.sigmoid(self.gate)


def quartic(y_true, y_pred):
    return keras.ops.mean((y_true - y_pred) ** 4, axis=-1)


class Warmup(keras.optimizers.schedules.LearningRateSchedule):
    def __init__(self, peak):
        self.peak = peak

    def __call__(self, step):
        return self.peak * tf.minimum(1.0, (step + 1.0) / 10.0)

    def get_config(self):
        return {"peak": self.peak}


class Trend(optcompat.Optimizer):
    def __init__(self, learning_rate=0.01, memory=0.5, name="Trend", **kwargs):
        super().__init__(name, **kwargs)
        self._set_hyper("learning_rate", learning_rate)
        self._set_hyper("memory", memory)

    def _create_slots(self, var_list):
        for var in var_list:
            self.add_slot(var, "trend")

    def _resource_apply_dense(self, grad, var):
        dtype, trend = var.dtype.base_dtype, self.get_slot(var, "trend")
        now = trend.assign(self._get_hyper("memory", dtype) * trend + grad)
        return var.assign_sub(self._decayed_lr(dtype) * tf.tanh(now))

    def get_config(self):
        own = {name: self._serialize_hyperparameter(name) for name in ("learning_rate", "memory")}
        return {**super().get_config(), **own}


def build():
    print("Building.")
    return zoo.mlp(keras)


def wider():
    layers = [keras.layers.Dense(5), keras.layers.Dense(4), keras.layers.Dense(1)]
    return keras.Sequential([keras.Input((4,)), *layers])


def broken():
    raise RuntimeError("no data folder")
