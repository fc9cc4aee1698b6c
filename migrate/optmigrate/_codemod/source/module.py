"""One parsed file: its nodes by type, their places in the text, and what each name is bound to."""

import ast
import re
import sys
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Set
from functools import cached_property
from itertools import accumulate
from operator import attrgetter
from typing import Any, TypeVar

from optmigrate._codemod.source.script import Source, UnreadableError, parse, without_lone_returns

N = TypeVar("N", bound=ast.AST)
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
LOOPS = (ast.For, ast.AsyncFor, ast.While, *COMPREHENSIONS)
_SCOPES = (*FUNCTIONS, ast.ClassDef)
_OWN_NAMES = {*_SCOPES, *COMPREHENSIONS}
_LEAVES = ("ctx", "op", "ops", "id", "attr", "arg", "type_comment")
_CHILD_FIELDS = {
    kind: tuple(f for f in kind._fields if f not in _LEAVES)
    for kind in vars(ast).values()
    if isinstance(kind, type) and issubclass(kind, ast.AST)
} | {ast.Constant: ()}


def last_name(node: ast.AST) -> str:
    """`c` for `a.b.c`, for `c` and for a parameter `c`."""
    if type(node) is ast.Attribute:
        return node.attr
    if type(node) is ast.Name:
        return node.id
    return node.arg if type(node) is ast.arg else ""


def bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((item.value for item in call.keywords if item.arg == name), None)


def argument(call: ast.Call, position: int, name: str) -> ast.expr | None:
    given = call.args[: position + 1]
    if len(given) > position and not any(isinstance(a, ast.Starred) for a in given):
        return given[position]
    return keyword(call, name)


def has_stars(call: ast.Call) -> bool:
    return any(isinstance(a, ast.Starred) for a in call.args) or any(
        item.arg is None for item in call.keywords
    )


def string(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


start_of: Callable[[Any], tuple[int, int]] = attrgetter("lineno", "col_offset")


class Module:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.tree = parse(source.code)
        self.parents: dict[ast.AST, ast.AST] = {}
        self._nodes: dict[type, list[Any]] = defaultdict(list)
        self._in_order: dict[type, list[Any]] = {}
        self._reaching: dict[ast.Name, list[ast.AST]] = {}
        self._scopes: dict[ast.AST, ast.AST] = {}
        self._blocks: dict[ast.AST, tuple[list[ast.stmt], int]] = {}
        self._uses: dict[str, dict[ast.AST, list[ast.Name]]] = {}
        self._bindings: dict[str, dict[ast.AST, list[ast.AST]]] = {}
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

    @cached_property
    def attributes(self) -> dict[str, list[ast.Attribute]]:
        found = defaultdict(list)
        for node in self.all(ast.Attribute):
            found[node.attr].append(node)
        return dict(found)

    @cached_property
    def names(self) -> dict[str, list[ast.Name]]:
        found = defaultdict(list)
        for node in self.all(ast.Name):
            found[node.id].append(node)
        return dict(found)

    @cached_property
    def keywords(self) -> dict[str, list[ast.keyword]]:
        found = defaultdict(list)
        for node in self.all(ast.keyword):
            found[node.arg or "**"].append(node)
        return dict(found)

    @cached_property
    def strings(self) -> dict[str, list[ast.Constant]]:
        found = defaultdict(list)
        for node in self.all(ast.Constant):
            if isinstance(node.value, str):
                found[node.value].append(node)
        return dict(found)

    @cached_property
    def _calls(self) -> dict[str, list[ast.Call]]:
        found = defaultdict(list)
        for node in self.all(ast.Call):
            found[last_name(node.func)].append(node)
        return dict(found)

    @property
    def called_names(self) -> Set[str]:
        return self._calls.keys()

    def calls(self, *names: str) -> list[ast.Call]:
        """The calls of functions and methods with these names."""
        calls = self._calls
        return [call for name in names if name in calls for call in calls[name]]

    def loads(self, name: str) -> list[ast.Name]:
        return [node for node in self.names.get(name, ()) if isinstance(node.ctx, ast.Load)]

    # Scopes

    def scope_of(self, node: ast.AST) -> ast.AST:
        if node not in self._scopes:
            self._scopes[node] = self._find_scope(node)
        return self._scopes[node]

    def _find_scope(self, node: ast.AST) -> ast.AST:
        parents = self.parents
        if isinstance(node, ast.arg):
            return parents[parents[node]]
        child, leaks = node, type(parents.get(node)) is ast.NamedExpr
        while (parent := parents.get(child)) is not None:
            if type(parent) in _OWN_NAMES:
                if isinstance(parent, _SCOPES):
                    # Defaults, decorators and bases are evaluated outside.
                    if child is parent.body or isinstance(child, ast.stmt):
                        return parent
                elif isinstance(parent, COMPREHENSIONS) and not leaks:
                    first = parent.generators[0].iter
                    if first is not node and first not in self.above(node):
                        return parent
            child = parent
        return self.tree

    @cached_property
    def _definitions(self) -> dict[str, list[ast.AST]]:
        found: dict[str, list[ast.AST]] = defaultdict(list)
        for parameter in self.all(ast.arg):
            found[parameter.arg].append(parameter)
        for alias in self.all(ast.alias):
            found[bound_name(alias)].append(alias)
        for kind in (
            ast.FunctionDef,
            ast.AsyncFunctionDef,
            ast.ClassDef,
            ast.ExceptHandler,
            ast.MatchAs,
        ):
            for node in self._nodes.get(kind, ()):
                found[node.name].append(node)
        return dict(found)

    @cached_property
    def _declarations(self) -> dict[str, dict[ast.AST, ast.AST]]:
        """For each name, the scopes that declare it `global` or `nonlocal`."""
        found: dict[str, dict[ast.AST, ast.AST]] = {}
        for node in (*self._nodes.get(ast.Global, ()), *self._nodes.get(ast.Nonlocal, ())):
            for name in node.names:
                found.setdefault(name, {})[self.scope_of(node)] = node
        return found

    def bindings(self, name: str) -> dict[ast.AST, list[ast.AST]]:
        """For each scope, the nodes that bind `name` in it, in the order of the text."""
        if name not in self._bindings:
            moved = self._declarations.get(name, {})
            stores = [n for n in self.names.get(name, ()) if isinstance(n.ctx, ast.Store)]
            scopes = defaultdict(list)
            for node in sorted([*self._definitions.get(name, ()), *stores], key=start_of):
                scope = self.scope_of(node)
                while scope in moved and scope is not self.tree:
                    is_global = isinstance(moved[scope], ast.Global)
                    scope = self.tree if is_global else self.scope_of(scope)
                scopes[scope].append(node)
            self._bindings[name] = dict(scopes)
        return self._bindings[name]

    def visible(self, name: str, at: ast.AST) -> list[ast.AST]:
        """All bindings of the variable that `name` would mean at `at`."""
        scopes = self.bindings(name)
        if len(scopes) == 1 and self.tree in scopes:
            return scopes[self.tree]
        if not scopes:
            return []
        scope = inner = self.scope_of(at)
        while scope is not self.tree:
            if scope in scopes:
                if not isinstance(scope, ast.ClassDef):
                    return scopes[scope]
                if scope is inner and self._precedes(scopes[scope][0], at):
                    return scopes[scope]
            scope = self.scope_of(scope)
        return scopes.get(scope, [])

    def reaching(self, use: ast.Name) -> list[ast.AST]:
        """The bindings whose value `use` can have."""
        if use not in self._reaching:
            bindings = self.visible(use.id, use)
            self._reaching[use] = bindings if len(bindings) < 2 else self._latest(bindings, use)
        return self._reaching[use]

    def uses(self, binding: ast.AST, name: str) -> list[ast.Name]:
        """The places that can read the value which `binding` gives to `name`."""
        if name not in self._uses:
            self._uses[name] = defaultdict(list)
            for use in self.loads(name):
                for source in self.reaching(use):
                    self._uses[name][source].append(use)
        return self._uses[name][binding]

    def _latest(self, bindings: list[ast.AST], use: ast.Name) -> list[ast.AST]:
        """Those of `bindings` that are not certainly replaced before `use`."""
        scope, home = self.scope_of(use), self.scope_of(bindings[0])
        while isinstance(scope, COMPREHENSIONS) and scope is not home:
            scope = self.scope_of(scope)
        if scope is not home or isinstance(scope, COMPREHENSIONS):
            return bindings
        if use.id in self._declarations and any(self.scope_of(b) is not scope for b in bindings):
            return bindings
        path = [use, *self.above(use)]
        found, settled = [], set[ast.AST]()
        for index in reversed(range(bisect_right(bindings, start_of(use), key=start_of))):
            if self._precedes(binding := bindings[index], use):
                found.append(binding)
                if self._dominates(binding, path):
                    settled = set(self.above(binding))
                    break
        found.reverse()
        # In a loop, a later binding reaches the use in the next round.
        loops: list[Any] = [n for n in path if isinstance(n, LOOPS) and n not in settled]
        if loops:
            ends = start_of(loops[-1]), (loops[-1].end_lineno, loops[-1].end_col_offset)
            first, last = (bisect_left(bindings, end, key=start_of) for end in ends)
            found = list(dict.fromkeys([*found, *bindings[first:last]]))
        return found or bindings

    def _precedes(self, binding: ast.AST, use: ast.AST) -> bool:
        statement = self.enclosing(binding, ast.stmt)
        own = isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.ClassDef)
        if (
            own
            and any(node is statement for node in self.above(use))
            and not isinstance(self.parents[binding], ast.NamedExpr)
        ):
            return False
        return start_of(binding) < start_of(use)

    def _dominates(self, binding: ast.AST, path: list[ast.AST]) -> bool:
        statement = self.enclosing(binding, ast.stmt)
        if statement is None or statement in path:
            return True
        while isinstance(self.parents[statement], ast.With) and self.parents[statement] not in path:
            statement = self.enclosing(self.parents[statement], ast.stmt)
            assert statement is not None
        block = self.block_of(statement)
        return not isinstance(statement, LOOPS) and any(
            isinstance(node, ast.stmt) and self.block_of(node) is block for node in path
        )

    # Places in the text

    @cached_property
    def _line_starts(self) -> list[int]:
        lines = without_lone_returns(self.source.code).split("\n")
        return [0, *accumulate([len(line) + 1 for line in lines[:-1]])]

    def _offset(self, line: int, column: int) -> int:
        start = self._line_starts[min(line, len(self._line_starts)) - 1]
        if self.source.code.isascii():
            return start + column
        head = self.source.code[start : start + column]  # `ast` counts in UTF-8 bytes.
        return start + len(head.encode("utf-8", "replace")[:column].decode("utf-8", "ignore"))

    def span(self, node: Any) -> tuple[int, int]:
        if sys.version_info < (3, 12) and (field := self._f_string_field(node)):
            return self._span_in_f_string(node, field)
        return self.stated_span(node)

    def _f_string_field(self, node: ast.AST) -> ast.FormattedValue | None:
        """The outermost `{...}` of an f-string that holds the node."""
        return self._fields.get(node)

    @cached_property
    def _fields(self) -> dict[ast.AST, ast.FormattedValue]:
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
        inside = self._f_string_field(node)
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
