"""`x + y`, `x == 0` and the like on a model's symbolic tensors."""

import sys
from typing import Any

import keras
import numpy as np

from optcatalog.eras import Era
from optcatalog.operators import OPERATORS
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import Functional, naming, numpy_ops
from optcompat._keras.nodes import node_of
from optcompat._keras3_code import is_keras3_module

_COMPARING_OBJECTS = ("builtins", "numpy", "optree", "tensorflow")
"""Like Keras 3, these mean "is it the same tensor?" by `==`."""


def install(patches: Patches, era: Era) -> None:
    tensor = keras.KerasTensor
    for name in OPERATORS.keys() - {"eq", "getitem"}:
        for method, is_reflected in ((f"__{name}__", False), (f"__r{name}__", True)):
            if method in vars(tensor):
                patches.replace(tensor, **{method: _method(name, is_reflected)})
    patches.wrap(tensor, "__getitem__")(_name_the_slice)
    if era.has(Trait.GRAPH_MODE):  # TensorFlow 1 compared the objects.
        patches.replace(tensor, __ne__=object.__ne__)
    else:
        patches.set(tensor, __eq__=_equal)
    patches.wrap(Functional, "layers")(_with_operators)


def _method(name: str, is_reflected: bool) -> Stock:
    return lambda *operands: _apply(name, *operands[:: -1 if is_reflected else 1])


def _apply(name: str, *operands: Any) -> keras.KerasTensor:
    dtype = next(x.dtype for x in operands if isinstance(x, keras.KerasTensor))
    if name == "truediv" and dtype in ("int32", "int64"):
        dtype = "float64"
        operands = tuple(keras.ops.cast(x, dtype) for x in operands)
    # TensorFlow gave an array the tensor's type. Keras 3 takes the wider of the two.
    operands = tuple(x.astype(dtype) if isinstance(x, np.ndarray) else x for x in operands)
    cls, function = OPERATORS[name]
    return getattr(numpy_ops, cls)(name=naming.uniquify(function)).symbolic_call(*operands)


def _equal(x: keras.KerasTensor, other: Any) -> Any:
    caller = sys._getframe(1).f_globals.get("__name__", "")
    is_data = isinstance(other, int | float | np.number | np.ndarray | keras.KerasTensor)
    if not is_data or is_keras3_module(caller) or caller.partition(".")[0] in _COMPARING_OBJECTS:
        return x is other
    return _apply("eq", x, other)


def _name_the_slice(stock: Stock, x: keras.KerasTensor, key: Any) -> keras.KerasTensor:
    part = stock(x, key)
    if not isinstance(operation := node_of(part).operation, keras.Layer):
        operation.name = naming.uniquify(OPERATORS["getitem"][1])
    return part


class _OperatorLayer(keras.Layer):
    """Stands in `model.layers` for an operation. Keras 2 made a layer of each."""

    def __init__(self, operation: keras.Operation) -> None:
        super().__init__(name=operation.name)
        nodes = {key: getattr(operation, key) for key in ("_inbound_nodes", "_outbound_nodes")}
        self.__dict__.update(nodes, operation=operation, built=True)

    def call(self, *args: Any, **kwargs: Any) -> Any:
        return self.operation(*args, **kwargs)


def _with_operators(stock: Stock, model: keras.Model) -> list[keras.Layer]:
    """So that a position, as in `model.layers[:-20]`, means the layer that it meant."""
    layers: list[keras.Layer] = stock(model)
    if len(layers) == len(model._operations):
        return layers
    functions = tuple(function for _, function in OPERATORS.values())
    return [
        _as_layer(one)
        for one in model._operations
        if isinstance(one, keras.Layer) or one.name.startswith(functions)
    ]


def _as_layer(operation: keras.Operation) -> keras.Layer:
    if isinstance(operation, keras.Layer):
        return operation
    if "as_layer" not in operation.__dict__:
        operation.__dict__["as_layer"] = _OperatorLayer(operation)
    return operation.as_layer
