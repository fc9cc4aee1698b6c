"""The functions that a SavedModel traced, read as data and held to a list of harmless ops."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tensorflow.core.framework.function_pb2 import FunctionDef
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.core.protobuf.struct_pb2 import StructuredValue, TensorSpecProto

from optcatalog.graph_ops import RUN_OPTIONS, functions_named_in, is_harmless_in_a_graph
from optmigrate._saved.limits import SPARE_WEIGHTS
from optmigrate._saved.traces import NotRunnable


@dataclass(frozen=True)
class TracedCall:
    """A model's call outside training. Its arguments are `inputs`, and then `captured`."""

    functions: tuple[FunctionDef, ...]
    """The call itself, and then each function that it can reach."""
    inputs: tuple[TensorSpecProto, ...]
    captured: tuple[int | TensorProto, ...]
    """For each, the number of a variable's node in the graph of objects, or a constant."""
    output_names: tuple[str, ...]
    """In the order of the results, which is the alphabet's."""


def inference_call(graph: Path) -> TracedCall:
    """The call of the Keras model in a saved_model.pb, as Keras traced it for serving.

    The trace of `__call__` would not do: it goes through each layer's own trace, and so loses the
    masks between layers.
    """
    meta = SavedModel.FromString(graph.read_bytes()).meta_graphs[0]
    objects = meta.object_graph_def
    members = {c.local_name: c.node_id for root in objects.nodes[:1] for c in root.children}
    if "_default_save_signature" not in members:
        raise NotRunnable("were not saved")
    call = objects.nodes[members["_default_save_signature"]]
    name = call.bare_concrete_function.concrete_function_name or call.function.concrete_functions[0]
    arguments = list(leaves(objects.concrete_functions[name].canonicalized_input_signature))
    if any(argument.HasField("type_spec_value") for argument in arguments):
        raise NotRunnable("take a sparse or ragged input")
    constants = {node.name: node for node in meta.graph_def.node if node.op == "Const"}
    captured: list[int | TensorProto] = []
    for number in objects.concrete_functions[name].bound_inputs:
        node = objects.nodes[number]
        if node.HasField("constant"):
            captured.append(small(constants[node.constant.operation].attr["value"].tensor))
        elif node.HasField("variable"):
            captured.append(number)
        else:
            raise NotRunnable("use a lookup table or a file")
    library = {function.signature.name: function for function in meta.graph_def.library.function}
    return TracedCall(
        tuple(checked(name, library)),
        tuple(one.tensor_spec_value for one in arguments if one.HasField("tensor_spec_value")),
        tuple(captured),
        tuple(sorted(objects.concrete_functions[name].output_signature.dict_value.fields)),
    )


def leaves(value: StructuredValue) -> Iterator[StructuredValue]:
    """In the order of `tf.nest.flatten`."""
    match value.WhichOneof("kind"):
        case "list_value" | "tuple_value" as kind:
            parts = list(getattr(value, kind).values)
        case "dict_value":
            parts = [value.dict_value.fields[key] for key in sorted(value.dict_value.fields)]
        case "named_tuple_value":
            parts = [pair.value for pair in value.named_tuple_value.values]
        case _:
            yield value
            return
    for part in parts:
        yield from leaves(part)


def checked(
    first: str, library: dict[str, FunctionDef], *, any_op: bool = False
) -> Iterator[FunctionDef]:
    """Each function that `first` can reach, without its devices and `RUN_OPTIONS`."""
    names = [first]
    for name in names:
        if name not in library:  # TensorFlow would take it for the name of an op.
            raise NotRunnable(f"call `{name}`, which the file does not hold")
        function = library[name]
        for holder in (function, *function.node_def):
            for key in RUN_OPTIONS:
                holder.attr.pop(key, None)
        for node in function.node_def:
            node.device = ""
            called = [one for value in node.attr.values() for one in functions_named_in(value)]
            if node.op in library:
                called.append(node.op)
            elif not (any_op or is_harmless_in_a_graph(node.op)):
                raise NotRunnable(
                    f"use the op `{node.op}`, which is not on the list of harmless ones"
                )
            elif node.op == "Const":
                small(node.attr["value"].tensor)
            names += [one for one in dict.fromkeys(called) if one not in names]
        yield function


def small(constant: TensorProto) -> TensorProto:
    """A constant that is declared larger than it is stored gets filled up to that size."""
    if math.prod(d.size for d in constant.tensor_shape.dim) > constant.ByteSize() + SPARE_WEIGHTS:
        raise NotRunnable("hold a constant that would take too much memory")
    return constant
