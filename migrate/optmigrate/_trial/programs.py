"""The code that a side runs: a script, a module or a notebook, as it is or at a git revision."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from optmigrate._errors import UsageError
from optmigrate._project.files import is_notebook
from optmigrate._project.notebooks import code_cells, python_of
from optmigrate._project.program import path_of_module

_PRELUDE = """\
import sys as _sys, unittest.mock as _mock
_sys.path.insert(0, {folder!r})
display, get_ipython = print, _mock.MagicMock"""


@dataclass(frozen=True)
class Program:
    target: str
    is_module: bool = False
    first_on_path: str | None = None
    sources: Mapping[str, str] = field(default_factory=dict)
    """The real path of a file of code, and the file whose text runs in its place."""
    revision: str | None = None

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

    def at_revision(self, revision: str, scratch: Path) -> "Program":
        """Only the code is taken from git, since data is seldom in it."""
        near = Path.cwd() if self.is_module else Path(self.target).resolve().parent
        root = Path(os.fsdecode(_git(near, "rev-parse", "--show-toplevel").rstrip(b"\r\n")))
        wanted = ("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        commit = _git(root, *wanted).decode().strip()
        if not self.is_module:
            inside = Path(self.target).resolve().relative_to(root.resolve()).as_posix()
            _git(root, "cat-file", "-e", f"{commit}:{inside}")
        changed = ("diff", "--name-only", "--no-renames", "--diff-filter=a", "-z", commit)
        sources = {}
        for name in map(
            os.fsdecode, _git(root, *changed, "--", "*.py", "*.ipynb").split(b"\0")[:-1]
        ):
            copy = scratch / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(_git(root, "cat-file", "--filters", f"{commit}:{name}"))
            sources[os.path.realpath(root / name)] = str(copy)
        return replace(self, sources=sources, revision=revision)

    def as_script(self, script: Path) -> "Program":
        """A notebook's cells are written to `script`."""
        if not self.is_notebook:
            return self
        real = os.path.realpath(self.target)
        cells = code_cells(Path(self.sources.get(real, real)), str(self))
        prelude = _PRELUDE.format(folder=os.path.dirname(real))
        script.write_text("\n\n".join([prelude, *map(python_of, cells)]) + "\n", "utf-8")
        return replace(self, sources={**self.sources, real: str(script)})


def _git(folder: Path, *args: str) -> bytes:
    remedy = "--rev needs a commit of the program's git repository. Without one, use --new."
    try:
        done = subprocess.run(["git", *args], cwd=folder, capture_output=True)
    except OSError as error:
        raise UsageError(f"git could not be started: {error.strerror}.", remedy) from error
    if done.returncode:
        raise UsageError(f"git says: {done.stderr.decode(errors='replace').strip()}", remedy)
    return done.stdout
