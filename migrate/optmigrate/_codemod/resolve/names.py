"""What a name or a dotted chain stands for, with aliases and shadowing resolved."""

import ast
from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cache, cached_property, partial
from pathlib import Path

from optmigrate._codemod.resolve.layout import (
    NEVER_LOCAL,
    Lineage,
    ModuleInterface,
    ProjectLayout,
    reachable,
)
from optmigrate._codemod.resolve.roots import as_imported, below_keras
from optmigrate._codemod.resolve.symbols import External, Local, Origin, Symbol, Written
from optmigrate._codemod.source.module import Module
from optmigrate._codemod.source.syntax import DEFINITIONS, bound_name, last_name, string

MOST_SOURCES = 100
"""A value is followed to this many sources at most, so that long files take linear time."""
KERAS_PARAMETER = "keras"
"""A parameter of this name is taken to be Keras: code for both packages is written so."""
FOLLOWED = ("keras", "tensorflow", "tf_keras", "numpy")
"""The beginnings of the paths that the catalog can have rows about."""


def source_of(statement: ast.ImportFrom) -> str:
    return "." * statement.level + (statement.module or "")


def imported_path(module: Module, alias: ast.alias) -> str:
    """The dotted path of what the alias's bound name holds."""
    statement = module.parents[alias]
    if isinstance(statement, ast.ImportFrom):
        return _path_from(statement.level, statement.module, alias.name)
    return as_imported(alias.name) if alias.asname else bound_name(alias)


@cache
def _path_from(level: int, source: str | None, name: str) -> str:
    dots = "." * level
    return f"{as_imported(dots + source)}.{name}" if source else dots + name


def root_of(node: ast.AST) -> ast.AST:
    while isinstance(node, ast.Attribute):
        node = node.value
    return node


def _written_paths(module: Module, start: ast.AST) -> set[Written]:
    """What a name, a dotted chain or a binding can stand for, as far as its own file tells."""
    found: set[Written] = set()
    # With each node: the members taken from it later, and whether a variable holds the whole.
    pending, seen = [(start, "", False)], set()
    for node, suffix, in_variable in pending:
        while isinstance(node, ast.Attribute):
            suffix, node = f".{node.attr}{suffix}", node.value
        if isinstance(node, ast.alias):
            found.add(Written(Origin.IMPORT, imported_path(module, node) + suffix, in_variable))
        elif isinstance(node, DEFINITIONS):
            found.add(Written(Origin.DEFINITION, node.name + suffix, in_variable))
        elif isinstance(node, ast.arg) and node.arg == KERAS_PARAMETER:
            found.add(Written(Origin.IMPORT, f"keras{suffix}", in_variable))
        elif isinstance(node, ast.IfExp):
            pending += [(node.body, suffix, in_variable), (node.orelse, suffix, in_variable)]
        elif isinstance(node, ast.Name) and type(node.ctx) is ast.Load:
            if not (bindings := module.reaching(node)):
                found.add(Written(Origin.STAR, node.id + suffix, in_variable))
            pending += [(binding, suffix, in_variable) for binding in bindings[:MOST_SOURCES]]
        elif isinstance(node, ast.Name) and node not in seen:
            seen.add(node)
            statement = module.parents[node]
            if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
                pending.append((statement.value, suffix, in_variable or not suffix))
    return found


def interface_of(module: Module) -> ModuleInterface:
    aliases = module.all(ast.alias)
    stars = tuple(
        as_imported(source_of(statement))
        for statement in module.all(ast.ImportFrom)
        if statement.names[0].name == "*"
    )
    imports = set()
    for alias in aliases:
        path = imported_path(module, alias)
        imports.add(path)
        if isinstance(module.parents[alias], ast.Import):
            imports.add(alias.name)
        if path.partition(".")[0] not in NEVER_LOCAL:
            for node in module.names.get(bound_name(alias), ()):
                imports.add(_climb(module, node, path))
    for call in module.calls("import_module", "__import__"):
        imports.add((string(call.args[0]) if call.args else None) or "*")
    classes = module.all(ast.ClassDef)
    top = {bound_name(alias) for alias in aliases} | {node.name for node in classes}
    top |= {node.name for node in module.tree.body if isinstance(node, ast.FunctionDef)}
    outside = (s for s in module.tree.body if not isinstance(s, DEFINITIONS))
    top |= {
        last_name(t) for s in outside for n in _statements(s) for t in getattr(n, "targets", ())
    }
    names = {}
    for name in top:
        if bindings := module.bindings(name).get(module.tree):
            names[name] = frozenset().union(*(_written_paths(module, b) for b in bindings))
    return ModuleInterface(
        names=names,
        stars=stars,
        imports=frozenset(imports),
        bases={
            node.name: tuple(path for base in node.bases for path in _written_paths(module, base))
            for node in classes
        },
        methods={node.name: frozenset(methods_of(node)) for node in classes},
        members=frozenset(
            node.attr for node in module.all(ast.Attribute) if type(node.ctx) is ast.Store
        ),
        parameters=frozenset(parameter.arg for parameter in module.all(ast.arg)),
        has_main="__main__" in module.strings,
    )


def _statements(outer: ast.AST) -> list[ast.AST]:
    """A statement and those in its blocks."""
    found = [outer]
    for node in found:
        for block in ("body", "orelse", "finalbody", "handlers", "cases"):
            found += getattr(node, block, ())
    return found


def methods_of(node: ast.ClassDef) -> dict[str, ast.FunctionDef]:
    return {item.name: item for item in node.body if isinstance(item, ast.FunctionDef)}


def _climb(module: Module, node: ast.AST, path: str) -> str:
    while isinstance(parent := module.parents[node], ast.Attribute):
        node, path = parent, f"{path}.{parent.attr}"
    return path


class _Meaning:
    """Some symbols, and the same split by their kind."""

    __slots__ = ("local", "paths", "symbols")

    def __init__(self, symbols: set[Symbol]) -> None:
        self.symbols = symbols
        self.paths = {symbol.path for symbol in symbols if isinstance(symbol, External)}
        self.local = {symbol for symbol in symbols if isinstance(symbol, Local)}


_NOTHING = _Meaning(set())


class Names:
    def __init__(self, path: Path, module: Module, layout: ProjectLayout) -> None:
        self.path = path
        self.module = module
        self.layout = layout
        self._meanings: dict[Hashable, _Meaning] = {}
        self._follow = cache(partial(layout.follow, path))

    def symbols(self, node: ast.AST) -> set[Symbol]:
        """Everything that a name, a chain, an import or a definition can stand for."""
        return self._meaning(node).symbols

    def _meaning(self, node: ast.AST) -> _Meaning:
        meanings = self._meanings
        if node not in meanings:
            if (key := self._spelling(node)) not in meanings:
                written = _written_paths(self.module, node)
                symbols = {end for path in written for end in self._follow(path)}
                meanings[key] = _Meaning(symbols) if symbols else _NOTHING
            meanings[node] = meanings[key]
        return meanings[node]

    def _spelling(self, node: ast.AST) -> Hashable:
        """The same for all chains, such as each `tf.nn.relu`, that are sure to mean the same."""
        root, members = node, []
        while type(root) is ast.Attribute:
            members.append(root.attr)
            root = root.value
        if type(root) is ast.Name and type(root.ctx) is ast.Load:
            bindings = self.module.reaching(root)
            if len(bindings) == 1:
                return (bindings[0], *members) if members else bindings[0]
        return node

    def paths(self, node: ast.AST) -> set[str]:
        """The dotted paths of those symbols that belong to other packages."""
        return self._meaning(node).paths

    def local(self, node: ast.AST) -> set[Local]:
        return self._meaning(node).local

    def parameters_near(self, node: ast.AST) -> set[str]:
        """The parameters of all functions in the project's file that defines `node`."""
        faces = (self.layout.interfaces.get(symbol.file) for symbol in self.local(node))
        return {name for face in faces if face for name in face.parameters}

    def lineage(self, node: ast.AST) -> Lineage:
        """What the classes that `node` can stand for inherit."""
        each = [self.layout.lineage(symbol) for symbol in self.symbols(node)]
        if len(each) == 1:
            return each[0]
        return Lineage(
            {p for one in each for p in one.external}, {m for one in each for m in one.methods}
        )

    def in_keras(self, node: ast.AST) -> str:
        """The path below `keras` of what `node` names; empty if it is something else."""
        paths = self._meaning(node).paths
        return min(filter(None, map(below_keras, paths)), default="") if paths else ""

    def packages(self, node: ast.AST) -> set[str]:
        """The other packages that `node` can come from."""
        return {path.partition(".")[0] for path in self.paths(node)}

    @cached_property
    def aliases(self) -> list[tuple[ast.alias, str]]:
        """Each import of something from another package, with its path."""
        return [(alias, path) for alias in self.module.all(ast.alias) for path in self.paths(alias)]

    @cached_property
    def _imported_packages(self) -> set[str]:
        """The packages that the file imports, directly or through the project."""
        found = {path for _, path in self.aliases} | self.layout.interfaces[self.path].imports
        return {path.partition(".")[0] for path in found}

    def imports(self, *packages: str) -> bool:
        return not self._imported_packages.isdisjoint(packages)

    @cached_property
    def chains(self) -> list[tuple[ast.expr, str]]:
        """Each whole dotted chain into optcompat or a followed package, with its path."""
        module = self.module
        ours = (*FOLLOWED, "optcompat")
        candidates = {
            bound_name(alias)
            for alias in module.all(ast.alias)
            if self.local(alias) or any(path.startswith(ours) for path in self.paths(alias))
        }
        if self.layout.interfaces[self.path].stars:
            candidates |= {n for n in module.names if self.layout.through_stars(self.path, n)}
        aliases = defaultdict[str, set[str]](set)
        for statement in module.all(ast.Assign):
            value = statement.value
            root = root_of(value.body if isinstance(value, ast.IfExp) else value)
            if isinstance(root, ast.Name):
                aliases[root.id].update(map(last_name, statement.targets))
        candidates = reachable([*candidates, KERAS_PARAMETER], aliases)
        found, parents = [], module.parents
        for name in candidates:
            top: ast.expr
            for top in module.loads(name):
                while type(outer := parents[top]) is ast.Attribute:
                    top = outer
                found += [(top, path) for path in self.paths(top) if path.startswith(ours)]
        return sorted(found, key=lambda pair: (pair[0].lineno, pair[0].col_offset, pair[1]))

    @cached_property
    def _chains_by_name(self) -> dict[str, dict[ast.expr, str]]:
        found = defaultdict[str, dict[ast.expr, str]](dict)
        for node, path in self.chains:
            found[path.rpartition(".")[2]][node] = path
        return found

    def chains_to(self, *names: str) -> list[tuple[ast.expr, str]]:
        """The chains whose paths end in one of these names."""
        return [pair for name in names for pair in self._chains_by_name[name].items()]

    def prefixes(self, node: ast.expr) -> Iterator[ast.expr]:
        """`a`, `a.b` and `a.b.c`, from the `a` of `a.b.c`."""
        yield node
        while isinstance(parent := self.module.parents[node], ast.Attribute):
            node = parent
            yield node
