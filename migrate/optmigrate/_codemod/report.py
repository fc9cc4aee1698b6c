"""The outcomes as text, JSON, GitHub annotations or a diff."""

import difflib
import json
import os
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import asdict

from optcatalog.eras import ERAS
from optmigrate._codemod.resolve.signs import shown
from optmigrate._codemod.rule import Finding
from optmigrate._codemod.shard import Outcome
from optmigrate._project.era import Basis

_LEVELS = {"edit": "warning", "manual": "error", "note": "notice"}


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _place(outcome: Outcome, finding: Finding) -> str:
    cell = f":cell {finding.cell}" if finding.cell else ""
    return f"{shown(outcome.path)}{cell}:{finding.line}:{finding.column}"


def _eras(outcomes: Sequence[Outcome]) -> Counter[tuple[str, str]]:
    """The reasons that cite a place in the code go together, under the first of each era."""
    first: dict[Hashable, tuple[str, str]] = {}
    return Counter(
        first.setdefault((o.era, d.why if d.basis is Basis.PIN else d.basis), (o.era, d.why))
        for o in outcomes
        if o.era and (d := o.dating)
    )


def _dependencies(outcomes: Sequence[Outcome]) -> list[str]:
    """One distribution holds both packages."""
    return ["optmigrate"] if any(outcome.needs for outcome in outcomes) else []


def findings(outcomes: Sequence[Outcome]) -> Iterator[str]:
    for outcome in outcomes:
        for finding in outcome.findings:
            mark = "needs a person: " if finding.action == "manual" else ""
            yield f"{_place(outcome, finding)}: {finding.code} {mark}{finding.message}"
            yield from (f"    {detail}" for detail in finding.details)


def summary(outcomes: Sequence[Outcome], *, written: bool) -> Iterator[str]:
    for (era, why), files in _eras(outcomes).items():
        if era in ERAS:
            yield f"{_count(files, 'file')} read as {era} ({ERAS[era].title}): {why}."
        else:
            left = f"{_count(files, 'file')} left alone, as already on Keras 3"
            yield f"{left}: {why}. --from overrides that."
    if needs := " and ".join(sorted({name for outcome in outcomes for name in outcome.needs})):
        yield f"The new code imports {needs}: add `optmigrate` to the project's dependencies."
    actions = Counter(finding.action for outcome in outcomes for finding in outcome.findings)
    changed = sum(outcome.has_edits for outcome in outcomes)
    edits = f"{_count(actions['edit'], 'edit')} in {changed} of {_count(len(outcomes), 'file')}"
    if not changed:
        yield f"Nothing to rewrite in {_count(len(outcomes), 'file')}."
    else:
        yield f"Made {edits}." if written else f"{edits}: --diff shows them, --write makes them."
    if manual := actions["manual"]:
        verb = "needs" if manual == 1 else "need"
        yield f"{_count(manual, 'place')} {verb} a person; see `optmigrate explain CODE`."


def as_json(outcomes: Sequence[Outcome], *, written: bool) -> str:
    document = {
        "findings": [
            {"path": shown(outcome.path), **asdict(finding)}
            for outcome in outcomes
            for finding in outcome.findings
        ],
        "eras": [{"era": era, "why": why, "files": n} for (era, why), n in _eras(outcomes).items()],
        "dependencies": _dependencies(outcomes),
        "files": len(outcomes),
        "changed": [shown(outcome.path) for outcome in outcomes if outcome.has_edits],
        "written": written,
    }
    return json.dumps(document, indent=2)


def annotations(outcomes: Sequence[Outcome]) -> Iterator[str]:
    def escape(text: str, characters: str = "%\r\n") -> str:
        return re.sub(f"[{characters}]", lambda found: f"%{ord(found.group()):02X}", text)

    for outcome in outcomes:
        file = escape(shown(outcome.path), "%\r\n:,")
        for finding in outcome.findings:
            # A cell's line numbers are not those of the notebook's JSON.
            position = "" if finding.cell else f",line={finding.line},col={finding.column}"
            cell = f"cell {finding.cell}, line {finding.line}: " if finding.cell else ""
            text = escape("\n".join([cell + finding.message, *finding.details]))
            yield f"::{_LEVELS[finding.action]} file={file}{position},title={finding.code}::{text}"


def diff(outcome: Outcome) -> bytes:
    """A script's diff is in its own encoding and line ends, so that `patch` can apply it."""
    name = shown(outcome.path)
    parts = [(name, outcome.before, outcome.after or b"")] if outcome.texts else []
    if any(cell for cell, _, _ in outcome.texts):
        parts = [
            (f"{name}:cell {cell}", *(f"{text}\n".encode(errors="replace") for text in (old, new)))  # type: ignore[misc]
            for cell, old, new in outcome.texts
        ]
    lines: list[bytes] = []
    for label, old, new in parts:
        sides = [re.findall(rb"[^\n]*\n|[^\n]+", side) for side in (old, new)]
        labels = [os.fsencode(f"{side}/{label}" if label[0] != "/" else label) for side in "ab"]
        lines += difflib.diff_bytes(difflib.unified_diff, sides[0], sides[1], labels[0], labels[1])
    return b"".join(
        x if x.endswith(b"\n") else x + b"\n\\ No newline at end of file\n" for x in lines
    )
