"""The shapes of code that the catalog's `Signs.patterns` name.

Each is a generator under `@pattern`, in any file here, that yields the places where a file has it.
"""

import ast
import importlib
import pkgutil
from collections.abc import Callable, Iterator
from functools import cache

from optmigrate._codemod.resolve.values import Values

Pattern = Callable[[Values], Iterator[ast.AST]]
_PATTERNS: dict[str, Pattern] = {}


def pattern(function: Pattern) -> Pattern:
    _PATTERNS[function.__name__] = function
    return function


@cache
def all_patterns() -> dict[str, Pattern]:
    for file in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{file.name}")
    return _PATTERNS
