"""What `port` says at its end."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from optcatalog.api import rows_of
from optcatalog.api.rows import Behaviour
from optmigrate._codemod.api.needs import EVERYTHING
from optmigrate._codemod.one_file import FileOutcome
from optmigrate._codemod.report import to_be_read
from optmigrate._codemod.resolve.signs import cite, shown
from optmigrate._codemod.rule import Finding
from optmigrate._codemod.rules import behaviours, convert_once, one_model, other_backends
from optmigrate._compare.report import Cause, Comparison
from optmigrate._port.porting import Port
from optmigrate._port.search import MODELS, OPTIMIZERS

_PLACES_AT_MOST = 6
Placed = tuple[str, Finding]


def findings(port: Port, outcomes: Sequence[FileOutcome] | None = None) -> list[Placed]:
    """Those on the path that ran come first."""
    ordered = sorted(outcomes or port.found.best.outcomes, key=lambda o: o.path not in port.reached)
    return [(f"{shown(one.path)}:{f.line}", f) for one in ordered for f in one.findings]


def _still_open(port: Port) -> list[FileOutcome]:
    """The outcomes, those that ran first, without the calls for conversions that are done."""
    done = (convert_once.RULE.code, "manual") if port.converted else None
    return [
        replace(one, findings=[f for f in one.findings if (f.code, f.action) != done])
        for one in sorted(port.found.best.outcomes, key=lambda one: one.path not in port.reached)
    ]


def needs_a_person(port: Port) -> bool:
    return any(f.action == "manual" for one in _still_open(port) for f in one.findings)


def lines(port: Port) -> Iterator[str]:
    best = port.found.best
    if left := list(_left(port)) if best.proof else []:
        yield from ("What is left of optmigrate:", *left)
    elif best.proof:
        yield "Nothing of optmigrate is left."
    unreached = [
        shown(one.path)
        for one in best.outcomes
        if one.after is not None and not one.is_new and one.path not in port.reached
    ]
    if unreached and best.proof:
        yield f"No command reached these, so they keep the safe form: {', '.join(unreached)}."
    yield from to_be_read(_still_open(port))
    for why in dict.fromkeys(port.stand_ins):
        yield f"`run` stood for Keras 2, since {why}. --old-python compares with the real release."
    for comparison in best.comparisons:
        yield from _verdict(comparison)
    if port.on_backend and port.on_backend.proof:
        backend = port.on_backend.proof.backend
        for place, finding in findings(port, port.on_backend.outcomes):
            if (finding.code, finding.action) == (other_backends.RULE.code, "note"):
                yield f"{place}: {finding.message}"
        for comparison in port.on_backend.comparisons:
            yield from _verdict(replace(comparison, new=f"{comparison.new} with {backend}"))


def _left(port: Port) -> Iterator[str]:
    found, edits = port.found, [(at, f) for at, f in findings(port) if f.action == "edit"]
    ran = {shown(path) for path in port.reached}
    edits = [(at, f) for at, f in edits if at.rpartition(":")[0] in ran]
    meanings = {row.name: row.description for row in rows_of(Behaviour, port.era)}
    switched = {
        n: s
        for o in found.best.outcomes
        if o.path in port.reached
        for n, s in o.switched_on.items()
    }
    if EVERYTHING in switched:
        switched = {EVERYTHING: switched[EVERYTHING]}
    shown_by_a_run = found.without.keys() | found.unseen.keys() | {EVERYTHING}
    for name in sorted(switched.keys() & shown_by_a_run):
        sign = switched[name]
        what = "`optmigrate.install`" if name == EVERYTHING else f"the switch `{name}`"
        yield (
            f"  {what}"
            + (f", for {cite(sign)}" if sign else "")
            + f". {meanings.get(name, '')}".rstrip()
        )
        if name in found.without:
            yield f"    Without it: {_effect(found.without[name])}"
        else:
            yield f"    It stays, since {found.unseen.get(name, 'no command has ruled it out')}."
    if places := [at for at, finding in edits if finding.code == one_model.RULE.code]:
        yield f"  `keras2_model`, at {_some(places)}."
        yield f"    Without it: {_effect(found.without[MODELS])}"
    ours: dict[str, list[str]] = {}
    for place, finding in edits:
        names_us = "`optcompat." in finding.message or "`optmigrate." in finding.message
        if names_us and finding.code != behaviours.RULE.code:
            ours.setdefault(": ".join([finding.message, *finding.details[:1]]), []).append(place)
    yield from (f"  {_some(places)}: {message}." for message, places in ours.items())
    for name in sorted(found.best.proof.for_layers if found.best.proof else ()):
        yield f"    With Keras 3's own layers: {_effect(found.without[name])}"
    if ours and OPTIMIZERS in found.without:
        yield f"    With Keras 3's own optimizers: {_effect(found.without[OPTIMIZERS])}"
    if others := sorted(switched.keys() - shown_by_a_run):
        names = ", ".join(f"`{name}`" for name in others)
        yield f"  The switches {names}, which no command has ruled out. Give further commands."


def _effect(comparison: Comparison) -> str:
    if not comparison.differences:
        most = max(comparison.drift, default=0)
        return comparison.reason or f"the drift in the updates that were compared is {most:.1e}."
    first = comparison.differences[0]
    text = " ".join(first.detail.splitlines()[:2])
    stopped_at = comparison.covered and comparison.covered.stopped_at
    if first.cause is Cause.CRASH and stopped_at:
        errors = re.findall(
            r"(?m)^[\w.]+(?:Error|Exit)\b.{0,150}", comparison.tracebacks.get("new", "")
        )
        return f"it crashes {stopped_at.partition(', where')[0]}. {''.join(errors[-1:])}"
    drift = f" The drift is {comparison.drift[-1]:.1e}." if comparison.drift else ""
    return text + drift


def _verdict(comparison: Comparison) -> Iterator[str]:
    yield from (f"note: {note}" for note in comparison.notes)
    heading = f"{comparison.new}, against {comparison.old}:"
    if comparison.ok:
        yield f"{heading} the same. {comparison.covered}"
    elif comparison.differences:
        yield from (f"    {line}" for line in comparison.tracebacks.get("new", "").splitlines())
        yield f"{heading} DIFFERENT. {_effect(comparison)}"
    else:
        yield from (f"    {line}" for line in comparison.tracebacks.get("old", "").splitlines())
        yield f"{heading} not checked. {comparison.reason}"


def _some(places: Sequence[str]) -> str:
    more = f" and {len(places) - _PLACES_AT_MOST} more" if places[_PLACES_AT_MOST:] else ""
    return ", ".join(places[:_PLACES_AT_MOST]) + more
