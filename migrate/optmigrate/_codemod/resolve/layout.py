"""How the project's files import one another, and what each hands on."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

from optmigrate._codemod.resolve.roots import starred
from optmigrate._codemod.resolve.symbols import External, Local, Origin, Symbol, Written
from optmigrate._project.files import is_notebook

T = TypeVar("T")
_LONGEST_CHAIN = 100
NEVER_LOCAL = ("keras", "tensorflow", "tf_keras", "torch", "numpy", "optcompat", "optmigrate")


@dataclass(frozen=True)
class ModuleInterface:
    """What other files can see of a module."""

    names: Mapping[str, frozenset[Written]]
    """Each top-level name, with the paths that it can stand for."""
    stars: tuple[str, ...]
    imports: frozenset[str]
    """Every dotted path that the module imports or reaches through an import."""
    bases: Mapping[str, tuple[Written, ...]]
    """The paths of each class's bases."""
    methods: Mapping[str, frozenset[str]]
    members: frozenset[str]
    """The attributes that it assigns to any object."""
    parameters: frozenset[str]
    """Those of all its functions."""
    has_main: bool
    """Whether it tests for `__main__`, and so is run as well as imported."""


class Lineage(NamedTuple):
    """What a class inherits, itself included."""

    external: set[str]
    """The paths of the classes from other packages."""
    methods: set[str]
    """The methods that the project defines on the way to those."""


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


def neighbours(folder: Path, imports: Iterable[str]) -> set[Path]:
    """The files that scripts outside any project import from their own folder."""
    places = set()
    for dotted in imports:
        level = len(dotted) - len(dotted.lstrip("."))
        parts = dotted.lstrip(".").split(".")
        if not level and parts[0] in NEVER_LOCAL:
            continue
        place = str(folder)
        for _ in range(level - 1):
            place = os.path.dirname(place)
        for part in parts:
            places.add(place := f"{place}{os.sep}{part}" if part else place)
            if not os.path.isdir(place):
                break
    files = (place + end for place in places for end in (".py", f"{os.sep}__init__.py"))
    return {Path(file).resolve() for file in files if os.path.isfile(file)}


class ProjectLayout:
    def __init__(self, interfaces: Mapping[Path, ModuleInterface]) -> None:
        self.interfaces = interfaces = dict(sorted(interfaces.items()))
        self._files = {_stem(path): path for path in interfaces if not is_notebook(path)}
        self._folders: set[str] = set()
        for place in map(str, interfaces):
            while (place := os.path.dirname(place)) not in self._folders:
                self._folders.add(place)
        self._homes: dict[str, list[str]] = {}
        for place in sorted({*self._files, *self._folders}):
            self._homes.setdefault(os.path.basename(place), []).append(os.path.dirname(place))
        self._top = os.path.commonpath([*map(os.path.dirname, interfaces)]) if interfaces else ""
        self._found: dict[tuple[Path, str], tuple[str, list[str]] | None] = {}
        self.exported: dict[Path, set[str]] = {}
        """For each file that another imports, the names that are taken from it."""
        self.imported: dict[Path, set[Path]] = {}
        """For each file that imports others of the project, those files."""
        self._starred: dict[tuple[Path, str], str | None] = {}
        self._lineages: dict[Symbol, Lineage] = {}
        self._importers: dict[Path, set[Path]] = {}
        faces = interfaces.values()
        self.members = {m for f in faces for some in (f.members, *f.methods.values()) for m in some}
        """The methods and attributes that the project gives to objects itself."""
        self.classes = {name for face in faces for name in face.bases}
        self.defined = {
            name
            for interface in interfaces.values()
            for name, paths in interface.names.items()
            if all(path.origin is not Origin.IMPORT for path in paths)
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
        first = dotted.partition(".")[0]
        if first and (first in NEVER_LOCAL or first not in self._homes):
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

    def file_of(self, importer: Path, dotted: str) -> Path | None:
        """The project's file that an import leads into."""
        found = self._locate(importer, dotted)
        return self._files.get(found[0]) if found else None

    def _start(self, importer: Path, dotted: str) -> str | None:
        level = len(dotted) - len(dotted.lstrip("."))
        if level:
            return str(importer.parents[min(level, len(importer.parents)) - 1])
        first = dotted.partition(".")[0]
        homes = [
            home
            for home in self._homes[first]
            if os.path.join(home, first).startswith(self._top)
            or Path(home, first, "__init__.py") in self.interfaces
        ]
        if not homes:
            return None
        # Scripts change `sys.path`, so any folder will do if none above the importer has it.
        near = [str(folder) for folder in importer.parents if str(folder) in homes]
        loose = [home for home in homes if home not in self._files]
        return next(iter(near or loose), None)

    def follow(self, importer: Path, written: Written, depth: int = 0) -> set[Symbol]:
        """Where a written path ends once the project's own re-exports are seen through."""
        if depth > _LONGEST_CHAIN:
            return set()
        if written.in_variable:
            ends = self.follow(importer, written._replace(in_variable=False), depth + 1)
            return {External(e.path, True) if isinstance(e, External) else e for e in ends}
        if written.origin is Origin.DEFINITION:
            return {Local(importer, written.path)}
        if written.origin is Origin.STAR:
            name, dot, rest = written.path.partition(".")
            path = self.through_stars(importer, name)
            imported = Written(Origin.IMPORT, f"{path}{dot}{rest}")
            return self.follow(importer, imported, depth + 1) if path else set()
        found = self._locate(importer, written.path)
        if found is None:
            return {External(written.path)}
        place, parts = found
        file = self._files.get(place)
        if file is None or not parts:
            return {Local(file or Path(place), ".".join(parts))}
        sources = self.interfaces[file].names.get(parts[0], [Written(Origin.STAR, parts[0])])
        rest = "".join(f".{part}" for part in parts[1:])
        ends = {e for source in sources for e in self.follow(file, source.member(rest), depth + 1)}
        return ends or {Local(file, ".".join(parts))}

    def linked(self, file: Path) -> set[Path]:
        """The files that it imports and those that import it, by whatever way."""
        return reachable([file], self.imported) | self.importers([file])

    def importers(self, files: list[Path]) -> set[Path]:
        """These files, and those that import one of them by whatever way."""
        return reachable(files, self._importers)

    def through_stars(self, importer: Path, name: str) -> str | None:
        """The path of `name` if one of the file's `import *` statements brings it."""
        if (importer, name) not in self._starred:
            # This entry ends the recursion if two files take `import *` from each other.
            self._starred[importer, name] = None
            self._starred[importer, name] = self._find_in_stars(importer, name)
        return self._starred[importer, name]

    def _find_in_stars(self, importer: Path, name: str) -> str | None:
        for star in reversed(self.interfaces[importer].stars):
            path = star + name if star.endswith(".") else f"{star}.{name}"
            found = self._locate(importer, star)
            if found is None:
                if known := starred(star, name):
                    return known
                continue
            file = self._files.get(found[0])
            if file is None or file == importer:
                continue
            if name in self.interfaces[file].names or self.through_stars(file, name):
                return path
        return None

    def is_exported(self, file: Path, name: str) -> bool:
        return not self.exported.get(file, set()).isdisjoint({name, "*"})

    def lineage(self, symbol: Symbol) -> Lineage:
        if symbol not in self._lineages:
            self._lineages[symbol] = lineage = Lineage(set(), set())
            pending = [symbol]
            for current in pending:
                if isinstance(current, External):
                    lineage.external.add(current.path)
                elif interface := self.interfaces.get(current.file):
                    lineage.methods.update(interface.methods.get(current.name, ()))
                    for base in interface.bases.get(current.name, ()):
                        pending += self.follow(current.file, base).difference(pending)
        return self._lineages[symbol]
