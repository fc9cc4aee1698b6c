"""`K.function`: a function from some symbolic tensors to others, with updates."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from optcompat._graph.calls import gradients
from optcompat._graph.evaluation import Pass, running
from optcompat._graph.phase import fed_phase
from optcompat._graph.updates import LayerUpdates, OptimizerStep, Update, listed
from optcompat._keras.scopes import outside_any_call
from optcompat._phase import state


class Function:
    def __init__(
        self,
        inputs: Any,
        outputs: Any,
        updates: Any = None,
        name: str | None = None,
        *,
        fetches: Any = (),
        feed_dict: dict[Any, Any] | None = None,
        options: Any = None,
        run_metadata: Any = None,
    ) -> None:
        """`fetches` are run too, and `feed_dict` is read at each call. The last two profiled."""
        self.feed_dict = {} if feed_dict is None else feed_dict
        self.inputs = keras.tree.flatten(inputs)
        self.outputs = outputs
        self.name = name
        self._updates = listed(updates or [])
        self._updates += [one for one in listed([fetches]) if not _is_only_read(one)]
        self._traced: dict[Any, Any] = {}
        for update in self._updates:
            if not isinstance(update, Update | OptimizerStep | LayerUpdates):
                raise TypeError(
                    f"K.function was given {update!r} as an update, which has already happened "
                    "and cannot be repeated. Give it `(variable, value)`."
                )

    def _fed(self) -> list[Any]:
        return [x for x in (*self.feed_dict, *self.inputs) if not _is_phase(x)]

    def __call__(self, inputs: Any) -> Any:
        training, values = bool(state.fixed), []
        given = _split(inputs, len(self.inputs))
        for tensor, value in (*self.feed_dict.items(), *zip(self.inputs, given, strict=False)):
            if _is_phase(tensor):
                training = bool(value)
            else:
                dtype = tf.as_dtype(tensor.dtype)
                array = value.toarray() if hasattr(value, "toarray") else value
                values.append(tf.constant(np.asarray(array, dtype.as_numpy_dtype), dtype))
        fed = self._fed()
        if len(values) < len(fed):
            raise ValueError(
                f"The function has {len(self.inputs)} inputs, and was given {len(given)} values."
            )
        shapes = [_shape_to_trace(x, value) for x, value in zip(fed, values, strict=True)]
        results = self._trace(training, shapes)(*values)
        flat = [None if result is None else result.numpy() for result in results]
        return keras.tree.pack_sequence_as(self.outputs, flat)

    def _trace(self, training: bool, shapes: list[tuple[int | None, ...]]) -> Any:
        key = training, *map(id, self.feed_dict), *shapes
        if key not in self._traced:
            specs = [tf.TensorSpec(s, x.dtype) for s, x in zip(shapes, self._fed(), strict=True)]
            step = tf.function(lambda *values: self._step(training, values), autograph=False)
            before = state.layer_updates
            asked = any(isinstance(update, LayerUpdates) for update in self._updates)
            state.layer_updates = asked or not state.graph_mode
            try:
                with outside_any_call():
                    self._traced[key] = step.get_concrete_function(*specs)
            finally:
                state.layer_updates = before
        return self._traced[key]

    def _step(self, training: bool, values: tuple[Any, ...]) -> list[Any]:
        """Everything is read before anything is written."""
        current = Pass(training, {id(x): v for x, v in zip(self._fed(), values, strict=True)})
        current.values[id(fed_phase())] = tf.constant(training)

        def read(x: Any) -> Any:
            x = current.evaluate(x)
            return None if x is None else tf.convert_to_tensor(x)

        outputs = keras.tree.flatten(self.outputs)
        assignments = [u for u in (*outputs, *self._updates) if isinstance(u, Update)]
        steps = [u for u in (*outputs, *self._updates) if isinstance(u, OptimizerStep)]
        with running(current):
            results = [None if isinstance(x, Update | OptimizerStep) else read(x) for x in outputs]
            new_values = [read(update.value) for update in assignments]
            losses = [read(step.loss) for step in steps]
            grads = [gradients(loss, s.params) for loss, s in zip(losses, steps, strict=True)]
        for step, loss, found in zip(steps, losses, grads, strict=True):
            step.apply(loss, list(zip(found, step.params, strict=True)))
        written = {u: u.apply(value) for u, value in zip(assignments, new_values, strict=True)}
        return [
            tf.convert_to_tensor(written[x]) if isinstance(x, Update) else result
            for x, result in zip(outputs, results, strict=True)
        ]


def _is_only_read(fetch: Any) -> bool:
    return isinstance(fetch, keras.KerasTensor) or tf.is_tensor(fetch)


def _is_phase(tensor: Any) -> bool:
    """`K.learning_phase()` is a number once the phase is fixed."""
    return tensor is fed_phase() or isinstance(tensor, int)


def _split(inputs: Any, count: int) -> list[Any]:
    """One value for each input. A value may itself be a list of numbers."""
    if isinstance(inputs, dict):
        return keras.tree.flatten(inputs)
    if not isinstance(inputs, list | tuple):
        return [inputs]
    return list(inputs) if len(inputs) >= count else keras.tree.flatten(inputs)


def _shape_to_trace(tensor: Any, value: Any) -> tuple[int | None, ...]:
    declared = tuple(tensor.shape)
    fits = value.shape.is_compatible_with(declared)
    if not fits and declared:  # A placeholder that was given no shape is declared as a scalar.
        raise ValueError(
            f"`{tensor.name}` has shape {declared}, and cannot be fed a value of shape "
            f"{tuple(value.shape)}."
        )
    return declared if fits else (None,) * value.shape.rank
