"""Compiles the program's own modules so that their loops can be left, and their asserts excused.

Nothing on disk changes. AutoGraph reads the source, so traced code is as it was. The changed code
finds our functions among the builtins, and runs as written in a worker process that lacks them.
"""

from __future__ import annotations

import ast
import builtins
import os
import re
import sysconfig
from importlib.machinery import SourceFileLoader
from typing import Any

from ..._reference.portable.patching import is_library, wrap
from .recorder import Recorder

_FIND = "__import__('builtins').__dict__.get({!r}, lambda given, place: given)"
_ROUNDS, _EXCUSED = "__optmigrate_rounds__", "__optmigrate_excused__"
_COMPILED_BY_OTHERS = re.compile("jit|vectorize|stencil")
"""Decorators that read a function's bytecode, as Numba's do."""
_STANDARD_LIBRARY = sysconfig.get_paths()["stdlib"] + os.sep
_PAUSES = (ast.Yield, ast.YieldFrom, ast.Await)


def install(recorder: Recorder) -> None:
    def compile_(real: Any, loader: Any, source: Any, path: str, *args: Any, **kwargs: Any) -> Any:
        if isinstance(loader, SourceFileLoader) and _is_own(loader):
            recorder.ran(os.path.realpath(path))
            source = _Changes(os.path.basename(path)).visit(ast.parse(source, path))
        return real(loader, source, path, *args, **kwargs)

    vars(builtins).update({_ROUNDS: recorder.progress.rounds, _EXCUSED: recorder.excuses_assert})
    wrap(SourceFileLoader, "get_code", _uncached)
    wrap(SourceFileLoader, "source_to_code", compile_)


def _is_own(loader: SourceFileLoader) -> bool:
    is_installed = "-packages" in loader.path or loader.path.startswith(_STANDARD_LIBRARY)
    return not (is_installed or is_library(loader.name))


def _uncached(real: Any, loader: Any, *args: Any, **kwargs: Any) -> Any:
    if not (isinstance(loader, SourceFileLoader) and _is_own(loader)):
        return real(loader, *args, **kwargs)
    return loader.source_to_code(loader.get_data(loader.path), loader.path)


class _Changes(ast.NodeTransformer):
    def __init__(self, file: str) -> None:
        self._file = file

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        if any(_COMPILED_BY_OTHERS.search(_name(mark)) for mark in node.decorator_list):
            return node
        return self.generic_visit(node)

    def visit_For(self, node: ast.For) -> ast.AST:
        self.generic_visit(node)
        if not _pauses(node):
            node.iter = self._call(_ROUNDS, node.iter, node)
        return node

    def visit_While(self, node: ast.While) -> ast.AST:
        self.generic_visit(node)
        if node.orelse or _pauses(node):
            return node
        endless = "__import__('itertools').repeat(0)"
        loop: Any = _parsed(f"for __round__ in {endless}:\n if not 0: break", node)
        loop.iter = self._call(_ROUNDS, loop.iter, node)
        loop.body[0].test.operand = node.test
        loop.body += node.body
        return loop

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        either: Any = _parsed("0 or False", node)
        either.value.values = [node.test, self._call(_EXCUSED, either.value.values[1], node)]
        node.test = either.value
        return node

    def _call(self, name: str, argument: ast.expr, at: ast.stmt) -> ast.expr:
        place = f"{self._file}, line {at.lineno}"
        statement: Any = _parsed(f"{_FIND.format(name)}(0, {place!r})", at)
        statement.value.args[0] = argument
        return statement.value


def _name(decorator: ast.expr) -> str:
    called = decorator.func if isinstance(decorator, ast.Call) else decorator
    return getattr(called, "attr", None) or getattr(called, "id", "")


def _pauses(loop: ast.stmt) -> bool:
    """A generator's loop is under way while others train, and is no part of their training."""
    return any(isinstance(node, _PAUSES) for node in ast.walk(loop))


def _parsed(text: str, at: ast.stmt) -> ast.stmt:
    statement = ast.parse(text).body[0]
    for node in ast.walk(statement):
        ast.copy_location(node, at)
    return statement
