"""A program can copy its own model, by `clone_model`, by `from_config` or through a file.

Keras 3 refuses the copy of a Lambda layer, and finds no function that is not registered.
"""

import json
import sys
from collections.abc import Mapping
from types import FunctionType
from typing import Any

import keras

from optcatalog.eras import Era
from optcompat import _own_functions
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import REGISTERED_OBJS_TO_NAMES, python_utils, serialization_lib
from optcompat._own_functions import ENTRY
from optcompat._shims.modules import wrap_at_home, wrap_everywhere


def install(patches: Patches, era: Era) -> None:
    wrap_at_home(patches, serialization_lib, "serialize_keras_object", _serialize)
    wrap_at_home(patches, serialization_lib, "deserialize_keras_object", _deserialize)
    patches.wrap(keras.layers.Lambda, "_serialize_function_to_config")(_serialize_for_lambda)
    patches.wrap(keras.layers.Lambda, "from_config")(_lambda_from_config)
    wrap_everywhere(patches, {keras.models.clone_model: _clone_model})


def _serialize(stock: Stock, obj: Any) -> Any:
    if not isinstance(obj, FunctionType) or obj in REGISTERED_OBJS_TO_NAMES:
        return stock(obj)
    config = stock(obj)
    if isinstance(config, dict) and keras.saving.get_registered_name(obj) == obj.__name__:
        config[ENTRY] = {"key": _own_functions.keep(obj)}
    return config


def _serialize_for_lambda(stock: Stock, layer: keras.Layer, function: Any) -> Any:
    """Keras 2 stored the bytecode of a `def` too, and the module that held its global names."""
    if not hasattr(function, "__name__") and not hasattr(function, "get_config"):  # A `partial`.
        kept = {"key": _own_functions.keep(function)}
        return {"class_name": "function", "config": type(function).__name__, ENTRY: kept}
    config = stock(layer, function)
    if isinstance(function, FunctionType) and function.__name__ == "<lambda>":
        config[ENTRY] = {"key": _own_functions.keep(function), "module": function.__module__}
    elif isinstance(config, dict) and ENTRY in config:
        config[ENTRY] |= {"module": function.__module__, **_bytecode(function)}
    return config


def _bytecode(function: FunctionType) -> dict[str, str]:
    try:
        return {"bytecode": json.dumps(python_utils.func_dump(function))}
    except (TypeError, ValueError):  # Its closure or defaults hold objects. The name must do.
        return {}


def _lambda_from_config(stock: Stock, cls: type, config: Any, *args: Any, **kwargs: Any) -> Any:
    """Sends each function through `_deserialize`. Keras 3 would also write into the config."""
    config = dict(config)
    for part in ("function", "output_shape"):
        entry = config.get(part)
        if not (isinstance(entry, dict) and ENTRY in entry and entry["class_name"] == "__lambda__"):
            continue
        if _own_functions.is_own(entry) or _may_run_code():
            dump = [entry["config"][key] for key in ("code", "defaults", "closure")]
            more = {**entry[ENTRY], "bytecode": dump}
            config[part] = {"class_name": "function", "config": "<lambda>", ENTRY: more}
    if isinstance(config.get("mask"), dict) and _own_functions.is_own(config["mask"]):
        config["mask"] = _own_functions.kept(config["mask"])
    return stock(cls, config, *args, **kwargs)


def _may_run_code() -> bool:
    return serialization_lib.in_safe_mode() is False


def _deserialize(
    stock: Stock, config: Any, custom_objects: Any = None, *args: Any, **kwargs: Any
) -> Any:
    if isinstance(config, dict) and isinstance(config.get(ENTRY), dict):
        name = config.get("config")
        given = isinstance(name, str) and keras.saving.get_registered_object(name, custom_objects)
        if not given and _own_functions.is_own(config):
            return _own_functions.kept(config)
        if not given and _may_run_code() and (found := _revived(config, custom_objects)):
            return found
    return stock(config, custom_objects, *args, **kwargs)


def _revived(config: Mapping[str, Any], custom_objects: Any) -> Any:
    """A Lambda layer's function from another process, with its module's global names."""
    entry = config[ENTRY]
    module = sys.modules.get(entry.get("module"))
    if "bytecode" not in entry:
        return module and getattr(module, config["config"], None)
    dump = entry["bytecode"]
    code, defaults, closure = json.loads(dump) if isinstance(dump, str) else dump
    names = {"K": keras.backend, "tf": sys.modules.get("tensorflow")}
    names |= {**getattr(module, "__dict__", {}), **(custom_objects or {})}
    return python_utils.func_load(code, defaults and tuple(defaults), closure, names)


def _clone_model(
    stock: Stock,
    model: keras.Model,
    input_tensors: Any = None,
    clone_function: Any = None,
    *args: Any,
    **kwargs: Any,
) -> keras.Model:
    """The copy is not compiled, and `clone_function` gets only layers, not `x + y` and the like."""

    def clone(operation: keras.Operation) -> keras.Operation:
        if not isinstance(operation, keras.Layer):
            return operation
        if clone_function:
            return clone_function(operation)
        return type(operation).from_config(operation.get_config())

    if isinstance(input_tensors, list) and len(input_tensors) == 1:
        input_tensors = input_tensors[0]
    is_graph = isinstance(model, keras.Sequential) or hasattr(model, "_nodes_by_depth")
    with Patches() as patches:
        for inner in model._flatten_layers():
            if getattr(inner, "compiled", False) is True:
                patches.set_item(vars(inner), "compiled", False)
        return stock(model, input_tensors, clone if is_graph else clone_function, *args, **kwargs)
