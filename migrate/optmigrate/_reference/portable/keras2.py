"""The Keras 2 of this Python."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from types import ModuleType


def needs_tf_keras() -> bool:
    """TensorFlow 2.16 was the first to come with Keras 3."""
    import tensorflow as tf

    return tuple(map(int, tf.__version__.split(".")[:2])) >= (2, 16)


def make_importable(era: str) -> None:
    """Make a program's imports find Keras 2. `era` is spelled as `--from` takes it.

    In optmigrate's own environment, tf-keras is made to stand for that release. The user's old
    environment is taken as it is.
    """
    if not needs_tf_keras():
        return
    if importlib.util.find_spec("optcatalog"):
        from optcatalog.eras import era_named

        from ..stand_in import program

        program.install(era_named(era))
    else:
        os.environ["TF_USE_LEGACY_KERAS"] = "1"
        sys.modules["keras"] = importlib.import_module("tf_keras")


def package(standalone: bool) -> ModuleType:
    """The `keras` package if `standalone`, and else `tf.keras`."""
    import tensorflow as tf

    if needs_tf_keras():
        return importlib.import_module("tf_keras")
    return importlib.import_module("keras") if standalone else tf.keras
