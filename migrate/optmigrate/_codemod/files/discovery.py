"""Which files to rewrite, and which others to read for what they say about the project."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from optmigrate._errors import UsageError

_SUFFIXES = (".py", ".pyw", ".ipynb")
_SKIPPED = {
    *(".git", ".hg", ".svn", ".tox", ".nox", ".eggs", ".venv", ".ipynb_checkpoints"),
    *("__pycache__", "__pypackages__", "node_modules", "site-packages", "dist-packages"),
}
_ROOT_MARKS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")

Ignores = Sequence[tuple[Path, GitIgnoreSpec]]


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def ancestors(folder: Path) -> list[Path]:
    """`folder` and those above it that can belong to the same project, nearest first."""
    found: list[Path] = []
    limits = Path.home(), Path(folder.anchor)
    for place in (folder, *folder.parents):
        outside = place in limits or place.name in _SKIPPED
        if outside and found:
            break
        found.append(place)
        if (place / ".git").exists():
            break
    return found


def project_root(folder: Path) -> Path | None:
    for place in ancestors(folder):
        marks = (os.path.join(place, mark) for mark in (*_ROOT_MARKS, ".git"))
        if any(map(os.path.exists, marks)) and place != Path.home():
            return place
    return None


def patterns(folder: Path, lines: Sequence[str]) -> Ignores:
    specs: list[Any] = []
    for line in lines:
        try:
            specs += GitIgnoreSpec.from_lines([line]).patterns
        except ValueError:  # Git passes over a malformed pattern too.
            continue
    return [(folder, GitIgnoreSpec(specs))] if specs else []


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
            verdict = spec.check_file(path.relative_to(base).as_posix() + "/" * folder).include
            if verdict is not None:
                return verdict
    return False


def _is_environment(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").is_dir()


def walk(top: Path, excluded: Ignores) -> Iterator[Path]:
    above = ancestors(top)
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
            path = Path(entry.path)
            if any(is_ignored(path, rules, folder=inner) for rules in (ignores, excluded)):
                continue
            if not inner:
                if not entry.is_symlink() or path.resolve().is_relative_to(top):
                    yield path.resolve()
            elif not (
                entry.name in _SKIPPED
                or entry.name.startswith(".optmigrate-")  # What a killed write left behind.
                or _is_environment(path)
            ):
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


def find_context(targets: Sequence[Path], excluded: Ignores) -> list[Path]:
    """The rest of the targets' projects, so that one file gets the edits it would get among all."""
    roots = {project_root(folder) for folder in {path.parent for path in targets}}
    found = {path for root in roots if root for path in walk(root, excluded)}
    return sorted(path for path in found - set(targets) if not is_notebook(path))
