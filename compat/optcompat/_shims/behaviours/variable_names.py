"""A variable's name holds its layer's, as in `head/kernel:0`.

Scripts pick the variables to train or to decay with tests like `"head" in v.name`. Keras 3's name
is just `kernel`, so those tests would fail in silence.
"""

import re
from collections import Counter
from typing import Any

import keras

from optcatalog.eras import Era
from optcompat._backend import ON_TENSORFLOW, engine
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import legacy_h5_format

if ON_TENSORFLOW:
    import tensorflow as tf


def install(patches: Patches, era: Era) -> None:
    @patches.wrap(keras.Variable, "name")
    def name(stock: Stock, variable: keras.Variable) -> str:
        if not ON_TENSORFLOW:
            return f"{variable.path}:0"
        inner = getattr(variable, "_value", None)  # None until it is initialized.
        return str(stock(variable) if inner is None else inner.name)

    @patches.wrap(keras.Variable, "__init__")
    def __init__(stock: Stock, variable: Any, /, *args: Any, **kwargs: Any) -> None:
        # Optimizers written for Keras 3 name their slots after a variable, where no slash may be.
        if isinstance(kwargs.get("name"), str):
            kwargs["name"] = re.sub(r":\d+", "", kwargs["name"]).replace("/", "_")
        stock(variable, *args, **kwargs)

    patches.wrap(legacy_h5_format, "save_subset_weights_to_hdf5_group")(_save_under_names)
    if not ON_TENSORFLOW:
        return
    patches.set(keras.Variable, ref=lambda v: engine.native(v).ref())

    @patches.wrap(keras.Variable, "_deferred_initialize")
    def initialize_after_a_trace(stock: Stock, variable: Any) -> None:
        # By now its layer's scope is closed, and two layers would both get `model/kernel:0`.
        scope = re.sub(r"[^\w./-]", "_", variable.path.rpartition("/")[0], flags=re.ASCII)
        with tf.init_scope(), tf.name_scope(f"{scope}/" if scope else ""):
            stock(variable)


def _save_under_names(stock: Stock, group: Any, weights: list[keras.Variable]) -> None:
    """Libraries look weights up in an HDF5 file by these names. Keras 3 writes their paths."""
    seen: Counter[str] = Counter()
    with Patches() as patches:
        for weight, name in [(weight, weight.name) for weight in weights]:
            unique = name.replace(":", f"_{seen[name]}:") if seen[name] else name
            patches.set_item(vars(weight), "_path", unique)
            seen[name] += 1
        stock(group, weights)
