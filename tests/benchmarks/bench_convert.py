"""Time and memory of `convert` and `inspect`, beside their peers in one interleaved run.

    python tests/benchmarks/bench_convert.py [--gigabytes 1.2] [--rounds 3] [large] [many]

Each measurement is a fresh process, with the source in the page cache. Times are the median of the
rounds. Memory is the peak resident size, above that of a process that only does the imports.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WRITE = """
import sys, tensorflow as tf, tf_keras as keras
sys.setrecursionlimit(100_000)
folder, depth, width = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
x = inputs = keras.Input((width,))
for _ in range(depth):
    x = keras.layers.Dense(width)(x)
model = keras.Model(inputs, x)
model.compile(keras.optimizers.legacy.Adam(), "mse")
model.optimizer.apply_gradients((v + 1, v) for v in model.trainable_variables)
model.save(f"{folder}/old.h5")
model.save_weights(f"{folder}/ckpt")
"""
COPY = "import shutil, sys, keras; shutil.copy(*sys.argv[1:])"
BY_HAND = """
import sys, keras, tf_keras
old = tf_keras.models.load_model(sys.argv[1])
layers = [keras.layers.Dense(layer.units) for layer in old.layers[1:]]
new = keras.Sequential([keras.Input(old.input_shape[1:]), *layers])
new.set_weights(old.get_weights())
new.compile(keras.optimizers.Adam(), "mse")
new.optimizer.build(new.trainable_variables)
new.optimizer.iterations.assign(old.optimizer.iterations)
for i, variable in enumerate(old.trainable_variables):
    new.optimizer._momentums[i].assign(old.optimizer.get_slot(variable, "m"))
    new.optimizer._velocities[i].assign(old.optimizer.get_slot(variable, "v"))
new.save(sys.argv[2])
"""
DEPTH = 24


def measure(*words):
    """Seconds, and peak bytes."""
    start = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen([sys.executable, *map(str, words)], stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        log.seek(0)
        assert status == 0, log.read().decode()
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def interleaved(commands, rounds, out):
    results = {name: [] for name in commands}
    for _ in range(rounds):
        for name, words in commands.items():
            results[name].append(measure(*words))
            for file in out.iterdir():
                file.unlink()
    return {
        name: (statistics.median(t for t, _ in runs), max(peak for _, peak in runs))
        for name, runs in results.items()
    }


def large(folder, out, options):
    width = round((options.gigabytes * 1e9 / (3 * 4 * DEPTH)) ** 0.5)
    measure("-c", WRITE, folder, DEPTH, width)
    old, new, tool = folder / "old.h5", out / "new.keras", ("-m", "optmigrate")
    to_tf_keras = ("--target", "tf-keras")
    results = interleaved(
        {
            "import Keras": ("-c", "import keras"),
            "import Keras, copy the file": ("-c", COPY, old, new),
            "by hand": ("-c", BY_HAND, old, new),
            "convert": (*tool, "convert", old, new),
            "convert --target compat": (*tool, "convert", old, new, "--target", "compat"),
            "tf-keras, .h5": (*tool, "convert", old, out / "new.h5", *to_tf_keras),
            "tf-keras, checkpoint": (*tool, "convert", folder / "ckpt", out / "ckpt", *to_tf_keras),
            "inspect": (*tool, "inspect", old),
        },
        options.rounds,
        out,
    )
    size, floor = old.stat().st_size, results["import Keras"][1]
    print(f"Adam, {size / 1e9:.2f} GB; the largest tensor is {4 * width**2 / 1e6:.0f} MB")
    print(f"{'':30}{'seconds':>8}{'x copy':>8}{'peak MB':>9}{'above import, x file':>22}")
    for name, (seconds, peak) in results.items():
        ratio, above = seconds / results["import Keras, copy the file"][0], (peak - floor) / size
        print(f"{name:30}{seconds:8.2f}{ratio:8.2f}{peak / 1e6:9.0f}{above:22.2f}")


def many(folder, out, options):
    commands, tool = {}, ("-m", "optmigrate")
    for count in (2, 500, 5000):
        (place := folder / str(count)).mkdir()
        measure("-c", WRITE, place, count // 2, 4)
        convert = (*tool, "convert", place / "old.h5", out / "new.keras")
        commands["convert", count] = convert
        commands["convert --target compat", count] = (*convert, "--target", "compat")
        commands["inspect", count] = (*tool, "inspect", place / "old.h5")
    results = interleaved(commands, options.rounds, out)
    print(f"{'':30}{'variables':>10}{'seconds':>9}{'ms for each, above 2 variables':>32}")
    for (name, count), (seconds, _) in sorted(results.items()):
        each = 1000 * (seconds - results[name, 2][0]) / count
        print(f"{name:30}{count:10}{seconds:9.2f}{each:32.2f}")


def main():
    parts = {"large": large, "many": many}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=" or ".join(parts))
    parser.add_argument("--gigabytes", type=float, default=1.2)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    for name in options.parts or parts:
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as out:
            parts[name](Path(folder), Path(out), options)


if __name__ == "__main__":
    main()
