"""One saved layer becomes one Keras 3 layer."""

import re
from collections.abc import Callable
from typing import Any

import keras

from optcatalog.api.layer_names import keras3_name
from optmigrate._models import objects
from optmigrate._models.context import Context, is_stock, unknown
from optmigrate._models.decoding import is_object
from optmigrate._models.layer_config import LayerConfig
from optmigrate._models.repairs import apply_repairs
from optmigrate._models.stock_names import had_layer


def layer_class(name: str) -> Any:
    if name in ("RandomHeight", "RandomWidth"):  # Left only in the `tf.keras` view of Keras 3.
        from keras._tf_keras.keras import layers

        return getattr(layers, name)
    if name.startswith("optcompat>"):
        return keras.saving.get_registered_object(name)
    return objects.stock_class(keras.layers, name, keras.Layer)


def is_known(name: str, context: Context) -> bool:
    return bool(context.custom(name)) or had_layer(context.release, name)


def _common(config: dict[str, Any]) -> dict[str, Any]:
    """Repair the keys that every layer has, the user's too."""
    config = {k: v for k, v in config.items() if k not in ("batch_input_shape", "dynamic")}
    if config.get("name"):
        config["name"] = keras3_name(config["name"])
    if "trainable" in config:
        config["trainable"] = bool(config["trainable"])
    dtype = config.pop("dtype", None)
    if is_object(dtype):
        dtype = dtype["config"]["name"]
    if dtype and "infer" not in dtype:
        # TensorFlow 1.15 and 2.0 spelt the mixed policies out.
        config["dtype"] = re.sub(r"^(b?float16)_with_float32_vars$", r"mixed_\1", dtype)
    return config


def _live(key: str, value: Any, context: Context, inner: Callable[[Any], Any]) -> Any:
    """A config entry with the objects that it names instantiated."""
    role = key.rpartition("_")[2]
    if role in objects.PARTS and (is_object(value) or isinstance(value, str)):
        if is_object(value) and value["class_name"] == "optcompat>ActivityPenalty":
            config = {k: _live(k, v, context, inner) for k, v in value["config"].items()}
            value = {**value, "config": config}
        return objects.part(role, value, context)
    if role == "activation" and isinstance(value, str):
        return objects.activation(value, context)
    if key in ("standardize", "split") and isinstance(value, str):
        return context.custom(value) or value
    if is_object(value):
        return inner(value)
    if isinstance(value, list | tuple):
        return type(value)(_live(key, item, context, inner) for item in value)
    if isinstance(value, dict):
        return {k: _live(k, item, context, inner) for k, item in value.items()}
    return value


def _for_custom(key: str, value: Any, context: Context, inner: Callable[[Any], Any]) -> Any:
    """A config entry as Keras 3 would have saved it, for the user's own `from_config`."""
    if isinstance(value, str) and not (key.endswith("activation") and value == "hard_sigmoid"):
        return value
    live = _live(key, value, context, inner)
    return keras.tree.map_structure(keras.saving.serialize_keras_object, live)


def make_layer(
    layer: LayerConfig, context: Context, inner: Callable[[Any], Any]
) -> tuple[keras.Layer, Callable[..., Any] | None]:
    """The layer, and what to call it through, if anything. `inner` makes the layers it wraps."""
    layer.config = _common(layer.config)
    cls = None if layer.class_name.startswith("optcompat>") else context.custom(layer.class_name)
    if cls is not None and not is_stock(cls):
        config = {k: _for_custom(k, v, context, inner) for k, v in layer.config.items()}
        return cls.from_config(config), None
    if cls is not None:
        layer.class_name = cls.__name__
    elif not (layer.class_name.startswith("optcompat>") or is_known(layer.class_name, context)):
        raise unknown("a class", [layer.class_name])
    apply_repairs(layer, context)
    cls = layer_class(layer.class_name)
    if cls is None:
        raise unknown("a class", [layer.class_name])
    config = {k: _live(k, v, context, inner) for k, v in layer.config.items()}
    # Some constructors do not pass `trainable` on, and none passes it to the layers inside.
    trainable = config.pop("trainable", True)
    made = cls(**config)
    if not trainable:
        made.trainable = False
    return made, layer.around
