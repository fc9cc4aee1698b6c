"""The source modules and the hooks of real releases, from `fixtures/api/write_sources.py`.

A file in `modules/` has a line for each module. Paths start below `keras`, which is itself `.`:

    utils.tf_utils ListWrapper @shape_type_conversion K=backend Layer=layers.Layer np=:numpy

The module defines a bare name, and `@` marks a decorator. `=` leads to a public name, to the module
that defines the name, or with `:` to another package.

A file in `hooks/` has a line for each class: its name, and the members that Keras's own code used.
Those of `Layer`, `Model`, `Metric`, `Loss` and `Callback` are not repeated for their subclasses.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

RELEASES = ("tf2.15", "tf2.10", "tf2.6", "tf1.15", "keras2.3", "keras2.2")
"""Each era's own, and the two layouts that `tensorflow.python.keras` had."""


@dataclass(frozen=True)
class Member:
    path: str
    """What the name stands for, such as `keras.layers.Layer` or `numpy`."""
    is_decorator: bool = False


def modules(release: str) -> Iterable[str]:
    return _modules(release).keys()


def is_module(path: str) -> bool:
    return any(path in _modules(release) for release in RELEASES)


def member(module: str, name: str, releases: Iterable[str]) -> Member | None:
    """A name in a module, as the first of these releases that has it."""
    return next(filter(None, (_members(one, module).get(name) for one in releases)), None)


def names(module: str, release: str) -> Iterable[str]:
    return _members(release, module).keys()


@cache
def hooks(release: str) -> Mapping[str, frozenset[str]]:
    """By the name of their class."""
    return {cls: frozenset(rest.split()) for cls, rest in _lines("hooks", release)}


@cache
def _modules(release: str) -> Mapping[str, str]:
    return {f"keras.{path}".rstrip("."): rest for path, rest in _lines("modules", release)}


@cache
def _members(release: str, module: str) -> Mapping[str, Member]:
    found = {}
    for word in _modules(release).get(module, "").split():
        name, _, target = word.removeprefix("@").partition("=")
        elsewhere = target[1:] if target.startswith(":") else f"keras.{target}"
        found[name] = Member(elsewhere if target else f"{module}.{name}", word.startswith("@"))
    return found


def _lines(folder: str, release: str) -> list[tuple[str, str]]:
    text = (files(__package__) / folder / f"{release}.txt").read_text("utf-8")
    return [line.partition(" ")[::2] for line in text.splitlines()]
