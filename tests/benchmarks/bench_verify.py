"""Peak memory of `verify`, as a multiple of the source's size.

    python tests/benchmarks/bench_verify.py [--gigabytes 0.4] [--steps 3] [layers] [table]

Each measurement is a fresh process. Memory is the peak resident size, above that of `verify` on a
model of the same shape with almost no weights. `layers` has 24 equal Dense layers; in `table` one
embedding is nearly all of the model. Both have Adam's state.
"""

import argparse
import tempfile
from pathlib import Path

from bench_convert import measure

WRITE = """
import sys, warnings, optmigrate, tf_keras as keras
folder, shape = sys.argv[1:3]
for name, count in (("small", 1000), ("large", int(sys.argv[3]))):
    if shape == "layers":
        width = round((count / 24) ** 0.5)
        layers = [keras.Input((width,)), *(keras.layers.Dense(width) for _ in range(24))]
    else:
        table = keras.layers.Embedding(count // 64, 64, input_length=8)
        layers = [table, keras.layers.GlobalAveragePooling1D(), keras.layers.Dense(1)]
    model = keras.Sequential(layers)
    model.compile(keras.optimizers.legacy.Adam(), "mse")
    model.optimizer.apply_gradients((v + 1, v) for v in model.trainable_variables)
    model.save(f"{folder}/{name}.h5")
    optmigrate.convert(f"{folder}/{name}.h5", f"{folder}/{name}.keras")
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help="layers or table")
    parser.add_argument("--gigabytes", type=float, default=0.4)
    parser.add_argument("--steps", type=int, default=3)
    options = parser.parse_args()
    print(f"{'':8}{'file MB':>9}{'seconds':>9}{'peak MB':>9}{'floor MB':>10}{'above, x file':>15}")
    for shape in options.shapes or ["layers"]:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            measure("-c", WRITE, folder, shape, int(options.gigabytes * 1e9 / 12))
            command = ("-m", "optmigrate", "verify", "--steps", options.steps)
            (_, floor), (seconds, peak) = (
                measure(*command, folder / f"{size}.h5", folder / f"{size}.keras")
                for size in ("small", "large")
            )
            size = (folder / "large.h5").stat().st_size
        print(
            f"{shape:8}{size / 1e6:9.0f}{seconds:9.1f}{peak / 1e6:9.0f}{floor / 1e6:10.0f}"
            f"{(peak - floor) / size:15.2f}"
        )


if __name__ == "__main__":
    main()
