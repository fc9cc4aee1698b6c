"""Start TensorFlow without its start-up noise."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def start_tensorflow(
    *, find_devices: bool = True, start_xla: bool = False, for_checks: bool = False
) -> None:
    """Import TensorFlow and Keras with standard error closed to their native logging.

    Some of it is written before TensorFlow reads `TF_CPP_MIN_LOG_LEVEL`, so only redirecting the
    descriptor hides it. Looking for devices logs too, but fixes `CUDA_VISIBLE_DEVICES`; pass
    `find_devices=False` where user code may still set that. XLA announces itself at its first use;
    `start_xla` gets that over with. `for_checks` leaves out oneDNN, whose gradient of a convolution
    corrupts memory on some small batches, as `verify` makes them.
    """
    if for_checks:
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        import keras  # noqa: F401
        import tensorflow as tf

        if find_devices:
            tf.config.list_physical_devices()
        if start_xla:
            from optcompat._tensorflow.steps import has_xla

            has_xla("")
    finally:
        sys.stderr.flush()
        os.dup2(saved, 2)
        os.close(saved)


@contextmanager
def garbage_kept() -> Iterator[None]:
    """Pause the garbage collector, for work such as imports whose objects all stay alive."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
