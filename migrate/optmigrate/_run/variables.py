"""The `TF_*` variables that a script sets before it imports TensorFlow.

`run` imports TensorFlow first, and a few of them are read only then.
"""

import ast
import os
import tokenize
from collections.abc import Iterator
from pathlib import Path

_FRAMEWORKS = ("keras", "tensorflow")


def set_before_import(script: Path) -> dict[str, str]:
    """Those that the script's top level sets to a literal, by any of `os.environ`'s means."""
    try:
        with tokenize.open(script) as file:
            statements = ast.parse(file.read()).body
    except (OSError, SyntaxError, ValueError):  # Running the script will report that.
        return {}
    found = {}
    for statement in statements:
        if _imports_a_framework(statement):
            break
        for key, value in _settings(statement):
            match key, value:
                case ast.Constant(str(name)), ast.Constant(str(text)) if name.startswith("TF_"):
                    found[name] = text
    found.pop("TF_USE_LEGACY_KERAS", None)
    return found


def _imports_a_framework(statement: ast.stmt) -> bool:
    modules = [
        getattr(node, "module", None) or alias.name
        for node in ast.walk(statement)
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    ]
    is_definition = isinstance(statement, ast.FunctionDef | ast.ClassDef)
    return not is_definition and any(name.partition(".")[0] in _FRAMEWORKS for name in modules)


def _settings(statement: ast.stmt) -> Iterator[tuple[ast.expr | None, ast.expr]]:
    match statement:
        case ast.Assign([ast.Subscript(owner, key)], value) if _is_environ(owner):
            yield key, value
        case ast.Expr(ast.Call(ast.Attribute(owner, "update"), args, named)) if _is_environ(owner):
            for given in args:
                if isinstance(given, ast.Dict):
                    yield from zip(given.keys, given.values, strict=True)
            yield from ((ast.Constant(one.arg), one.value) for one in named)
        case ast.Expr(ast.Call(ast.Attribute(owner, "setdefault"), [key, value])):
            if _is_environ(owner) and str(getattr(key, "value", "")) not in os.environ:
                yield key, value


def _is_environ(node: ast.expr) -> bool:
    return ast.unparse(node) in ("environ", "os.environ")
