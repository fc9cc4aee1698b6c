"""A layer that runs the functions which TensorFlow traced for it, in place of its source code."""

import base64
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import keras

from optcatalog.graph_ops import RUN_OPTIONS, functions_named_in, is_harmless_in_a_graph
from optcompat import _keras
from optcompat._backend import ON_TENSORFLOW
from optcompat._errors import UnsupportedError
from optcompat._registry import register
from optcompat._rule import Tensor


@register
class TracedLayer(keras.Layer):
    """`functions` is a FunctionDefLibrary in base 64, and `plan` is JSON with these entries:

    - `variables`: for each, its `name`, `shape`, `dtype` and whether it is `trainable`.
    - `constants`: TensorProtos in base 64.
    - `calls`: for each trace, its `function`, the shapes and dtypes of its `inputs`, the `training`
      flag that it is for or null, what it `captures`, and how its results make up the `outputs` and
      the `losses`. A result is `{"result": position, "shape": ..., "dtype": ...}`. A call without
      `outputs` adds its losses to those of the first call that has them and fits.
    """

    def __init__(self, functions: str, plan: str, any_op: bool = False, **kwargs: Any) -> None:
        if not ON_TENSORFLOW:
            raise UnsupportedError(
                f"`{kwargs.get('name')}` is a TensorFlow graph, which {keras.backend.backend()} "
                "cannot run. Convert the model again with its classes, by --custom-objects."
            )
        super().__init__(**{**kwargs, "autocast": False})
        self.functions, self.plan, self.any_op = functions, plan, any_op
        self.supports_jit = False
        parsed = json.loads(plan)
        self.held = [self.add_weight(initializer="zeros", **one) for one in parsed["variables"]]
        self.__dict__["_calls"] = list(self._loaded(parsed))
        self.built = True

    def _loaded(self, plan: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        import tensorflow as tf

        graph = tf.compat.v1.GraphDef()
        graph.library.ParseFromString(base64.b64decode(self.functions))
        if not self.any_op:
            _require_harmless(graph.library.function)
        proto = type(tf.make_tensor_proto(0))
        with tf.init_scope():
            constants = [
                tf.constant(tf.make_ndarray(proto.FromString(base64.b64decode(text))))
                for text in plan["constants"]
            ]
            sources = {"variable": [weight.value for weight in self.held], "constant": constants}
            functions = _keras.load_function_def_library(
                graph.library, _signatures(graph.library, plan)
            )
            for call in plan["calls"]:
                function = functions[call["function"]]
                _keras.restore_captures(function, [sources[k][i] for k, i in call["captures"]])
                yield {**call, "function": function}

    def _fitting(self, inputs: Sequence[Tensor], training: bool) -> list[dict[str, Any]]:
        """The call that gives the outputs, and then those that only add losses."""
        shapes = [tuple(x.shape) for x in inputs]
        calls = [
            call
            for call in self._calls
            if call["training"] in (None, training)
            and (not call["inputs"] or _fit(shapes, [one["shape"] for one in call["inputs"]]))
        ]
        main = [call for call in calls if "outputs" in call]
        if not main:
            traced = [[one["shape"] for one in call["inputs"]] for call in self._calls]
            raise ValueError(f"`{self.name}` was saved for the shapes {traced[0]}, not {shapes}.")
        return [main[0], *(call for call in calls if "outputs" not in call)]

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        import tensorflow as tf

        flat, outputs = keras.tree.flatten(inputs), []
        for call in self._fitting(flat, bool(training)):
            given = [tf.cast(x, one["dtype"]) for x, one in zip(flat, call["inputs"], strict=False)]
            function = call["function"]
            results = tf.nest.flatten(function._call_flat(given, function.captured_inputs))
            for loss in call["losses"]:
                self.add_loss(tf.reduce_sum(results[loss["result"]]))
            outputs.append(_filled(call.get("outputs"), lambda one, r=results: r[one["result"]]))
        return outputs[0]

    def compute_output_spec(self, inputs: Any, training: bool | None = None) -> Any:
        call = self._fitting(keras.tree.flatten(inputs), bool(training))[0]
        return _filled(call["outputs"], lambda one: keras.KerasTensor(one["shape"], one["dtype"]))

    def get_config(self) -> dict[str, Any]:
        own = {"functions": self.functions, "plan": self.plan, "any_op": self.any_op}
        return {**super().get_config(), **own}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "TracedLayer":
        """A file may ask for any op only of those who load it with `safe_mode=False`."""
        is_trusted = _keras.serialization_lib.in_safe_mode() is False
        return cls(**{**config, "any_op": bool(config.get("any_op")) and is_trusted})


def _signatures(library: Any, plan: Mapping[str, Any]) -> Any:
    """TensorFlow loads a function to be called only with the structure of its two ends."""
    import tensorflow as tf

    encode, objects = tf.__internal__.saved_model.encode_structure, _keras.SavedObjectGraph()
    results = {one.signature.name: one.signature.output_arg for one in library.function}
    for call in plan["calls"]:
        inputs = tuple(tf.TensorSpec(one["shape"], one["dtype"]) for one in call["inputs"])
        outputs = [tf.TensorSpec(None, one.type) for one in results[call["function"]]]
        described = objects.concrete_functions[call["function"]]
        described.canonicalized_input_signature.CopyFrom(encode((inputs, {})))
        described.output_signature.CopyFrom(encode(outputs))
    return objects


def _require_harmless(functions: Sequence[Any]) -> None:
    names = {function.signature.name for function in functions}
    for function in functions:
        for holder in (function, *function.node_def):
            for key in RUN_OPTIONS:
                holder.attr.pop(key, None)
        for node in function.node_def:
            node.device = ""
            called = [one for value in node.attr.values() for one in functions_named_in(value)]
            ops = [*(name for name in called if name not in names), *{node.op} - names]
            if harmful := [op for op in ops if op in called or not is_harmless_in_a_graph(op)]:
                raise ValueError(
                    f"The saved graph uses the op `{harmful[0]}`, which may reach outside it. If "
                    "you trust the file, load it with safe_mode=False."
                )


def _fit(shapes: Sequence[Sequence[int | None]], traced: Sequence[Sequence[int | None]]) -> bool:
    return len(shapes) == len(traced) and all(
        len(given) == len(saved)
        and all(None in (a, b) or a == b for a, b in zip(given, saved, strict=True))
        for given, saved in zip(shapes, traced, strict=True)
    )


def _filled(structure: Any, value_of: Any) -> Any:
    if isinstance(structure, list):
        return [_filled(part, value_of) for part in structure]
    if isinstance(structure, dict) and "result" in structure:
        return value_of(structure)
    return structure and {key: _filled(part, value_of) for key, part in structure["dict"].items()}
