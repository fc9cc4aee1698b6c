"""The engine for JAX and torch, on Keras variables and `keras.ops`.

It has the names of `optcompat._tensorflow.engine`. There are no replicas to join here, and no
sparse gradients: in an embedding table, a row whose gradient is all zeros counts as absent.
"""

import sys
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NoReturn

import keras
from keras import ops

from optcompat._errors import UnsupportedError
from optcompat._rule import AbsentRows, ApplyState, Pairs, Rule, Tensor, Tensors, Variable

_BACKEND = keras.backend.backend()

COUNTER_DTYPE = "int32" if _BACKEND == "jax" else "int64"  # JAX has no 64-bit types by default.

math = ops
is_tensor = ops.is_tensor
key = id
to_numpy = ops.convert_to_numpy
once_per_step = variables_by_key = dict  # Both give an empty dictionary here.
settled = dict  # Only XLA needs the barrier, so this just copies the slots.
outside_tracing = without_retracing = on_device = scope = nullcontext


def _nothing(*args: Any, **kwargs: Any) -> None:
    """What only TensorFlow needs."""


check_clipping = check_context = current_strategy = finished = _nothing
end_sparse_access = present_to_keras = wrap_tf_train = _nothing


def _needs_tensorflow(*args: Any, **kwargs: Any) -> NoReturn:
    raise UnsupportedError(
        f"`minimize` and the sparse hooks need TensorFlow, and Keras is running on {_BACKEND}. "
        "Compute the gradients yourself and call `apply`, or set KERAS_BACKEND=tensorflow."
    )


graph_gradients = ops_to_run = record_loss = sparse_step = sum_repeated_rows = _needs_tensorflow
gather = rows_to_dense = scatter_add = scatter_update = _needs_tensorflow


class Base(keras.optimizers.Optimizer):
    _track = _track_trackable = _nothing

    @property
    def built(self) -> bool:
        # JAX's steps pass bare values, so `build` must run again after a layer is unfrozen. `fit()`
        # calls it only on an unbuilt optimizer, and this read is the only sign that `fit()` began.
        asker = sys._getframe(1).f_globals.get("__name__")
        asked_by_fit = _BACKEND == "jax" and asker == "keras.src.trainers.trainer"
        return bool(self.__dict__.get("built")) and not asked_by_fit

    @built.setter
    def built(self, built: bool) -> None:
        self.__dict__["built"] = built


class Wrapper:
    _share_checkpoint_with = _nothing


class TracedSteps:
    def run(
        self,
        settings: Hashable,
        pairs: Pairs,
        state: ApplyState,
        step: Callable[[Pairs, ApplyState], None],
    ) -> None:
        step(pairs, state)


def native(variable: Variable) -> Variable:
    return variable


owner = with_distinct_rows = native


def name_of(variable: Variable) -> str:
    return str(variable.path)


def is_variable(value: Any) -> bool:
    return isinstance(value, keras.Variable)


def across_shards(variable: Variable, slot_of: Callable[[Variable], Variable]) -> Variable:
    return slot_of(variable)


def place(variable: Variable) -> tuple[None, str]:
    return None, variable.dtype


def places(variables: Iterable[Variable]) -> list[tuple[None, str]]:
    return list(dict.fromkeys(map(place, variables)))


def assign(variable: Variable, value: Any) -> None:
    variable.assign(value)


def new_variable(
    name: str,
    shape: Sequence[int],
    dtype: Any,
    initial: Callable[..., Tensor] | Tensor,
    *,
    like: Variable = None,
    mesh: Any = None,
    **options: Any,
) -> Variable:
    if mesh is not None:
        raise UnsupportedError(
            f"`mesh` is a TensorFlow DTensor mesh, and Keras is running on {_BACKEND}. "
            "Leave it out and use `keras.distribution`."
        )
    if dtype == "int64":
        dtype = COUNTER_DTYPE

    def value(shape: Sequence[int], dtype: str) -> Tensor:
        made = initial(shape=shape, dtype=dtype) if callable(initial) else initial
        return ops.copy(ops.convert_to_tensor(made, dtype))

    layout = getattr(like, "_layout", None)
    sharding = {} if layout is None else {"layout": layout}
    name = name.replace("/", "_")
    return keras.Variable(value, tuple(shape), dtype, trainable=False, name=name, **sharding)


def steps_eagerly() -> bool:
    """Every step here stands for one of Keras 2's `fit`, which TensorFlow traced."""
    return False


def updating() -> AbstractContextManager[Any]:
    if _BACKEND != "torch":
        return nullcontext()
    import torch

    untracked: AbstractContextManager[Any] = torch.no_grad()
    return untracked


def as_gradient(gradient: Any, variable: Variable) -> Tensor:
    if gradient is None:
        return None
    if getattr(gradient, "is_sparse", False):
        return gradient.to_dense()
    return ops.convert_to_tensor(gradient, variable.dtype, sparse=False)


def is_sparse(gradient: Tensor) -> bool:
    return False


def densify(gradient: Tensor, variable: Variable) -> Tensor:
    return gradient


def sparse_like(gradient: Tensor, dense: Tensor) -> Tensor:
    return dense


def scaled(gradient: Tensor, factor: Tensor) -> Tensor:
    return gradient * ops.cast(factor, gradient.dtype)


def all_finite(gradients: Sequence[Tensor]) -> Tensor:
    return ops.all(ops.stack([ops.all(ops.isfinite(gradient)) for gradient in gradients]))


def clip_by_value(gradient: Tensor, limit: float) -> Tensor:
    return ops.clip(gradient, -limit, limit)


def clip_by_norm(gradient: Tensor, limit: float) -> Tensor:
    return clip_by_global_norm([gradient], limit)[0]


def clip_by_global_norm(gradients: Sequence[Tensor], limit: float) -> Sequence[Tensor]:
    norm = ops.sqrt(sum(ops.sum(ops.square(gradient)) for gradient in gradients))
    return [scaled(gradient, limit / ops.maximum(norm, limit)) for gradient in gradients]


def sum_across_replicas(pairs: Pairs) -> Sequence[Tensor]:
    return [gradient for gradient, _ in pairs]


def in_order(step: Callable[[Pairs], Tensor], pairs: Pairs) -> Any:
    return step(pairs)


def merged(function: Callable[..., Any], *args: Any) -> Any:
    return function(None, *args)


def update(strategy: None, variable: Variable, function: Callable[..., Any], *args: Any) -> None:
    function(variable, *args)


def update_each(function: Callable[..., Any], rows: Iterable[tuple[Any, ...]]) -> None:
    for row in rows:
        function(*row)


def run_if(
    condition: Tensor,
    function: Callable[[Sequence[Tensor]], Any],
    gradients: Sequence[Tensor],
    touched: Callable[[], Iterable[Variable]],
) -> None:
    if _BACKEND != "jax":
        if condition:
            function(gradients)
        return
    # Under `jit` the condition has no value yet: take the step, and keep it where it holds.
    before = [(variable, variable.value) for variable in touched()]
    function(gradients)
    for variable, old in before:
        variable.assign(ops.where(condition, variable.value, old))


def present_rows(var: Variable, grad: Tensor) -> Tensor | None:
    """A mask of the rows that TensorFlow's sparse gradient would have had, or None for all."""
    if var.path.rpartition("/")[2] != "embeddings":
        return None
    return ops.any(grad != 0, axis=tuple(range(1, grad.ndim)), keepdims=True)


def dense_step(
    rule: Rule, c: Tensors, var: Variable, slots: Tensors, grad: Tensor, *, by_rows: bool
) -> None:
    old_weights, old_slots = var.value, {name: slot.value for name, slot in slots.items()}
    new_weights, new_slots = rule(c, old_weights, grad, old_slots)
    present = present_rows(var, grad) if by_rows else None
    if present is not None and rule.absent_rows is not AbsentRows.COAST:
        new_weights = ops.where(present, new_weights, old_weights)
        if rule.absent_rows is AbsentRows.FROZEN:
            new_slots = {n: ops.where(present, new_slots[n], old_slots[n]) for n in slots}
    var.assign(new_weights)
    for name, slot in slots.items():
        slot.assign(new_slots[name])
