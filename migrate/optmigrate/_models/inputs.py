"""The input of a saved model, where its config has no InputLayer or leaves sizes open."""

from collections.abc import Mapping
from typing import Any

from optmigrate._models.decoding import inner_layers, is_functional
from optmigrate._models.nodes import leaves


def build_shape(saved: Mapping[str, Any]) -> Any:
    config = saved["config"] if isinstance(saved.get("config"), dict) else {}
    return (
        config.get("build_input_shape")
        or saved.get("build_input_shape")
        or (saved.get("build_config") or {}).get("input_shape")
    )


def sequential_input(saved: dict[str, Any]) -> dict[str, Any] | None:
    """The config of the InputLayer that a Sequential has or implies."""
    head = next(inner_layers(saved), None)
    if head is None:
        return None
    config = head["config"]
    if head["class_name"] == "InputLayer":
        return config
    if is_functional(head):
        name = next(leaves(config["input_layers"]))
        return next(layer["config"] for layer in config["layers"] if layer["name"] == name)
    if head["class_name"] == "Sequential":
        described = sequential_input(head)
    elif config.get("batch_input_shape"):
        described = {**config, "name": f"{config['name']}_input"}
    else:
        described = None
    if described is None and isinstance(shape := build_shape(saved), list | tuple):
        return {"batch_shape": shape}
    return described


def with_feature_sizes(
    described: dict[str, Any], layer: dict[str, Any], shapes: Mapping[str, tuple[int, ...]]
) -> dict[str, Any]:
    """After `adapt()`, a Normalization saved its input shape without sizes. Its mean has them."""
    shape = list(described.get("batch_input_shape") or described["batch_shape"])
    axes = sorted(axis % len(shape) for axis in leaves(layer.get("axis", -1)) if axis is not None)
    for axis, size in zip(axes, shapes.get(layer["name"], ()), strict=False):
        shape[axis] = shape[axis] or size
    return {**described, "batch_input_shape": shape}
