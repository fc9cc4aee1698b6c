"""Where the arguments of `Layer` and `Model` take effect outside their constructors."""

from typing import Any

import keras

from optcompat._backend import engine
from optcompat._hooks.hook import Stage, Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import Functional
from optcompat.legacy._layer_calls import DYNAMIC_LAYERS


def install(patches: Patches, model_arguments: Stage) -> None:
    # `Model(...)` goes to the constructor of another class, chosen by the arguments.
    patches.wrap(Functional, "__init__")(model_arguments)

    @patches.wrap(keras.Model, "__new__")
    def new(stock: Stock, cls: type, /, *args: Any, **kwargs: Any) -> Any:
        if cls is keras.Model:
            return model_arguments(stock, cls, *args, **kwargs)
        return stock(cls, *args, **kwargs)

    patches.wrap(keras.Sequential, "add")(_add)
    patches.wrap(keras.Sequential, "from_config")(_built_from_config)
    patches.wrap(keras.Layer, "_post_build")(_set_initial_weights)
    patches.wrap(keras.Model, "run_eagerly")(_for_dynamic_layers)


def _for_dynamic_layers(stock: Stock, model: keras.Model) -> bool:
    has_one = DYNAMIC_LAYERS and not DYNAMIC_LAYERS.isdisjoint(model._flatten_layers())
    return bool(has_one or stock(model))


def _add(stock: Stock, model: keras.Model, layer: keras.Layer, *args: Any, **kwargs: Any) -> None:
    shape = getattr(layer, "_batch_input_shape", None)
    if shape is not None and not model._layers and not isinstance(layer, keras.layers.InputLayer):
        dtype, name = vars(layer).get("_first_input_dtype") or layer.dtype, f"{layer.name}_input"
        stock(model, keras.layers.InputLayer(batch_shape=shape, dtype=dtype, name=name))
    stock(model, layer, *args, **kwargs)


def _built_from_config(stock: Stock, cls: type, *args: Any, **kwargs: Any) -> Any:
    """Keras 3 leaves the copy without weights, though it knows the input's shape."""
    model = stock(cls, *args, **kwargs)
    if not model.built:
        model._maybe_rebuild()
    return model


def _set_initial_weights(stock: Stock, layer: keras.Layer) -> None:
    stock(layer)
    values = vars(layer).pop("_initial_weights", None)
    if values is None:
        return
    wanted, given = ([tuple(x.shape) for x in arrays] for arrays in (layer.weights, values))
    if wanted != given:
        raise ValueError(f"`{layer.name}` has weights of shapes {wanted}, but was given {given}.")
    for variable, value in zip(layer.weights, values, strict=True):
        if variable._value is None:  # While Keras infers shapes, it puts off giving values.
            variable._initializer = keras.initializers.Constant(value)
        else:
            # A layer may be built while a step is traced, and must not be reset at every step.
            with engine.outside_tracing():
                variable._direct_assign(keras.ops.convert_to_tensor(value, variable.dtype))
