"""Parity, saving and the interface on every path that a step can take, for model after model.

A variable's step is a fused kernel, the rule compiled for its shape, or the rule as plain ops. Any
of them may run eagerly, replayed from a trace, in a `tf.function` or under XLA.
"""

import copy
import gc
from functools import cache

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from tf_keras.optimizers import legacy

import optcompat
from optcompat._tensorflow import eager, steps
from tests.compat.toy import assert_same

SHAPES = [(4, 8), (steps._COMPILE_FROM_SIZE // 8, 8)] * 2
# Between them, these take each path with dense and with sparse gradients.
NAMES = ["RMSprop", "Adam", "Adagrad"]
MODES = {
    "eager": lambda step: step,
    "function": lambda step: tf.function(step, autograph=False),
    "xla": lambda step: tf.function(step, autograph=False, jit_compile=True),
}


class Learner(tf.Module):
    """A small and a large variable with dense gradients, then the same with sparse ones."""

    def __init__(self, optimizer, seed=0):
        rng = np.random.RandomState(seed)
        self.tables = [tf.Variable(rng.randn(*shape).astype("float32")) for shape in SHAPES]
        self.optimizer = optimizer

    def step(self, rows):
        dense = [tf.sin(table) for table in self.tables[:2]]
        sparse = [tf.IndexedSlices(tf.gather(table, rows), rows) for table in self.tables[2:]]
        self.optimizer.apply_gradients(zip(dense + sparse, self.tables, strict=True))

    def train(self, mode, numbers):
        step = MODES[mode](self.step)
        for number in numbers:
            self.optimizer.lr = 0.1 / (number + 1)
            step(tf.constant([number % 4, 1, 1]))
        return [table.numpy() for table in self.tables]


@cache
def legacy_end(name):
    return Learner(getattr(legacy, name)()).train("eager", range(6))


def test_the_learner_takes_every_path(monkeypatch):
    taken = set()

    def spy(module, name, label):
        real = getattr(module, name)

        def watched(*args):
            result = real(*args)
            taken.add(label(result))
            return result

        monkeypatch.setattr(module, name, watched)

    spy(steps, "run_kernel", lambda result: "kernel" if result else "rule")
    spy(steps, "_worth_compiling", lambda result: "compiled" if result else "plain ops")
    spy(eager, "_trace", lambda result: "replayed")
    Learner(optcompat.Adam()).train("eager", range(3))
    assert taken == {"kernel", "rule", "compiled", "plain ops", "replayed"}


@pytest.mark.parametrize(
    ("name", "mode"),
    [*((name, mode) for name in NAMES for mode in ("eager", "function")), ("RMSprop", "xla")],
)
def test_a_second_model_resumes_from_the_first_after_that_is_collected(name, mode, tmp_path):
    steps._compiled.cache_clear()
    first = Learner(getattr(optcompat, name)())
    first.train(mode, range(3))
    path = tf.train.Checkpoint(first).write(str(tmp_path / "ckpt"))
    del first
    gc.collect()
    second = Learner(getattr(optcompat, name)(), seed=1)
    tf.train.Checkpoint(second).read(path).assert_consumed()
    assert_same(second.train(mode, range(3, 6)), legacy_end(name))


@pytest.mark.parametrize("name", NAMES)
def test_a_copy_made_after_tracing_trains_its_own_variables(name):
    ends = []
    for home in (optcompat, legacy):
        first = Learner(getattr(home, name)())
        first.train("eager", range(3))
        ends.append(copy.deepcopy(first).train("eager", [3]) + first.train("eager", [3]))
    assert_same(*ends)


def test_each_fold_of_a_cross_validation_ends_on_the_legacy_weights(tmp_path):
    rng = np.random.RandomState(0)
    x, y = rng.randn(2, 8, 64).astype("float32")
    start = [rng.randn(64, 64) / 8, np.zeros(64)]

    def fold(package, home, reload=False):
        package.backend.clear_session()
        model = package.Sequential([package.Input((64,)), package.layers.Dense(64)])
        model.set_weights(start)
        model.compile(home.RMSprop(0.01), "mse")
        model.train_on_batch(x, y)
        if reload:
            model.save(tmp_path / "fold.keras")
            model = keras.saving.load_model(tmp_path / "fold.keras")
            gc.collect()
        model.train_on_batch(x, y)
        return model.get_weights()

    steps._compiled.cache_clear()
    want = fold(tf_keras, legacy)
    for reload in (False, True):
        assert_same(fold(keras, optcompat, reload), want)
