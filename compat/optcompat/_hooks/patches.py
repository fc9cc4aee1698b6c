"""Changes to modules and classes that can be taken back."""

import functools
import inspect
import sys
from collections.abc import Callable, Mapping, MutableMapping, MutableSequence
from contextlib import ExitStack
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Self

_ABSENT = object()

Wrapper = Callable[..., Any]
"""Takes the function that it wraps, and then that function's arguments."""


def around(stock: Callable[..., Any], wrapper: Wrapper) -> Callable[..., Any]:
    """A function that looks like `stock`, and calls `wrapper(stock, ...)`."""

    @functools.wraps(stock)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(stock, *args, **kwargs)

    # Keras reads constructors with `getfullargspec`, which does not look behind `wraps`.
    vars(wrapped)["__signature__"] = inspect.signature(stock)
    return wrapped


class Patches:
    """As a `with` block, it undoes its changes at the end."""

    def __init__(self) -> None:
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.undo()

    def undo(self) -> None:
        self._undo.close()

    def set(self, target: Any, **values: Any) -> None:
        for name, value in values.items():
            before = vars(target).get(name, _ABSENT)
            setattr(target, name, value)
            if before is _ABSENT:
                self._undo.callback(delattr, target, name)
            else:
                self._undo.callback(setattr, target, name, before)

    def wrap(self, target: Any, name: str) -> Callable[[Wrapper], Wrapper]:
        """A decorator that puts `wrapper(stock, ...)` around a method or a module's function.

        A method is replaced in the class that defines it. Keras looks for overrides: it does not
        compile a loaded model whose class has its own `compile`, for one.
        """
        owner = next(o for o in getattr(target, "__mro__", [target]) if name in vars(o))

        def decorate(wrapper: Wrapper) -> Wrapper:
            self.set(owner, **{name: around(getattr(owner, name), wrapper)})
            return wrapper

        return decorate

    def set_item(self, mapping: MutableMapping[Any, Any], key: Any, value: Any) -> None:
        if key in mapping:
            self._undo.callback(mapping.__setitem__, key, mapping[key])
        else:
            self._undo.callback(mapping.pop, key, None)
        mapping[key] = value

    def prepend(self, sequence: MutableSequence[Any], value: Any) -> None:
        sequence.insert(0, value)
        self._undo.callback(sequence.remove, value)

    def module(self, name: str, members: Mapping[str, Any]) -> ModuleType:
        """Make `name` import as a new package with these members, creating missing parents."""
        module = ModuleType(name)
        module.__spec__ = ModuleSpec(name, None, is_package=True)
        # What the new package does not have still comes from the one that it replaces.
        module.__path__ = list(getattr(sys.modules.get(name), "__path__", []))
        vars(module).update(members)
        parent, _, child = name.rpartition(".")
        self.set(sys.modules.get(parent) or self.module(parent, {}), **{child: module})
        self.set_item(sys.modules, name, module)
        return module
