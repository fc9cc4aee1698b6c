"""A model for those who only predict with it: with no more of ours than its predictions need."""

import re
from typing import Any

import keras
import numpy as np

from optcompat._layers.numerics import legacy_hard_sigmoid
from optmigrate._models.decoding import nested_layers
from optmigrate._models.notes import own_names

_STEEPER = 1.2
"""The old hard sigmoid's slope, 0.2, over the new one's, 1/6."""
_GATES = {4: (0, 1, 3), 3: (0, 1)}
"""The blocks of a kernel that go through `recurrent_activation`, in an LSTM and in a GRU."""
_FOR_TRAINING = re.compile(r"\w+_(regularizer|constraint)")
_LINEAR = re.compile(r"Dense|(Depthwise)?Conv[123]D(Transpose)?")


def drop_training(config: dict[str, Any] | None) -> None:
    """Take the penalties, the constraints and the added losses out of a decoded config."""
    for entry in nested_layers(config) if config else ():
        if isinstance(inner := entry.get("config"), dict):
            inner.update(dict.fromkeys(filter(_FOR_TRAINING.fullmatch, inner)))
            if isinstance(inner.get("layers"), list):
                sides = ("AddLoss", "AddMetric")
                inner["layers"] = [one for one in inner["layers"] if one["class_name"] not in sides]


def use_stock_gates(model: keras.Model) -> bool:
    """Give Keras 3's hard sigmoid larger inputs in place of the old one. True if any layer has."""
    changed = False
    for layer in model._flatten_layers():
        weights = [*layer._trainable_variables, *layer._non_trainable_variables]
        if vars(layer).get("recurrent_activation") is legacy_hard_sigmoid and weights:
            blocks = 3 if "GRU" in type(layer).__name__ else 4
            factors = [_STEEPER if block in _GATES[blocks] else 1 for block in range(blocks)]
            for weight in weights:
                weight.assign(
                    weight * np.repeat(factors, weight.shape[-1] // blocks).astype(weight.dtype)
                )
            layer.recurrent_activation, changed = keras.activations.hard_sigmoid, True
        elif vars(layer).get("activation") is legacy_hard_sigmoid and _LINEAR.fullmatch(
            type(layer).__name__
        ):
            for weight in weights:
                weight.assign(weight * _STEEPER)
            layer.activation, changed = keras.activations.hard_sigmoid, True
    return changed


def what_needs_us(model: keras.Model) -> list[str]:
    """A note for each layer that has no stock equal."""
    return [
        f"`{layer.name}` needs optcompat's {', '.join(names)} to predict as it did."
        for layer in _outermost(model)
        if (names := own_names(layer))
    ]


def _outermost(model: keras.Model) -> list[keras.Layer]:
    inner = (_outermost(one) if isinstance(one, keras.Model) else [one] for one in model.layers)
    return [layer for layers in inner for layer in layers]
