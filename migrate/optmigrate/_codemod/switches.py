"""Which of Keras 2's behaviours each entry of a project switches on, and where that stands."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from os.path import commonpath
from pathlib import Path
from textwrap import wrap

from optcatalog.eras import Era
from optmigrate._codemod.api.needs import EVERYTHING, implied, needed
from optmigrate._codemod.project import Project
from optmigrate._codemod.resolve.signs import Sign
from optmigrate._project.settings import Settings

MODULE = "keras2_behaviours"
"""The file that holds the switch for several entries."""
_HEADING = '"""What this project needs of Keras 2. `optmigrate port` finds out what can go."""\n\n'
_LONGEST_LINE = 88


@dataclass(frozen=True)
class Switch:
    names: Mapping[str, Sign | None]
    """Each with the sign that asks for it; None if only a run has."""
    file: Path | None = None
    """Where it stands, if several entries share it."""


def code_of(names: set[str], era: Era, quote: str = '"') -> list[str]:
    """The two statements that switch these on."""
    spelling = f"{quote}{era.spelling}{quote}"
    if EVERYTHING in names:
        return ["import optmigrate", f"optmigrate.install({spelling}, rewritten=True)"]
    listed = [f"{quote}{name}{quote}" for name in sorted(names - implied(names))]
    arguments = ", ".join([*listed, f"era={spelling}"])
    call = f"optcompat.enable({arguments})"
    if len(call) > _LONGEST_LINE:
        lines = wrap(
            f"{arguments},", _LONGEST_LINE, initial_indent="    ", subsequent_indent="    "
        )
        call = "\n".join(["optcompat.enable(", *lines, ")"])
    return ["import optcompat", call]


class Switches:
    def __init__(
        self, project: Project, entries: Mapping[Path, Era], settings: Settings, may_share: bool
    ) -> None:
        """`entries` has the era of each file that starts a program on Keras 2, or is a package."""
        self._project, self._entries, self._settings = project, entries, settings
        self.proof = settings.proof
        self._coarse = {era: needed(project.signs, era) for era in set(entries.values())}
        self._names = {path: self._wanted(path, era) for path, era in entries.items()}
        for path in entries:  # An installed package switches its own on when it is imported.
            given = {n for one in project.packages_of(path) for n in self._names.get(one, {})}
            if EVERYTHING in given or self._names[path].keys() <= given | implied(given):
                self._names[path] = {}
        keys = {path: (entries[path], frozenset(n)) for path, n in self._names.items() if n}
        counts = Counter(keys.values())
        self._shared = max(counts, key=counts.__getitem__, default=None)
        members = [path for path, key in keys.items() if key == self._shared]
        self.file = project.file_named(f"{MODULE}.py")
        if self.file is None and len(members) > 1 and may_share:
            packages = [home for home in map(project.package_around, members) if home]
            folders = packages[:1] or [path.parent for path in members]
            self.file = Path(commonpath(folders), f"{MODULE}.py")
        if self.file:  # Once it is installed, a package has no files outside itself.
            homes = (None, project.package_around(self.file))
            members = [one for one in members if project.package_around(one) in homes]
        self._members = set(members)

    def _wanted(self, path: Path, era: Era) -> dict[str, Sign | None]:
        proof, coarse = self.proof, self._coarse[era]
        if proof and path in proof.reached:
            unproven = [s for s in self._project.program_at(path) if s.path not in proof.reached]
            wanted = {name: coarse.get(name) for name in proof.for_the_process}
            wanted |= needed(unproven, era)
        else:
            wanted = dict(coarse)
        if self._settings.target == "keras":
            wanted.pop("optimizer_names", None)
        return {} if proof and proof.leaves_nothing else wanted

    def of(self, path: Path) -> Switch:
        return Switch(self._names.get(path, {}), self.file if path in self._members else None)

    @property
    def anywhere(self) -> set[str]:
        """The behaviours that some program of the project, or some model, gets."""
        names = {name for names in self._names.values() for name in names}
        names.update(self.proof.for_models | self.proof.for_layers if self.proof else ())
        return names | implied(names)

    def text_of_file(self, present: set[str]) -> str | None:
        """The shared file, unless `present`, the names that it has, are enough."""
        if self._shared is None or EVERYTHING in present:
            return None
        era, names = self._shared
        if names <= present | implied(present):
            return None
        return _HEADING + "\n\n".join(code_of(present | names, era)) + "\n"
