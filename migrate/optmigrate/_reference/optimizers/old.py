"""The real old optimizers, set up as the source describes them."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras

from optcatalog.optimizers import CLASSES, CLIPPING, KNOWN_CLASSES, NEW_LAYOUTS
from optmigrate._reference.errors import Unavailable
from optmigrate._reference.optimizers.interface import (
    GradientPairs,
    OptimizerHandle,
    Variable,
)
from optmigrate._reference.optimizers.keras3 import started_in_keras3
from optmigrate._reference.optimizers.newer import start_newer
from optmigrate._reference.optimizers.schedules import rate_for_tf_keras
from optmigrate._restore.optimizers.choose_class import stock_class
from optmigrate._saved.state import Family, SavedOptimizer, Tensor

_TRAIN_CLASSES = {"SGD": "Momentum", "RMSprop": "RMSProp"}
_TRAIN_KEYWORDS = {"beta_1": "beta1", "beta_2": "beta2", "nesterov": "use_nesterov"}
_TRAIN_SLOTS = {
    ("Adadelta", "accum_grad"): "accum",
    ("Adadelta", "accum_var"): "accum_update",
    ("Ftrl", "accumulator"): "accum",
}


def start_reference(
    saved: SavedOptimizer,
    as_read: SavedOptimizer,
    values: Mapping[Tensor, np.ndarray],
    custom_objects: Mapping[str, Any],
) -> tuple[OptimizerHandle, Mapping[Tensor, Variable]]:
    """The optimizer that `saved` describes, in its saved state, on variables with these values.

    `as_read` is the same before it was completed, which changes what `tf.train` saved.
    """
    name = str(saved.class_name)
    if saved.family is Family.KERAS3 and name in NEW_LAYOUTS:
        stock: Any = stock_class(name)
        settings = {k: v for k, v in saved.settings.items() if k in stock().get_config()}
        return started_in_keras3(stock.from_config(settings), values, saved)
    if name not in NEW_LAYOUTS or (name not in CLASSES and saved.family is not Family.NEW):
        raise Unavailable(f"tf-keras has no {saved.family} optimizer `{name}` to compare with")
    if saved.family is not Family.NEW and saved.settings.get("weight_decay"):
        raise Unavailable(f"the old `{name}` of tf-keras has no weight decay to compare with")
    rate = rate_for_tf_keras(saved.settings["learning_rate"], custom_objects)
    settings = {**saved.settings, "learning_rate": rate}
    variables = {tensor: tf.Variable(value) for tensor, value in values.items()}
    listed = list(variables.values())
    handle: OptimizerHandle
    if saved.family is Family.NEW:
        handle = start_newer(name, settings, listed)
    elif saved.family is Family.TF1:
        handle = _TfTrainHandle(name, settings, listed)
        powers = {
            f"beta{i}_power": float(settings[f"beta_{i}"]) ** ((saved.iterations or 0) + 1)
            for i in (1, 2)
            if name == "Adam"
        }
        saved = replace(saved, slots=as_read.slots, scalars={**powers, **as_read.scalars})
    else:
        handle = _LegacyHandle(name, settings, listed, dense=saved.family is Family.STANDALONE)
    handle.take_state(saved, variables)
    return handle, variables


class _LegacyHandle(OptimizerHandle):
    """OptimizerV2. It stands in for standalone Keras, whose gradients were dense."""

    def __init__(
        self, name: str, settings: Mapping[str, Any], variables: Sequence[Variable], dense: bool
    ) -> None:
        own = (*KNOWN_CLASSES[name].defaults, "decay", *CLIPPING)
        given = {key: settings[key] for key in own if settings.get(key) is not None}
        # These releases clipped by norm and then by value, which tf-keras does the other way round.
        early = ("clipnorm", "global_clipnorm") if settings.get("clip_norm_first") else ()
        self._limits = {key: given.pop(key) for key in early if key in given}
        self._dense = dense
        self.title = f"tf_keras.optimizers.legacy.{name}"
        self.optimizer = getattr(tf_keras.optimizers.legacy, name)(**given)
        self.optimizer._create_all_weights(variables)

    def slot(self, variable: Variable, name: str) -> Variable | None:
        known = name in self.optimizer.get_slot_names()
        return self.optimizer.get_slot(variable, name) if known else None

    def scalar(self, name: str) -> Variable | None:
        return getattr(self.optimizer, "_m_cache" if name == "momentum_cache" else name, None)

    def apply(self, pairs: GradientPairs) -> None:
        gradients = [tf.convert_to_tensor(g) if self._dense else g for g, _ in pairs]
        if limit := self._limits.get("global_clipnorm"):
            gradients = tf.clip_by_global_norm(gradients, limit)[0]
        if limit := self._limits.get("clipnorm"):
            gradients = [tf.clip_by_norm(gradient, limit) for gradient in gradients]
        super().apply([(g, variable) for g, (_, variable) in zip(gradients, pairs, strict=True)])


class _TfTrainHandle(OptimizerHandle):
    """An optimizer of `tf.compat.v1.train`."""

    def __init__(
        self, name: str, settings: Mapping[str, Any], variables: Sequence[Variable]
    ) -> None:
        self._name, self._step = name, tf.Variable(0, dtype="int64")
        cls = getattr(tf.compat.v1.train, f"{_TRAIN_CLASSES.get(name, name)}Optimizer")
        keywords = {**_TRAIN_KEYWORDS, "rho": "decay" if name == "RMSprop" else "rho"}
        given = {keywords.get(key, key): settings[key] for key in KNOWN_CLASSES[name].defaults}
        if callable(rate := given["learning_rate"]):
            given["learning_rate"] = lambda: rate(self._step)
        parameters = inspect.signature(cls.__init__).parameters
        self.title = f"tf.compat.v1.train.{cls.__name__}"
        self.optimizer = cls(**{key: value for key, value in given.items() if key in parameters})
        self.optimizer._create_slots(variables)

    def slot(self, variable: Variable, name: str) -> Variable | None:
        return self.optimizer.get_slot(variable, _TRAIN_SLOTS.get((self._name, name), name))

    def scalar(self, name: str) -> Variable | None:
        return self._step if name == "iterations" else self.optimizer._get_non_slot_variable(name)

    def apply(self, pairs: GradientPairs) -> None:
        self.optimizer.apply_gradients(pairs, self._step)
