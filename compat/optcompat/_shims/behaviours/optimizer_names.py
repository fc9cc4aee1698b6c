"""The optimizer that `compile()` makes of its argument: the era's class, with a loss scale."""

import warnings
from typing import Any

import keras

from optcatalog.eras import Era
from optcompat._core.optimizer import Optimizer
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import legacy_h5_format
from optcompat._loss_scale import LossScaleOptimizer
from optcompat._model.stages import minimizing
from optcompat._shims.optimizers import LOOKUPS


def install(patches: Patches, era: Era) -> None:
    @patches.wrap(keras.Model, "compile")
    def compile(
        stock: Stock, model: keras.Model, optimizer: Any = "rmsprop", *args: Any, **kwargs: Any
    ) -> None:
        optimizer = LOOKUPS[era].get(optimizer)
        if _needs_loss_scale(model, optimizer) and kwargs.get("auto_scale_loss", True):
            optimizer = LossScaleOptimizer(optimizer)
        stock(model, optimizer, *args, **kwargs)

    @patches.wrap(legacy_h5_format, "save_model_to_hdf5")
    def save(
        stock: Stock,
        model: Any,
        filepath: Any,
        overwrite: bool = True,
        include_optimizer: bool = True,
    ) -> None:
        """As in Keras 2, a `tf.train` optimizer is left out, since it has no config."""
        if include_optimizer and type(getattr(model, "optimizer", None)).__name__ == "TFOptimizer":
            warnings.warn("A `tf.train` optimizer is not saved with its model.", stacklevel=1)
            include_optimizer = False
        stock(model, filepath, overwrite, include_optimizer)

    minimizing.install(patches, era)


def _needs_loss_scale(model: keras.Model, optimizer: Any) -> bool:
    bare = isinstance(optimizer, Optimizer) and not isinstance(optimizer, LossScaleOptimizer)
    return bare and model.dtype_policy.name == "mixed_float16"
