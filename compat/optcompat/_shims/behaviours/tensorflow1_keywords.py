"""A call with one of TensorFlow 1's keywords goes to the function in `tf.compat.v1`."""

from functools import partial
from operator import attrgetter
from typing import Any

import tensorflow as tf

from optcatalog.api.tensorflow1_keywords import OLD_KEYWORDS
from optcatalog.eras import Era
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches


def install(patches: Patches, era: Era) -> None:
    for path in OLD_KEYWORDS:
        module, _, name = path.rpartition(".")
        patches.wrap(getattr(tf, module) if module else tf, name)(partial(_call, path))


def _call(path: str, stock: Stock, /, *args: Any, **kwargs: Any) -> Any:
    if kwargs.keys().isdisjoint(OLD_KEYWORDS[path]):
        return stock(*args, **kwargs)
    return attrgetter(path)(tf.compat.v1)(*args, **kwargs)
