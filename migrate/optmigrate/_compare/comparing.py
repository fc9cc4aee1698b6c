"""Runs a program on Keras 2 and on Keras 3, and comes to a verdict."""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from optcatalog.eras import Era, era_of_release
from optmigrate._compare.differences import Judge
from optmigrate._compare.report import Cause, Comparison, Difference, Verdict
from optmigrate._trial.programs import Program
from optmigrate._trial.running import Side, Trials, trials
from optmigrate._trial.trace import Ending, Trace

_WORST_VARIABLES = 3
_PACKAGE_NAMES = {"keras": "Keras", "tensorflow": "TensorFlow"}
_PATHS_AT_MOST = 3
GUARDED = "Your files stay as they are; what it sends over the network is really sent."
UNGUARDED = "It runs in a copy of the project, but a write to anywhere else really happens."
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
        tell(
            "the program runs twice, and a third time if the two differ. "
            + (UNGUARDED if request.unguarded else GUARDED)
        )
        with runs.waiting(new, sys.executable) as side:
            return Reference(request, runs, tell).judge(side, request.port)


class Reference:
    """A run of the old program, for new ones to be judged against."""

    def __init__(
        self,
        request: Request,
        runs: Trials,
        tell: Callable[[str], None],
        *,
        under_run: bool = False,
    ) -> None:
        """With `under_run`, `optmigrate run` stands for Keras 2."""
        self._request, self._runs, self._tell = request, runs, tell
        self._old = replace(request.program, revision=request.revision)
        self._under_run = under_run
        self._is_unchanged = False
        self._rerun: Judge | None = None
        self.trace = self._run(
            f"running {self._old} {'under `run`' if under_run else 'on Keras 2'}"
        )
        self.era = request.era if under_run else self._era(self.trace)
        where = "under `run`" if under_run else f"on {_release(self.trace, 'Keras 2')}"
        self.title = f"{self._old} {where}"

    @property
    def fault(self) -> str | None:
        """Why nothing can be compared with it, if so."""
        old = self.trace
        if not (old.step_count or old.predictions or old.exports):
            return self._fault_of(old) or _NOTHING_TO_COMPARE
        # A program may need the training that was skipped. It then ends alike on both sides.
        is_ours = any(stretch.skipped for stretch in old.stretches) and not old.stopped_writes
        return None if old.has_crashed and is_ours else self._fault_of(old)

    def judge(self, side: Side, port: Program | None, *, searching: bool = False) -> Comparison:
        """Run the waiting side, which has `port`, or else the old program for `optmigrate run`.

        While `searching`, results in another order are a difference, and the reference is rerun
        only where rounding may explain one.
        """
        old = self.trace
        how = "" if port else f" under `run`, as {self.era.spelling}"
        found = Comparison(Verdict.NOT_CHECKED, self.title, f"{port or self._old} on Keras 3{how}")
        if not (old.step_count or old.predictions or old.exports or searching):
            return replace(found, reason=self.fault, tracebacks=_tracebacks(old=old))
        if not searching:
            self._tell(f"running {found.new}")
        new = side.run(old, run_options=None if port else self._options(self.era))
        found = replace(found, tracebacks=_tracebacks(old=old, new=new))
        if stopped := _stopped(new):
            return replace(found, reason=stopped)
        judge = Judge(old, new, is_port=port is not None and not searching)
        return self._verdict(found, judge, new, searching)

    def _options(self, era: Era) -> list[str]:
        return ["--from", era.spelling, *(["--allow-code"] if self._request.allow_code else [])]

    def _run(self, line: str, again: Trace | None = None) -> Trace:
        self._tell(line)
        request = self._request
        if self._under_run:
            waiting = self._runs.waiting(self._old, sys.executable)
        else:
            waiting = self._runs.waiting(
                self._old,
                request.old_python or sys.executable,
                release=request.era.spelling,
                on_tf_keras=not request.old_python,
            )
        with waiting as side:
            self._is_unchanged = not side.plan.replaced
            options = self._options(request.era) if self._under_run else None
            return side.run(again, nudge=again is not None, run_options=options)

    def _era(self, old: Trace) -> Era:
        request = self._request
        if request.era_is_stated or not old.release or old.release[0] not in _PACKAGE_NAMES:
            return request.era
        version = tuple(map(int, re.findall(r"\d+", old.release[1])[:3]))
        return era_of_release(old.release[0], version) or request.era

    def _verdict(self, found: Comparison, judge: Judge, new: Trace, searching: bool) -> Comparison:
        old = self.trace
        differences, unsteady = judge.differences({}), None
        if differences and (not searching or differences[0].cause is Cause.GRADIENTS):
            differences, unsteady = self._without_noise(judge)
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

    def _without_noise(self, judge: Judge) -> tuple[list[Difference], Difference | None]:
        """The differences that rounding does not explain, and where the reference parts from
        itself, if it does. Both come from a rerun on weights whose last bits are changed."""
        if self._rerun is None:
            again = self._run(
                "they differ; running the old program again to see if it repeats", self.trace
            )
            self._rerun = Judge(self.trace, again)
        rerun = self._rerun
        noise = rerun.gradient_noise()
        return judge.differences(noise), next(iter(rerun.differences(noise)), None)

    def _fault_of(self, old: Trace) -> str | None:
        if old.ending is Ending.UNSUPPORTED:
            return f"The program cannot be followed on Keras 2: {old.detail}."
        if old.ending is not Ending.CRASHED:
            return None
        if reason := _stopped(old):
            return reason
        if self._under_run:
            return "The program crashes under `run`."
        if self._request.old_python:
            return "The program crashes on Keras 2."
        return f"The program crashes on tf-keras. {_USE_OLD_PYTHON}"

    def _doubt(self, judge: Judge, old: Trace, new: Trace) -> str | None:
        """Why there is no verdict although no difference was found, if so."""
        if self.fault:
            return self.fault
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
        if self._old.is_notebook:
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
