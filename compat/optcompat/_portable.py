"""The engine for JAX and torch, on Keras variables and `keras.ops`.

It has the names of `optcompat._tensorflow.engine`. There are no replicas to join here, and no
sparse gradients: in an embedding table, a row whose gradient is all zeros counts as absent.
"""

import sys
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NoReturn

import keras
from keras import ops

from optcompat._errors import UnsupportedError
from optcompat._keras import in_stateless_scope
from optcompat._rule import AbsentRows, ApplyState, Pairs, Rule, Tensor, Tensors, Variable

_BACKEND = keras.backend.backend()

COUNTER_DTYPE = "int32" if _BACKEND == "jax" else "int64"  # JAX has no 64-bit types by default.

_waiting = threading.local()

math: Any = ops
is_tensor = ops.is_tensor
key = id
to_numpy = ops.convert_to_numpy
once_per_step = variables_by_key = dict  # Both give an empty dictionary here.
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
        """On torch, the variables' steps are gathered, and then made together and in place."""
        if _BACKEND != "torch" or in_stateless_scope():
            step(pairs, state)
            return
        from optcompat import _torch_steps

        gathered: dict[Hashable, tuple[Rule, Tensors, list[list[Tensor]]]] = {}
        _waiting.steps = gathered
        try:
            step(pairs, state)
        finally:
            _waiting.steps = None
        for rule, c, rows in gathered.values():
            _torch_steps.step(rule, c, rows)


def settled(slots: Tensors) -> Tensors:
    """The new slots, from which a rule is to compute the new weights.

    Were the weights to read the old slots too, XLA would copy those and not update them in place.
    """
    if (frozen := getattr(_waiting, "frozen_rows", None)) is not None:
        present, old = frozen
        slots = {name: ops.where(present, new, old[name]) for name, new in slots.items()}
        _waiting.frozen_rows = present, {**old, **slots}
    return slots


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
    axes = tuple(range(1, grad.ndim))
    if _BACKEND == "torch":  # Its `any` is several times slower on floats.
        return (grad.amax(axes, keepdim=True) != 0) | (grad.amin(axes, keepdim=True) != 0)
    return ops.sum(ops.abs(grad), axes, keepdims=True) != 0


def _gathered(rule: Rule, c: Tensors, row: list[Tensor], present: Tensor | None) -> bool:
    """Whether this step will be made with the others, by `TracedSteps`."""
    gathered = getattr(_waiting, "steps", None)
    if gathered is None or (present is not None and not present.all()):
        return False
    from optcompat._torch_steps import STEPS

    weights = row[0]
    is_plain = str(weights.dtype) in ("torch.float32", "torch.float64") and all(
        one.is_contiguous() and (one.dtype, one.device) == (weights.dtype, weights.device)
        for one in row
    )
    if not (is_plain and weights.numel() and type(rule).__name__ in STEPS):
        return False
    gathered.setdefault((rule, id(c), weights.device), (rule, c, []))[2].append(row)
    return True


def dense_step(
    rule: Rule, c: Tensors, var: Variable, slots: Tensors, grad: Tensor, *, by_rows: bool
) -> None:
    old_weights, old_slots = var.value, {name: slot.value for name, slot in slots.items()}
    is_masked = by_rows and rule.absent_rows is not AbsentRows.COAST
    present = present_rows(var, grad) if is_masked else None
    if _gathered(rule, c, [old_weights, grad, *map(old_slots.get, rule.slots)], present):
        return
    is_frozen = present is not None and rule.absent_rows is AbsentRows.FROZEN
    _waiting.frozen_rows = (present, old_slots) if is_frozen else None
    try:
        new_weights, new_slots = rule(c, old_weights, grad, old_slots)
        if is_frozen:
            kept = _waiting.frozen_rows[1]
            new_slots = {
                name: new if new is kept[name] else ops.where(present, new, kept[name])
                for name, new in new_slots.items()
            }
    finally:
        _waiting.frozen_rows = None
    if present is not None:
        new_weights = ops.where(present, new_weights, old_weights)
    var.assign(new_weights)
    for name, slot in slots.items():
        slot.assign(new_slots[name])
