"""An eager step over many variables, replayed as one traced function."""

from collections.abc import Callable, Hashable
from typing import Any

import tensorflow as tf

from optcompat._rule import ApplyState, Pairs, Tensor
from optcompat._tensorflow import private
from optcompat._tensorflow.variables import is_on_mesh

# Tracing costs as much as dozens of eager steps, so a call that never recurs is not traced.
_TRACE_AT_CALL = 3
_MOST_VARIABLE_SETS = 32


class TracedSteps:
    """Only the loop over variables is traced. The coefficients are computed eagerly at every step
    and passed in, so schedules, callables and changed hyperparameters stay in effect."""

    def __init__(self) -> None:
        self._calls: dict[Hashable, int] = {}
        self._functions: dict[Hashable, Any] = {}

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
        if not tf.executing_eagerly() or tf.distribute.has_strategy() or is_on_mesh(pairs[0][1]):
            step(pairs, state)
            return
        sparse = [isinstance(gradient, tf.IndexedSlices) for gradient, _ in pairs]
        names = [(place, name) for place, values in state.items() for name in values]
        key = (settings, *names, *sparse, *(id(variable) for _, variable in pairs))
        tensors = [state[place][name] for place, name in names]
        for (gradient, _), is_sparse in zip(pairs, sparse, strict=True):
            tensors += (gradient.values, gradient.indices) if is_sparse else (gradient,)

        function = self._functions.get(key)
        if function is None:
            if len(self._calls) > 100 * _MOST_VARIABLE_SETS:
                self._calls.clear()
            self._calls[key] = self._calls.get(key, 0) + 1
            if self._calls[key] < _TRACE_AT_CALL or len(self._functions) >= _MOST_VARIABLE_SETS:
                step(pairs, state)
                return
            function = self._functions[key] = _trace(pairs, names, state, step)
        with private.without_tapes():
            private.call_flat(function, tensors)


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

    return tf.function(flat, autograph=False).get_concrete_function(*specs)
