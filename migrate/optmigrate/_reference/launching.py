"""Start a job in another process: in our own Python, or in the user's old one."""

import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from optmigrate import _interpreter
from optmigrate._reference.portable import start
from optmigrate._reference.portable.job import Job


@contextmanager
def started(
    python: str, job: Job, *, env: Mapping[str, str], through: Sequence[str] = ()
) -> Iterator["subprocess.Popen[bytes]"]:
    """Yield the process, whose input is a pipe. On leaving, end it and all that it has started.

    `through` is a command, such as a sandbox, that is given the Python's command line.
    """
    Path(job.folder).mkdir(exist_ok=True)
    job.write()
    script, args = Path(start.__file__), [job.module, job.folder]
    env = {"KERAS_BACKEND": "tensorflow", **env}
    with _interpreter.started(
        python, script, args, log=output_of(job), env=env, through=through
    ) as process:
        yield process


def output_of(job: Job) -> Path:
    """The file with all that the job's process has printed."""
    return Path(job.folder, "output.txt")
