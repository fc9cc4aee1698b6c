"""Which of a project's signs bear on each of its files."""

from collections.abc import Mapping, Sequence, Set
from functools import cached_property
from pathlib import Path

from optmigrate._codemod.optimizers.loaded_models import Files
from optmigrate._codemod.optimizers.signs.era import MAY_BE_OURS, EraSign
from optmigrate._codemod.optimizers.signs.sparse import Gradients
from optmigrate._codemod.optimizers.signs.training import Training
from optmigrate._codemod.resolve.layout import ProjectLayout, reachable
from optmigrate._codemod.resolve.reach import ANYTHING
from optmigrate._codemod.resolve.signs import Evidence, Kind, Sign
from optmigrate._codemod.survey import Survey
from optmigrate._project.files import is_notebook


class Project:
    """A sign in one file bears on all other files, except that scripts do not bear on each other.

    A script is a notebook, or a file that trains and that no other file imports.
    """

    def __init__(self, layout: ProjectLayout, surveys: Mapping[Path, Survey]) -> None:
        self._layout = layout
        self._surveys = surveys
        self._ranks = {path: n for n, path in enumerate(layout.interfaces) if path in surveys}
        self.signs = [sign for path in self._ranks for sign in surveys[path].signs]
        self._graph: dict[str, set[str]] = {}
        self._importers: dict[Path, set[Path]] = {}
        self._all: dict[Kind, list[Sign]] = {}
        self._library: dict[Kind, list[Sign]] = {}
        for path in self._ranks:
            shared = not self.is_script(path)
            for table in (self._all, self._library) if shared else (self._all,):
                for sign in surveys[path].signs:
                    # Most files give the same clue to the era, such as `from keras import layers`.
                    # The report cites only one place, so only the first sign of a clue is kept.
                    is_repeated = sign.kind is EraSign.CLUE and any(
                        other.subject is sign.subject for other in table.get(sign.kind, ())
                    )
                    if sign.sites is None and not is_repeated:
                        table.setdefault(sign.kind, []).append(sign)
            for owner, mentioned in surveys[path].mentions.items() if shared else ():
                self._graph.setdefault(owner, set()).update(mentioned)

    def is_script(self, path: Path) -> bool:
        trains = any(sign.kind is Training.TRAINS for sign in self._surveys[path].signs)
        return is_notebook(path) or (trains and path not in self._layout.exported)

    def evidence(self, path: Path) -> Evidence:
        linked = {k: self._linked(path, k) for k in (EraSign.STAYS_ON_KERAS2, EraSign.NAMED_ERA)}
        shared: dict[Kind, Sequence[Sign]] = dict(self._shared(path))
        shared.update(linked.items())
        shared |= {kind: self._all.get(kind, []) for kind in Files}
        own = [sign for sign in self._surveys[path].signs if sign.kind is Gradients.LOADED]
        loads = [s for s in shared.get(Gradients.LOADED, ()) if self._can_meet(s.path, path)]
        shared[Gradients.SPARSE] = [*shared.get(Gradients.SPARSE, ()), *own, *loads]
        own_signs = self._surveys[path].signs
        return Evidence(path, own_signs, shared, self.program_at(path), self.signs)

    def program_at(self, path: Path) -> list[Sign]:
        """If a program starts at this file, the signs in all the files that it can run."""
        return [sign for file in self._run_by(path) for sign in self._surveys[file].signs]

    def packages_of(self, path: Path) -> set[Path]:
        """The `__init__.py` of each of the project's installed packages that the file imports."""
        imported = {dotted.partition(".")[0] for dotted in self._layout.interfaces[path].imports}
        is_relative = "" in imported
        starts = {
            folder / "__init__.py"
            for folder in self._packages
            if folder.name in imported or (is_relative and path.is_relative_to(folder))
        }
        return starts - {path}

    def package_around(self, path: Path) -> Path | None:
        """The folder of the installed package that holds the file."""
        return next((folder for folder in self._packages if folder in path.parents), None)

    def file_named(self, name: str) -> Path | None:
        return next((path for path in self._ranks if path.name == name), None)

    def is_only_run_from(self, path: Path, reached: Set[Path]) -> bool:
        """Whether the file is among `reached`, as is every file that may import it."""
        return self._programs(path) <= reached

    def _run_by(self, path: Path) -> list[Path]:
        """The files of the program that starts at `path`, itself first. Empty if none does."""
        layout = self._layout
        package = self.package_around(path)
        if package and path == package / "__init__.py":
            files = {file for file in self._surveys if file.is_relative_to(package)}
        elif layout.interfaces[path].has_main or not (package or path in layout.exported):
            files = reachable([path], layout.imported)
            if not files.isdisjoint(self._import_anything):
                files |= self._non_scripts
        else:
            return []
        others = files.intersection(self._ranks) - {path}
        return [path, *sorted(others, key=self._ranks.__getitem__)]

    @cached_property
    def _non_scripts(self) -> set[Path]:
        return {file for file in self._surveys if not self.is_script(file)}

    @cached_property
    def _import_anything(self) -> set[Path]:
        """The files that import what only running tells."""
        return {path for path, face in self._layout.interfaces.items() if "*" in face.imports}

    @cached_property
    def _packages(self) -> list[Path]:
        """The folders that the project installs. Their users' programs cannot be seen."""
        folders = (path.parent for path in self._surveys if path.name == "__init__.py")
        return [
            folder
            for folder in folders
            for home in [folder.parents[1] if folder.parent.name == "src" else folder.parent]
            if not folder.name.startswith("test")
            and any((home / name).exists() for name in ("setup.py", "pyproject.toml"))
        ]

    def _can_meet(self, one: Path, other: Path) -> bool:
        """Whether one program can run both files."""
        return not self._programs(one).isdisjoint(self._programs(other))

    def _programs(self, path: Path) -> set[Path]:
        """The file, those that import it, and those that import what only running tells."""
        if path not in self._importers:
            self._importers[path] = self._layout.importers([path]) | self._dynamic
        return self._importers[path]

    @cached_property
    def _dynamic(self) -> set[Path]:
        return self._layout.importers(list(self._import_anything))

    def _linked(self, path: Path, kind: Kind) -> list[Sign]:
        signs = self._all.get(kind, [])
        files = self._layout.linked(path) if signs else ()
        return [sign for sign in signs if sign.path in files]

    def on_keras3(self, path: Path) -> Sign | None:
        """A sign that the file belongs to Keras 3 code.

        In a project with both old and new code, only the files linked to it by imports count.
        """
        signs = self._all.get(EraSign.KERAS3, [])
        if EraSign.OUTDATED in self._all:
            is_old = self._linked(path, EraSign.OUTDATED)
            signs = [] if is_old else self._linked(path, EraSign.KERAS3)
        return next((sign for sign in signs if sign.subject != MAY_BE_OURS), None)

    def _shared(self, path: Path) -> Mapping[Kind, Sequence[Sign]]:
        own = self._surveys[path].signs
        if not self.is_script(path):
            return self._all
        alone = (
            any(sign.kind is Training.MODEL for sign in own)
            and path not in self._layout.imported
            and path not in self._import_anything
        )
        if alone:
            return {}
        mentioned = (name for names in self._surveys[path].mentions.values() for name in names)
        used = reachable(["", *mentioned], self._graph)

        def is_used(sign: Sign) -> bool:
            # A file that nothing imports may be loaded in a way that the code does not show.
            unseen = ANYTHING in used or sign.path not in self._layout.exported
            return sign.owner is None or sign.owner in used or unseen

        return {kind: list(filter(is_used, signs)) for kind, signs in self._library.items()}
