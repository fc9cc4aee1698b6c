"""Store the numbers that the scripts of one era end on, in `<era>/expected.json`.

Run it with the Python of the real release: `python record.py tf2.10`. Each script leaves a list
of arrays in `result`, and writes its files to the working directory.
"""

import json
import os
import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np


def numbers(script):
    start = os.getcwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            result = runpy.run_path(str(script))["result"]
        finally:
            os.chdir(start)
    return [float("%.8g" % value) for part in result for value in np.ravel(part)]


if __name__ == "__main__":
    if sys.argv[1].startswith("keras"):
        import tensorflow as tf

        # With TensorFlow 1's other variables, updates race with the reads of the same step.
        tf.compat.v1.enable_resource_variables()
    folder = Path(__file__).resolve().parent / sys.argv[1]
    rows = [
        ' "{}": {}'.format(script.stem, json.dumps(numbers(script)))
        for script in sorted(folder.glob("*.py"))
    ]
    (folder / "expected.json").write_text("{\n" + ",\n".join(rows) + "\n}\n")
