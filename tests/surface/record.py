"""Record what old scripts end on: `python record.py tf2.10/adversarial.py ...`.

Run it with the Python of the real release that the scripts' folder names. Each script leaves its
outcome in `result`, and the record goes beside it, as `<script>.json`.
"""

import json
import multiprocessing
import os
import re
import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np


def header(script):
    """The script's lines of the form `# key: value`."""
    return dict(re.findall(r"^# ([a-z]+): (.+)$", script.read_text(), re.M))


def tolerance(script):
    return float(header(script).get("tolerance", 1e-5))


def plain(result):
    """A script's `result` as a dict of flat lists, which hold floats, strings and None."""
    parts = result if isinstance(result, dict) else {"result": result}
    return {name: list(_leaves(part)) for name, part in parts.items()}


def _leaves(value):
    if value is None or isinstance(value, str):
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _leaves(item)
    else:
        for item in np.ravel(getattr(value, "detach", lambda: value)()):  # The latter on torch.
            yield str(item) if isinstance(item, str) else float("%.8g" % item)


def _start_the_release(era):
    import tensorflow as tf

    version = tf.__version__
    if era.startswith("keras"):
        import keras

        version = keras.__version__
        keep_updates_from_racing(tf, keras)
    if not version.startswith(era.lstrip("tfkeras") + "."):
        sys.exit("Scripts of {} cannot be recorded on release {}.".format(era, version))


def keep_updates_from_racing(tf, keras):
    """TensorFlow 1 orders no read before a write, so Adam may see its step count early or late."""
    tf.compat.v1.enable_resource_variables()
    add = keras.backend.update_add

    def counting_last(get_updates):
        def ordered(optimizer, *args, **kwargs):
            keras.backend.update_add = lambda count, step: tf.no_op()
            try:
                updates = get_updates(optimizer, *args, **kwargs)
            finally:
                keras.backend.update_add = add
            with tf.control_dependencies([u for u in updates if not isinstance(u, tuple)]):
                return [*updates, add(optimizer.iterations, 1)]

        return ordered

    for cls in keras.optimizers.Optimizer.__subclasses__():
        if cls.__name__ != "TFOptimizer":
            cls.get_updates = counting_last(cls.get_updates)


def _record(script):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        result = plain(runpy.run_path(str(script), run_name="__main__")["result"])
    rows = [" {}: {}".format(json.dumps(name), json.dumps(part)) for name, part in result.items()]
    script.with_suffix(".json").write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    scripts = [Path(name).resolve() for name in sys.argv[1:]]
    eras = {script.parent.name for script in scripts}
    if len(eras) != 1:
        sys.exit("Name one or more scripts, all in the folder of one era.")
    os.environ["FIXTURES"] = str(Path(__file__).resolve().parents[2] / "fixtures")
    _start_the_release(eras.pop())
    failed = []
    for script in scripts:
        # A process each, so that layer names and seeds do not depend on the other scripts.
        process = multiprocessing.get_context("fork").Process(target=_record, args=(script,))
        process.start()
        process.join()
        if process.exitcode:
            failed.append(script.name)
    sys.exit("Failed: " + ", ".join(failed) if failed else 0)
