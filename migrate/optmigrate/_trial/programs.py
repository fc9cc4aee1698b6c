"""The code that a side runs: a script, a module or a notebook, as it is or at a git revision."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from optmigrate._errors import UsageError
from optmigrate._project.files import is_notebook
from optmigrate._project.notebooks import code_cells, python_of
from optmigrate._project.program import path_of_module
from optmigrate._trial.revisions import files_at, repository_of

_PRELUDE = """\
import unittest.mock as _mock
display, get_ipython = print, _mock.MagicMock"""


@dataclass(frozen=True)
class Program:
    target: str
    is_module: bool = False
    first_on_path: str | None = None
    revision: str | None = None
    """It finds the tracked files as this git revision has them."""
    edited: Mapping[str, str] = field(default_factory=dict)
    """It finds these files, old or new, with the content of those other files."""

    @classmethod
    def find(cls, target: str, *, module: bool, folder: str | None = None) -> "Program":
        """With `folder`, a module is looked for there instead of in the working directory."""
        if not module:
            if not Path(target).is_file():
                what = "is a folder" if Path(target).is_dir() else "does not exist"
                raise UsageError(
                    f"{target} {what}.", "Give a script or a notebook, or -m and a module."
                )
            return cls(target)
        package, place = target.partition(".")[0], os.path.abspath(folder or "")
        is_here = package and PathFinder.find_spec(package, [place])
        if not (is_here or (package and folder is None and find_spec(package))):
            raise UsageError(
                f"No module named {target}.", "Run from the folder that holds it, or install it."
            )
        return cls(target, is_module=True, first_on_path=folder and place)

    @property
    def path(self) -> Path:
        return path_of_module(self.target) if self.is_module else Path(self.target)

    @property
    def is_notebook(self) -> bool:
        return not self.is_module and is_notebook(Path(self.target))

    def __str__(self) -> str:
        place = f" in {os.path.relpath(self.first_on_path)}" if self.first_on_path else ""
        return self.target + place + (f" at {self.revision}" if self.revision else "")

    @property
    def places(self) -> list[Path]:
        """The files and folders that its code is in."""
        places = [self.path, *([Path(self.first_on_path)] if self.first_on_path else [])]
        return [*places, self._repository] if self.revision else places

    @property
    def _repository(self) -> Path:
        return repository_of(Path.cwd() if self.is_module else self.path.resolve().parent)

    def old_files(self, scratch: Path) -> dict[str, str | None]:
        """The files that its revision has otherwise, with their old content below `scratch`."""
        if not self.revision:
            return dict(self.edited)
        needed = None if self.is_module else self.path.resolve()
        return files_at(self.revision, self._repository, scratch / "revision", needed)

    def script_of_notebook(self, old_files: Mapping[str, str | None], script: Path) -> str | None:
        """Write a notebook's cells to `script`. None for any other program."""
        if not self.is_notebook:
            return None
        real = os.path.realpath(self.target)
        cells = code_cells(Path(old_files.get(real) or real), str(self))
        script.write_text("\n\n".join([_PRELUDE, *map(python_of, cells)]) + "\n", "utf-8")
        return str(script)
