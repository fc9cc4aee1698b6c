"""A model with `use_legacy_config = True` lists its connections as Keras 2 did.

Tools that edit a model's config, as for quantization, set that attribute. Keras 3's `from_config`
reads either form.
"""

from typing import Any

import keras

from optcatalog.eras import Era
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import Functional


def install(patches: Patches, era: Era) -> None:
    for cls in (Functional, keras.Sequential):
        patches.wrap(cls, "get_config")(_get_config)


def _get_config(stock: Stock, model: keras.Model) -> dict[str, Any]:
    config: dict[str, Any] = stock(model)
    if not vars(model).get("use_legacy_config"):
        return config
    for layer in config.get("layers", ()):
        layer.pop("build_config", None)  # An edit may change the shape of the layer's input.
        if "inbound_nodes" in layer:
            layer["inbound_nodes"] = [_as_lists(node) for node in layer["inbound_nodes"]]
    for side in ("input_layers", "output_layers"):
        if isinstance(config.get(side), list) and isinstance(config[side][0], str):
            config[side] = [config[side]]
    return config


def _as_lists(node: dict[str, Any]) -> Any:
    """`[[layer, call, output, keywords], ...]`, if that can describe the call."""
    tensors = node["args"][0] if len(node["args"]) == 1 else None
    if _is_tensor(tensors):
        tensors = [tensors]
    elif not (isinstance(tensors, list | tuple) and len(tensors) > 1):
        return node
    keywords = {name: value for name, value in node["kwargs"].items() if name != "mask"}
    if not all(map(_is_tensor, tensors)) or any(map(keras.tree.is_nested, keywords.values())):
        return node
    return [[*tensor["config"]["keras_history"], dict(keywords)] for tensor in tensors]


def _is_tensor(value: object) -> bool:
    return isinstance(value, dict) and value.get("class_name") == "__keras_tensor__"
