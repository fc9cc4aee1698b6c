"""The traces of a SavedModel's layers, in the form that optcompat's `TracedLayer` takes."""

import base64
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.framework.function_pb2 import FunctionDef, FunctionDefLibrary
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.core.protobuf.struct_pb2 import StructuredValue, TensorSpecProto

from optmigrate._formats.parsing.traced_functions import checked, leaves, small
from optmigrate._saved.traces import NotRunnable, Traced

_WITH_LOSSES = ("call_and_return_all_conditional_losses", "_call_with_losses")
"""Keras 2's name for the function that gives the outputs and the added losses, and ours."""
_SERVING = "_default_save_signature"


class Graph:
    def __init__(self, file: Path) -> None:
        meta = SavedModel.FromString(file.read_bytes()).meta_graphs[0]
        self.objects = meta.object_graph_def
        self.library = {one.signature.name: one for one in meta.graph_def.library.function}
        self.constants = {node.name: node for node in meta.graph_def.node if node.op == "Const"}

    def children(self, number: int) -> dict[str, int]:
        return {child.local_name: child.node_id for child in self.objects.nodes[number].children}

    def listed(self, number: int, name: str) -> list[int] | None:
        holder = self.children(number).get(name)
        return None if holder is None else list(self.children(holder).values())

    def traced(self, number: int, *, any_op: bool, served_as: list[str] | None = None) -> Traced:
        """The layer or model with this node's number.

        With `served_as`, the names of a model's outputs in their order, inference takes the trace
        for serving. Only that one passes masks from layer to layer.
        """
        return _Collector(self, number, any_op).traced(served_as)


class _Collector:
    def __init__(self, graph: Graph, number: int, any_op: bool) -> None:
        self._graph, self._number, self._any_op = graph, number, any_op
        self._variables = list(graph.listed(number, "variables") or ())
        self._constants: dict[int, str] = {}
        self._functions: dict[str, FunctionDef] = {}
        self._has_own_gradients = False

    def traced(self, served_as: list[str] | None) -> Traced:
        graph, members = self._graph, self._graph.children(self._number)
        name = next((name for name in _WITH_LOSSES if name in members), None)
        traces = list(self._traces(members[name])) if name else []
        if not traces:
            raise NotRunnable("were not saved")
        calls = [self._call(trace, flag) for trace, flag in traces]
        if served_as is not None and _SERVING in members:
            calls = self._with_serving(calls, members[_SERVING], served_as)
        penalties = graph.listed(self._number, "regularization_losses") or []
        for penalty in penalties if name == _WITH_LOSSES[0] else ():  # Ours has them already.
            trace, _ = next(self._traces(penalty))
            calls.append({**self._common(trace, None), "losses": [{"result": 0}]})
        trainable = graph.listed(self._number, "trainable_variables") or []
        plan = {
            "variables": [self._variable(one, one in trainable) for one in self._variables],
            "constants": list(self._constants.values()),
            "calls": calls,
        }
        library = FunctionDefLibrary(function=self._functions.values())
        signature = graph.objects.concrete_functions[traces[0][0]].canonicalized_input_signature
        first, *others = signature.tuple_value.values[0].tuple_value.values
        further = (*others, signature.tuple_value.values[1])
        if any(one.HasField("tensor_spec_value") for part in further for one in leaves(part)):
            raise NotRunnable("take tensors beside their first argument")
        return Traced(
            base64.b64encode(library.SerializeToString()).decode(),
            json.dumps(plan),
            self._number,
            tuple(self._variables),
            _structure(first, itertools.count()),
            self._has_own_gradients,
        )

    def _traces(self, number: int) -> Iterator[tuple[str, bool | None]]:
        """The name of each trace of a function, with its `training` flag if it has one."""
        node = self._graph.objects.nodes[number]
        if node.HasField("bare_concrete_function"):
            yield node.bare_concrete_function.concrete_function_name, None
        spec = node.function.function_spec
        fields = {pair.key: pair.value for pair in spec.fullargspec.named_tuple_value.values}
        for name in node.function.concrete_functions:
            names = [one.string_value for one in fields["args"].list_value.values][spec.is_method :]
            signature = self._graph.objects.concrete_functions[name].canonicalized_input_signature
            args, kwargs = signature.tuple_value.values
            given = dict(zip(names, args.tuple_value.values, strict=False))
            flag = {**given, **kwargs.dict_value.fields}.get("training")
            yield name, None if flag is None else flag.bool_value

    def _call(self, name: str, training: bool | None) -> dict[str, Any]:
        signature = self._graph.objects.concrete_functions[name].output_signature
        outputs, losses = _structure(signature, itertools.count())
        return {**self._common(name, training), "outputs": outputs, "losses": losses}

    def _with_serving(self, calls: list[dict], number: int, names: list[str]) -> list[dict]:
        trace, _ = next(self._traces(number))
        given = sorted(
            self._graph.objects.concrete_functions[trace].output_signature.dict_value.fields
        )
        positions = (
            [given.index(name) for name in names] if sorted(names) == given else range(len(given))
        )
        inferring = next(call for call in calls if not call["training"])
        outputs = json.loads(
            json.dumps(inferring["outputs"]),
            object_hook=lambda one: (
                {**one, "result": positions[one["result"]]} if "result" in one else one
            ),
        )
        serving = {**self._common(trace, False), "outputs": outputs, "losses": []}
        for_losses = {key: value for key, value in inferring.items() if key != "outputs"}
        training = [{**call, "training": True} for call in calls if call["training"] is not False]
        more = [{**for_losses, "training": False}] if inferring["losses"] else []
        return [serving, *training, *more]

    def _common(self, name: str, training: bool | None) -> dict[str, Any]:
        for function in checked(name, self._graph.library, any_op=self._any_op):
            self._functions[function.signature.name] = function
            for node in function.node_def:
                if "_gradient_op_type" in node.attr and node.op == "IdentityN":
                    self._has_own_gradients = True
                    del node.attr["_gradient_op_type"]
        concrete = self._graph.objects.concrete_functions[name]
        arguments = list(leaves(concrete.canonicalized_input_signature))
        if any(argument.HasField("type_spec_value") for argument in arguments):
            raise NotRunnable("take a sparse or ragged input")
        return {
            "function": name,
            "training": training,
            "inputs": [
                _tensor(a.tensor_spec_value) for a in arguments if a.HasField("tensor_spec_value")
            ],
            "captures": list(map(self._captured, concrete.bound_inputs)),
        }

    def _captured(self, number: int) -> tuple[str, int]:
        node = self._graph.objects.nodes[number]
        if node.HasField("variable"):
            self._variables += [number] * (number not in self._variables)
            return "variable", self._variables.index(number)
        if not node.HasField("constant"):
            raise NotRunnable("use a lookup table or a file")
        tensor = small(self._graph.constants[node.constant.operation].attr["value"].tensor)
        self._constants[number] = base64.b64encode(tensor.SerializeToString()).decode()
        return "constant", list(self._constants).index(number)

    def _variable(self, number: int, trainable: bool) -> dict[str, Any]:
        variable = self._graph.objects.nodes[number].variable
        return {
            "name": variable.name.replace("/", "_") or None,
            "shape": [size.size for size in variable.shape.dim],
            "dtype": tf.as_dtype(variable.dtype).name,
            "trainable": trainable,
        }


def _tensor(spec: TensorSpecProto) -> dict[str, Any]:
    if spec.shape.unknown_rank:
        raise NotRunnable("have a tensor of unknown rank")
    shape = [None if size.size < 0 else size.size for size in spec.shape.dim]
    return {"shape": shape, "dtype": tf.as_dtype(spec.dtype).name}


def _structure(value: StructuredValue, positions: Iterator[int]) -> Any:
    match value.WhichOneof("kind"):
        case "list_value" | "tuple_value" as kind:
            return [_structure(part, positions) for part in getattr(value, kind).values]
        case "dict_value":
            fields = value.dict_value.fields
            return {"dict": {key: _structure(fields[key], positions) for key in sorted(fields)}}
        case "tensor_spec_value":
            spec = value.tensor_spec_value
            return {"result": next(positions), "name": spec.name, **_tensor(spec)}
        case "none_value":
            return None
    raise NotRunnable("take or give something other than tensors")
