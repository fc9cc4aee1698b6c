"""The Lambda layers of a model that the user's code has built, in a form that a file can hold.

Keras 3 saves a lambda's bytecode without the globals that it uses, so it would not load.
"""

import base64
import inspect
import json
import marshal
from typing import Any

import keras

from optcatalog.eras import Release
from optcompat._keras import Functional
from optcompat._layers.traced import TracedLayer
from optmigrate._models.context import Context
from optmigrate._models.lambdas.interpreter import follow
from optmigrate._models.lambdas.marshalled import read_code


def without_lambdas(model: keras.Model) -> keras.Model:
    """A model of the same layers in the same order, with another in the place of each Lambda."""
    has_lambda = any(type(layer) is keras.layers.Lambda for layer in model._flatten_layers())
    if not (has_lambda and isinstance(model, Functional | keras.Sequential)):
        return model
    clone = keras.models.clone_model(model, clone_function=_replaced)
    if model.compiled and not clone.compiled:
        clone.compile(**model._compile_config.config)
    return clone


def _replaced(layer: keras.Layer) -> keras.Layer:
    if isinstance(layer, keras.Model):
        return without_lambdas(layer)
    if type(layer) is not keras.layers.Lambda or layer.mask is not None:
        return layer
    parameters = inspect.signature(layer.function).parameters
    if len(layer._inbound_nodes) != 1 or {"mask", "training"} & parameters.keys():
        return layer
    (given,) = layer._inbound_nodes[0].arguments.args
    inputs = keras.tree.map_structure(
        lambda x: keras.Input(batch_shape=x.shape, dtype=x.dtype), given
    )
    for translate in (_followed, _traced):
        try:
            return translate(layer, inputs)
        except Exception:  # The user's function can raise anything. Loading the result checks it.
            continue
    return layer


def _followed(layer: keras.layers.Lambda, inputs: Any) -> keras.Model:
    """As `keras.ops`, by the way that a saved Lambda takes."""
    function = layer.function
    modules = (function.__globals__.get(name) for name in function.__code__.co_names)
    if not all(one is None or inspect.ismodule(one) for one in modules):
        raise ValueError("It uses the program's own globals.")
    code = read_code(base64.b64encode(marshal.dumps(function.__code__)).decode())
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    context = Context(Release.parse("2.15.0"), None, allow_code=True)
    outputs = follow(code, inputs, layer.arguments, function.__defaults__ or (), closure, context)
    return keras.Model(inputs, outputs, name=layer.name)


def _traced(layer: keras.layers.Lambda, inputs: Any) -> TracedLayer:
    import tensorflow as tf

    specs = [tf.TensorSpec(x.shape, x.dtype) for x in keras.tree.flatten(inputs)]
    function = tf.function(
        lambda *flat: layer.function(keras.tree.pack_sequence_as(inputs, flat), **layer.arguments)
    ).get_concrete_function(*specs)
    if function.variables:
        raise ValueError("It uses a variable.")
    library = function.graph.as_graph_def().library
    library.function.append(function.function_def)
    results = iter(range(len(function.outputs)))
    constants = [tf.make_tensor_proto(one).SerializeToString() for one in function.captured_inputs]
    call = {
        "function": function.function_def.signature.name,
        "training": None,
        "inputs": list(map(_described, specs)),
        "captures": [("constant", number) for number in range(len(constants))],
        "outputs": tf.nest.map_structure(
            lambda y: {"result": next(results), **_described(y)}, function.structured_outputs
        ),
        "losses": [],
    }
    plan = {"variables": [], "constants": list(map(_text, constants)), "calls": [call]}
    return TracedLayer(_text(library.SerializeToString()), json.dumps(plan), name=layer.name)


def _described(tensor: Any) -> dict[str, Any]:
    return {"shape": tensor.shape.as_list(), "dtype": tensor.dtype.name}


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()
