"""What a name or a dotted chain stands for, with aliases and shadowing resolved."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

from optmigrate._catalog.import_paths import Api, as_imported, below_keras, classify
from optmigrate._codemod.resolve.layout import ASSIGNED, LOCAL, NEVER_LOCAL, Interface, Layout
from optmigrate._codemod.source.module import Module, bound_name, last_name, string


@dataclass(frozen=True)
class Reference:
    """An expression that names one of Keras's optimizer classes, functions or modules."""

    node: ast.expr
    api: Api


def source_of(statement: ast.ImportFrom) -> str:
    return "." * statement.level + (statement.module or "")


def imported_path(module: Module, alias: ast.alias) -> str:
    """The dotted path of what the alias's bound name holds."""
    statement = module.parents[alias]
    if isinstance(statement, ast.ImportFrom):
        source = as_imported(source_of(statement))
        return source + alias.name if source.endswith(".") else f"{source}.{alias.name}"
    return as_imported(alias.name) if alias.asname else bound_name(alias)


def root_of(node: ast.AST) -> ast.AST:
    while isinstance(node, ast.Attribute):
        node = node.value
    return node


def _written_paths(module: Module, node: ast.AST, depth: int = 0) -> set[str]:
    """The paths of a chain within its own file. A star import's name comes back as `*name`."""
    suffix = ""
    while isinstance(node, ast.Attribute):
        suffix, node = f".{node.attr}{suffix}", node.value
    found: set[str] = set()
    if isinstance(node, ast.IfExp) and depth < 8:
        found = set().union(
            *(_written_paths(module, n, depth + 1) for n in (node.body, node.orelse))
        )
    elif isinstance(node, ast.Name) and depth < 8:
        bindings = module.reaching(node)
        if not bindings:
            found = {f"*{node.id}"}
        for binding in bindings:
            found |= _binding_paths(module, binding, depth)
    return {path + suffix for path in found}


def _binding_paths(module: Module, binding: ast.AST, depth: int) -> set[str]:
    if isinstance(binding, ast.alias):
        return {imported_path(module, binding)}
    if isinstance(binding, ast.ClassDef | ast.FunctionDef):
        return {f":{binding.name}"}
    statement = module.parents[binding]
    if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
        return {path + ASSIGNED for path in _written_paths(module, statement.value, depth + 1)}
    return set()


def interface_of(module: Module) -> Interface:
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
    outside = (s for s in module.tree.body if not isinstance(s, ast.FunctionDef | ast.ClassDef))
    top |= {
        last_name(t) for s in outside for n in _statements(s) for t in getattr(n, "targets", ())
    }
    names = {}
    for name in top:
        if bindings := module.bindings(name).get(module.tree):
            paths = set().union(*(_binding_paths(module, b, 0) for b in bindings))
            names[name] = tuple(sorted(paths))
    return Interface(
        names=names,
        stars=stars,
        imports=frozenset(imports),
        bases={
            node.name: tuple(path for base in node.bases for path in _written_paths(module, base))
            for node in classes
        },
        methods={node.name: frozenset(methods_of(node)) for node in classes},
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


class Names:
    """Paths are dotted as in an import. One that starts with `=` is a class in a variable."""

    def __init__(self, path: Path, module: Module, layout: Layout) -> None:
        self.path = path
        self.module = module
        self.layout = layout
        self._paths: dict[ast.AST, set[str]] = {}
        self._follow = cache(partial(layout.follow, path))

    def paths(self, node: ast.AST) -> set[str]:
        if node not in self._paths:
            if isinstance(node, ast.alias):
                written = {imported_path(self.module, node)}
            else:
                written = _written_paths(self.module, node)
            self._paths[node] = {e for path in written for e in self._follow(path)}
        return self._paths[node]

    def in_keras(self, node: ast.AST) -> str:
        """The path below `keras` of what `node` names; empty if it is something else."""
        return next(filter(None, map(below_keras, sorted(self.paths(node)))), "")

    def packages(self, node: ast.AST) -> set[str]:
        """The outside packages that `node` comes from."""
        outside = (path for path in self.paths(node) if not path.startswith(LOCAL))
        return {path.lstrip("=").partition(".")[0] for path in outside}

    def api(self, node: ast.AST) -> Api | None:
        """None unless it is always Keras's. Of several paths, the most particular tells the era."""
        paths = sorted(self.paths(node))
        apis = [api for api in map(classify, paths) if api]
        if not apis or any(below_keras(path) is None for path in paths):
            return None
        apis.sort(key=lambda api: (api.era != "tf2.10", api.era is None, api.alive))
        return apis[0]

    @cached_property
    def imported(self) -> set[str]:
        """The outside paths that the file imports, directly or through the project."""
        found = {path for alias in self.module.all(ast.alias) for path in self.paths(alias)}
        found |= self.layout.interfaces[self.path].imports
        return {path for path in found if not path.startswith((LOCAL, "."))}

    def imports(self, *packages: str) -> bool:
        return any(path.partition(".")[0] in packages for path in self.imported)

    @cached_property
    def chains(self) -> list[tuple[ast.expr, str]]:
        """Each whole dotted chain that leads into Keras, TensorFlow or optcompat, with its path."""
        module = self.module
        ours = ("keras", "tensorflow", "tf_keras", "optcompat")
        candidates = {
            bound_name(alias)
            for alias in module.all(ast.alias)
            if any(path.startswith((*ours, LOCAL)) for path in self.paths(alias))
        }
        for statement in module.all(ast.Assign):
            value = (
                statement.value.body if isinstance(statement.value, ast.IfExp) else statement.value
            )
            if last_name(root_of(value)) in candidates:
                candidates.update(map(last_name, statement.targets))
        if self.layout.interfaces[self.path].stars:
            candidates |= {n for n in module.names if self.layout.through_stars(self.path, n)}
        found = []
        for name in candidates:
            for node in module.loads(name):
                top = [*self.prefixes(node)][-1]
                found += [(top, path) for path in sorted(self.paths(top)) if path.startswith(ours)]
        return sorted(found, key=lambda pair: (pair[0].lineno, pair[0].col_offset))

    def prefixes(self, node: ast.expr) -> Iterator[ast.expr]:
        """`a`, `a.b` and `a.b.c`, from the `a` of `a.b.c`."""
        yield node
        while isinstance(parent := self.module.parents[node], ast.Attribute):
            node = parent
            yield node

    @cached_property
    def references(self) -> list[Reference]:
        found: dict[ast.expr, Api] = {}
        for top, path in self.chains:
            if not any(
                word in path for word in ("optimizer", "precision", "experimental", "dtensor")
            ):
                continue
            node = top
            while (api := self.api(node)) is None and isinstance(node, ast.Attribute):
                node = node.value
            if api and isinstance(getattr(node, "ctx", None), ast.Load):
                found[node] = api
        return [Reference(node, api) for node, api in found.items()]
