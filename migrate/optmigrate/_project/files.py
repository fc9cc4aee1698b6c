"""Which files to rewrite, and which others to read for what they say about the project."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from pathspec import GitIgnoreSpec

from optmigrate._errors import UsageError

_SUFFIXES = (".py", ".pyw", ".ipynb")
_SKIPPED = {
    *(".git", ".hg", ".svn", ".tox", ".nox", ".eggs", ".venv", ".ipynb_checkpoints"),
    *("__pycache__", "__pypackages__", "node_modules", "site-packages", "dist-packages"),
    "__MACOSX",
}
_ROOT_MARKS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")

Ignores = Sequence[tuple[Path, GitIgnoreSpec]]


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def _is_beyond(folder: Path) -> bool:
    """Whether what is in this folder has nothing to do with the projects below it."""
    return not folder.name or folder.name in _SKIPPED or str(folder) == os.path.expanduser("~")


def ancestors(folder: Path) -> Iterator[Path]:
    """`folder` and those above it that can belong to the same project, nearest first."""
    yield folder
    while not os.path.exists(os.path.join(folder, ".git")) and not _is_beyond(folder.parent):
        folder = folder.parent
        yield folder


@cache
def project_root(folder: Path) -> Path | None:
    """The nearest folder at or above this one that marks a project."""
    marks = (os.path.join(folder, mark) for mark in (*_ROOT_MARKS, ".git"))
    if any(map(os.path.exists, marks)) and folder != Path.home():
        return folder
    return None if _is_beyond(folder.parent) else project_root(folder.parent)


def patterns(folder: Path, lines: Sequence[str]) -> Ignores:
    specs = GitIgnoreSpec([])
    for line in lines:
        try:
            specs += GitIgnoreSpec.from_lines([line])
        except ValueError:  # Git passes over a malformed pattern too.
            continue
    return [(folder, specs)] if specs else []


def _gitignore(folder: Path) -> Ignores:
    lines = []
    for name in (".git/info/exclude", ".gitignore"):
        try:
            lines += (folder / name).read_text("utf-8-sig", "replace").splitlines()
        except OSError:
            continue
    return patterns(folder, lines)


def is_ignored(path: Path, ignores: Ignores, *, folder: bool = False) -> bool:
    for base, spec in reversed(ignores):  # The nearest file has the last word.
        if path.is_relative_to(base):
            name = path.relative_to(base).as_posix()
            verdict = spec.check_file(f"{name}/" if folder else name).include
            if verdict is not None:
                return verdict
    return False


def is_searched(folder: Path) -> bool:
    """False for tools' folders, environments, and what a killed write left behind."""
    is_environment = (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").is_dir()
    return not (is_environment or folder.name in _SKIPPED or folder.name.startswith(".optmigrate-"))


def walk(top: Path, excluded: Ignores) -> Iterator[Path]:
    above = list(ancestors(top))
    inherited: Ignores = []
    if (above[-1] / ".git").exists():
        inherited = [entry for place in reversed(above[1:]) for entry in _gitignore(place)]
        if is_ignored(top, inherited, folder=True):  # Asked for by name, so it is wanted.
            inherited = []
    pending = [(top, inherited)]
    while pending:
        folder, ignores = pending.pop()
        ignores = [*ignores, *_gitignore(folder)]
        try:
            entries = list(os.scandir(folder))
        except OSError as error:
            raise UsageError(
                f"{folder} cannot be listed: {error.strerror}.",
                "Change its permissions, or add it to `exclude` in [tool.optmigrate].",
            ) from error
        for entry in entries:
            inner = entry.is_dir(follow_symlinks=False)
            if not inner and not (entry.name.lower().endswith(_SUFFIXES) and entry.is_file()):
                continue
            if entry.name.startswith("._"):  # macOS puts a file's attributes beside it so.
                continue
            path = Path(entry.path)
            if any(is_ignored(path, rules, folder=inner) for rules in (ignores, excluded)):
                continue
            if not inner:
                if not entry.is_symlink():
                    yield path
                elif path.resolve().is_relative_to(top):
                    yield path.resolve()
            elif is_searched(path):
                pending.append((path, ignores))


def find_targets(paths: Sequence[Path], excluded: Ignores) -> list[Path]:
    """A file that is named is taken even if Git ignores it, but not if the settings exclude it."""
    found: set[Path] = set()
    for path in paths:
        if path.is_dir():
            found.update(walk(path.resolve(), excluded))
        elif not path.is_file():
            raise UsageError(
                f"{path} is not a file or a folder.",
                "Give Python files, notebooks, folders, or - for standard input.",
            )
        elif not is_ignored(path.resolve(), excluded):
            found.add(path.resolve())
    return sorted(found)


def find_context(roots: Iterable[Path], excluded: Ignores) -> set[Path]:
    """The files of whole projects, so that one file gets the edits it would get among all."""
    return {path for root in roots for path in walk(root, excluded) if not is_notebook(path)}
