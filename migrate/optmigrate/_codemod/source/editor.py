"""Replacements of stretches of text, which can nest."""

import ast
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from optmigrate._codemod.source.module import Module

if TYPE_CHECKING:
    from optmigrate._codemod.source.calls import CallEdit

_TOKEN = re.compile(r"_optmigrate_kept_(\d+)_")
_ATOMS = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.List, ast.Dict)


@dataclass(frozen=True, eq=False)
class _Edit:
    start: int
    end: int
    text: str


def in_order(*texts: str) -> str:
    """A key to sort new code by, which does not depend on the order in which it was planned."""
    return _TOKEN.sub("", " ".join(texts))


class Editor:
    def __init__(self, module: Module) -> None:
        self.module = module
        self._planned: list[tuple[tuple[int, int], str | Callable[[], str]]] = []
        self._edits: list[_Edit] = []
        self.call_edits: dict[ast.Call, list[CallEdit]] = {}
        """What each rule wants changed in a call. `calls.edit_call` merges them."""
        self._kept: list[tuple[int, int]] = []

    def keep(self, node: ast.AST) -> str:
        """A name that stands for the node's text, with whatever edits are made inside it."""
        self._kept.append(self.module.span(node))
        return f"_optmigrate_kept_{len(self._kept) - 1}_"

    def operand(self, node: ast.AST) -> str:
        """As `keep`, in brackets unless it is safe before a dot or an operator."""
        safe = isinstance(node, _ATOMS) and not re.search(r"[\r\n]", self.module.text(node))
        return self.keep(node) if safe else f"({self.keep(node)})"

    def quoted(self, text: str, at: ast.AST) -> str:
        """A string literal, in the quotes that the file prefers or that an f-string leaves free."""
        outer = self.module.enclosing(at, ast.JoinedStr)
        single = self.module.text(outer).endswith('"') if outer else self._prefers_single_quotes
        return f"'{text}'" if single else f'"{text}"'

    @cached_property
    def _prefers_single_quotes(self) -> bool:
        return self.module.source.code.count("'") > self.module.source.code.count('"')

    def replace(self, node: ast.AST, text: str | Callable[[], str]) -> None:
        """A function is called only if the results are asked for."""
        self._planned.append((self.module.span(node), text))

    def replace_span(self, start: int, end: int, text: str) -> None:
        self._planned.append(((start, end), text))

    def rename_attribute(self, node: ast.Attribute, name: str) -> None:
        end = self.module.span(node)[1]
        self.replace_span(end - len(node.attr), end, name)

    def replace_in_string(self, node: ast.AST, old: str, new: str) -> None:
        self.replace(node, self.module.text(node).replace(old, new))

    def results(self) -> list[str]:
        """The new text of each segment."""
        self._edits = [
            _Edit(*span, text if isinstance(text, str) else text()) for span, text in self._planned
        ]
        # Two edits can cover the same text. The edit that embeds the old text comes first, so that
        # the other edit lands inside it: `x` -> `get(x)` and `x` -> `y` together give `get(y)`.
        self._edits.sort(
            key=lambda e: (e.start, e.end > e.start, -e.end, not self._wraps(e), in_order(e.text))
        )
        return ["".join(self._render(s.start, s.end, ())) for s in self.module.source.segments]

    def _wraps(self, edit: _Edit) -> bool:
        return any(self._kept[int(n)] == (edit.start, edit.end) for n in _TOKEN.findall(edit.text))

    def _render(self, start: int, end: int, outer: tuple[_Edit, ...]) -> Iterator[str]:
        text, at = self.module.source.text, start
        first = bisect_left(self._edits, start, key=lambda edit: edit.start)
        last = bisect_right(self._edits, end, key=lambda edit: edit.start)
        for edit in self._edits[first:last]:
            inside = edit.end <= end and edit not in outer
            is_insertion = edit.start == edit.end
            if (
                not inside
                or (is_insertion and outer)
                or (edit.start < at and edit.end <= at and not is_insertion)
            ):
                continue
            yield text[at : max(at, edit.start)]
            for n, piece in enumerate(_TOKEN.split(edit.text)):
                if n % 2:
                    yield from self._render(*self._kept[int(piece)], (*outer, edit))
                else:
                    yield piece
            at = max(at, edit.end)
        yield text[at:end]
