"""The files that a git revision has otherwise than the working tree. Nothing in git is written."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from optmigrate._errors import UsageError

_SUBMODULE, _LINK, _EXECUTABLE = "160000", "120000", "100755"
_CODE_AND_SETTINGS = (".py", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".gin")
_FILES_PER_COMMAND = 500


def repository_of(folder: Path) -> Path:
    return Path(_git(folder, "rev-parse", "--show-toplevel").removesuffix("\n")).resolve()


def files_at(
    revision: str, root: Path, scratch: Path, needed: Path | None
) -> dict[str, str | None]:
    """For each file that differs, its old content in `scratch`, or None if it is to be hidden.

    Code and settings that were added since are hidden. Other new files are taken for data.
    """
    wanted = ("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    commit = _git(root, *wanted).strip()
    if needed:
        _git(root, "cat-file", "-e", f"{commit}:{needed.relative_to(root).as_posix()}")
    return dict(_changed(root, commit, scratch))


def _changed(root: Path, commit: str, scratch: Path) -> Iterator[tuple[str, str | None]]:
    # `git diff` would refresh the index, and so write to it.
    listing = _git(root, "diff-index", "--raw", "-z", "--ignore-submodules=all", commit).split("\0")
    rows = {name: head[1:].split() for head, name in zip(listing[::2], listing[1::2], strict=False)}
    hashes = _hashes(root, [name for name in rows if _is_plain_file(root / name)])
    for name, (mode, _, blob, _, status) in rows.items():
        if status == "A":
            if name.endswith(_CODE_AND_SETTINGS):
                yield str(root / name), None
        elif mode != _SUBMODULE and hashes.get(name) != blob:
            content = _git(root, "cat-file", "--filters", f"{commit}:{name}")
            yield str(root / name), _stored(scratch / name, mode, content)
    for row in _git(root, "ls-tree", "-r", "-d", "-z", commit).split("\0")[:-1]:
        head, _, name = row.partition("\t")
        mode, _, pinned = head.split()
        if mode == _SUBMODULE and (root / name / ".git").exists():
            yield from _changed(root / name, pinned, scratch / name)


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _hashes(root: Path, names: list[str]) -> dict[str, str]:
    """`diff-index` also lists a file that was only touched."""
    hashes = []
    for start in range(0, len(names), _FILES_PER_COMMAND):
        hashes += _git(root, "hash-object", "--", *names[start:][:_FILES_PER_COMMAND]).split()
    return dict(zip(names, hashes, strict=True))


def _stored(path: Path, mode: str, content: str) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    if mode == _LINK:
        path.symlink_to(content)
    else:
        path.write_bytes(os.fsencode(content))
        path.chmod(0o755 if mode == _EXECUTABLE else 0o644)
    return str(path)


def _git(folder: Path, *args: str) -> str:
    """The output, decoded as file names are. `os.fsencode` gives back the very bytes."""
    remedy = "--rev needs a commit of the program's git repository. Without one, use --new."
    try:
        done = subprocess.run(["git", *args], cwd=folder, capture_output=True)
    except OSError as error:
        raise UsageError(f"git could not be started: {error.strerror}.", remedy) from error
    if done.returncode:
        raise UsageError(f"git says: {done.stderr.decode(errors='replace').strip()}", remedy)
    return os.fsdecode(done.stdout)
