"""Record the probes on a real release: `OLD_PYTHON -m tests.sweep.record ERA [PATTERN]`.

It runs those that the record lacks, and those whose names match the pattern. The releases are
Keras 2.2.4 and 2.3.1 on TensorFlow 1.15.5, and TensorFlow 2.10 and 2.15.
"""

import gzip
import json
import os
import re
import sys
import tempfile

import tensorflow as tf

from tests.sweep import running
from tests.sweep.probes import PROBES


def main(era, pattern="^$"):
    keras = __import__("keras") if era.startswith("keras") else tf.keras
    version = (keras if era.startswith("keras") else tf).__version__
    if not version.startswith(era.lstrip("tfkeras") + "."):
        sys.exit("{} cannot be recorded on release {}.".format(era, version))
    known, found = running.read(era), {}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in PROBES:
            try:
                is_known = name in known and not re.search(pattern, name)
                found[name] = known[name] if is_known else running.run(name, keras)
            except Exception as error:
                found[name] = None
                print("Fails:", name, repr(error)[:150])
    with gzip.GzipFile(running.RECORDED / (era + ".json.gz"), "wb", mtime=0) as file:
        file.write(json.dumps(found, separators=(",", ":")).encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
