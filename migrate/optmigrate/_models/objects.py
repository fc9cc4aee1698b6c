"""The small objects in a layer's config: activations, initializers, regularizers, constraints."""

import inspect
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import keras

from optcompat._layers.numerics import legacy_hard_sigmoid
from optmigrate._models.context import Context, unknown
from optmigrate._models.decoding import class_name, is_object

KERAS2_ACTIVATIONS = {
    *("elu", "exponential", "gelu", "leaky_relu", "linear", "log_softmax", "mish", "relu", "relu6"),
    *("selu", "sigmoid", "silu", "softmax", "softplus", "softsign", "swish", "tanh"),
}
_ALIASES = {"softmax_v2": "softmax", "log_softmax_v2": "log_softmax", "swish_f32": "swish"}
_AS_LAYERS = ("ELU", "LeakyReLU", "ReLU", "Softmax")
_MOBILENET = ("hard_swish", "hard_silu")

PARTS = {
    "initializer": (keras.initializers, keras.initializers.Initializer),
    "regularizer": (keras.regularizers, keras.regularizers.Regularizer),
    "constraint": (keras.constraints, keras.constraints.Constraint),
}


def stock_class(module: ModuleType, name: str, base: type) -> Any:
    found = vars(module).get(name)
    return found if inspect.isclass(found) and issubclass(found, base) else None


def accepted(function: Callable[..., Any], config: Mapping[str, Any]) -> dict[str, Any]:
    """The entries of `config` that `function` has a parameter for."""
    parameters = inspect.signature(function).parameters
    return {key: value for key, value in config.items() if key in parameters}


def is_stock_activation(name: str) -> bool:
    return name in {*KERAS2_ACTIVATIONS, *_ALIASES, *_AS_LAYERS, *_MOBILENET, "hard_sigmoid"}


def activation(name: str, context: Context) -> Any:
    if custom := context.custom(name):
        return custom() if inspect.isclass(custom) else custom
    name = _ALIASES.get(name, name)
    if name == "hard_sigmoid":
        return legacy_hard_sigmoid
    if name in KERAS2_ACTIVATIONS:
        return name
    if name in _AS_LAYERS:
        return getattr(keras.layers, name)()
    if name in _MOBILENET:
        context.note(f"The custom activation `{name}` is taken to be x * relu6(x + 3) / 6.")
        return name
    raise unknown("an activation", [name])


def part(kind: str, saved: Any, context: Context) -> Any:
    """An initializer, regularizer or constraint, from its name or its serialized form."""
    module, base = PARTS[kind]
    name = class_name(saved) if is_object(saved) else str(saved)
    config = dict(saved.get("config") or {}) if is_object(saved) else {}
    if custom := context.custom(name):
        if not inspect.isclass(custom):
            return custom
        return custom.from_config(config) if hasattr(custom, "from_config") else custom(**config)
    cls = stock_class(module, name, base)
    if kind != "initializer":
        if cls is None:
            raise unknown(f"a {kind}", [name])
        return cls(**config)
    # The saved weights replace whatever an initializer gives, so none is worth a refusal.
    try:
        return cls(**accepted(cls, config))
    except (TypeError, ValueError):
        context.note(f"The initializer `{name}` became zeros; the saved weights replace it anyway.")
        return keras.initializers.Zeros()
