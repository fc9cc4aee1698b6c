"""Finds a way to isolate a program that works on this machine, by trying it."""

import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from optmigrate._errors import UsageError
from optmigrate._project.files import project_root
from optmigrate._trial.isolation import launcher, scratch
from optmigrate._trial.isolation.plan import Method, Plan, is_within

_METHODS = {"linux": (Method.OVERLAY, Method.LANDLOCK), "darwin": (Method.SEATBELT,)}
# Attacks the file "$1", and then replaces its folder, which not every overlay is able to.
_PROBE = 'echo changed > "$1"; if rm "$1" && rmdir "${1%/*}"; then mkdir "${1%/*}"; fi'
_LINKS_AT_MOST = 1000


def check_platform() -> None:
    if sys.platform == "win32":
        raise UsageError(
            "Windows offers no way to keep a trial run from changing your files.",
            "Run the command in WSL 2, or on Linux or macOS.",
        )


def launching(plan: Plan) -> list[str]:
    """The words that go before a command to isolate it."""
    return [sys.executable, "-P", "-B", launcher.__file__, plan.write()]


def plan_for(code: Iterable[Path], args: Sequence[str], folder: str, *, unguarded: bool) -> Plan:
    """`code` has the programs' files or folders. The plan is tried out below `folder`."""
    places = [Path.cwd(), *(p if p.is_dir() else p.parent for p in map(Path.resolve, code))]
    projects = {str(one) for place in places for one in (place, project_root(place) or place)}
    paths = [str(Path.home()), *_paths_in(args), *_link_targets(projects)]
    named = {_nearest_folder(path) for path in paths} - {"/"}
    named = {path for path in named if not is_within(path, "/dev")}
    plan = Plan(Method.UNGUARDED, folder, sorted(projects), sorted(named))
    if unguarded:
        return plan
    refusals = []
    for method in _METHODS.get(sys.platform, ()):
        refusal = _refusal(replace(plan, method=method, folder=os.path.join(folder, method)))
        if refusal is None:
            return replace(plan, method=method)
        refusals.append(f"{method}: {refusal}")
    raise UsageError(
        "This machine offers no way to keep a trial run from changing your files, so none was "
        f"made ({'; '.join(refusals) or sys.platform}).",
        "Use a Linux that allows user namespaces, or has Landlock and is 6.2 or later. "
        "On a machine whose files you can afford to lose, give --unguarded.",
    )


def _refusal(plan: Plan) -> str | None:
    """Why the method does not protect a file here, if so."""
    canary = Path(plan.folder + "-canary", "file")
    os.mkdir(plan.folder)
    canary.parent.mkdir()
    canary.write_text("unchanged")
    # An empty project tells as much about a guard, and costs no copy.
    if plan.method is not Method.OVERLAY:
        plan = replace(plan, projects=[], named=[os.getcwd()])
    command = [*launching(plan), "/bin/sh", "-c", _PROBE, "sh", str(canary)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    scratch.remove(plan.changes)
    if not canary.exists() or canary.read_text() != "unchanged":
        return "a write got through"
    return done.stderr.decode(errors="replace").strip() if done.returncode else None


def _paths_in(args: Sequence[str]) -> list[str]:
    return [value for arg in args if os.sep in (value := arg.rpartition("=")[2])]


def _link_targets(projects: Iterable[str]) -> list[str]:
    """Where links such as `checkpoints -> /scratch/me` lead."""
    links = []
    for project in projects:
        with suppress(OSError), os.scandir(project) as entries:
            links += [entry.path for entry in islice(entries, _LINKS_AT_MOST) if entry.is_symlink()]
    return links


def _nearest_folder(path: str) -> str:
    real = Path(os.path.realpath(path))
    return str(next(filter(os.path.isdir, (real, *real.parents))))
