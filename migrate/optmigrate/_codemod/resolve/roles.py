"""The part that a reference plays, which decides the one rule that deals with it."""

import ast
import re
from itertools import pairwise
from typing import Literal

from optmigrate._codemod.source.module import Module
from optmigrate._codemod.source.syntax import last_name

Role = Literal["call", "base", "annotation", "test", "member", "value"]
_GENERICS = ("Union", "Optional", "Type", "List", "Callable", "type", "list")
_TESTS = ("isinstance", "issubclass", "hasattr")


def role_of(module: Module, node: ast.expr) -> Role:
    parent = module.parents[node]
    if module.call_of(node):
        return "call"
    if isinstance(parent, ast.ClassDef) and node in parent.bases:
        return "base"
    if isinstance(parent, ast.Attribute):
        return "member"
    child: ast.AST = node
    for outer in module.above(node):
        if child in (getattr(outer, "annotation", None), getattr(outer, "returns", None)):
            return "annotation"
        generic = isinstance(outer, ast.Subscript) and last_name(outer.value) in _GENERICS
        if generic and child is getattr(outer, "slice", None):
            return "annotation"
        if isinstance(outer, ast.Call) and last_name(outer.func) in _TESTS:
            return "test"
        if not isinstance(outer, ast.Tuple | ast.List | ast.BinOp | ast.Subscript):
            break
        child = outer
    return "value"


def may_fail(module: Module, node: ast.AST) -> bool:
    """Whether the code expects that this can be missing: it tries it, or asks for a version."""
    for child, outer in pairwise([node, *module.above(node)]):
        if isinstance(outer, ast.Try) and child in outer.body:
            caught = {
                last_name(n)
                for handler in outer.handlers
                for n in ast.walk(handler.type or handler)
            }
            if isinstance(node, ast.alias) or "AttributeError" in caught:
                return True
        elif asks_for_a_version(module, outer):
            return True
    return False


def asks_for_a_version(module: Module, node: ast.AST) -> bool:
    """Whether this is an `if` that tells releases apart."""
    return isinstance(node, ast.If) and bool(
        re.search("(?i)version|hasattr", module.text(node.test))
    )
