"""Starting a side, and collecting its record."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from optmigrate._reference.launching import output_of, started
from optmigrate._trial.side.job import Job
from optmigrate._trial.trace import Trace

# What the user has set stays. A GPU's sums do not repeat, and its float32 is often TF32.
_UNLESS_SET = {"CUDA_VISIBLE_DEVICES": "-1", "NVIDIA_TF32_OVERRIDE": "0", "PYTHONHASHSEED": "0"}
_ALWAYS = {"MPLBACKEND": "Agg", "TF_CPP_MIN_LOG_LEVEL": "2"}


@dataclass(frozen=True)
class Side:
    """A process that imports TensorFlow and then waits, so that two can start up at once."""

    process: "subprocess.Popen[bytes]"
    folder: Path

    def run(self, job: Job) -> Trace:
        job.write()
        assert self.process.stdin
        with suppress(BrokenPipeError):  # It has crashed, and its output says why.
            self.process.stdin.write(b"\n")
        return Trace(self.folder, self.process.wait(), output_of(job))


@contextmanager
def waiting(python: str, job: Job, *, on_tf_keras: bool) -> Iterator[Side]:
    env = {
        **{name: os.environ.get(name, value) for name, value in _UNLESS_SET.items()},
        **_ALWAYS,
        "TF_USE_LEGACY_KERAS": "1" if on_tf_keras else "",
    }
    with started(python, job, env=env) as process:
        yield Side(process, Path(job.folder))
