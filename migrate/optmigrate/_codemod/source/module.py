"""One parsed file, with the places of its nodes in the text."""

import ast
import re
import sys
from bisect import bisect_right
from functools import cached_property
from typing import Any

from optmigrate._codemod.source.scopes import ScopedTree
from optmigrate._codemod.source.script import UnreadableError, parse, without_lone_returns
from optmigrate._codemod.source.syntax import start_of


class Module(ScopedTree):
    @cached_property
    def _line_starts(self) -> list[int]:
        ends = re.finditer("\n", without_lone_returns(self.source.code))
        return [0, *map(re.Match.end, ends)]

    def _offset(self, line: int, column: int) -> int:
        start = self._line_starts[min(line, len(self._line_starts)) - 1]
        if self.source.code.isascii():
            return start + column
        head = self.source.code[start : start + column]  # `ast` counts in UTF-8 bytes.
        return start + len(head.encode("utf-8", "replace")[:column].decode("utf-8", "ignore"))

    def span(self, node: Any) -> tuple[int, int]:
        if sys.version_info < (3, 12) and (field := self._f_string_fields.get(node)):
            return self._span_in_f_string(node, field)
        return self.stated_span(node)

    @cached_property
    def _f_string_fields(self) -> dict[ast.AST, ast.FormattedValue]:
        """For each node inside an f-string, the outermost `{...}` that holds it."""
        innermost_first = reversed(self.all(ast.FormattedValue))
        return {n: field for field in innermost_first for n in ast.walk(field) if n is not field}

    def stated_span(self, node: Any) -> tuple[int, int]:
        return self._offset(*start_of(node)), self._offset(node.end_lineno, node.end_col_offset)

    def _span_in_f_string(self, node: Any, field: ast.FormattedValue) -> tuple[int, int]:
        """Python 3.11 misplaces what is inside an f-string, so look for the same code there."""
        whole = self.parents[field]
        start, end = self.stated_span(whole)
        stated = self.stated_span(node)
        wanted, code = ast.dump(node), self.source.code

        def holds(span: tuple[int, int]) -> bool:
            try:
                found = parse(f"({code[slice(*span)]})").body[0]
            except UnreadableError:
                return False
            return isinstance(found, ast.Expr) and ast.dump(found.value) == wanted

        twins: list[Any] = [n for n in ast.walk(whole) if ast.dump(n) == wanted]
        if len(twins) == 1 and start <= stated[0] < end and holds(stated):
            return stated
        width, first = node.end_col_offset - node.col_offset, ast.unparse(node)[0]
        places = [
            (at, at + width)
            for at in range(start + 1, end)
            if code[at] == first or code[at] in "'\""
            if not re.match(r"[\w.\s(]", code[at - 1]) or code[at - 1] in " \t\n("
            if code[start:at].count("{") > code[start:at].count("}") and holds((at, at + width))
        ]
        if len(places) != len(twins):
            raise UnreadableError("an f-string in it cannot be edited safely", start_of(whole)[0])
        order = {value: n for n, value in enumerate(ast.iter_child_nodes(whole))}
        twins.sort(key=lambda n: (next(order[p] for p in self.above(n) if p in order), start_of(n)))
        return places[twins.index(node)]

    def text(self, node: ast.AST) -> str:
        return self.source.text[slice(*self.span(node))]

    def brief(self, node: ast.AST) -> str:
        """The node's code on one short line, for a message."""
        inside = self._f_string_fields.get(node)
        code = ast.unparse(node) if inside else " ".join(self.text(node)[:400].split())
        return code if len(code) <= 60 else f"{code[:57]}..."

    def line_of(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)

    def place(self, offset: int) -> tuple[int | None, int, int]:
        """The cell, line and column of an offset, counted from 1."""
        segment = self.source.segment_at(offset)
        line, first = self.line_of(offset), self.line_of(segment.start)
        return segment.cell, line - first + 1, offset - self._line_starts[line - 1] + 1

    def line_in_cell(self, node: ast.AST) -> tuple[int | None, int]:
        """As `place_of` without the column, which a script gives without a look at its text."""
        return (
            self.place_of(node)[:2] if self.source.segments[0].cell else (None, start_of(node)[0])
        )

    def place_of(self, node: ast.AST) -> tuple[int | None, int, int]:
        return self.place(0 if node is self.tree else self._offset(*start_of(node)))
