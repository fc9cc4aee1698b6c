"""`port` from start to end. It writes nothing."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from optcatalog.api import rows_of
from optcatalog.api.rows import Behaviour
from optcatalog.eras import Era
from optmigrate._compare.comparing import Reference, Request
from optmigrate._port.attempts import Attempt, Attempts, Command
from optmigrate._port.search import Found, on_other_backend, search
from optmigrate._project.settings import Proof, Settings
from optmigrate._trial.running import Trials, trials


@dataclass(frozen=True)
class Port:
    found: Found
    era: Era
    reached: frozenset[Path]
    converted: dict[Path, Path]
    """Each new model file, with the scratch file that has its content."""
    runs: int
    stand_ins: Sequence[str]
    """Why `run` stood for Keras 2, for each command where it did."""
    on_backend: Attempt | None = None


@contextmanager
def porting(
    requests: Sequence[Request],
    root: Path,
    files: Sequence[Path],
    settings: Settings,
    backend: str,
    tell: Callable[[str], None],
) -> Iterator[Port]:
    """The converted files last as long as the block."""
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="optmigrate-")))
        commands, stand_ins = [], []
        for request in requests:
            given = [request.program], request.args, request.steps
            runs = stack.enter_context(trials(*given, unguarded=request.unguarded, more=[root]))
            reference, why = _reference(request, runs, tell)
            commands.append(Command(request.program, runs, reference))
            stand_ins += [why] if why else []
        era, traces = commands[0].reference.era, [one.reference.trace for one in commands]
        entries = (one.program.path.resolve() for one in commands)
        reached = frozenset(entries).union(*(trace.modules for trace in traces))
        attempts = Attempts(files, replace(settings, era=era.spelling), commands, scratch, tell)
        # Standalone Keras made every gradient dense, so its own run cannot tell.
        is_sparse = any(trace.facts("gradients") for trace in traces) or era.standalone
        bare = attempts.convert_held_files(Proof(reached, has_sparse_gradients=is_sparse))
        if any(one.reference.fault for one in commands):
            found = Found(attempts.attempt(None, "as `rewrite` leaves it"))
        elif settings.target == "keras":
            found = Found(
                attempts.attempt(replace(bare, leaves_nothing=True), "with nothing of ours")
            )
        else:
            found = search(attempts, bare, era, traces)
        moved = _move(attempts, found, era, backend) if backend != "tensorflow" else None
        yield Port(found, era, reached, attempts.converted, attempts.runs, stand_ins, moved)


def _reference(
    request: Request, runs: Trials, tell: Callable[[str], None]
) -> tuple[Reference, str | None]:
    """Keras 2 if it can run the program; otherwise `run`, and the reason for that."""
    why = f"tf-keras cannot stand for {request.era.title}"
    if request.old_python or not request.era.standalone:
        reference = Reference(request, runs, tell)
        if request.old_python or not (reference.trace.has_crashed and reference.fault):
            return reference, None
        why = f"{request.program} crashes on tf-keras"
    return Reference(request, runs, tell, under_run=True), why


def _move(attempts: Attempts, found: Found, era: Era, backend: str) -> Attempt | None:
    """The run on the other backend. Its edits are taken if they are the same on TensorFlow."""
    proof = found.best.proof
    if proof is None or not found.best.ok:
        return None
    tied = {row.name for row in rows_of(Behaviour, era) if row.tensorflow_only}
    portable = replace(proof, backend=backend, for_the_process=proof.for_the_process - tied)
    there = on_other_backend(attempts, attempts.attempt(portable, f"on {backend}", backend), era)
    moved, portable = there.best, there.best.proof or portable
    for terms in (portable, replace(proof, backend=backend)):
        if (tried := attempts.attempt(terms, "with `keras.ops`, on TensorFlow")).ok:
            found.best, found.without = tried, found.without | there.without
            return moved if terms is portable else attempts.attempt(terms, f"on {backend}", backend)
    return moved
