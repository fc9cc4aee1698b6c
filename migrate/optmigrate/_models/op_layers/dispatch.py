"""Choose between folding a call into a constant, `keras.ops`, and TensorFlow itself."""

import inspect
import math
import re
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from optcompat._layers.function_call import TensorFlowOp
from optcompat._layers.tf_op import is_allowed
from optmigrate._errors import ModelError, UnsafeSourceError
from optmigrate._models.context import BUILD_IT_YOURSELF
from optmigrate._models.nodes import leaves, map_leaves
from optmigrate._models.op_layers.stock import STOCK, NotStock, is_tensor

_MAX_CONSTANT = 2**24
_TAKE_LISTS = {"concat", "stack", "add_n", "reshape"}


@dataclass(frozen=True)
class Vector:
    """A shape under construction: sizes that are known as ints, the others as scalar tensors.

    Keras 2 followed such values through the graph. Keras 3 does not, and would lose the sizes
    that later layers need for their weights.
    """

    items: list[Any]


def _plain(value: Any) -> Any:
    if isinstance(value, slice):
        return slice(*map(_plain, (value.start, value.stop, value.step)))
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value.items if isinstance(value, Vector) else value


def _has_tensors(value: Any) -> bool:
    return any(
        _has_tensors([x.start, x.stop, x.step]) if isinstance(x, slice) else is_tensor(x)
        for x in leaves(value)
    )


def _is_size(value: Any) -> bool:
    return isinstance(value, int) or (is_tensor(value) and not value.shape and "int" in value.dtype)


def _shape(x: Any) -> Vector:
    layer, tensors = TensorFlowOp.for_call("shape", [x], {})
    dynamic = layer(tensors)
    sizes = [dynamic[axis] if size is None else size for axis, size in enumerate(x.shape)]
    return Vector(sizes)


def _on_shapes(name: str, first: Any, kwargs: dict[str, Any]) -> Any:
    """The result if this call only takes a shape apart or puts one together, else None."""
    if name == "shape" and is_tensor(first):
        return _shape(first)
    if not isinstance(first, list | tuple):
        return None
    if name == "concat" and all(isinstance(part, list | tuple) for part in first):
        name, first = "stack", [size for part in first for size in part]
    if not all(map(_is_size, first)):
        return None
    if name == "stack":
        return Vector(list(first))
    if name == "getitem" and len(spec := kwargs["slice_spec"]) == 1 and not _has_tensors(spec):
        return Vector(list(first[spec[0]])) if isinstance(spec[0], slice) else first[spec[0]]
    return None


def call_function(
    function: str,
    args: list[Any],
    kwargs: dict[str, Any],
    otherwise: tuple[str, dict[str, Any]] | None = None,
) -> Any:
    """The result of `tf.<function>(*args, **kwargs)` on Keras 3's symbolic tensors.

    `otherwise` is the function and keywords to give TensorFlow, if not these.
    """
    kwargs = {key: value for key, value in kwargs.items() if key != "name"}
    args, kwargs = map_leaves(_plain, [args, kwargs])
    # The compat.v1 functions differ in their defaults, but for these few.
    name = re.sub(r"^compat\.v1\.(?=(shape|transpose|squeeze|gather|pad|floor_div)$)", "", function)
    name = re.sub(r"^(math|nn|linalg|dtypes|__operators__)\.", "", name)
    if args and (result := _on_shapes(name, args[0], kwargs)) is not None:
        return result
    values = [*args, *kwargs.values()]
    nested = _has_tensors([value for value in values if not is_tensor(value)])
    if name in STOCK and _has_tensors(values) and (name in _TAKE_LISTS or not nested):
        given = {key: value for key, value in kwargs.items() if value is not None}
        try:
            bound = inspect.signature(STOCK[name]).bind(*args, **given)
        except TypeError:
            pass  # An option that only TensorFlow has.
        else:
            try:
                return STOCK[name](*bound.args, **bound.kwargs)
            except NotStock:
                pass
    if otherwise:
        function, args, kwargs = otherwise[0], [], map_leaves(_plain, otherwise[1])
    return _in_tensorflow(function, args, kwargs)


def _in_tensorflow(function: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
    if not is_allowed(function):
        raise UnsafeSourceError(
            f"the saved model calls `tf.{function}`, which is not known to do nothing but compute.",
            BUILD_IT_YOURSELF,
        )
    layer, tensors = TensorFlowOp.for_call(function, args, kwargs)
    if tensors:
        return layer(tensors)
    shapes = [x.shape for x in keras.tree.flatten(layer.compute_output_spec([]))]
    if "random" in function.lower() or any(
        None in shape or math.prod(shape) > _MAX_CONSTANT for shape in shapes
    ):
        raise ModelError(
            f"the saved model calls `tf.{function}` on constants alone, for a result that is "
            "random or too large to keep.",
            BUILD_IT_YOURSELF,
        )
    return keras.tree.map_structure(np.asarray, layer.call([]))
