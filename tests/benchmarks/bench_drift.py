"""How far stock Keras 3 and optcompat get from tf-keras's legacy classes, in 200 float64 steps.

python -m tests.benchmarks.bench_drift
"""

import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras
from tf_keras.optimizers import legacy

import optcompat
from tests.compat.running import run
from tests.compat.trajectories import CONFIGURATIONS, KINDS, gap, start


def gaps(home, name, options, want):
    # Only a Keras variable is sure to suit a stock optimizer.
    got = run(getattr(home, name)(0.01, **options), 200, "float64", variable=keras.Variable)
    return [gap(a, b, start("float64")) for a, b in zip(got, want, strict=True)]


if __name__ == "__main__":
    print("| optimizer |", " | ".join(KINDS), "| optcompat, worst |")
    for label, (name, options) in CONFIGURATIONS.items():
        if "schedule_decay" in options:  # Keras 3 has no such argument.
            continue
        want = run(getattr(legacy, name)(0.01, **options), 200, "float64")
        stock = [
            "=" if g < 1e-5 else f"{g:.2g}" for g in gaps(keras.optimizers, name, options, want)
        ]
        print(
            f"| {label} |",
            " | ".join(stock),
            f"| {max(gaps(optcompat, name, options, want)):.0e} |",
        )
