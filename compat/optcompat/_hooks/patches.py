"""Changes to modules and classes that can be taken back."""

import functools
import sys
from collections.abc import Callable, Mapping, MutableMapping, MutableSequence
from contextlib import ExitStack
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Self

from optcompat._hooks.hook import Hook, Stage, Stock
from optcompat._keras.lookup import Gone, gone

_ABSENT = object()

_HOOKS: dict[tuple[object, str], Hook] = {}
"""The hook for each attribute. Other code may have wrapped it since, so the owner does not tell."""


class Patches:
    """The changes of one shim. As a `with` block, it undoes them at the end."""

    def __init__(self, shim: str | None = None) -> None:
        self.shim = shim
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.undo()

    def undo(self) -> None:
        self._undo.close()

    def set(self, target: object, /, **values: object) -> None:
        """Give the target these attributes. For one that Keras must have, use `replace`."""
        for name, value in values.items():
            before = vars(target).get(name, _ABSENT)
            setattr(target, name, value)
            if before is _ABSENT:
                self._undo.callback(delattr, target, name)
            else:
                self._undo.callback(setattr, target, name, before)
            if isinstance(target, type | ModuleType) and (hook := _HOOKS.pop((target, name), None)):
                self._undo.callback(_HOOKS.__setitem__, (target, name), hook)

    def replace(self, target: object, /, **values: Any) -> None:
        """Replace attributes that the target has. A method's stages stay around the new one."""
        for name, value in values.items():
            owner_of(target, name)
            if (hook := _HOOKS.get((target, name))) and callable(value):
                self._undo.callback(hook.swap_stock, hook.swap_stock(value))
            else:
                self.set(target, **{name: value})

    def replace_setter(self, target: type, name: str, setter: Callable[..., None]) -> None:
        stock = vars(owner_of(target, name))[name]
        hook = _HOOKS.get((target, name))
        self.set(target, **{name: stock.setter(setter)})
        if hook:
            _HOOKS[target, name] = hook

    def wrap(self, target: object, name: str) -> Callable[[Stage], Stage]:
        """A decorator that puts `stage(stock, ...)` around a method, a getter or a function.

        A method is wrapped in the class that defines it. Keras looks for overrides: it does not
        compile a loaded model whose class has its own `compile`, for one.
        """
        owner = owner_of(target, name)

        def decorate(stage: Stage) -> Stage:
            hook = _HOOKS.get((owner, name)) or self._new_hook(owner, name, label(target, name))
            self._add_stage(hook, stage)
            return stage

        return decorate

    def wrap_in(self, cls: type, name: str) -> Callable[[Stage], Stage]:
        """As `wrap`, but for this class alone, even if it inherits the method."""
        if (owner := owner_of(cls, name)) is not cls:

            @functools.wraps(vars(owner)[name])
            def inherited(instance: object, /, *args: Any, **kwargs: Any) -> Any:
                return getattr(super(cls, instance), name)(*args, **kwargs)

            self.set(cls, **{name: inherited})
        return self.wrap(cls, name)

    def hooked(self, function: Stock, stage: Stage) -> Stock:
        """The function with a stage around it. That is the function itself if it has a hook."""
        hook = Hook.of(function) or _HOOKS.get((function, "__call__"))
        if hook is None:
            hook = Hook(function.__name__, function)
            self.set_item(_HOOKS, (function, "__call__"), hook)
        self._add_stage(hook, stage)
        return hook.function

    def _add_stage(self, hook: Hook, stage: Stage) -> None:
        hook.add(self.shim, stage)
        self._undo.callback(hook.remove, self.shim, stage)

    def _new_hook(self, owner: object, name: str, label: str) -> Hook:
        stock = vars(owner)[name]
        ours: object
        if isinstance(stock, property):
            assert stock.fget is not None
            hook = Hook(label, stock.fget)
            ours = stock.getter(hook.function)
        elif isinstance(stock, classmethod | staticmethod):
            hook = Hook(label, stock.__func__)
            ours = type(stock)(hook.function)
        else:
            hook = Hook(label, stock)
            ours = hook.function
        setattr(owner, name, ours)
        _HOOKS[owner, name] = hook

        def take_out() -> None:
            """Under another's wrapper the hook stays, and without stages it changes nothing."""
            if vars(owner).get(name) is ours and not hook.shims:
                setattr(owner, name, stock)
                del _HOOKS[owner, name]

        self._undo.callback(take_out)
        return hook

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


def owner_of(target: object, name: str) -> object:
    """The module itself, or the class among the target's bases that defines the attribute."""
    if isinstance(target, Gone):
        raise gone(target.path)
    for owner in getattr(target, "__mro__", [target]):
        if name in vars(owner):
            return owner
    raise gone(label(target, name))


def label(target: object, name: str) -> str:
    return f"{getattr(target, '__name__', type(target).__name__)}.{name}"
