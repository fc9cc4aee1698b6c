"""One parsed file's nodes, by their types, names and parents."""

import ast
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Set
from operator import attrgetter
from typing import Any, TypeVar

from optmigrate._codemod.source.script import SourceText, parse
from optmigrate._codemod.source.syntax import last_name, start_of

N = TypeVar("N", bound=ast.AST)
_LEAVES = ("ctx", "op", "ops", "id", "attr", "arg", "type_comment")
_CHILD_FIELDS = {
    kind: tuple(f for f in kind._fields if f not in _LEAVES)
    for kind in vars(ast).values()
    if isinstance(kind, type) and issubclass(kind, ast.AST)
} | {ast.Constant: ()}


class Tree:
    def __init__(self, source: SourceText) -> None:
        self.source = source
        self.tree = parse(source.code)
        self.parents: dict[ast.AST, ast.AST] = {}
        self._nodes: dict[type, list[Any]] = defaultdict(list)
        self._in_order: dict[type, list[Any]] = {}
        self._blocks: dict[ast.AST, tuple[list[ast.stmt], int]] = {}
        # A loop, not recursion: valid files nest deeper than Python's stack allows.
        pending: list[ast.AST] = [self.tree]
        parents, nodes, fields, visit = self.parents, self._nodes, _CHILD_FIELDS, pending.append
        for node in pending:
            kind = type(node)
            nodes[kind].append(node)
            for field in fields[kind]:
                value = getattr(node, field)
                if type(value) is list:
                    for child in value:
                        if type(child) in fields:
                            parents[child] = node
                            visit(child)
                elif type(value) in fields:
                    parents[value] = node
                    visit(value)
        self.attributes = self._grouped(ast.Attribute, attrgetter("attr"))
        self.names = self._grouped(ast.Name, attrgetter("id"))
        self.keywords = self._grouped(ast.keyword, attrgetter("arg"))
        self.strings = self._grouped(ast.Constant, attrgetter("value"))
        self._calls = self._grouped(ast.Call, lambda call: last_name(call.func))

    def all(self, kind: type[N]) -> list[N]:
        return self._nodes.get(kind, [])

    def inside(self, outer: Any, kind: type[N]) -> list[N]:
        """The nodes of one type on the lines of a definition, in the order of the text."""
        if kind not in self._in_order:
            self._in_order[kind] = sorted(self.all(kind), key=start_of)
        nodes, line = self._in_order[kind], attrgetter("lineno")
        first = bisect_left(nodes, outer.lineno, key=line)
        return nodes[first : bisect_right(nodes, outer.end_lineno, first, key=line)]

    def above(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def enclosing(self, node: ast.AST, kind: type[N]) -> N | None:
        found: ast.AST | None = node
        while found is not None and not isinstance(found, kind):
            found = self.parents.get(found)
        return found

    def call_of(self, node: ast.AST) -> ast.Call | None:
        """The call that calls `node`."""
        parent = self.parents.get(node)
        return parent if isinstance(parent, ast.Call) and parent.func is node else None

    def passed_to(self, node: ast.AST) -> ast.Call | None:
        """The call that has `node` as an argument."""
        parent = self.parents.get(node)
        if isinstance(parent, ast.keyword):
            parent = self.parents[parent]
        return parent if isinstance(parent, ast.Call) and parent.func is not node else None

    def position_of(self, statement: ast.AST) -> tuple[list[ast.stmt], int]:
        """The statement's block, and its index there."""
        if statement not in self._blocks:
            for field in ("body", "orelse", "finalbody"):
                block = getattr(self.parents[statement], field, [])
                self._blocks |= {member: (block, n) for n, member in enumerate(block)}
        return self._blocks[statement]

    def block_of(self, statement: ast.AST) -> list[ast.stmt]:
        return self.position_of(statement)[0]

    def _grouped(self, kind: type[N], key: Callable[[N], Any]) -> dict[str, list[N]]:
        """The nodes of one type by their keys, without those whose key is no string."""
        found = defaultdict(list)
        for node in self.all(kind):
            if type(name := key(node)) is str:
                found[name].append(node)
        return dict(found)

    def assigned(self, attribute: str) -> list[ast.Attribute]:
        """Each `x.attribute` that is given a value."""
        return [node for node in self.attributes.get(attribute, ()) if type(node.ctx) is ast.Store]

    @property
    def called_names(self) -> Set[str]:
        return self._calls.keys()

    def calls(self, *names: str) -> list[ast.Call]:
        """The calls of functions and methods with these names."""
        calls = self._calls
        if calls.keys().isdisjoint(names):
            return []
        return [call for name in names if name in calls for call in calls[name]]

    def loads(self, name: str) -> list[ast.Name]:
        return [node for node in self.names.get(name, ()) if isinstance(node.ctx, ast.Load)]
