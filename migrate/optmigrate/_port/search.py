"""Finds the least of Keras 2 with which the ported program is still the same."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from optcatalog.api import rows_of
from optcatalog.api.rows import Behaviour
from optcatalog.eras import Era
from optmigrate._codemod.api.needs import EVERYTHING, implied
from optmigrate._compare.report import Comparison
from optmigrate._port.attempts import Attempt, Attempts
from optmigrate._port.suspects import UNSEEN, in_order, likely
from optmigrate._project.settings import Proof
from optmigrate._trial.trace import Trace

MODELS, OPTIMIZERS = "keras2_model", "optimizers"
_KINDS_OF_ROWS = ("old_names", "old_members", "old_arguments")
_FEW = 4


@dataclass
class Found:
    best: Attempt
    without: dict[str, Comparison] = field(default_factory=dict)
    """For each thing that is left, a run that lacked it."""
    unseen: dict[str, str] = field(default_factory=dict)
    """The behaviours that stay since no run can rule them out, with the reason."""


def search(attempts: Attempts, bare: Proof, era: Era, traces: Sequence[Trace]) -> Found:
    """From the least to the most: nothing, a class for each model, a switch, everything."""
    signed, rows = _signed(attempts, bare), rows_of(Behaviour, era)
    unseen = {
        name: why
        for name, (why, can_matter) in UNSEEN.items()
        if name in signed | implied(signed) and any(map(can_matter, traces))
    }
    start = replace(bare, for_the_process=frozenset(unseen))
    found = Found(attempts.attempt(start, _with(unseen)), unseen=unseen)
    per_model = frozenset(row.name for row in rows if row.per_model)
    if found.best.differs and not unseen and _may_be_enough(per_model, found.best.last):
        failure = found.best.last
        tried = attempts.attempt(replace(bare, for_models=per_model), "with `keras2_model`")
        if tried.ok:
            found.best, found.without[MODELS] = tried, failure
    if found.best.differs:
        every = {*_KINDS_OF_ROWS, *(row.name for row in rows)}
        _add_behaviours(attempts, found, signed & every, every)
        _try_classes(attempts, found, rows)
    if found.best.ok and found.best.proof:
        stock = replace(found.best.proof, stock_optimizers=True)
        if (tried := attempts.attempt(stock, "with more of Keras 3's optimizers")).ok:
            found.best = tried
        only_stock = attempts.attempt(found.best.proof, "with Keras 3's optimizers", target="keras")
        if only_stock.comparisons is not found.best.comparisons:
            found.without[OPTIMIZERS] = only_stock.last
    return found


def _try_classes(attempts: Attempts, found: Found, rows: Sequence[Behaviour]) -> None:
    """Classes for single layers and models, if they can stand for all that is switched on."""
    proof = found.best.proof
    if not (proof and found.best.ok) or found.unseen:
        return
    needed = proof.for_the_process
    for_layers = needed & {row.name for row in rows if row.per_layer}
    for_models = needed & {row.name for row in rows if row.per_model}
    if for_layers | for_models == needed:
        terms = replace(
            proof, for_the_process=frozenset(), for_layers=for_layers, for_models=for_models
        )
        if (tried := attempts.attempt(terms, "with classes in place of the switch")).ok:
            found.best = tried
            if for_models:
                found.without[MODELS] = found.without[min(for_models)]


def _may_be_enough(per_model: frozenset[str], failure: Comparison) -> bool:
    return not per_model.isdisjoint(likely(failure))


def on_other_backend(attempts: Attempts, moved: Attempt, era: Era) -> Found:
    """Adds the behaviours that only this backend needs, if the program runs there and differs."""
    found = Found(moved)
    if moved.proof and moved.differs and "new" not in moved.last.tracebacks:
        portable = {row.name for row in rows_of(Behaviour, era) if not row.tensorflow_only}
        signed = _signed(attempts, moved.proof) & portable
        _add_behaviours(attempts, found, signed, signed, moved.proof.backend)
    return found if found.best.ok else Found(moved)


def _signed(attempts: Attempts, proof: Proof) -> set[str]:
    """The behaviours that `rewrite` alone would switch on."""
    safe = (one.switched_on for one in attempts.rewritten(None) if one.path in proof.reached)
    return {name for names in safe for name in names}


def _add_behaviours(
    attempts: Attempts, found: Found, signed: set[str], every: set[str], backend: str = "tensorflow"
) -> None:
    """Finds the shortest start of the list of suspects that mends the program.

    Its last member is needed. That is kept, and the search goes on among those before it.
    """
    start = found.best.proof
    assert start

    def attempt(names: Sequence[str]) -> Attempt:
        kept = start.for_the_process.union(found.without, names)
        return attempts.attempt(replace(start, for_the_process=kept), _with(kept), backend)

    def likeliest_first(names: Collection[str], failure: Attempt) -> list[str]:
        """What has no sign comes last, since only a library may need it."""
        groups = signed.intersection(names), set(names) - signed
        return [name for group in groups for name in in_order(group, failure.last)]

    suspects = likeliest_first(every, found.best)
    while found.best.differs:
        low, high, failure = 0, 1, found.best
        while not (tried := attempt(suspects[:high])).ok:
            if high >= len(suspects):
                if backend == "tensorflow":  # `optmigrate.install` needs that backend.
                    found.without = {EVERYTHING: tried.last}
                    found.best = attempt([])
                return
            # The program may have got further, to a failure that has other suspects.
            suspects[high:] = likeliest_first(suspects[high:], tried)
            low, failure = high, tried
            high = min(high * 2 if high < _FEW else len(suspects), len(suspects))
            high = len(signed) if low < len(signed) < high else high
        while high - low > 1:
            middle = (low + high) // 2
            if (tried := attempt(suspects[:middle])).ok:
                high = middle
            else:
                low, failure = middle, tried
        found.without[suspects[high - 1]] = failure.last
        found.best = attempt([])
        suspects = likeliest_first(suspects[: high - 1], found.best)


def _with(names: Collection[str]) -> str:
    if len(names) > _FEW:
        return f"with {len(names)} of Keras 2's behaviours"
    return f"with {', '.join(sorted(names))}" if names else "with nothing switched on"
