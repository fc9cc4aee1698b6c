"""What happens to gradients before the update: filtering, summing over replicas, clipping."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from optcompat._backend import engine
from optcompat._rule import Pairs, Tensor, Variable


def native_pairs(grads_and_vars: Iterable[tuple[Any, Any]]) -> Pairs:
    pairs = [(gradient, engine.native(variable)) for gradient, variable in grads_and_vars]
    if tensors := [variable for _, variable in pairs if not engine.is_variable(variable)]:
        raise NotImplementedError(f"Only a variable can be updated, not {tensors[0]!r}.")
    return [(engine.as_gradient(gradient, variable), variable) for gradient, variable in pairs]


def is_overwritten(variable: Variable) -> bool:
    """Keras 3's float8 layers pass the new values of their scales in place of gradients."""
    return bool(getattr(engine.owner(variable), "overwrite_with_gradient", False))


def without_missing(grads_and_vars: Iterable[tuple[Any, Any]]) -> Pairs:
    """The pairs that have a gradient. Both messages begin as OptimizerV2's did."""
    pairs = list(grads_and_vars)
    missing = [variable.name for gradient, variable in pairs if gradient is None]
    if missing and len(missing) == len(pairs):
        raise ValueError(
            f"No gradients provided for any variable: {missing}. Check that the loss is computed "
            "from these variables, and while the tape is recording."
        )
    if missing:
        warnings.warn(
            f"Gradients do not exist for variables {missing}, so they are not updated. "
            "Check that they take part in the loss.",
            stacklevel=3,
        )
    return [pair for pair in pairs if pair[0] is not None]


def sum_across_replicas(grads_and_vars: Iterable[tuple[Any, Any]]) -> Pairs:
    """The default `gradient_aggregator`."""
    pairs = list(grads_and_vars)
    sums = iter(engine.sum_across_replicas([pair for pair in pairs if pair[0] is not None]))
    return [(None if gradient is None else next(sums), variable) for gradient, variable in pairs]


def clip(option: str, limit: float, gradients: Sequence[Tensor]) -> Sequence[Tensor]:
    engine.check_clipping(option)
    if option == "global_clipnorm":
        return engine.clip_by_global_norm(gradients, limit)
    one = engine.clip_by_norm if option == "clipnorm" else engine.clip_by_value
    return [one(gradient, limit) for gradient in gradients]


class ClipOption:
    """A clipping limit, kept under the private name that subclasses read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, optimizer: Any, owner: type | None = None) -> Any:
        return self if optimizer is None else optimizer.__dict__.get(f"_{self._name}")

    def __set__(self, optimizer: Any, limit: float | None) -> None:
        if limit is not None and optimizer.__dict__.get("gradient_transformers"):
            raise ValueError(
                f"`{self._name}` cannot be set when `gradient_transformers` is set. "
                "Clip in one of the transformers instead."
            )
        optimizer.__dict__[f"_{self._name}"] = limit
