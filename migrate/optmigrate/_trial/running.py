"""Starts a program in its isolation, and collects its record."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from optmigrate._reference.launching import output_of, started
from optmigrate._trial.isolation import scratch, writes
from optmigrate._trial.isolation.choosing import check_platform, launching, plan_for
from optmigrate._trial.isolation.copying import as_seen
from optmigrate._trial.isolation.plan import Method, Plan
from optmigrate._trial.programs import Program
from optmigrate._trial.side.job import Job
from optmigrate._trial.trace import Trace

# What the user has set stays. A GPU's sums do not repeat, and its float32 is often TF32.
_UNLESS_SET = {"CUDA_VISIBLE_DEVICES": "-1", "NVIDIA_TF32_OVERRIDE": "0", "PYTHONHASHSEED": "0"}
_ALWAYS = {"MPLBACKEND": "Agg", "TF_CPP_MIN_LOG_LEVEL": "2", "PYTHONDONTWRITEBYTECODE": "1"}
_BYTES_OF_OUTPUT = 2**20


@dataclass(frozen=True)
class Side:
    """A process that imports TensorFlow and then waits, so that two can start up at once."""

    process: "subprocess.Popen[bytes]"
    job: Job
    plan: Plan

    def run(
        self,
        follow: Trace | None = None,
        *,
        nudge: bool = False,
        run_options: Sequence[str] | None = None,
    ) -> Trace:
        """With `run_options`, the program starts through `optmigrate run`."""
        options = None if run_options is None else list(run_options)
        folder = str(follow.folder) if follow else None
        replace(self.job, follow=folder, nudge=nudge, run_options=options).write()
        assert self.process.stdin
        with suppress(BrokenPipeError):  # It has crashed, and its output says why.
            self.process.stdin.write(b"\n")
        trace = Trace(Path(self.job.folder), self.process.wait(), output_of(self.job))
        trace.detail = trace.detail.replace(self.plan.changes, "")
        root = self.plan.changes if self.plan.copy else ""
        trace.modules = {Path(e["path"].removeprefix(root)) for e in trace.fields_of("module")}
        trace.diverted = writes.diverted(self.plan)
        if not trace.stopped_writes:
            trace.stopped_writes = writes.refusals_in(
                f"{trace.detail}\n{self._output()}", self.plan
            )
        return trace

    def _output(self) -> str:
        with output_of(self.job).open("rb") as stream:
            stream.seek(max(stream.seek(0, os.SEEK_END) - _BYTES_OF_OUTPUT, 0))
            return stream.read().decode(errors="replace").replace(self.plan.changes, "")


class Trials:
    """Runs of programs with the same arguments. Each finds the user's files as they are."""

    def __init__(self, plan: Plan, args: Sequence[str], steps: int) -> None:
        self.method = plan.method
        self._plan, self._args, self._steps = plan, args, steps
        self._count = 0

    @contextmanager
    def waiting(
        self,
        program: Program,
        python: str,
        *,
        release: str | None = None,
        on_tf_keras: bool = False,
        backend: str = "tensorflow",
    ) -> Iterator[Side]:
        """With `release`, the program gets Keras 2: this Python's own, or tf-keras as that one."""
        self._count += 1
        folder = Path(self._plan.folder, str(self._count))
        folder.mkdir()
        plan = replace(self._plan, folder=str(folder), replaced=program.old_files(folder))
        job = Job(
            plan.folder,
            as_seen(plan, program.target),
            [as_seen(plan, arg) for arg in self._args],
            program.is_module,
            self._steps,
            script=program.script_of_notebook(plan.replaced, folder / "notebook.py"),
            first_on_path=program.first_on_path and as_seen(plan, program.first_on_path),
            old_release=release,
            copy=plan.copy,
            is_guarded=plan.method is not Method.UNGUARDED,
            replaced=list(plan.replaced) if plan.copy else [],
        )
        env = {
            **{name: os.environ.get(name, value) for name, value in _UNLESS_SET.items()},
            **_ALWAYS,
            "TF_USE_LEGACY_KERAS": "1" if on_tf_keras else "",
            "KERAS_BACKEND": backend,
        }
        try:
            with started(python, job, env=env, through=launching(plan)) as process:
                yield Side(process, job, plan)
        finally:
            scratch.remove(plan.changes)


@contextmanager
def trials(
    programs: Sequence[Program],
    args: Sequence[str],
    steps: int,
    *,
    unguarded: bool = False,
    more: Sequence[Path] = (),
) -> Iterator[Trials]:
    """Raises UsageError, and runs nothing, if the user's files cannot be protected.

    `more` has further places of the programs' code.
    """
    check_platform()
    with scratch.scratch_folder() as folder:
        code = [place for program in programs for place in program.places] + [*more]
        yield Trials(plan_for(code, args, folder, unguarded=unguarded), args, steps)
