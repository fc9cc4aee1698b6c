"""Which of a project's top-level functions and classes a script can come to use, going by name."""

import ast
from bisect import bisect_right
from collections.abc import Mapping
from operator import attrgetter

from optmigrate._codemod.resolve.names import Names
from optmigrate._codemod.source.module import Module
from optmigrate._codemod.source.syntax import DEFINITIONS, last_name

ANYTHING = "*"
_LINE = attrgetter("lineno")
_REFLECTION = (
    "globals",
    "eval",
    "exec",
    "import_module",
    "__import__",
    "getmembers",
    "__subclasses__",
)

Mentions = Mapping[str, frozenset[str]]
"""For each top-level definition, and for the rest of the file as "", the project's names in it."""


def owner_of(module: Module, node: ast.AST) -> str:
    """The top-level definition around a node. One with a decorator may be in a registry."""
    body = module.tree.body
    top = body[max(bisect_right(body, getattr(node, "lineno", 0), key=_LINE) - 1, 0)]
    return top.name if isinstance(top, DEFINITIONS) and not top.decorator_list else ""


def mentions_of(names: Names) -> Mentions:
    module, defined = names.module, names.layout.defined
    uses: list[tuple[str, ast.AST]] = []
    for table in (module.names, module.attributes, module.strings):
        uses += [(name, node) for name in table.keys() & defined for node in table[name]]
    uses += [(alias.name, alias) for alias in module.all(ast.alias) if alias.asname]
    uses += [
        (ANYTHING, call)
        for call in module.calls(*_REFLECTION)
        if isinstance(call.func, ast.Name) or last_name(call.func) != "eval"
    ]
    holders = [call.args[0] for call in module.calls("getattr", "vars") if call.args]
    holders += [node.value for node in module.attributes.get("__dict__", ())]
    uses += [
        (ANYTHING, node)
        for node in holders
        if isinstance(node, ast.Subscript) or (names.local(node) and not names.paths(node))
    ]
    found: dict[str, set[str]] = {}
    for name, node in uses:
        found.setdefault(owner_of(module, node), set()).add(name)
    return {owner: frozenset(mentioned) for owner, mentioned in found.items()}
