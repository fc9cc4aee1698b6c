"""What became of a finished run's writes outside its project."""

import os
import re
from pathlib import Path

from optmigrate._trial.isolation.plan import Method, Plan, is_within

_OVERLAY_REFUSES = "Read-only file system|Value too large for defined data type"
_REFUSALS = {
    Method.OVERLAY: _OVERLAY_REFUSES,
    Method.LANDLOCK: "Permission denied",
    Method.SEATBELT: "Operation not permitted",
}
_CACHES = re.compile(r"/(\.keras|\.cache|\.config/matplotlib|\.nv|__pycache__|dev/shm)(/|$)")


def diverted(plan: Plan) -> list[str]:
    """The files outside the project that the program wrote or deleted, and that are no caches."""
    found = []
    for parent, folders, files in os.walk(plan.changes):
        real = parent.removeprefix(plan.changes) or "/"
        if _CACHES.search(real) or any(is_within(real, project) for project in plan.projects):
            folders.clear()
        else:
            found += [Path(real, name) for name in files if not Path(parent, name).is_symlink()]
    return sorted(path for path in map(str, found) if path not in plan.replaced)


def refusals_in(output: str, plan: Plan) -> list[str]:
    """The lines in which a library or a child process reports that a write was stopped."""
    words = _REFUSALS.get(plan.method)
    lines = (line.strip() for line in output.splitlines() if words and re.search(words, line))
    return [line for line in dict.fromkeys(lines) if "/" in line and not _CACHES.search(line)]
