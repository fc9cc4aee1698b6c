"""Changes to modules and classes that can be taken back."""

import sys
from collections.abc import Mapping, MutableMapping, MutableSequence
from contextlib import ExitStack
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_ABSENT = object()


class Patches:
    def __init__(self) -> None:
        self._undo = ExitStack()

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

    def set_item(self, mapping: MutableMapping[str, Any], key: str, value: Any) -> None:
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
