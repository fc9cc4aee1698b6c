"""The outcomes as text, JSON, GitHub annotations or a diff."""

import difflib
import json
import os
import re
import shlex
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from optcatalog.eras import era_named
from optmigrate._codemod.one_file import FileOutcome
from optmigrate._codemod.resolve.signs import shown
from optmigrate._codemod.rule import Caveat, Finding, Removal
from optmigrate._codemod.rules import all_rules
from optmigrate._project.era import Basis

_LEVELS = {"edit": "warning", "manual": "error", "note": "notice"}
_SHOWN_DETAILS = {Removal: "These arguments are deleted:", Caveat: "This bears on the results:"}


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def _place(file: str, finding: Finding) -> str:
    cell = f":cell {finding.cell}" if finding.cell else ""
    return f"{file}{cell}:{finding.line}:{finding.column}"


def _eras(outcomes: Sequence[FileOutcome]) -> Counter[tuple[str, str]]:
    """The reasons that cite a place in the code go together, under the first of each era."""
    first: dict[Hashable, tuple[str, str]] = {}
    return Counter(
        first.setdefault((o.era, d.why if d.basis is Basis.PIN else d.basis), (o.era, d.why))
        for o in outcomes
        if o.era and (d := o.chosen_era)
    )


def _era_of(release: str) -> str:
    return release if release == "keras3" else era_named(release).name


def _with_action(outcomes: Sequence[FileOutcome], *actions: str) -> list[tuple[str, Finding]]:
    """The findings, each with the name of its file."""
    files = ((shown(outcome.path), outcome.findings) for outcome in outcomes if outcome.findings)
    return [(file, f) for file, findings in files for f in findings if f.action in actions]


def _grouped(found: Sequence[tuple[str, Finding]], mark: str = "") -> Iterator[str]:
    """Findings that say the same stand once, with all their places."""
    places: dict[tuple[str, str, tuple[str, ...]], list[str]] = {}
    for file, finding in found:
        said = finding.code, finding.message, finding.details
        places.setdefault(said, []).append(_place(file, finding))
    for (code, message, details), (first, *others) in places.items():
        yield f"{first}: {code} {mark}{message}"
        yield from (f"    {detail}" for detail in details)
        if others:
            yield f"    also at {', '.join(others)}"


def as_text(outcomes: Sequence[FileOutcome], *, written: bool, verbose: bool) -> Iterator[str]:
    """What is routine comes first, and what needs a person last, where it is seen."""
    routine = _with_action(outcomes, "edit", "note")
    if verbose:
        yield from (line for one in routine for line in _grouped([one]))
    yield from summary(outcomes, written=written)
    edits = Counter(finding.code for _, finding in routine if finding.action == "edit")
    yield from (f"{n:6}  {code} {all_rules()[code].title}" for code, n in sorted(edits.items()))
    yield from to_be_read(outcomes, with_details=not verbose)


def to_be_read(outcomes: Sequence[FileOutcome], *, with_details: bool = True) -> Iterator[str]:
    """The edits that a person should know of, and then what needs one."""
    routine = _with_action(outcomes, "edit", "note")
    for kind, heading in _SHOWN_DETAILS.items() if with_details else ():
        found = [
            (file, finding._replace(details=details))
            for file, finding in routine
            if (details := tuple(text for text in finding.details if isinstance(text, kind)))
        ]
        yield from ("", heading, *_grouped(found)) if found else ()
    if manual := _with_action(outcomes, "manual"):
        verb = "needs" if len(manual) == 1 else "need"
        yield ""
        yield f"{_count(len(manual), 'place')} {verb} a person; see `optmigrate explain CODE`."
        yield from _grouped(manual, "needs a person: ")


def summary(outcomes: Sequence[FileOutcome], *, written: bool) -> Iterator[str]:
    for (era, why), files in _eras(outcomes).items():
        if era != "keras3":
            yield f"{_count(files, 'file')} read as {era} ({era_named(era).title}): {why}."
        else:
            left = f"{_count(files, 'file')} left alone, as already on Keras 3"
            yield f"{left}: {why}. --from overrides that."
    yield from _doubts(outcomes)
    if needs := " and ".join(sorted({name for outcome in outcomes for name in outcome.needs})):
        yield f"The new code imports {needs}: add `optmigrate` to the project's dependencies."
    changed = sum(outcome.has_edits for outcome in outcomes)
    count = sum(f.action == "edit" for outcome in outcomes for f in outcome.findings)
    edits = f"{_count(count, 'edit')} in {changed} of {_count(len(outcomes), 'file')}"
    if not changed:
        yield f"Nothing to rewrite in {_count(len(outcomes), 'file')}."
    else:
        yield f"Made {edits}." if written else f"{edits}: --verbose explains, --diff shows them."


def _doubts(outcomes: Sequence[FileOutcome]) -> list[str]:
    return list(
        dict.fromkeys(d for o in outcomes if o.era and o.chosen_era for d in o.chosen_era.doubts)
    )


def next_step(
    outcomes: Sequence[FileOutcome], arguments: Sequence[str], *, written: bool
) -> list[str]:
    """`arguments` repeat this run of `rewrite`."""
    again = shlex.join(["optmigrate", "rewrite", "--write", *arguments])
    changed = [outcome for outcome in outcomes if outcome.has_edits]
    if changed and not written:
        return ["", f"Next: {again}"]
    first = [f"Next, when that is done: {again}"] if _with_action(outcomes, "manual") else []
    scripts = [o for o in (*changed, *outcomes) if o.starts_training and o.chosen_era]
    if not (changed and scripts and (chosen_era := scripts[0].chosen_era)):
        return ["", *first] if first else []
    script = scripts[0].path
    in_git = any((folder / ".git").exists() for folder in script.parents)
    words = ["optmigrate", "compare", "--from", chosen_era.era.spelling]
    if chosen_era.era.standalone:  # tf-keras cannot stand for it.
        words += ["--old-python", "OLD_VENV/bin/python"]
    name = shown(script)
    words += ["--rev", "HEAD", name] if in_git else ["--new", name, f"OLD_COPY/{script.name}"]
    return ["", *first, f"{'Then' if first else 'Next'}, to check it: {shlex.join(words)}"]


def as_json(outcomes: Sequence[FileOutcome], *, written: bool) -> str:
    document = {
        "findings": [
            {"path": shown(outcome.path), **finding._asdict()}
            for outcome in outcomes
            for finding in outcome.findings
        ],
        "eras": [
            {"era": _era_of(release), "release": release, "why": why, "files": n}
            for (release, why), n in _eras(outcomes).items()
        ],
        "doubts": _doubts(outcomes),
        "dependencies": ["optmigrate"] if any(outcome.needs for outcome in outcomes) else [],
        "files": len(outcomes),
        "changed": [shown(outcome.path) for outcome in outcomes if outcome.has_edits],
        "written": written,
    }
    return json.dumps(document, indent=2)


def annotations(outcomes: Sequence[FileOutcome]) -> Iterator[str]:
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


def _in_header(name: str) -> bytes:
    """A name with a control character is quoted as in C, which `patch` and `git apply` read."""
    data = os.fsencode(name)
    if name.isprintable():
        return data
    return b'"%s"' % re.sub(rb'[^ -~]|["\\]', lambda found: b"\\%03o" % found[0][0], data)


def diff(outcome: FileOutcome) -> bytes:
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
        labels = [_in_header(f"{side}/{label}" if label[0] != "/" else label) for side in "ab"]
        labels[0] = b"/dev/null" if outcome.is_new else labels[0]
        lines += difflib.diff_bytes(difflib.unified_diff, sides[0], sides[1], labels[0], labels[1])
    return b"".join(
        x if x.endswith(b"\n") else x + b"\n\\ No newline at end of file\n" for x in lines
    )
