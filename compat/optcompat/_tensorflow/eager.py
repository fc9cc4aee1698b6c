"""An eager step over many variables, replayed as one traced function."""

import weakref
from collections.abc import Callable, Hashable
from typing import Any

import tensorflow as tf

from optcompat._keras import optional
from optcompat._rule import ApplyState, Pairs, Tensor
from optcompat._tensorflow.variables import is_on_mesh, key

# Tracing costs as much as dozens of eager steps, so a call that never recurs is not traced.
_TRACE_AT_CALL = 3
_MOST_TRACES = 32
# A program that has used up its traces makes new variables all the time. Only a long run is traced.
_THEN_TRACE_AT_CALL = 100


class TracedSteps:
    """Only the loop over variables is traced. The coefficients are computed eagerly at every step
    and passed in, so schedules, callables and changed hyperparameters stay in effect."""

    def __init__(self) -> None:
        self._calls: dict[Hashable, int] = {}
        self._functions: dict[Hashable, tuple[Any, list[weakref.ref[Any]]]] = {}
        self._traces = 0

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()  # The traces hold the variables of the optimizer being copied.

    def run(
        self,
        settings: Hashable,
        pairs: Pairs,
        state: ApplyState,
        step: Callable[[Pairs, ApplyState], None],
    ) -> None:
        """Call `step(pairs, state)`, whose ops must depend on nothing but `settings`."""
        local = not tf.distribute.has_strategy() and not is_on_mesh(pairs[0][1])
        if not (tf.executing_eagerly() and local and optional.may_trace()):
            step(pairs, state)
            return
        names = [(place, name) for place, values in state.items() for name in values]
        tensors = [state[place][name] for place, name in names]
        signature: list[Hashable] = [settings, *names]
        for gradient, variable in pairs:
            sparse = isinstance(gradient, tf.IndexedSlices)
            tensors += (gradient.values, gradient.indices) if sparse else (gradient,)
            signature += key(variable), gradient.indices.dtype if sparse else None
        if function := self._function(
            tuple(signature), pairs, lambda: _trace(pairs, names, state, step)
        ):
            with optional.without_tapes():
                optional.call_flat(function, tensors)
        else:
            step(pairs, state)

    def _function(self, signature: Hashable, pairs: Pairs, trace: Callable[[], Any]) -> Any:
        functions = self._functions
        if signature not in functions:
            if len(self._calls) > 100 * _MOST_TRACES:
                self._calls.clear()
            calls = self._calls[signature] = self._calls.get(signature, 0) + 1
            due = _TRACE_AT_CALL if self._traces < _MOST_TRACES else _THEN_TRACE_AT_CALL
            if calls < due or len(functions) >= _MOST_TRACES:
                return None
            self._traces += 1
            # A trace holds its variables' memory, so it goes when any of them does.
            ends = [weakref.ref(v, lambda _: functions.pop(signature, None)) for _, v in pairs]
            functions[signature] = trace(), ends
        return functions[signature][0]


def _trace(
    pairs: Pairs, names: list[Any], state: ApplyState, step: Callable[[Pairs, ApplyState], None]
) -> Any:
    variables = [variable for _, variable in pairs]
    sparse = [isinstance(gradient, tf.IndexedSlices) for gradient, _ in pairs]
    specs = [tf.TensorSpec((), state[place][name].dtype) for place, name in names]
    for (gradient, variable), is_sparse in zip(pairs, sparse, strict=True):
        if is_sparse:
            specs.append(tf.TensorSpec([None, *variable.shape[1:]], variable.dtype))
            specs.append(tf.TensorSpec([None], gradient.indices.dtype))
        else:
            specs.append(tf.TensorSpec(variable.shape, variable.dtype))

    def flat(*tensors: Tensor) -> None:
        rest = iter(tensors)
        traced: ApplyState = {}
        for place, name in names:
            traced.setdefault(place, {})[name] = next(rest)
        gradients = [
            tf.IndexedSlices(next(rest), next(rest)) if is_sparse else next(rest)
            for is_sparse in sparse
        ]
        step(list(zip(gradients, variables, strict=True)), traced)

    function = tf.function(flat, autograph=False).get_concrete_function(*specs)
    variables.clear()  # The function keeps `flat`, which must not keep them alive.
    return function
