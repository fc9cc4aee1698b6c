"""The tensors of a `Sequential` model's layers lead from its input to its output."""

from typing import Any

import keras

from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import Functional


def install(patches: Patches) -> None:
    """Keras 3 calls every layer anew at each `add`, so that `model.output` does not follow from
    `model.layers[0].output`, and there is no gradient between them."""

    @patches.wrap(keras.Sequential, "build")
    def build(stock: Stock, model: keras.Model, input_shape: Any = None) -> None:
        first, *layers = model._layers or [None]
        if not isinstance(first, keras.layers.InputLayer) or first.batch_shape != input_shape:
            return stock(model, input_shape)
        x = first.output
        for layer in layers:
            earlier = [
                n for n in layer._inbound_nodes if n.arguments._single_positional_tensor is x
            ]
            if earlier and len(earlier[-1].outputs) == 1:
                x = earlier[-1].outputs[0]
                continue
            try:
                x = layer(x)
            except (NotImplementedError, TypeError):  # Keras has its own answer to both.
                return stock(model, input_shape)
        model._functional = Functional(first.output, x)

    def own(name: str) -> property:
        inherited = getattr(keras.Layer, name)
        return property(
            lambda model: (
                getattr(model._functional, name) if model._functional else inherited.fget(model)
            )
        )

    patches.replace(keras.Sequential, input=own("input"), output=own("output"))
