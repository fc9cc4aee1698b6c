"""TensorFlowOpLayer, which up to TensorFlow 2.3 held one node of a graph."""

import base64
import inspect
from collections.abc import Callable
from typing import Any

from optmigrate._models.nodes import leaves
from optmigrate._models.op_layers.dispatch import call_function

# Ops that take their inputs in the function's order and have no attribute that matters.
_PLAIN = {
    **{
        op: op.lower()
        for op in """Abs Add Ceil Cos Elu Equal Erf Exp Floor Greater Identity Less Log Log1p
            Maximum Minimum Pad Pow RealDiv Reciprocal Relu Relu6 Reshape Round Rsqrt Selu Shape
            Sigmoid Sign Sin Softmax Softplus Sqrt Square Tanh Tile Transpose""".split()  # noqa: SIM905
    },
    "AddN": "add_n",
    "AddV2": "add",
    "ExpandDims": "expand_dims",
    "FloorDiv": "floordiv",
    "FloorMod": "floormod",
    "GreaterEqual": "greater_equal",
    "LessEqual": "less_equal",
    "LogSoftmax": "log_softmax",
    "Mul": "multiply",
    "Neg": "negative",
    "NotEqual": "not_equal",
    "SelectV2": "where",
    "SquaredDifference": "squared_difference",
    "StopGradient": "stop_gradient",
    "Sub": "subtract",
    "ConcatV2": "concat",
}
_MATMUL = "matmul", {"adj_x": "adjoint_a", "adj_y": "adjoint_b"}
# The same, with attributes: op -> function, and the function's keyword for each attribute.
_WITH_ATTRIBUTES = {
    **{
        op: (f"reduce_{op.lower()}", {"keep_dims": "keepdims"})
        for op in ("All", "Any", "Max", "Mean", "Min", "Prod", "Sum")
    },
    "ArgMax": ("argmax", {"output_type": "output_type"}),
    "BatchMatMul": _MATMUL,
    "BatchMatMulV2": _MATMUL,
    "BiasAdd": ("bias_add", {"data_format": "data_format"}),
    "Cast": ("cast", {"DstT": "dtype"}),
    "LeakyRelu": ("leaky_relu", {"alpha": "alpha"}),
    "MatMul": ("matmul", {"transpose_a": "transpose_a", "transpose_b": "transpose_b"}),
    "MirrorPad": ("pad", {"mode": "mode"}),
    "Pack": ("stack", {"axis": "axis"}),
    "Squeeze": ("squeeze", {"squeeze_dims": "axis"}),
    "Unpack": ("unstack", {"num": "num", "axis": "axis"}),
}


def _attribute(saved: dict[str, Any]) -> Any:
    """An AttrValue, from protobuf's JSON."""
    import tensorflow as tf
    from tensorflow.core.framework.types_pb2 import DataType

    readers: dict[str, Callable[[Any], Any]] = {
        "i": int,
        "f": float,
        "b": bool,
        "s": lambda text: base64.b64decode(text).decode(),
        "type": lambda name: tf.as_dtype(DataType.Value(name)).name,
        "list": lambda lists: [readers[k](item) for k, items in lists.items() for item in items],
    }
    return next((readers[kind](value) for kind, value in saved.items() if kind in readers), None)


def _slices(inputs: list[Any], attributes: dict[str, Any]) -> tuple[Any, ...] | None:
    """The index that a StridedSlice stands for, where its limits are constants."""
    if not all(isinstance(limits, list) for limits in inputs[1:]):
        return None
    parts: list[Any] = []
    for axis, (begin, end, stride) in enumerate(zip(*inputs[1:], strict=True)):
        flags = {k for k, mask in attributes.items() if k.endswith("_mask") and mask >> axis & 1}
        if "ellipsis_mask" in flags:
            parts.append(Ellipsis)
        elif "new_axis_mask" in flags:
            parts.append(None)
        elif "shrink_axis_mask" in flags:
            parts.append(begin)
        else:
            begin = None if "begin_mask" in flags else begin
            parts.append(slice(begin, None if "end_mask" in flags else end, stride))
    return tuple(parts)


def _as_function(
    op: str, inputs: list[Any], attributes: dict[str, Any]
) -> tuple[str, list[Any], dict[str, Any]]:
    """The call of a TensorFlow function that makes this op; no name if there is none here."""
    if op in _PLAIN:
        return _PLAIN[op], inputs, {}
    if op in _WITH_ATTRIBUTES:
        function, keywords = _WITH_ATTRIBUTES[op]
        return function, inputs, {k: attributes.get(name) for name, k in keywords.items()}
    if op == "StridedSlice" and (spec := _slices(inputs, attributes)):
        return "getitem", inputs[:1], {"slice_spec": spec}
    if op == "Split":
        return "split", [inputs[1], attributes["num_split"], inputs[0]], {}
    if op == "SplitV":
        return "split", inputs, {}
    if op == "GatherV2":
        return "gather", inputs[:2], {"axis": inputs[2], "batch_dims": attributes.get("batch_dims")}
    return "", [], {}


def call_raw_op(config: dict[str, Any], given: Any) -> Any:
    import tensorflow as tf

    op = config["node_def"]["op"]
    attributes = {k: _attribute(v) for k, v in config["node_def"].get("attr", {}).items()}
    flat = list(leaves(given))
    for index, constant in sorted((int(i), c) for i, c in (config.get("constants") or {}).items()):
        flat.insert(index, constant)
    inputs = []
    for argument in tf.Graph().op_def_for_type(op).input_arg:
        count = attributes[argument.number_attr] if argument.number_attr else 1
        inputs.append(flat[:count] if argument.number_attr else flat[0])
        flat = flat[count:]
    parameters = list(inspect.signature(getattr(tf.raw_ops, op)).parameters)
    keywords = dict(zip(parameters, inputs, strict=False))
    keywords |= {name: value for name, value in attributes.items() if name in parameters}
    return call_function(*_as_function(op, inputs, attributes), (f"raw_ops.{op}", keywords))
