"""Record scripts on a real old release: `OLD_PYTHON tests/behaviours/record.py SCRIPT ...`.

The release is that Python's standalone Keras if it has one, and otherwise its tf.keras. `--tf`
takes tf.keras in any case. Run it once for each release. `<script>.json` holds each distinct
result under the releases that gave it, and `null` under those on which the script fails.
"""

import builtins
import importlib.util
import json
import multiprocessing
import os
import re
import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]


def read(script):
    """The record, as pairs of releases and their result."""
    path = script.with_suffix(".json")
    groups = json.loads(path.read_text()) if path.exists() else {}
    return [(releases.split(), result) for releases, result in groups.items()]


def _add(script, release, result):
    from tests.surface.record import tolerance

    groups = [([one for one in releases if one != release], old) for releases, old in read(script)]
    groups = [group for group in groups if group[0]]
    same = [releases for releases, old in groups if _are_alike(old, result, tolerance(script))]
    if same:
        same[0].append(release)
    else:
        groups.append(([release], result))
    rows = [
        " {}: {}".format(json.dumps(" ".join(sorted(releases, key=_by_age))), json.dumps(result))
        for releases, result in groups
    ]
    script.with_suffix(".json").write_text("{\n" + ",\n".join(sorted(rows)) + "\n}\n")


def _by_age(release):
    return release.startswith("tf"), [int(number) for number in re.findall(r"\d+", release)]


def _are_alike(one, other, tolerance):
    if isinstance(one, dict) and isinstance(other, dict):
        return _are_alike(list(one.items()), list(other.items()), tolerance)
    if isinstance(one, (list, tuple)) and isinstance(other, (list, tuple)):
        return len(one) == len(other) and all(_are_alike(*p, tolerance) for p in zip(one, other))
    if isinstance(one, float) and isinstance(other, float):
        return np.isclose(one, other, rtol=0, atol=tolerance, equal_nan=True)
    return one == other


def _start_the_release(wants_tf):
    """The release's name, and its Keras."""
    import tensorflow as tf

    from tests.surface.record import keep_updates_from_racing

    if not wants_tf and importlib.util.find_spec("keras"):
        import keras

        if re.match(r"2\.[0-3]\.", getattr(keras, "__version__", "")):
            keep_updates_from_racing(tf, keras)
            return "keras" + keras.__version__, keras
    tf.keras.layers  # noqa: B018  Imports it once, before the forks.
    return "tf" + ".".join(tf.__version__.split(".")[:2]), tf.keras


def _record(script, release, keras):
    from tests.surface.record import plain

    def import_in_script(name, *details):
        return keras if name == "keras" else __import__(name, *details)

    names = {"__builtins__": dict(vars(builtins), __import__=import_in_script)}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        result = plain(runpy.run_path(str(script), names, "__main__")["result"])
    _add(script, release, result)


def main(arguments):
    sys.path[:0] = [str(ROOT), str(ROOT / "tests/surface")]
    release, keras = _start_the_release("--tf" in arguments)
    for script in [Path(name).resolve() for name in arguments if name != "--tf"]:
        # A process each, so that layer names and seeds do not depend on the other scripts.
        job = (script, release, keras)
        process = multiprocessing.get_context("fork").Process(target=_record, args=job)
        process.start()
        process.join()
        if process.exitcode:
            _add(script, release, None)
            print("Recorded that {} fails on {}.".format(script.name, release), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
