"""Time `optmigrate compare` beside the two runs that it makes. Run by hand:

    python tests/benchmarks/bench_compare.py

The program makes 20 updates and ends. The commands take turns, each as a new process, and the
medians are compared. The two sides start up at once, so the CPU column is given too.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET = 1.3
PROGRAM = """
import numpy as np
from tensorflow import keras

layers = [keras.layers.Dense(128, "relu"), keras.layers.Dropout(0.2), keras.layers.Dense(10)]
model = keras.Sequential([keras.Input((64,)), *layers])
model.compile(keras.optimizers.legacy.Adam(0.01), "mse")
model.fit(np.random.rand(320, 64), np.random.rand(320, 10), epochs=2, verbose=0)
"""
COMMANDS = {
    "tf-keras": (["train.py"], {"TF_USE_LEGACY_KERAS": "1"}),
    "run": (["-m", "optmigrate", "run", "train.py"], {}),
    "compare": (["-m", "optmigrate", "compare", "train.py"], {}),
}


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(arguments: list[str], env: dict[str, str], folder: str) -> tuple[float, float]:
    start, cpu = time.perf_counter(), cpu_seconds()
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=folder, env=os.environ | env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{arguments} failed:\n{done.stdout}{done.stderr[-2000:]}")
    return time.perf_counter() - start, cpu_seconds() - cpu


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    runs = {name: [] for name in COMMANDS}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train.py").write_text(PROGRAM)
        for _ in range(rounds):
            for name, (arguments, env) in COMMANDS.items():
                runs[name].append(timed(arguments, env, folder))
    medians = {
        name: [statistics.median(column) for column in zip(*times, strict=True)]
        for name, times in runs.items()
    }
    print(f"{os.cpu_count()} cores, {rounds} rounds\n{'command':10} {'median s':>9} {'CPU s':>6}")
    for name, (wall, cpu) in medians.items():
        print(f"{name:10} {wall:9.2f} {cpu:6.2f}")
    wall, cpu = (
        medians["compare"][i] / (medians["tf-keras"][i] + medians["run"][i]) for i in (0, 1)
    )
    print(
        f"compare takes {wall:.2f} times the two runs, and {cpu:.2f} times their CPU time", end=""
    )
    print(f" (target: {TARGET}).")
    return int(wall > TARGET)


if __name__ == "__main__":
    sys.exit(main())
