"""`python launcher.py PLAN COMMAND...` isolates itself as planned, and becomes the command."""

import os
import shutil
import sys

from optmigrate._trial.isolation import copying, linux, overlay
from optmigrate._trial.isolation.plan import Method, Plan, is_within

_SHARED_MEMORY = "/dev/shm"
"""Python's `multiprocessing` makes its locks there, even for a pool of threads."""
_SEATBELT_PROFILE = """(version 1) (allow default) (deny file-write*)
(allow file-write* (subpath (param "OWN")) (subpath (param "COPY")) (subpath "/dev"))"""


def isolate(plan: Plan) -> list[str]:
    """Returns the words that must go before the command."""
    if plan.method is Method.OVERLAY:
        overlay.enter(plan)
    else:
        copying.enter(plan)
    if plan.method is Method.LANDLOCK:
        _confine(plan)
    _replace_files(plan)
    os.environ["TMPDIR"] = os.path.join(plan.folder, "tmp")
    os.mkdir(os.environ["TMPDIR"])
    if plan.method is not Method.SEATBELT:
        return []
    folders = ["-D", f"OWN={plan.folder}", "-D", f"COPY={plan.changes}"]
    return ["/usr/bin/sandbox-exec", *folders, "-p", _SEATBELT_PROFILE]


def _confine(plan: Plan) -> None:
    if any(is_within(project, _SHARED_MEMORY) for project in plan.projects):
        raise OSError(f"it cannot protect a project in {_SHARED_MEMORY}")
    rights = dict.fromkeys(("/dev", "/proc"), linux.WRITE_TO_FILES)
    rights |= dict.fromkeys((plan.folder, plan.changes, _SHARED_MEMORY), linux.CHANGE_ANYTHING)
    linux.allow_only({folder: rights[folder] for folder in filter(os.path.isdir, rights)})


def _replace_files(plan: Plan) -> None:
    # Files are hidden first: a folder `settings/` may have taken the place of a file `settings`.
    for file, source in sorted(plan.replaced.items(), key=lambda pair: pair[1] is not None):
        place = plan.copy + file
        if not is_within(os.path.realpath(os.path.dirname(place)), plan.copy or "/"):
            raise OSError(f"{file} lies behind a link that leads out of the project's copy")
        if os.path.isdir(place) and not os.path.islink(place):
            shutil.rmtree(place)
        elif os.path.lexists(place):
            os.unlink(place)
        if source:
            os.makedirs(os.path.dirname(place), exist_ok=True)
            shutil.copy(source, place, follow_symlinks=False)


if __name__ == "__main__":
    try:
        command = [*isolate(Plan.read(sys.argv[1])), *sys.argv[2:]]
        os.execv(command[0], command)
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}" if error.filename else str(error))
