"""Optimizers by name and by config, as `tf.keras.optimizers` looked them up."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import keras

from optcatalog import addons
from optcatalog.eras import TF210, Era, Family
from optcompat._algorithms import CLASSES
from optcompat._backend import engine
from optcompat._core.optimizer import Optimizer

# Taken now, since `install` puts the legacy ones under these names.
Keras3Optimizer = keras.optimizers.Optimizer
_keras3_deserialize = keras.optimizers.deserialize
_keras3_get = keras.optimizers.get


def serialize(optimizer: Any, use_legacy_format: bool = False) -> dict[str, Any]:
    """A dict with `class_name` and `config`, from which `deserialize` makes a fresh optimizer."""
    if not isinstance(optimizer, Optimizer):
        stock: dict[str, Any] = keras.saving.serialize_keras_object(optimizer)
        return stock
    name = keras.saving.get_registered_name(type(optimizer)).removeprefix("optcompat>")
    return {"class_name": name, "config": optimizer.get_config()}


@dataclass(frozen=True)
class Lookup:
    """What the names mean in one era."""

    era: Era
    classes: Mapping[str, Any]

    def get(self, identifier: Any, **kwargs: Any) -> Any:
        """The optimizer for a name or a config. An optimizer, or None, is returned as it is."""
        if isinstance(identifier, str):
            identifier = {"class_name": identifier, "config": {}}
        if isinstance(identifier, Mapping):
            return self.deserialize(identifier, **kwargs)
        if identifier is None or isinstance(identifier, Keras3Optimizer):
            return identifier
        if wrapped := engine.wrap_tf_train(identifier):
            return wrapped
        raise ValueError(
            f"Could not interpret optimizer identifier: {identifier!r}. Pass a name, a config or "
            "a Keras optimizer. One of `tf.train` needs KERAS_BACKEND=tensorflow."
        )

    def deserialize(
        self, config: Mapping[str, Any], custom_objects: Any = None, **kwargs: Any
    ) -> Any:
        """The optimizer that a dict with `class_name` and `config` describes."""
        name, settings = config["class_name"], dict(config.get("config") or {})
        if _is_from_keras3(config):
            return _keras3_deserialize(dict(config), custom_objects)
        classes = self.classes
        if name in ("LossScaleOptimizerV1", "LossScaleOptimizerV3"):
            name = "LossScaleOptimizer"
        elif settings.get("is_legacy_optimizer") is False:
            name = f"experimental.{name.removeprefix('Custom>')}"
        elif self.era.family is Family.NEW and (
            kwargs.get("use_legacy_optimizer") or "decay" in settings
        ):
            classes = CLASSES  # tf.keras 2.11 to 2.15 had both families.
        cls = (
            keras.saving.get_registered_object(name, custom_objects)
            or {known.lower(): cls for known, cls in classes.items()}.get(name.lower())
            or keras.saving.get_registered_object(
                f"optcompat>{name.replace(addons.PREFIX, 'addons.')}"
            )
            or _keras3_class(name, classes)
        )
        with keras.saving.custom_object_scope(custom_objects or {}):
            return cls.from_config(settings)


def _is_from_keras3(config: Mapping[str, Any]) -> bool:
    """Keras 3 writes a module beside the name. So did Keras 2.13 to 2.15, but with marks."""
    marked = "is_legacy_optimizer" in (config.get("config") or {})
    return "module" in config and not marked and not str(config["module"]).endswith(".legacy")


def _keras3_class(name: str, classes: Mapping[str, Any]) -> Any:
    try:
        return type(_keras3_get(name))
    except ValueError as error:
        raise ValueError(
            f"Unknown optimizer: '{name}'. Use one of {', '.join(classes)}, or pass its class in "
            "`custom_objects`."
        ) from error


LEGACY = Lookup(TF210, CLASSES)
get, deserialize = LEGACY.get, LEGACY.deserialize
