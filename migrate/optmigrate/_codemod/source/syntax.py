"""Small questions about one syntax node."""

import ast
from collections.abc import Callable
from operator import attrgetter
from typing import Any

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
LOOPS = (ast.For, ast.AsyncFor, ast.While, *COMPREHENSIONS)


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


def is_super(node: ast.AST) -> bool:
    """Whether this is the `super()` of `super().method`."""
    return isinstance(node, ast.Call) and last_name(node.func) == "super"


def defaults_of(signature: ast.arguments) -> dict[str, ast.expr]:
    """The parameters that have a default, by name."""
    positional = [*signature.posonlyargs, *signature.args]
    pairs = (
        *zip(positional[::-1], signature.defaults[::-1], strict=False),
        *zip(signature.kwonlyargs, signature.kw_defaults, strict=True),
    )
    return {parameter.arg: value for parameter, value in pairs if value}


def string(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


start_of: Callable[[Any], tuple[int, int]] = attrgetter("lineno", "col_offset")
