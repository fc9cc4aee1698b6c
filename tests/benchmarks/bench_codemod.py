"""Time `optmigrate rewrite` beside pyupgrade on the sources of Keras 2.10. Run by hand:

    pip install pyupgrade
    pip download --no-deps keras==2.10.0
    python tests/benchmarks/bench_codemod.py keras-2.10.0-py2.py3-none-any.whl

The commands take turns, each as a new process on a fresh copy, and the medians are compared.
pyupgrade uses one core; the CPU column shows how much of the gain comes from using more. Then one
generated file is rewritten at 5,000 and at 50,000 lines, to show that the time is linear.
"""

import argparse
import compileall
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import optcatalog
import optmigrate

HEAD = """\
import keras.backend as K
from keras.layers.core import Dense
from keras.models import Sequential, load_model
from keras.optimizers import Adam, RMSprop
"""
# The same variables are used again in every block, as in a long notebook.
BLOCK = """\
model = Sequential([Dense(output_dim={n}, input_dim=4)])
optimizer = Adam(lr=0.01, decay=1e-6)
model.compile(optimizer, "mse", ["mae"])
history = model.fit_generator(batches, nb_epoch=2)
K.set_value(model.optimizer.lr, K.get_value(model.optimizer.lr) / 2)
model.save_weights("weights_{n}.h5")
model.load_weights("weights_{n}.h5")
model.trainable = False
def build_{n}(rate):
    model = load_model("model_{n}.h5")
    model.compile(RMSprop(lr=rate), lambda y, p: K.mean(K.square(y - p)))
    return model
class Agent{n}:
    def __init__(self):
        self.model = build_{n}(0.01)
        self.optimizer = Adam(lr=0.1)
    def learn(self, gradients):
        self.optimizer.apply_gradients(zip(gradients, self.model.trainable_variables))
        self.model.save("agent_{n}.h5")

"""
# The same command, but that it only starts, parses, indexes and links the files.
WITHOUT_RULES = """
from optmigrate._cli import main
from optmigrate._codemod import engine, one_file, survey

engine.survey_of = lambda values: survey.Survey([], {})
one_file._check = lambda ctx, rules: []
main()
"""


def unpack(source: Path, folder: Path) -> None:
    if source.is_dir():
        shutil.copytree(source, folder / "keras", ignore=shutil.ignore_patterns("__pycache__"))
    else:
        with zipfile.ZipFile(source) as wheel:
            wheel.extractall(folder)


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(arguments: list[str], original: Path) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(original, Path(scratch, "project"))
        start, cpu = time.perf_counter(), cpu_seconds()
        done = subprocess.run([sys.executable, *arguments], cwd=copy, capture_output=True)
        seconds = time.perf_counter() - start, cpu_seconds() - cpu
    # Both tools exit with 1 when they find something.
    if done.returncode > 1 or b"Traceback" in done.stderr or b"No module named" in done.stderr:
        sys.exit(f"{arguments[1]} failed:\n{done.stderr.decode()[-2000:]}")
    return seconds


def one_long_file(lines: int) -> float:
    """The CPU seconds to rewrite it."""
    with tempfile.TemporaryDirectory() as scratch:
        blocks = (BLOCK.format(n=n) for n in range(lines // BLOCK.count("\n")))
        Path(scratch, "long.py").write_text(HEAD + "".join(blocks))
        return timed(["-m", "optmigrate", "rewrite", "--write", "."], Path(scratch))[1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", type=Path, help="the wheel, or an installed `keras` folder")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    for package in (optcatalog, optmigrate):  # As pip does, except in an editable install.
        compileall.compile_dir(Path(package.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        original = Path(scratch)
        unpack(options.source, original)
        files = sorted(original.rglob("*.py"))
        lines = sum(file.read_bytes().count(b"\n") for file in files)
        commands = {
            "pyupgrade": ["-m", "pyupgrade", *(str(file.relative_to(original)) for file in files)],
            "rewrite": ["-m", "optmigrate", "rewrite", "."],
            "without rules": ["-c", WITHOUT_RULES, "rewrite", "."],
            "rewrite --write": ["-m", "optmigrate", "rewrite", "--write", "."],
            "--help": ["-m", "optmigrate", "--help"],
        }
        runs = {name: [] for name in commands}
        for _ in range(options.rounds):
            for name, arguments in commands.items():
                runs[name].append(timed(arguments, original))

    wall = {name: statistics.median(w for w, _ in times) for name, times in runs.items()}
    print(f"{len(files)} files, {lines} lines, {os.cpu_count()} cores, {options.rounds} rounds")
    print(f"{'command':16} {'median s':>9} {'range':>13} {'CPU s':>6}")
    for name, times in runs.items():
        spread = f"{min(times)[0]:.2f} to {max(times)[0]:.2f}"
        cpu = statistics.median(seconds for _, seconds in times)
        print(f"{name:16} {wall[name]:9.2f} {spread:>13} {cpu:6.2f}")
    report, write = (wall["pyupgrade"] / wall[name] for name in ("rewrite", "rewrite --write"))
    print(f"A report is {report:.1f} times as fast as pyupgrade (target: 3).")
    print(f"--write is {write:.1f} times as fast as pyupgrade (target: 1).")
    print(f"--help takes {wall['--help']:.2f} s (target: under 0.5).")
    short, long = one_long_file(5_000), one_long_file(50_000)
    print(f"5,000 lines take {short:.1f} CPU s and 50,000 take {long:.1f} (target: at most 10x).")
    return int(report < 3 or write < 1 or wall["--help"] >= 0.5 or long > 10 * short)


if __name__ == "__main__":
    sys.exit(main())
