"""Moving between the replicas of a `tf.distribute` strategy and the context that joins them."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import tensorflow as tf

from optcompat._keras import optional
from optcompat._rule import Pairs, Tensor, Variable

current_strategy = tf.distribute.get_strategy


def scope(strategy: Any) -> AbstractContextManager[Any]:
    """Enter `strategy`, unless some strategy is already in force."""
    if tf.distribute.has_strategy() or strategy in (None, current_strategy()):
        return nullcontext()
    entered: AbstractContextManager[Any] = strategy.scope()
    return entered


def check_context(*, aggregate: bool) -> None:
    if not tf.distribute.has_strategy():
        return
    if tf.distribute.in_cross_replica_context():
        raise RuntimeError(
            "`apply_gradients()` cannot be called in cross-replica context. "
            "Call it from a function that is given to `strategy.run`."
        )
    one_copy = (*optional.CENTRAL_STORAGE, *optional.PARAMETER_SERVERS)
    if not aggregate and isinstance(current_strategy(), one_copy):
        raise NotImplementedError(
            "`experimental_aggregate_gradients=False` is not supported under "
            f"{type(current_strategy()).__name__}, which keeps one copy of each variable. "
            "Let the optimizer sum the gradients, or use MirroredStrategy."
        )


def check_clipping(option: str) -> None:
    if isinstance(current_strategy(), optional.CENTRAL_STORAGE):
        raise ValueError(
            f"`{option}` is not supported with CentralStorageStrategy. "
            "Use MirroredStrategy, or leave the clipping out."
        )


def sum_across_replicas(pairs: Pairs) -> Sequence[Tensor]:
    gradients = [gradient for gradient, _ in pairs]
    if not tf.distribute.has_strategy() or not pairs:
        return gradients
    context, total = tf.distribute.get_replica_context(), tf.distribute.ReduceOp.SUM
    summed: Sequence[Tensor]
    if optional.needs_merge_call():
        summed = context.merge_call(
            lambda strategy, pairs: strategy.extended.batch_reduce_to(total, pairs), (pairs,)
        )
    else:
        summed = context.all_reduce(total, gradients)
    return summed


def merged(function: Callable[..., Any], *args: Any) -> Any:
    """Call `function(strategy, *args)` once for all replicas."""
    context = tf.distribute.get_replica_context()
    if tf.distribute.has_strategy() and context is not None and optional.needs_merge_call():
        return context.merge_call(function, args)
    return function(current_strategy(), *args)


def update(strategy: Any, variable: Variable, function: Callable[..., Any], *args: Any) -> None:
    """Inside `merged`: call `function(copy, *args)` on each copy of the variable."""
    if tf.distribute.has_strategy():
        with strategy.extended.colocate_vars_with(variable):
            strategy.extended.update(variable, function, args=args, group=False)
    else:
        function(variable, *args)


def update_each(function: Callable[..., Any], rows: Iterable[tuple[Any, ...]]) -> None:
    """Call `function(*row)` on each copy of the variable that begins each row."""

    def joined(strategy: Any, rows: list[tuple[Any, ...]]) -> None:
        with scope(strategy):
            for variable, *args in rows:
                update(strategy, variable, function, *args)

    merged(joined, list(rows))


def run_if(
    condition: Tensor,
    function: Callable[[Sequence[Tensor]], Any],
    gradients: Sequence[Tensor],
    touched: Callable[[], Iterable[Variable]],
) -> None:
    """Call `function(gradients)` on every replica, if the condition (the same on all) holds."""
    del touched  # Only a backend without side effects in branches needs to know them.

    def branch(condition: Tensor, work: Callable[[], Any]) -> None:
        def taken() -> None:
            work()

        tf.cond(condition, taken, lambda: None)

    def joined(strategy: Any, condition: Tensor, gradients: Sequence[Tensor]) -> None:
        # Replicas cannot meet from inside a branch, so the branch starts them afresh.
        branch(
            strategy.experimental_local_results(condition)[0],
            lambda: strategy.extended.call_for_each_replica(function, args=(gradients,)),
        )

    if tf.distribute.has_strategy() and optional.needs_merge_call():
        merged(joined, condition, gradients)
    else:
        branch(condition, lambda: function(gradients))
