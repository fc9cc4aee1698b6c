"""Runs a program on Keras 2 and on Keras 3, and comes to a verdict."""

import re
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from optcatalog.eras import Era, Family, era_of_release
from optmigrate._compare.differences import Judge
from optmigrate._compare.report import Comparison, Difference, Verdict
from optmigrate._trial.programs import Program
from optmigrate._trial.running import waiting
from optmigrate._trial.side.job import Job
from optmigrate._trial.trace import Ending, Trace

_WORST_VARIABLES = 3
_PACKAGE_NAMES = {"keras": "Keras", "tensorflow": "TensorFlow"}
_USE_OLD_PYTHON = "Give --old-python the interpreter of an environment with the old release."


@dataclass(frozen=True)
class Request:
    program: Program
    args: Sequence[str]
    era: Era
    steps: int
    era_is_stated: bool = True
    """If not, the release that `old_python` turns out to have decides."""
    port: Program | None = None
    """Runs on plain Keras 3. Without one, `program` runs under `optmigrate run`."""
    revision: str | None = None
    """The reference runs `program` as it was then."""
    old_python: str | None = None
    allow_code: bool = False


def compare(request: Request, tell: Callable[[str], None]) -> Comparison:
    """`tell` is given a line before each run of the program."""
    if request.era.standalone and not request.old_python:
        reason = (
            f"tf-keras cannot stand for {request.era.title}, whose optimizers, losses and layers "
            f"computed differently. {_USE_OLD_PYTHON}"
        )
        return Comparison(Verdict.NOT_CHECKED, "Keras 2", "Keras 3", reason)
    with tempfile.TemporaryDirectory(prefix="optmigrate-", ignore_cleanup_errors=True) as scratch:
        return _Trial(request, Path(scratch), tell).run()


class _Trial:
    def __init__(self, request: Request, scratch: Path, tell: Callable[[str], None]) -> None:
        self._request, self._scratch, self._tell = request, scratch, tell
        old = request.program
        if request.revision:
            old = old.at_revision(request.revision, scratch / "revision")
        self._old = old.as_script(scratch / "old_notebook.py")
        self._new = (request.port or request.program).as_script(scratch / "new_notebook.py")
        self._old_python = request.old_python or sys.executable
        self._old_job = replace(
            self._job(self._old, "old"),
            old_release="2.10" if request.era.family is Family.V2 else "2.15",
        )

    def _job(self, program: Program, name: str) -> Job:
        return Job(
            str(self._scratch / name),
            program.target,
            list(self._request.args),
            program.is_module,
            self._request.steps,
            first_on_path=program.first_on_path,
            sources=dict(program.sources),
        )

    def run(self) -> Comparison:
        self._tell(
            "the program runs twice, and a third time if the two differ. What Keras and "
            "TensorFlow save goes to a scratch folder; everything else that it does really happens."
        )
        job = replace(self._job(self._new, "new"), follow=self._old_job.folder)
        with waiting(sys.executable, job, on_tf_keras=False) as new_side:
            old = self._run_reference(self._old_job, f"running {self._old} on Keras 2")
            era = self._era(old)
            how = "" if self._request.port else f" under `run`, as {era.name}"
            found = Comparison(
                Verdict.NOT_CHECKED,
                f"{self._old} on {_release(old, 'Keras 2')}",
                f"{self._new} on Keras 3{how}",
            )
            if not old.step_count:
                reason = self._fault_of(old) or "The program makes no update on Keras 2."
                return replace(found, reason=reason, tracebacks=_tracebacks(old=old))
            self._tell(f"running {found.new}")
            options = ["--allow-code"] if self._request.allow_code else []
            # Without `--from`, `run` finds the same era, and follows a pinned release too.
            if self._request.era_is_stated or era != self._request.era:
                options += ["--from", era.name]
            new = new_side.run(replace(job, run_options=None if self._request.port else options))
        return self._judge(replace(found, tracebacks=_tracebacks(old=old, new=new)), old, new)

    def _run_reference(self, job: Job, line: str) -> Trace:
        self._tell(line)
        with waiting(self._old_python, job, on_tf_keras=not self._request.old_python) as side:
            return side.run(job)

    def _era(self, old: Trace) -> Era:
        request = self._request
        if request.era_is_stated or not old.release or old.release[0] not in _PACKAGE_NAMES:
            return request.era
        version = tuple(map(int, re.findall(r"\d+", old.release[1])[:3]))
        return era_of_release(old.release[0], version) or request.era

    def _judge(self, found: Comparison, old: Trace, new: Trace) -> Comparison:
        judge = Judge(old, new, is_port=self._request.port is not None)
        differences, unsteady = judge.differences({}), None
        if differences:
            differences, unsteady = self._without_noise(judge, old)
        measured = judge.measured
        drifts = {judge.names.get(k, k): d for k, d in measured.drift_by_variable().items() if d}
        worst = sorted(drifts, key=lambda name: -drifts[name])[:_WORST_VARIABLES]
        found = replace(
            found, steps=len(measured.steps), notes=(*self._notes(old, new), *judge.notes)
        )
        if unsteady and not (differences and differences[0].step < unsteady.step):
            reason = (
                "The program does not repeat itself on Keras 2: a second run parts from the first "
                f"at step {unsteady.step} ({unsteady.cause}). Look for what it takes from the "
                "clock, from threads, from the system's randomness or from a file that it wrote."
            )
            return replace(found, reason=reason)
        found = replace(found, drift=tuple(measured.drift), worst={n: drifts[n] for n in worst})
        if differences:
            return replace(found, verdict=Verdict.DIFFERENT, differences=tuple(differences))
        if doubt := self._fault_of(old) or self._doubt(judge, new):
            return replace(found, reason=doubt)
        return replace(found, verdict=Verdict.SAME)

    def _without_noise(
        self, judge: Judge, old: Trace
    ) -> tuple[list[Difference], Difference | None]:
        """The differences that rounding does not explain, and where the reference parts from
        itself, if it does. Both come from a rerun on weights whose last bits are changed."""
        folder = str(self._scratch / "again")
        job = replace(self._old_job, folder=folder, follow=self._old_job.folder, nudge=True)
        again = self._run_reference(job, "they differ; running Keras 2 again to see if it repeats")
        rerun = Judge(old, again)
        noise = rerun.gradient_noise()
        return judge.differences(noise), next(iter(rerun.differences(noise)), None)

    def _fault_of(self, old: Trace) -> str | None:
        if old.ending is Ending.UNSUPPORTED:
            return f"The program cannot be followed on Keras 2: {old.detail}."
        if old.ending is not Ending.CRASHED:
            return None
        if self._request.old_python:
            return "The program crashes on Keras 2."
        return f"The program crashes on tf-keras. {_USE_OLD_PYTHON}"

    def _doubt(self, judge: Judge, new: Trace) -> str | None:
        """Why there is no verdict although no difference was found, if so."""
        if new.ending is Ending.UNSUPPORTED:
            return f"The program cannot be followed on Keras 3: {new.detail}."
        if step := judge.measured.first_not_finite:
            return f"On Keras 2, the weights become NaN or infinite at step {step}."
        if not judge.measured.moved_in_old:
            return "No update moves a variable on Keras 2."
        return None

    def _notes(self, old: Trace, new: Trace) -> list[str]:
        notes = []
        labels = {label for _, label, _ in old.logs}
        if old.ending is Ending.STOPPED and "callbacks" in labels and "epoch" not in labels:
            notes.append("No epoch has ended. Raise --steps to compare what callbacks do then.")
        if skipped := old.skipped_layers | new.skipped_layers:
            notes.append(f"Switched off, and so not compared: {', '.join(sorted(skipped))}.")
        if self._old.is_notebook or self._new.is_notebook:
            notes.append("A notebook's shell commands and magics are not run.")
        if self._old.revision and not self._old.sources:
            notes.append(f"No code has changed since {self._old.revision}.")
        return notes


def _release(trace: Trace, otherwise: str) -> str:
    if trace.release is None:
        return otherwise
    package, version = trace.release
    return f"{_PACKAGE_NAMES.get(package, package)} {version}"


def _tracebacks(**traces: Trace) -> dict[str, str]:
    return {side: t.detail for side, t in traces.items() if t.ending is Ending.CRASHED}
