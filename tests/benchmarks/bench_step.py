"""One optimizer step, beside tf-keras's legacy classes and stock Keras 3.

    python -m tests.benchmarks.bench_step [dense] [sparse] [eager] [fit]

The three take turns within one process, in rotating order, and each step's time is a median.
"""

import gc
import os
import statistics
import sys
import time

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras
import numpy as np
import tensorflow as tf
import tf_keras

import optcompat
from optcompat._tensorflow import steps

HOMES = {"ours": optcompat, "legacy": tf_keras.optimizers.legacy, "stock": keras.optimizers}
OPTIONS = {"SGD": {"momentum": 0.9}}
ALL = ("Nadam", "RMSprop", "Adam", "Adamax", "Adagrad", "Adadelta", "Ftrl", "SGD")
ONLY = os.environ.get("ONLY", "").split() or ALL
FIT_ROUNDS = {"Adam": 3, "Nadam": 3, "Adagrad": 9}  # More where the sides are close.


def timed(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def variable(side, shape):
    """The kind of variable that the side's own layers have."""
    value = np.random.default_rng(0).standard_normal(shape, "float32")
    return tf.Variable(value) if side == "legacy" else keras.Variable(value)


def stepper(optimizer, variables, gradients, traced):
    def step(gradients):
        optimizer.apply_gradients(zip(gradients, variables, strict=True))

    step = tf.function(step) if traced else step
    return lambda: step(gradients)


def compare(work, name, shapes, gradients, traced, rounds):
    steps._compiled.cache_clear()  # Or one optimizer would be spared another's compile time.
    sides = {
        side: stepper(
            getattr(home, name)(1e-3, **OPTIONS.get(name, {})),
            [variable(side, shape) for shape in shapes],
            gradients,
            traced,
        )
        for side, home in HOMES.items()
    }
    # Three steps, since optcompat traces an eager step at the third.
    warm_up = {side: [timed(step) for _ in range(3)] for side, step in sides.items()}
    times, order = {side: [] for side in sides}, list(sides)
    for _ in range(rounds):
        order = [*order[1:], order[0]]
        for side in order:
            times[side].append(timed(sides[side]))
    ms = {side: 1000 * statistics.median(taken) for side, taken in times.items()}
    ratio = min(ms["legacy"], ms["stock"]) / ms["ours"]
    first = " / ".join(f"{taken[0]:.2f}" for taken in warm_up.values())
    three = " / ".join(f"{sum(taken):.2f}" for taken in warm_up.values())
    cells = [work, name, *(f"{value:.2f}" for value in ms.values()), f"{ratio:.2f}x", first, three]
    print("|", " | ".join(cells), "|", flush=True)


def dense():
    shapes = [(1024, 1024)] * 16
    gradients = [tf.random.normal(shape, seed=0) for shape in shapes]
    for name in ONLY:
        compare("dense", name, shapes, gradients, True, 41)


def sparse():
    rows = tf.constant(np.random.default_rng(0).integers(0, 250_000, 4096))
    shape = (250_000, 64)
    gradient = tf.IndexedSlices(tf.random.normal((4096, 64)), rows, tf.constant(shape, tf.int64))
    for name in ONLY:
        compare("sparse", name, [shape], [gradient], True, 41)


def eager():
    shapes = [(64, 64)] * 200
    gradients = [tf.random.normal(shape, seed=0) for shape in shapes]
    for name in ("Adam", "Nadam"):
        compare("eager", name, shapes, gradients, False, 15)


def fit():
    """A whole fit() of 100 steps from a fresh model, with tracing and compiling."""
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 250_000, (12_800, 32)), rng.standard_normal((12_800, 1))

    def whole(side, name):
        steps._compiled.cache_clear()
        package = tf_keras if side == "legacy" else keras
        layers = package.layers
        model = package.Sequential(
            [
                package.Input((32,), dtype="int32"),
                layers.Embedding(250_000, 64),
                layers.GlobalAveragePooling1D(),
                layers.Dense(64, activation="relu"),
                layers.Dense(1),
            ]
        )
        model.compile(getattr(HOMES[side], name)(), "mse")
        gc.collect()  # Or one side would collect what another left.
        return timed(lambda: model.fit(x, y, batch_size=128, verbose=0))

    print("\n| fit() | " + " | ".join(f"{side}, s" for side in HOMES) + " |")
    for name in (name for name in FIT_ROUNDS if name in ONLY):
        orders = (np.roll(list(HOMES), number) for number in range(FIT_ROUNDS[name]))
        rounds = [{side: whole(side, name) for side in order} for order in orders]
        medians = (statistics.median(taken[side] for taken in rounds) for side in HOMES)
        print(f"| {name} |", " | ".join(f"{median:.2f}" for median in medians), "|", flush=True)


if __name__ == "__main__":
    print(f"TensorFlow {tf.__version__}, Keras {keras.__version__}, {os.cpu_count()} cores")
    print("| work | optimizer | ours, ms | legacy | stock | ratio | first step, s | first three |")
    for work in (dense, sparse, eager, fit):
        if work.__name__ in sys.argv[1:] or not sys.argv[1:]:
            work()
