"""Signs: what one place in a project shows, for the rules to act on in any of its files.

For example, an `Embedding` in `model.py` is a sign that the optimizer in `train.py` gets sparse
gradients. Each subject declares its own subclass of `Kind`, and a function that collects them.
"""

import ast
import os
from collections.abc import Hashable, Iterator, Mapping, Sequence
from enum import Enum
from pathlib import Path
from typing import NamedTuple

Position = tuple[int, int]
Sites = frozenset[Position] | None


class Kind(Enum):
    """The base of the enums that name the kinds of sign."""

    __hash__ = object.__hash__  # Enum's is written in Python, and these are looked up very often.


class Seen(NamedTuple):
    """A sign as it is collected, while its file's syntax tree is at hand."""

    kind: Kind
    node: ast.AST
    text: str = ""
    """For the report only."""
    subject: Hashable = None
    """What it is about, such as a class name. A file keeps one sign of a kind for each subject."""
    sites: Sites = None
    """Where in this file the objects that it concerns are made; None if it can concern any."""
    only_if_used: bool = False
    """Whether it counts only for scripts that use the function or class in which it stands."""


Found = Iterator[Seen]


class Sign(NamedTuple):
    """A `Seen` with its file and line in place of its node, for the rules in other files."""

    kind: Kind
    text: str
    path: Path
    cell: int | None
    line: int
    subject: Hashable = None
    sites: Sites = None
    owner: str | None = None
    """With `only_if_used`, the top-level function or class around it, or "" if there is none."""


def shown(path: Path) -> str:
    """A path as messages give it."""
    return str(path).removeprefix(os.path.join(os.getcwd(), "")).replace(os.sep, "/")


def cite(sign: Sign) -> str:
    cell = f":cell {sign.cell}" if sign.cell else ""
    return f"{sign.text} ({shown(sign.path)}{cell}:{sign.line})"


class Evidence:
    """The signs that bear on one file: its own, and those from the rest of the project."""

    def __init__(
        self,
        path: Path,
        own: Sequence[Sign],
        shared: Mapping[Kind, Sequence[Sign]],
        program: Sequence[Sign],
        project: Sequence[Sign],
    ) -> None:
        self.path = path
        self.program = program
        """If a program starts at this file, the signs in all the files that it can run."""
        self.project = project
        """The signs in all files of the project."""
        self._shared = shared
        self._own: dict[tuple[Kind, Position | None], list[Sign]] = {}
        for sign in own:
            for site in sign.sites or [None]:
                self._own.setdefault((sign.kind, site), []).append(sign)

    def own(self, kind: Kind) -> Sign | None:
        return next(iter(self._own.get((kind, None), ())), None)

    def every(self, kind: Kind) -> list[Sign]:
        return [*self._own.get((kind, None), ()), *self._shared.get(kind, ())]

    def subjects(self, kind: Kind) -> set[Hashable]:
        return {sign.subject for sign in self.every(kind)}

    def find(self, kind: Kind, site: Position | None = None) -> Sign | None:
        """The nearest sign of a kind that can concern the object made at `site`."""
        signs = self._own.get((kind, site)) or self._own.get((kind, None)) or self._shared.get(kind)
        return signs[0] if signs else None
