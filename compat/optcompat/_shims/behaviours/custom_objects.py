"""Names are looked up among the custom objects first, and custom object scopes nest.

Keras 3 takes its own `gelu` in silence, where a library has registered another.
"""

from collections import ChainMap
from collections.abc import Mapping
from typing import Any

import keras

from optcatalog.eras import Era
from optcompat import _keras
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import get_global_attribute, legacy_serialization, serialization_lib
from optcompat._shims.modules import wrap_at_home

_KINDS = ("activations", "constraints", "initializers", "losses", "metrics", "regularizers")


class _CustomFirst(ChainMap[str, Any]):
    """Stands for the table in which a function such as `activations.get` looks a string up."""

    def get(self, name: Any, default: Any = None) -> Any:
        found = keras.saving.get_registered_object(name)
        if found is None:
            return super().get(name, default)
        return found() if isinstance(found, type) else found


def install(patches: Patches, era: Era) -> None:
    for kind in _KINDS:
        module = getattr(_keras, f"{kind}_package")
        patches.replace(module, ALL_OBJECTS_DICT=_CustomFirst(module.ALL_OBJECTS_DICT))
    scope = keras.saving.CustomObjectScope
    patches.wrap(scope, "__init__")(_take_several)
    patches.wrap(scope, "__enter__")(_keep_outer)
    wrap_at_home(patches, serialization_lib, "deserialize_keras_object", _deserialize)
    wrap_at_home(patches, legacy_serialization, "deserialize_keras_object", _deserialize_old)


def _take_several(stock: Stock, scope: Any, *tables: Any, custom_objects: Any = None) -> None:
    stock(scope, {k: v for table in (*tables, custom_objects) for k, v in (table or {}).items()})


def _keep_outer(stock: Stock, scope: Any) -> Any:
    own = scope.custom_objects
    scope.custom_objects = {**get_global_attribute("custom_objects_scope_dict", {}), **own}
    try:
        return stock(scope)
    finally:
        scope.custom_objects = own


def _deserialize(
    stock: Stock, config: Any, custom_objects: Any = None, *args: Any, **kwargs: Any
) -> Any:
    """Keras 2 found a class by its bare name, among the caller's `module_objects` or the layers."""
    if args and isinstance(args[0], Mapping):  # Up to Keras 2.12, `module_objects` came second.
        kwargs["module_objects"], custom_objects, args = custom_objects, args[0], ()
    if isinstance(config, dict) and isinstance(config.get("config"), dict):
        name = str(config.get("registered_name") or config.get("class_name"))
        is_keras_own = str(config.get("module")).partition(".")[0] == "keras"
        cls = keras.saving.get_registered_object(name, custom_objects)
        if cls is None and not is_keras_own:
            cls = (kwargs.get("module_objects") or {}).get(name) or _stock_layer(config, name)
        if isinstance(cls, type) and not is_keras_own:
            if not hasattr(cls, "from_config"):
                return cls(**config["config"])
            custom_objects = {name: cls, **(custom_objects or {})}
            config = {**config, "registered_name": name}
    return stock(config, custom_objects, *args, **kwargs)


def _stock_layer(config: Mapping[str, Any], name: str) -> type | None:
    found = None if "module" in config else vars(keras.layers).get(name)
    return found if isinstance(found, type) and issubclass(found, keras.Layer) else None


def _deserialize_old(
    stock: Stock,
    identifier: Any,
    module_objects: Any = None,
    custom_objects: Any = None,
    printable_module_name: str = "object",
) -> Any:
    """Keras 3 keeps this function of Keras 2's, but its branch for a string fails."""
    if not isinstance(identifier, str):
        return stock(identifier, module_objects, custom_objects, printable_module_name)
    found = keras.saving.get_registered_object(identifier, custom_objects, module_objects)
    if found is None:
        raise ValueError(f"Unknown {printable_module_name}: {identifier}")
    return found() if isinstance(found, type) else found
