"""The public names and signatures of real releases, as `fixtures/api/write.py` listed them.

There is a file for each era, and one for Keras 3. Paths start below `keras`:

    layers.Dense(units, activation=None, **kwargs) < layers.Layer    a class, and its public bases
        enable_lora(rank)                                            a member that it adds to them
    layers.MaxPool2D = layers.MaxPooling2D                           a second name
    tf.backend.dot(x, y)                                             in Keras 3, only in tf.keras

A default that is no literal is written `...`.
"""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

_LINE = re.compile(r"( *)([\w.]+)(\(.*\))?(?: = ([\w.]+))?((?: < [\w.]+)*)")


@dataclass(frozen=True)
class Signature:
    positional: tuple[str, ...]
    keywords: tuple[str, ...]
    """All named parameters, the positional ones too."""
    defaults: Mapping[str, Any]
    takes_more: bool
    """Whether it has `**kwargs`. A class passes those on to its bases."""


class Interface:
    """One release. Paths are dotted from `keras`, and may lead to a member: `keras.Model.fit`."""

    def __init__(self, text: str) -> None:
        self._parameters: dict[str, str | None] = {}
        self._aliases: dict[str, str] = {}
        self._bases: dict[str, list[str]] = {}
        self._members: dict[str, dict[str, str | None]] = {}
        for indent, name, parameters, alias, bases in _LINE.findall(text):
            if not indent:
                path = _in_full(name)
                self._parameters[path] = parameters
                self._bases[path] = [_in_full(base) for base in bases.split(" < ")[1:]]
                if alias:
                    self._aliases[path] = _in_full(alias)
            else:
                self._members.setdefault(path, {})[name] = parameters
        self.modules = frozenset(
            path.rsplit(".", cut)[0] for path in self for cut in range(1, path.count(".") + 1)
        )
        self.member_names = frozenset(name for some in self._members.values() for name in some)

    def __iter__(self) -> Iterator[str]:
        """The paths of all but modules and members."""
        return iter(self._parameters)

    def __contains__(self, path: str) -> bool:
        owner, _, name = path.rpartition(".")
        return path in self._parameters or path in self.modules or name in self.members(owner)

    def preferred(self, path: str) -> str:
        """One path for all names of a thing. A member's starts at the base that has it."""
        owner, _, name = path.rpartition(".")
        for cls in reversed(self._lineage(owner)):
            if name in self._members.get(cls, ()):
                return f"{cls}.{name}"
        return self._aliases.get(path, path)

    def bases(self, path: str) -> list[str]:
        """A class's public bases, the nearest first."""
        return self._bases.get(self._aliases.get(path, path), [])

    def members(self, path: str, *, inherited: bool = True) -> set[str]:
        classes = self._lineage(path) if inherited else self._lineage(path)[:1]
        return {name for cls in classes for name in self._members.get(cls, ())}

    def signature(self, path: str) -> Signature | None:
        path = self.preferred(path)
        owner, _, name = path.rpartition(".")
        text = self._parameters.get(path) or self._members.get(owner, {}).get(name)
        return _parse(text) if text else None

    def _lineage(self, path: str) -> list[str]:
        return [self._aliases.get(path, path), *self.bases(path)]


@cache
def interface(name: str) -> Interface:
    """That of `keras3`, or of the era with this name."""
    return Interface((files(__name__) / f"{name}.txt").read_text("utf-8"))


def _in_full(path: str) -> str:
    return f"tensorflow.keras.{path[3:]}" if path.startswith("tf.") else f"keras.{path}"


@cache
def _parse(text: str) -> Signature:
    function = ast.parse(f"def f{text}: pass").body[0]
    assert isinstance(function, ast.FunctionDef)
    found = function.args
    positional = tuple(parameter.arg for parameter in found.args)
    named = tuple(parameter.arg for parameter in found.kwonlyargs)
    defaults = zip(
        (*positional[len(positional) - len(found.defaults) :], *named),
        (*found.defaults, *found.kw_defaults),
        strict=True,
    )
    return Signature(
        positional,
        positional + named,
        {name: ast.literal_eval(value) for name, value in defaults if value is not None},
        found.kwarg is not None,
    )
