"""What each name in a file is bound to."""

import ast
from bisect import bisect_left, bisect_right
from collections import defaultdict
from functools import cached_property
from typing import Any

from optmigrate._codemod.source.script import SourceText
from optmigrate._codemod.source.syntax import (
    COMPREHENSIONS,
    FUNCTIONS,
    LOOPS,
    bound_name,
    start_of,
)
from optmigrate._codemod.source.tree import Tree

_SCOPES = (*FUNCTIONS, ast.ClassDef)
_SCOPE_TYPES = {*_SCOPES, *COMPREHENSIONS}


class ScopedTree(Tree):
    def __init__(self, source: SourceText) -> None:
        super().__init__(source)
        self._reaching: dict[ast.Name, list[ast.AST]] = {}
        self._scopes: dict[ast.AST, ast.AST] = {}
        self._uses: dict[str, dict[ast.AST, list[ast.Name]]] = {}
        self._bindings: dict[str, dict[ast.AST, list[ast.AST]]] = {}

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
            if type(parent) in _SCOPE_TYPES:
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
