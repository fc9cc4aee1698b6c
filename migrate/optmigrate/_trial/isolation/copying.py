"""Moves this process into a copy of its project. Large files and folders are only linked."""

import os
from collections import deque
from contextlib import suppress
from itertools import islice
from pathlib import Path

from optmigrate._trial.isolation.plan import Plan, is_within
from optmigrate._trial.side.links import LinkedCopy

_FILE_BYTES, _TOTAL_BYTES, _ENTRIES = 2**20, 2**25, 20_000
_NOT_THE_PROGRAM_S = ("/proc", "/sys", "/dev")


def enter(plan: Plan) -> None:
    copy, home = LinkedCopy(plan.changes), os.path.realpath(Path.home())
    folders = [folder for folder in (home, *plan.projects, *plan.named) if os.path.isdir(folder)]
    for folder in folders:
        for above in (*reversed(Path(folder).parents), folder):
            copy.link(str(above))
        copy.own_folder(folder)
    _copy_small_files(copy, [*plan.projects, os.path.join(home, ".keras")], plan)
    for file in plan.replaced:
        copy.own_folder(os.path.dirname(file))
    entries = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    search_path = os.pathsep.join(as_seen(plan, entry) for entry in entries)
    here = plan.copy + os.getcwd()
    os.environ.update(HOME=plan.copy + home, PWD=here, PYTHONPATH=search_path)
    os.chdir(here)


def as_seen(plan: Plan, argument: str) -> str:
    """An argument such as `/a/b` or `--out=/a/b`, with the path that leads into the copy."""
    option, equals, value = argument.rpartition("=")
    if not (plan.copy and os.path.isabs(value)):
        return argument
    real = os.path.join(os.path.realpath(os.path.dirname(value)), os.path.basename(value))
    if not any(is_within(real, folder) for folder in (*plan.projects, *plan.named)):
        return argument
    return option + equals + plan.copy + real


def _copy_small_files(copy: LinkedCopy, folders: list[str], plan: Plan) -> None:
    """The folders nearest to the top come first, so a deep data set uses up only what is left."""
    pending, seen = deque(folders), set()
    bytes_left, entries_left = _TOTAL_BYTES, _ENTRIES
    while pending:
        folder = pending.popleft()
        if folder in seen or not _is_worth_copying(folder, plan):
            continue
        seen.add(folder)
        with suppress(PermissionError, FileNotFoundError), os.scandir(folder) as listing:
            limit = _ENTRIES if folder in folders else max(entries_left, 0) // 2
            entries = list(islice(listing, limit + 1))
            if len(entries) > limit and folder not in folders:
                continue
            entries_left -= len(entries)
            copy.own_folder(folder)
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                elif entry.is_file(follow_symlinks=False):
                    size = entry.stat().st_size
                    # Code finds its neighbours by `realpath(__file__)`, so it is never a link.
                    if entry.name.endswith(".py") or size <= min(_FILE_BYTES, bytes_left):
                        bytes_left -= size
                        copy.own_file(entry.path)


def _is_worth_copying(folder: str, plan: Plan) -> bool:
    if folder in plan.projects:
        return True
    is_environment = any(
        os.path.exists(os.path.join(folder, mark)) for mark in ("pyvenv.cfg", "conda-meta")
    )
    is_ours = folder == os.path.dirname(plan.folder)
    is_git = os.path.basename(folder) == ".git"
    return not (is_environment or is_ours or is_git or folder in _NOT_THE_PROGRAM_S)
