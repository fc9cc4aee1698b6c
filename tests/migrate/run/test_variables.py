"""`run` starts TensorFlow with the variables that the script would have set by then."""

from optmigrate._run.variables import set_before_import

SCRIPT = """
import os
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
os.environ.update({"TF_XLA_FLAGS": "-x"}, TF_USE_LEGACY_KERAS="1", HOME="/")
os.environ.setdefault("TF_FROM_SHELL", "script")
if debugging:
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "0"
from tensorflow import keras
os.environ["TF_TOO_LATE"] = "1"
"""


def test_only_literals_that_are_surely_set_before_the_import_count(tmp_path, monkeypatch):
    monkeypatch.setenv("TF_FROM_SHELL", "shell")
    (tmp_path / "train.py").write_text(SCRIPT)
    found = set_before_import(tmp_path / "train.py")
    assert found == {"TF_ENABLE_ONEDNN_OPTS": "0", "TF_XLA_FLAGS": "-x"}
