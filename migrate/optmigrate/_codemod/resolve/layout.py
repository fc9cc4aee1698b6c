"""How the project's files import one another, and what each hands on."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

from optmigrate._catalog.import_paths import CLASS_NAMES, below_keras, classify
from optmigrate._codemod.source.discovery import is_notebook

T = TypeVar("T")
LOCAL = "<project>"
"""Starts the path of what the project defines. Its module and name follow, with `|` between."""
ASSIGNED = "!"
"""Follows the part of a written path that was assigned to a variable on the way."""
NEVER_LOCAL = ("keras", "tensorflow", "tf_keras", "torch", "numpy", "optcompat", "optmigrate")


@dataclass(frozen=True)
class Interface:
    """A module from outside.

    Its paths are as written: a relative import starts with dots, what the module itself defines
    is `:name`, and a name that only `import *` can have brought is `*name`.
    """

    names: Mapping[str, tuple[str, ...]]
    """Each top-level name, with the paths that it can stand for."""
    stars: tuple[str, ...]
    imports: frozenset[str]
    """Every dotted path that the module imports or reaches through an import."""
    bases: Mapping[str, tuple[str, ...]]
    """The paths of each class's bases."""
    methods: Mapping[str, frozenset[str]]


def reachable(start: Iterable[T], graph: Mapping[T, set[T]]) -> set[T]:
    pending = list(start)
    seen = set(pending)
    for item in pending:
        new = graph.get(item, set()) - seen
        pending += new
        seen |= new
    return seen


def _stem(path: Path) -> str:
    return str(path.parent if path.stem == "__init__" else path.with_suffix(""))


def neighbours(path: Path, interface: Interface) -> set[Path]:
    """The files that `path` imports from its own folder, for a script outside any project."""
    found = set()
    here = (
        {name.removesuffix(".py") for name in os.listdir(path.parent)}
        if os.access(path.parent, os.R_OK)
        else set()
    )
    for dotted in interface.imports:
        level = len(dotted) - len(dotted.lstrip("."))
        parts = dotted.lstrip(".").split(".")
        if not level and (parts[0] in NEVER_LOCAL or parts[0] not in here):
            continue
        place = path.parents[min(max(level - 1, 0), len(path.parents) - 1)]
        for part in parts:
            place = place / part
            found |= {f for f in (Path(f"{place}.py"), place / "__init__.py") if os.path.isfile(f)}
            if not os.path.isdir(place):
                break
    return {file.resolve() for file in found}


class Layout:
    def __init__(self, interfaces: Mapping[Path, Interface]) -> None:
        self.interfaces = interfaces
        self._files = {_stem(path): path for path in interfaces if not is_notebook(path)}
        self._folders = {str(folder) for path in interfaces for folder in path.parents}
        self._homes: dict[str, list[str]] = {}
        for place in sorted({*self._files, *self._folders}):
            self._homes.setdefault(os.path.basename(place), []).append(os.path.dirname(place))
        self._top = os.path.commonpath([p.parent for p in interfaces]) if interfaces else ""
        self._found: dict[tuple[Path, str], tuple[str, list[str]] | None] = {}
        self.exported: dict[Path, set[str]] = {}
        """For each file that another imports, the names that are taken from it."""
        self.imported: dict[Path, set[Path]] = {}
        """For each file that imports others of the project, those files."""
        self._lineages: dict[str, tuple[set[str], set[str]]] = {}
        self._importers: dict[Path, set[Path]] = {}
        self.defined = {
            name
            for interface in interfaces.values()
            for name, paths in interface.names.items()
            if all(path[0] in ":*" for path in paths)
        }
        for path, interface in interfaces.items():
            for dotted in interface.imports:
                found = self._locate(path, dotted)
                file = self._files.get(found[0]) if found else None
                if found and file and file != path:
                    self.exported.setdefault(file, set()).update(found[1][:1])
                    self.imported.setdefault(path, set()).add(file)
                    self._importers.setdefault(file, set()).add(path)

    def _locate(self, importer: Path, dotted: str) -> tuple[str, list[str]] | None:
        """The project module that a dotted path leads into, and the names that remain."""
        if dotted.partition(".")[0] in NEVER_LOCAL:
            return None
        key = importer, dotted
        if key not in self._found:
            parts = [part for part in dotted.split(".") if part]
            place = self._start(importer, dotted)
            while place and parts:
                inner = os.path.join(place, parts[0])
                if inner not in self._files and inner not in self._folders:
                    break
                place, parts = inner, parts[1:]
            self._found[key] = (place, parts) if place else None
        return self._found[key]

    def _start(self, importer: Path, dotted: str) -> str | None:
        level = len(dotted) - len(dotted.lstrip("."))
        if level:
            return str(importer.parents[min(level, len(importer.parents)) - 1])
        first = dotted.partition(".")[0]
        homes = [
            home
            for home in self._homes.get(first, ())
            if os.path.join(home, first).startswith(self._top)
            or Path(home, first, "__init__.py") in self.interfaces
        ]
        if not homes:
            return None
        # Scripts change `sys.path`, so any folder will do if none above the importer has it.
        near = [str(folder) for folder in importer.parents if str(folder) in homes]
        loose = [home for home in homes if home not in self._files]
        return next(iter(near or loose), None)

    def follow(self, importer: Path, dotted: str, depth: int = 0) -> set[str]:
        """Where a written path ends once the project's own re-exports are seen through."""
        if depth > 20:
            return set()
        if ASSIGNED in dotted:
            return self._follow_variable(importer, *dotted.split(ASSIGNED, 1), depth=depth + 1)
        if dotted[0] == ":":
            return {f"{LOCAL}|{importer}|{dotted[1:]}"}
        if dotted[0] == "*":
            name, dot, rest = dotted[1:].partition(".")
            starred = self.through_stars(importer, name)
            return {e for s in starred for e in self.follow(importer, s + dot + rest, depth + 1)}
        found = self._locate(importer, dotted)
        if found is None:
            return {dotted}
        place, parts = found
        file = self._files.get(place)
        if file is None or not parts:
            return {f"{LOCAL}|{file or place}|{'.'.join(parts)}"}
        sources = self.interfaces[file].names.get(parts[0], (f"*{parts[0]}",))
        rest = "".join(f".{part}" for part in parts[1:])
        ends = {end for source in sources for end in self.follow(file, source + rest, depth + 1)}
        return ends or {f"{LOCAL}|{file}|{'.'.join(parts)}"}

    def _follow_variable(self, importer: Path, value: str, rest: str, *, depth: int) -> set[str]:
        """A class is moved where it is assigned, so a variable is no alias for it: it gets `=`."""
        apis = {end: classify(end) for end in self.follow(importer, value, depth)}
        held = tuple(end for end, api in apis.items() if api and api.kind != "module")
        ends = self.follow(importer, value + rest, depth) if rest else apis.keys()
        return {f"={end}" if end.startswith(held) else end for end in ends}

    def linked(self, file: Path) -> set[Path]:
        """The files that it imports and those that import it, by whatever way."""
        return reachable([file], self.imported) | reachable([file], self._importers)

    def through_stars(self, importer: Path, name: str, depth: int = 0) -> list[str]:
        """The path of `name` if one of the file's `import *` statements brings it."""
        for star in reversed(self.interfaces[importer].stars):
            path = star + name if star.endswith(".") else f"{star}.{name}"
            found = self._locate(importer, star)
            if found is None:
                if _is_known(path):
                    return [path]
                continue
            file = self._files.get(found[0])
            if file is None or file == importer or depth > 5:
                continue
            if name in self.interfaces[file].names or self.through_stars(file, name, depth + 1):
                return [path]
        return []

    def is_exported(self, file: Path, name: str) -> bool:
        return not self.exported.get(file, set()).isdisjoint({name, "*"})

    def lineage(self, path: str) -> tuple[set[str], set[str]]:
        """The outside classes that a project class descends from, and the methods on the way."""
        if path not in self._lineages:
            self._lineages[path] = self._trace(path)
        return self._lineages[path]

    def _trace(self, path: str) -> tuple[set[str], set[str]]:
        outside: set[str] = set()
        methods: set[str] = set()
        seen, pending = {path}, [path]
        for current in pending:
            if not current.startswith(LOCAL):
                outside.add(current)
                continue
            file, _, name = current.removeprefix(f"{LOCAL}|").rpartition("|")
            interface = self.interfaces.get(Path(file))
            if interface is None:
                continue
            methods |= interface.methods.get(name, frozenset())
            for base in interface.bases.get(name, ()):
                ends = self.follow(Path(file), base)
                pending += ends - seen
                seen |= ends
        return outside, methods


@cache
def _is_known(path: str) -> bool:
    """Whether a star import from outside is known to bring this name."""
    rest = below_keras(path)
    if rest is None:
        return path.startswith("torch.optim.") and path.rpartition(".")[2] in CLASS_NAMES.values()
    return bool(classify(path)) or rest in ("models.load_model", "backend", "models", *_BACKEND)


_BACKEND = ("backend.get_value", "backend.set_value")
