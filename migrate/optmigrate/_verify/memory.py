"""Give back the memory of one stage of `verify` before the next takes its own."""

import ctypes
import gc
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from optmigrate._saved.state import Tensor

LARGE = 1 << 24
"""Models with fewer bytes of weights are not worth the time that freeing takes."""


@contextmanager
def released_after(weights: Iterable[Tensor]) -> Iterator[None]:
    """Models and optimizers hold their variables in cycles, which only the collector frees.

    With the collector paused, all that the block makes stays in the youngest generation. Collecting
    that alone is quick; a full collection walks all of TensorFlow.
    """
    if sum(tensor.nbytes for tensor in weights) < LARGE or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
        gc.collect(0)
        # glibc keeps what TensorFlow's threads have freed, and no other thread can use it.
        if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
            trim(0)
