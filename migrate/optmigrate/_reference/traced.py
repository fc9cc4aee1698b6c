"""A SavedModel's predictions from its own traced functions, which hold the old release's ops.

They run in a session of their own. Nothing else of the SavedModel is loaded: no restore function,
no table and no asset.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import tensorflow as tf

from optmigrate._formats.parsing import traced_functions
from optmigrate._formats.parsing.traced_functions import TracedCall
from optmigrate._formats.sources.saved_model import GRAPH
from optmigrate._models.decoding import decode, output_names
from optmigrate._reference.errors import Unavailable
from optmigrate._reference.portable.model import trials
from optmigrate._reference.portable.model.messages import Arrays, Json, Observation, Trial, describe
from optmigrate._reference.portable.model.predictor import Predictor
from optmigrate._saved.configs import objects_in
from optmigrate._saved.state import Node, SavedState
from optmigrate._saved.traces import NotRunnable

_MILLISECONDS_FOR_A_BATCH = 120_000
"""A loop in a damaged graph need not end."""


def observe(
    saved: SavedState,
    first_equal: Sequence[int],
    given: Sequence[Trial],
    data: dict[str, np.ndarray] | None,
) -> list[Observation]:
    """What the traced call makes of the given trials, or of its own if there are none."""
    try:
        call = traced_functions.inference_call(saved.path / GRAPH)
        config = tf.compat.v1.ConfigProto(
            device_count={"GPU": 0}, operation_timeout_in_ms=_MILLISECONDS_FOR_A_BATCH
        )
        with tf.compat.v1.Session(graph=tf.Graph(), config=config) as session:
            model = _TracedModel(session, call, saved, first_equal)
            return trials.observe(model, given) if given else trials.run(model, data)
    except NotRunnable as why:
        raise Unavailable(f"its traced functions {why}") from None
    except (OSError, LookupError, TypeError, ValueError, tf.errors.OpError) as error:
        raise Unavailable(f"its traced functions do not run ({describe(error)})") from error


class _TracedModel(Predictor):
    def __init__(
        self,
        session: tf.compat.v1.Session,
        call: TracedCall,
        saved: SavedState,
        first_equal: Sequence[int],
    ) -> None:
        assert saved.root is not None
        self._session = session
        nodes = {node.number: node for _, node in saved.root.walk()}
        used = {nodes[one]: nodes[one].tensor for one in call.captured if isinstance(one, int)}
        tensors = {node: tensor for node, tensor in used.items() if tensor is not None}
        with session.graph.as_default():
            self.inputs = [
                tf.compat.v1.placeholder(spec.dtype, tf.TensorShape(spec.shape))
                for spec in call.inputs
            ]
            variables = {
                node: tf.Variable(tf.compat.v1.placeholder(tensor.dtype, tensor.shape))
                for node, tensor in tensors.items()
            }
            captured = [
                variables[nodes[one]].handle if isinstance(one, int) else tf.make_ndarray(one)
                for one in call.captured
            ]
            outputs = _called(call, [*self.inputs, *map(tf.convert_to_tensor, captured)])
        by_name = dict(zip(call.output_names, outputs, strict=True))
        self.output_names = _in_the_model_s_order(call.output_names, saved.model_config)
        self._outputs = [by_name[name] for name in self.output_names]
        self._values = {id(variables[node]): tensor.read() for node, tensor in tensors.items()}
        self._variables = list(variables.values())
        states = _recurrent_states(saved.root)
        self._states = [variable for node, variable in variables.items() if node in states]
        if self._states:  # Keras 2 traced any batch size, though only that of the states runs.
            self.rows = self._states[0].shape[0]
        numbers = dict(zip(saved.weights, first_equal, strict=True))
        self.pairs = [
            (variables[node], numbers[tensor])
            for node, tensor in tensors.items()
            if tensor in numbers and node not in states
        ]
        self.input_names = [spec.name for spec in call.inputs]
        self.table_rows = [t.shape[0] for t in tensors.values() if t.leaf == "embeddings"]
        layers = objects_in(saved.model_config)
        maskings = [layer["config"] for layer in layers if layer["class_name"] == "Masking"]
        self.padding = maskings[0].get("mask_value", 0) if maskings else 0

    def read(self, variable: tf.Variable) -> np.ndarray:
        return np.array(self._values[id(variable)])

    def write(self, variable: tf.Variable, value: np.ndarray) -> None:
        self._values[id(variable)] = value

    def predict(self, inputs: Arrays) -> Arrays:
        for state in self._states:
            self.write(state, np.zeros(state.shape))
        # All at once, since the session optimizes its graph anew for each set of ops that it runs.
        values = {one.initial_value: self._values[id(one)] for one in self._variables}
        self._session.run([one.initializer for one in self._variables], values)
        feeds = dict(zip(self.inputs, inputs, strict=True))
        return [np.asarray(y) for y in self._session.run(self._outputs, feeds)]


def _called(call: TracedCall, arguments: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    """The outputs of the call, added to the default graph."""
    signature = call.functions[0].signature
    graph = tf.compat.v1.GraphDef()
    graph.library.function.extend(call.functions)
    names = [f"argument_{number}" for number in range(len(arguments))]
    for name, argument in zip(names, arguments, strict=True):
        placeholder = graph.node.add(name=name, op="Placeholder")
        placeholder.attr["dtype"].type = argument.dtype.as_datatype_enum
    node = graph.node.add(name="call", op="StatefulPartitionedCall", input=names)
    node.attr["f"].func.name = signature.name
    node.attr["Tin"].list.type.extend(argument.type for argument in signature.input_arg)
    node.attr["Tout"].list.type.extend(argument.type for argument in signature.output_arg)
    outputs = [f"call:{number}" for number in range(len(signature.output_arg))]
    return tf.import_graph_def(graph, dict(zip(names, arguments, strict=True)), outputs)


def _in_the_model_s_order(names: Sequence[str], config: Json) -> list[str]:
    """A functional model's outputs have their layers' names, and the others' have numbers."""
    inner = (config or {}).get("config")
    if not isinstance(inner, Mapping) or "output_layers" not in inner:
        return sorted(names, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(9), name))
    return output_names(decode(inner))


def _recurrent_states(root: Node) -> set[Node]:
    """The variables of stateful layers. Both models start each trial with them at zero."""
    holders = [
        child
        for _, node in root.walk()
        for name, child in node.children.items()
        if name in ("states", "_states")
    ]
    return {node for holder in holders for _, node in holder.walk()}
