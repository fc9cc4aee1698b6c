"""One function in the place of a method, which runs the stages that shims have put around it."""

import functools
import inspect
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from optcompat._hooks.order import outermost_first

Stock = Callable[..., Any]
"""A method or function, with the stages inside the one that is running."""
Stage = Callable[..., Any]
"""Takes a `Stock`, and then that function's arguments."""

_BY_FUNCTION: WeakKeyDictionary[Stock, "Hook"] = WeakKeyDictionary()


class Hook:
    """Stages come and go inside `function`, so a wrapper that other code puts around it stays."""

    def __init__(self, label: str, stock: Stock) -> None:
        """`label` names the method in `order.ORDER`."""
        self.label = label
        self._stock = self._chain = stock
        self._stages: list[tuple[str | None, Stage]] = []

        @functools.wraps(stock)
        def function(*args: Any, **kwargs: Any) -> Any:
            return self._chain(*args, **kwargs)

        # Keras reads constructors with `getfullargspec`, which does not look behind `wraps`.
        # It wraps each layer's bound `build` again, which would copy a signature with `self` in it.
        if function.__name__ != "build":
            vars(function)["__signature__"] = inspect.signature(stock)
        self.function = function
        _BY_FUNCTION[function] = self

    @staticmethod
    def of(function: object) -> "Hook | None":
        return _BY_FUNCTION.get(function) if inspect.isfunction(function) else None

    @property
    def shims(self) -> list[str | None]:
        """Whose stages run, from the outermost to the innermost."""
        return [shim for shim, _ in self._stages]

    def add(self, shim: str | None, stage: Stage) -> None:
        self._stages = outermost_first(self.label, [(shim, stage), *self._stages])
        self._link()

    def remove(self, shim: str | None, stage: Stage) -> None:
        self._stages.remove((shim, stage))
        self._link()

    def swap_stock(self, stock: Stock) -> Stock:
        """Put another function inside all stages. Returns the one that was there."""
        before, self._stock = self._stock, stock
        self._link()
        return before

    def _link(self) -> None:
        chain = self._stock
        for _, stage in reversed(self._stages):
            chain = functools.partial(stage, chain)
        self._chain = chain
