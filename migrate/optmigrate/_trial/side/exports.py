"""Opens each SavedModel and TFLite model that the program makes, and records what a client sees."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable

import numpy as np
import tensorflow as tf

from ..._reference.portable.patching import find, wrap, wrap_subclasses
from .calls import place_in_program
from .inference import numbers_in
from .recorder import Recorder

_UNKNOWN_SIDE = 32


class Exports:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._places: set[str] = set()
        if hasattr(tf.lite, "Interpreter"):
            base = tf.lite.TFLiteConverter.__mro__[-2]
            wrap_subclasses(base, lambda cls: wrap(cls, "convert", self._convert))
        wrap(tf.compat.v1.saved_model.Builder, "save", self._save_builder)

    def install(self) -> None:
        """Call it again after shims may have been put around these functions."""
        wrap(tf.saved_model, "save", self._saving("export_dir"))
        for model in find("keras.Model"):
            wrap(model, "export", self._saving("filepath"))
            wrap(model, "save", self._saving("filepath", is_optional=True))
        for models in find("keras.models"):
            wrap(models, "save_model", self._saving("filepath", is_optional=True))

    def _saving(self, keyword: str, is_optional: bool = False) -> Any:
        """`is_optional` if the folder may be meant for Keras alone, so that a port needs none."""

        def save(real: Any, *args: Any, **kwargs: Any) -> Any:
            if self._recorder.activity:
                return real(*args, **kwargs)
            with self._recorder.doing("export"):
                result = real(*args, **kwargs)
                folder = os.fspath(kwargs[keyword]) if keyword in kwargs else str(args[1])
                if tf.executing_eagerly() and os.path.isfile(
                    os.path.join(folder, "saved_model.pb")
                ):
                    self._record("SavedModel", lambda: _of_saved_model(folder), is_optional)
            return result

        return save

    def _save_builder(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        """TensorFlow 1's way. It is called in a graph, and another thread is outside that."""
        file = real(*args, **kwargs)
        folder = os.path.dirname(os.fsdecode(file))
        with ThreadPoolExecutor(1) as thread, self._recorder.doing("export"):
            if thread.submit(tf.executing_eagerly).result():
                contract, call = thread.submit(_of_saved_model, folder).result()
                self._record("SavedModel", lambda: (contract, thread.submit(call).result), False)
        return file

    def _convert(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        if self._recorder.activity:
            return real(*args, **kwargs)
        with self._recorder.doing("export"):
            content = real(*args, **kwargs)
            self._record("TFLite model", lambda: _of_tflite(content), False)
        return content

    def _record(self, label: str, read: Callable[[], Any], is_optional: bool) -> None:
        place = place_in_program()
        if place in self._places:
            return
        self._places.add(place)
        contract, call = read()
        try:
            arrays = numbers_in(call())
        except (tf.errors.OpError, RuntimeError, ValueError):  # It needs real inputs, or other ops.
            arrays = []
        self._recorder.outputs(
            "export", arrays, label=label, place=place, optional=is_optional, **contract
        )


def _of_saved_model(folder: str) -> tuple[dict[str, list[str]], Callable[[], Any]]:
    loaded = tf.saved_model.load(folder)
    signatures = sorted(loaded.signatures.items())
    contract: dict[str, list[str]] = {"inputs": [], "outputs": []}
    for key, function in signatures:
        sides = {
            "inputs": function.structured_input_signature[1],
            "outputs": function.structured_outputs,
        }
        for side, tensors in sides.items():
            for name, tensor in sorted(tensors.items()):
                contract[side].append(_described(f"{key}/{name}", tensor.shape, tensor.dtype))

    def call(alive: Any = loaded) -> list[Any]:
        return [
            function(**{name: tf.constant(_example(s.shape, s.dtype)) for name, s in specs.items()})
            for function, specs in ((f, f.structured_input_signature[1]) for _, f in signatures)
        ]

    return contract, call


def _of_tflite(content: bytes) -> tuple[dict[str, list[str]], Callable[[], Any]]:
    interpreter = tf.lite.Interpreter(model_content=content)
    inputs, outputs = interpreter.get_input_details(), interpreter.get_output_details()
    # Clients find outputs by position, or by their names in a signature.
    named: dict[str, Any] = getattr(interpreter, "get_signature_list", dict)()
    contract = {
        "inputs": [_described(t["name"], t["shape"], t["dtype"]) for t in inputs],
        "outputs": [
            _described(f"output {i}", t["shape"], t["dtype"]) for i, t in enumerate(outputs)
        ],
    }
    for key, sides in sorted(named.items()):
        for side in contract:
            contract[side] += [f"`{key}/{name}`" for name in sorted(sides[side])]

    def call() -> list[Any]:
        interpreter.allocate_tensors()
        for tensor in inputs:
            interpreter.set_tensor(tensor["index"], _example(tensor["shape"], tensor["dtype"]))
        interpreter.invoke()
        return [interpreter.get_tensor(tensor["index"]) for tensor in outputs]

    return contract, call


def _described(name: str, shape: Any, dtype: Any) -> str:
    shape = tf.TensorShape(shape)
    sizes = "of any shape" if shape.dims is None else tuple(shape.as_list())
    return f"`{name}` {sizes} {tf.as_dtype(dtype).name}"


def _example(shape: Any, dtype: Any) -> np.ndarray:
    """Numbers from 0 to 1; for whole numbers, which may be indices, 0 and 1."""
    dtype, sizes = tf.as_dtype(dtype), tf.TensorShape(shape).as_list()
    sizes = [size or (_UNKNOWN_SIDE if axis else 1) for axis, size in enumerate(sizes)]
    values = np.asarray(np.random.RandomState(0).uniform(size=sizes))
    if dtype == tf.string:
        return np.full(sizes, b"a", object)
    return (values if dtype.is_floating else values.round()).astype(dtype.as_numpy_dtype)
