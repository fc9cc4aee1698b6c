"""Time and memory of `convert` and `inspect`, beside their peers in one interleaved run.

    python tests/benchmarks/bench_convert.py [--gigabytes G] [--variables N] [--rounds N] [PART]

The parts are `large`, one big file, and `many`, a file of many small variables.

Each measurement is a fresh process, with the source in the page cache. Times are the median of the
rounds. Memory is the peak resident size, above that of a process that only does the imports.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np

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
BUILD_AND_SAVE = """
import sys, keras
sys.setrecursionlimit(100_000)
x = inputs = keras.Input((4,))
for _ in range(int(sys.argv[1])):
    x = keras.layers.Dense(4)(x)
model = keras.Model(inputs, x)
model.compile(keras.optimizers.Adam(), "mse")
model.optimizer.build(model.trainable_variables)
model.save(sys.argv[2])
"""
LIST = """
import sys, h5py
h5py.File(sys.argv[1]).visititems(lambda name, item: getattr(item, "shape", None))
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
        options.rounds or 3,
        out,
    )
    size, floor = old.stat().st_size, results["import Keras"][1]
    print(f"Adam, {size / 1e9:.2f} GB; the largest tensor is {4 * width**2 / 1e6:.0f} MB")
    print(f"{'':30}{'seconds':>8}{'x copy':>8}{'peak MB':>9}{'above import, x file':>22}")
    for name, (seconds, peak) in results.items():
        ratio, above = seconds / results["import Keras, copy the file"][0], (peak - floor) / size
        print(f"{name:30}{seconds:8.2f}{ratio:8.2f}{peak / 1e6:9.0f}{above:22.2f}")


def write_chain(path, depth):
    """Dense layers with Adam's slots, laid out as tf.keras 2.10 does, which would take a minute."""
    names = ["input", *(f"dense_{number}" for number in range(depth))]
    first = {"name": "input", "batch_input_shape": [None, 4], "dtype": "float32"}
    layers = [{"class_name": "InputLayer", "name": "input", "config": first, "inbound_nodes": []}]
    for before, name in itertools.pairwise(names):
        config = {"name": name, "trainable": True, "dtype": "float32", "units": 4}
        config |= {"activation": "linear", "use_bias": True, "kernel_constraint": None}
        config["kernel_initializer"] = {"class_name": "GlorotUniform", "config": {"seed": None}}
        config["bias_initializer"] = {"class_name": "Zeros", "config": {}}
        entry = {"class_name": "Dense", "name": name, "config": config}
        layers.append({**entry, "inbound_nodes": [[[before, 0, 0, {}]]]})
    ends = {"input_layers": [["input", 0, 0]], "output_layers": [[names[-1], 0, 0]]}
    model = {"class_name": "Functional", "config": {"name": "model", "layers": layers, **ends}}
    adam = {"class_name": "Adam", "config": {"name": "Adam", "learning_rate": 0.001}}
    shapes = {"kernel": (4, 4), "bias": (4,)}

    def put(group, arrays):
        group.attrs["weight_names"] = list(arrays)
        group.update(arrays)

    with h5py.File(path, "w") as file:
        file.attrs.update(keras_version="2.10.0", model_config=json.dumps(model))
        file.attrs["training_config"] = json.dumps({"loss": "mse", "optimizer_config": adam})
        weights, state = file.create_group("model_weights"), {"Adam/iter:0": np.int64(1)}
        weights.attrs["layer_names"] = names[1:]
        for name in names[1:]:
            own = {f"{name}/{leaf}:0": np.ones(shape, "f4") for leaf, shape in shapes.items()}
            put(weights.create_group(name), own)
        for slot, name, leaf in itertools.product("mv", names[1:], shapes):
            state[f"Adam/{name}/{leaf}/{slot}:0"] = np.ones(shapes[leaf], "f4")
        group = file.create_group("optimizer_weights")
        group.update(state)
        for number, start in enumerate(range(0, len(state), 2000)):  # An attribute holds 64 KiB.
            group.attrs[f"weight_names{number}"] = list(state)[start : start + 2000]


def many(folder, out, options):
    old, new, tool = folder / "old.h5", out / "new.keras", ("-m", "optmigrate")
    write_chain(old, options.variables // 2)
    peers = {"convert": "Keras 3 builds and saves it", "inspect": "h5py lists it"}
    commands = {
        peers["convert"]: ("-c", BUILD_AND_SAVE, options.variables // 2, new),
        "convert": (*tool, "convert", old, new),
        peers["inspect"]: ("-c", LIST, old),
        "inspect": (*tool, "inspect", old),
    }
    results = interleaved(commands, options.rounds or 1, out)
    print(f"Adam, {options.variables:,} variables\n{'':30}{'seconds':>8}{'x its peer':>12}")
    for name, (seconds, _) in results.items():
        print(f"{name:30}{seconds:8.2f}{seconds / results[peers.get(name, name)][0]:12.2f}")


def main():
    parts = {"large": large, "many": many}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=" or ".join(parts))
    parser.add_argument("--gigabytes", type=float, default=1.2)
    parser.add_argument("--rounds", type=int, help="default: 3 for large, 1 for many")
    parser.add_argument("--variables", type=int, default=5000)
    options = parser.parse_args()
    for name in options.parts or parts:
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as out:
            parts[name](Path(folder), Path(out), options)


if __name__ == "__main__":
    main()
