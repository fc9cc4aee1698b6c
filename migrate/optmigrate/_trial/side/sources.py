"""Runs other text in place of some files of code: an older revision's, or a notebook's cells.

The modules keep their real `__file__`, so the program still finds the data that lies beside it.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from typing import Any

from ..._reference.portable.patching import wrap


def code_of(path: str, sources: dict[str, str]) -> Any:
    """Compiled under the name of the file that has the text, where AutoGraph will look for it."""
    source = sources.get(os.path.realpath(path), path)
    with open(source, "rb") as stream:
        return compile(stream.read(), source, "exec", dont_inherit=True)


class _DeletedModules:
    """Finds the modules that the revision has and the working tree has not."""

    def __init__(self, sources: dict[str, str]) -> None:
        self._sources = sources

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        for folder in path or sys.path:
            stem = os.path.realpath(os.path.join(folder, name.rpartition(".")[2]))
            for file in (os.path.join(stem, "__init__.py"), stem + ".py"):
                if file in self._sources:
                    return spec_from_file_location(name, file)
        return None


def install(sources: dict[str, str]) -> None:
    def get_code(real: Any, loader: Any, name: str) -> Any:
        path = loader.get_filename(name)
        return code_of(path, sources) if os.path.realpath(path) in sources else real(loader, name)

    wrap(SourceFileLoader, "get_code", get_code)
    sys.meta_path.append(_DeletedModules(sources))
