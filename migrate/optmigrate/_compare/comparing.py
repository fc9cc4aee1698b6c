"""Runs a program on Keras 2 and on Keras 3, and comes to a verdict."""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from optcatalog.eras import Era, era_of_release
from optmigrate._compare.differences import Judge
from optmigrate._compare.report import Comparison, Difference, Verdict
from optmigrate._trial.programs import Program
from optmigrate._trial.running import Trials, trials
from optmigrate._trial.trace import Ending, Trace

_WORST_VARIABLES = 3
_PACKAGE_NAMES = {"keras": "Keras", "tensorflow": "TensorFlow"}
_PATHS_AT_MOST = 3
_GUARDED = "Your files stay as they are; what it sends over the network is really sent."
_UNGUARDED = "It runs in a copy of the project, but a write to anywhere else really happens."
_NOTHING_TO_COMPARE = "On Keras 2, the program makes no update, prediction or export."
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
    unguarded: bool = False


def compare(request: Request, tell: Callable[[str], None]) -> Comparison:
    """`tell` is given a line before each run of the program."""
    if request.era.standalone and not request.old_python:
        reason = (
            f"tf-keras cannot stand for {request.era.title}, whose optimizers, losses and layers "
            f"computed differently. {_USE_OLD_PYTHON}"
        )
        return Comparison(Verdict.NOT_CHECKED, "Keras 2", "Keras 3", reason)
    old = replace(request.program, revision=request.revision)
    new = request.port or request.program
    with trials([old, new], request.args, request.steps, unguarded=request.unguarded) as runs:
        return _Comparer(request, old, new, runs, tell).run()


class _Comparer:
    def __init__(
        self,
        request: Request,
        old: Program,
        new: Program,
        runs: Trials,
        tell: Callable[[str], None],
    ) -> None:
        self._request, self._runs, self._tell = request, runs, tell
        self._old, self._new = old, new
        self._is_unchanged = False

    def run(self) -> Comparison:
        self._tell(
            "the program runs twice, and a third time if the two differ. "
            + (_UNGUARDED if self._request.unguarded else _GUARDED)
        )
        with self._runs.waiting(self._new, sys.executable) as new_side:
            old = self._run_reference(f"running {self._old} on Keras 2")
            era = self._era(old)
            how = "" if self._request.port else f" under `run`, as {era.spelling}"
            found = Comparison(
                Verdict.NOT_CHECKED,
                f"{self._old} on {_release(old, 'Keras 2')}",
                f"{self._new} on Keras 3{how}",
            )
            if not (old.step_count or old.predictions or old.exports):
                reason = self._fault_of(old) or _NOTHING_TO_COMPARE
                return replace(found, reason=reason, tracebacks=_tracebacks(old=old))
            self._tell(f"running {found.new}")
            options = ["--from", era.spelling]
            if self._request.allow_code:
                options.append("--allow-code")
            new = new_side.run(old, run_options=None if self._request.port else options)
        found = replace(found, tracebacks=_tracebacks(old=old, new=new))
        if stopped := _stopped(new):
            return replace(found, reason=stopped)
        return self._judge(found, old, new)

    def _run_reference(self, line: str, again: Trace | None = None) -> Trace:
        self._tell(line)
        python = self._request.old_python
        release = self._request.era.spelling
        with self._runs.waiting(
            self._old, python or sys.executable, release=release, on_tf_keras=not python
        ) as side:
            self._is_unchanged = not side.plan.replaced
            return side.run(again, nudge=again is not None)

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
            found,
            steps=len(measured.steps),
            notes=(*self._notes(old, new), *judge.notes),
            covered=judge.covered(),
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
        if doubt := self._doubt(judge, old, new):
            return replace(found, reason=doubt)
        return replace(found, verdict=Verdict.SAME)

    def _without_noise(
        self, judge: Judge, old: Trace
    ) -> tuple[list[Difference], Difference | None]:
        """The differences that rounding does not explain, and where the reference parts from
        itself, if it does. Both come from a rerun on weights whose last bits are changed."""
        again = self._run_reference("they differ; running Keras 2 again to see if it repeats", old)
        rerun = Judge(old, again)
        noise = rerun.gradient_noise()
        return judge.differences(noise), next(iter(rerun.differences(noise)), None)

    def _fault_of(self, old: Trace) -> str | None:
        if old.ending is Ending.UNSUPPORTED:
            return f"The program cannot be followed on Keras 2: {old.detail}."
        if old.ending is not Ending.CRASHED:
            return None
        if reason := _stopped(old):
            return reason
        if self._request.old_python:
            return "The program crashes on Keras 2."
        return f"The program crashes on tf-keras. {_USE_OLD_PYTHON}"

    def _doubt(self, judge: Judge, old: Trace, new: Trace) -> str | None:
        """Why there is no verdict although no difference was found, if so."""
        # A program may need the training that was skipped. It then ends alike on both sides.
        is_ours = any(stretch.skipped for stretch in old.stretches) and not old.stopped_writes
        if (fault := self._fault_of(old)) and not (old.has_crashed and is_ours):
            return fault
        if new.ending is Ending.UNSUPPORTED:
            return f"The program cannot be followed on Keras 3: {new.detail}."
        if step := judge.measured.first_not_finite:
            return f"On Keras 2, the weights become NaN or infinite at step {step}."
        if old.step_count and not judge.measured.moved_in_old:
            return "No update moves a variable on Keras 2."
        covered = judge.covered()
        if not (covered.updates or covered.predictions or covered.exports):
            return "Keras 3 makes none of the predictions or exports that Keras 2 makes."
        return None

    def _notes(self, old: Trace, new: Trace) -> list[str]:
        notes = []
        if excused := [event["place"] for event in old.fields_of("excused")]:
            notes.append(
                f"These asserts need more training, and were passed over: {_some(excused)}."
            )
        if old.failed_tests:
            notes.append(f"These tests fail on Keras 2: {_some(list(old.failed_tests))}.")
        if self._old.is_notebook or self._new.is_notebook:
            notes.append("A notebook's shell commands and magics are not run.")
        if self._old.revision and self._is_unchanged:
            notes.append(f"No tracked file has changed since {self._old.revision}.")
        if stopped := [*old.stopped_writes, *new.stopped_writes]:
            notes.append(f"These writes were stopped: {_some(stopped)}.")
        if diverted := [*old.diverted, *new.diverted]:
            notes.append(f"Changes outside the project were discarded: {_some(diverted)}.")
        return notes


def _stopped(trace: Trace) -> str | None:
    """The reason for no verdict, if the program may have crashed on a write that was stopped."""
    if trace.ending is not Ending.CRASHED or not trace.stopped_writes:
        return None
    return (
        f"The program crashed after a write was stopped: {_some(trace.stopped_writes)}. "
        "Let it write to a relative path inside the project."
    )


def _some(paths: Sequence[str]) -> str:
    paths = list(dict.fromkeys(paths))
    more = f"; and {len(paths) - _PATHS_AT_MOST} more" if paths[_PATHS_AT_MOST:] else ""
    return "; ".join(paths[:_PATHS_AT_MOST]) + more


def _release(trace: Trace, otherwise: str) -> str:
    if trace.release is None:
        return otherwise
    package, version = trace.release
    return f"{_PACKAGE_NAMES.get(package, package)} {version}"


def _tracebacks(**traces: Trace) -> dict[str, str]:
    return {side: t.detail for side, t in traces.items() if t.ending is Ending.CRASHED}
