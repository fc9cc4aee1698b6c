"""Keras 2's DTensor optimizers, on a mesh of two logical CPUs."""

import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from tensorflow.experimental import dtensor

import optcompat
from tests.compat.toy import assert_same

SETTINGS = {
    "Adadelta": {},
    "Adagrad": {},
    "Adam": {"amsgrad": True},
    "AdamW": {"weight_decay": 0.1},
    "RMSprop": {"momentum": 0.5, "centered": True},
    "SGD": {"momentum": 0.5},
}
START = np.linspace(-1, 1, 8, dtype="float32").reshape(4, 2)


@pytest.fixture(scope="module")
def mesh():
    return dtensor.create_mesh([("model", 2)], devices=["CPU:0", "CPU:1"])


def train(optimizer, mesh, traced):
    whole = dtensor.copy_to_mesh(tf.constant(START), dtensor.Layout.replicated(mesh, 2))
    w = dtensor.DVariable(dtensor.relayout(whole, dtensor.Layout(["model", "unsharded"], mesh)))

    def step():
        optimizer.apply_gradients([(w * w * w + 0.1, w)])

    step = tf.function(step, autograph=False) if traced else step
    for _ in range(3):
        step()
    return w, dtensor.relayout(w.read_value(), dtensor.Layout.replicated(mesh, 2)).numpy()


@pytest.mark.parametrize("name", SETTINGS)
def test_the_old_names_keep_the_maths_of_keras_2_11_on_a_mesh(mesh, name):
    with optcompat.install():
        cls = getattr(tf.keras.dtensor.experimental.optimizers, name)
    optimizer = cls(0.1, mesh=mesh, **SETTINGS[name])
    w, got = train(optimizer, mesh, traced=name != "SGD")
    reference = getattr(tf_keras.optimizers, name)(0.1, mesh=mesh, **SETTINGS[name])
    assert_same(got, train(reference, mesh, traced=True)[1])
    assert {optimizer.get_slot(w, slot).layout for slot in optimizer.get_slot_names()} == {w.layout}
    for scalar in (optimizer.iterations, optimizer.learning_rate):
        assert scalar.layout == dtensor.Layout.replicated(mesh, 0)


def test_the_rate_can_be_set_and_scheduled_on_a_mesh(mesh):
    schedule = tf.keras.optimizers.schedules.ExponentialDecay(0.5, 1, 0.5)
    fixed = optcompat.experimental.SGD(9.0, mesh=mesh)
    fixed.build([])
    fixed.learning_rate = 0.5
    for optimizer, rates in (
        (fixed, [0.5] * 3),
        (optcompat.experimental.SGD(schedule, mesh=mesh), [0.5, 0.25, 0.125]),
    ):
        want = START
        for rate in rates:
            want = want - rate * (want**3 + 0.1)
        assert_same(train(optimizer, mesh, traced=True)[1], want)
