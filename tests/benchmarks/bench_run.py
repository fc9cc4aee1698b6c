"""What the shims cost and save, beside plain Keras 3 and tf-keras.

    python -m tests.benchmarks.bench_run [small] [long] [build] [models]

The contestants take turns, and each time is a median. They share one process, except in `models`,
which measures memory. With CLOCK=cpu, times are CPU times.
"""

import contextlib
import multiprocessing
import os
import statistics
import sys
import time
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras
import numpy as np

import optcompat

ERAS = ("tf2.10", "keras2.2")
SIDES = (*ERAS, "Keras 3", "tf-keras")
CLOCK = time.process_time if os.environ.get("CLOCK") == "cpu" else time.perf_counter


@contextlib.contextmanager
def turn(side):
    """The side's `keras`, with every shim on if the side is an era."""
    if side == "tf-keras":
        import tf_keras

        yield tf_keras
        return
    with optcompat.install(side) if side in ERAS else contextlib.nullcontext():
        yield keras


def network(home, widths, inputs=4):
    hidden = [home.layers.Dense(width, activation="relu") for width in widths]
    model = home.Sequential([home.Input((inputs,)), *hidden, home.layers.Dense(2)])
    model.compile("adam", "mse", metrics=["mae"])
    return model


def race(title, prepare, rounds, calls=1, sides=SIDES):
    """`prepare(home)` gives the function to time. Its first call is not counted."""
    functions, times = {}, {side: [] for side in sides}
    for side in sides:
        with turn(side) as home:
            functions[side] = prepare(home)
            functions[side]()
    for number in range(rounds):
        for side in np.roll(sides, number).tolist():
            with turn(side):
                for _ in range(calls):
                    start = CLOCK()
                    functions[side]()
                    times[side].append(CLOCK() - start)
    ms = {side: 1000 * statistics.median(taken) for side, taken in times.items()}
    gains = [f"{ms['Keras 3'] / ms[era]:.2f}x" for era in ERAS]
    cells = [f"{ms[side]:.2f}" if side in ms else "-" for side in SIDES]
    print("|", " | ".join([title, *cells, " / ".join(gains)]), "|", flush=True)


def small():
    x, y = np.ones((1, 4)), np.ones((1, 2))

    def call(home):
        model, row = network(home, (24, 24)), x.astype("float32")
        return lambda: model(row)

    def predict(home):
        model = network(home, (24, 24))
        return lambda: model.predict(x, verbose=0)

    def fit(home):
        model = network(home, (24, 24))
        return lambda: model.fit(x, y, verbose=0)

    def train_on_batch(home):
        model = network(home, (24, 24))
        return lambda: model.train_on_batch(x, y)

    for prepare in (call, predict, fit, train_on_batch):
        race(f"`{prepare.__name__}` on one sample", prepare, rounds=4, calls=8)


def long():
    random = np.random.default_rng(0)
    x, y = random.random((32_000, 100), "float32"), random.random((32_000, 2), "float32")

    def prepare(home):
        model = network(home, (256, 256), inputs=100)
        return lambda: model.fit(x, y, batch_size=32, verbose=0)

    race("`fit`, 1,000 steps", prepare, rounds=4)


def build():
    def prepare(home):
        def functional():
            x = given = home.Input((16,))
            for _ in range(50):
                x = home.layers.BatchNormalization()(home.layers.Dense(16)(x))
                x = home.layers.Dropout(0.1)(home.layers.Activation("relu")(x))
            home.Model(given, x).compile("adam", "mse")

        return functional

    race("Building 200 layers", prepare, rounds=5, sides=SIDES[:3])


def train_one_more(side):
    """The seconds that a new model takes, and the megabytes in use after it."""
    if side in ERAS:
        optcompat.install(side)
    start = CLOCK()
    network(keras, (64,), inputs=64).fit(np.ones((64, 64)), np.ones((64, 2)), verbose=0)
    seconds = CLOCK() - start
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return seconds, pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def models():
    print("\n| 100 models | Models 10-19, ms | Models 91-100, ms | After 10, MB | After 100, MB |")
    print("|---" * 5 + "|")
    spawn, costs = multiprocessing.get_context("spawn"), {"tf2.10": [], "Keras 3": []}
    with spawn.Pool(1) as first, spawn.Pool(1) as second:
        for _ in range(100):
            for side, pool in zip(costs, (first, second), strict=True):
                costs[side].append(pool.apply(train_one_more, [side]))
    for side, each in costs.items():
        seconds, memory = zip(*each, strict=True)
        early, late = (1000 * statistics.median(seconds[n : n + 10]) for n in (9, 90))
        print(f"| {side} | {early:.0f} | {late:.0f} | {memory[9]:.0f} | {memory[99]:.0f} |")


if __name__ == "__main__":
    print("| Work |", " | ".join(f"{side}, ms" for side in SIDES), "| Gain over Keras 3 |")
    print("|---" * 6 + "|")
    for name in sys.argv[1:] or ("small", "long", "build", "models"):
        globals()[name]()
