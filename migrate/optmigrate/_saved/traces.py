"""What a SavedModel has traced of a layer, for when its class is not at hand."""

from dataclasses import dataclass
from typing import Any, Protocol


class NotRunnable(Exception):
    """The message says why, as a clause about the traced functions."""


@dataclass(frozen=True)
class Traced:
    functions: str
    plan: str
    """Both as optcompat's `TracedLayer` takes them."""
    node: int
    variables: tuple[int, ...]
    """The numbers of the layer and of its variables in the graph of objects."""
    inputs: Any
    """The structure of its first argument, written as that of the outputs in `plan`."""
    has_own_gradients: bool


class Traces(Protocol):
    def traced(
        self, number: int, *, any_op: bool, served_as: list[str] | None = None
    ) -> Traced: ...
