"""The Keras 2 of this Python."""

from __future__ import annotations


def needs_tf_keras() -> bool:
    """TensorFlow 2.16 was the first to come with Keras 3."""
    import tensorflow as tf

    return tuple(map(int, tf.__version__.split(".")[:2])) >= (2, 16)


def make_importable(release: str) -> None:
    """Make a program's imports find Keras 2: this Python's own, or tf-keras as that release."""
    if needs_tf_keras():
        from ..stand_in import program

        program.install(release)
