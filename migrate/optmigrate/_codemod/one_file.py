"""Run the rules on one file, once its whole project has been surveyed."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from optmigrate._codemod.optimizers.signs.training import Training
from optmigrate._codemod.project import Project
from optmigrate._codemod.resolve.imports import Imports
from optmigrate._codemod.resolve.signs import Sign
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.rule import Context, Finding, RewriteRule
from optmigrate._codemod.source.editor import Editor
from optmigrate._codemod.source.notebook import read_source
from optmigrate._codemod.source.script import SourceText, UnreadableError, parse
from optmigrate._codemod.source.suppressions import Suppressions
from optmigrate._codemod.source.writing import Change
from optmigrate._codemod.switches import Switches
from optmigrate._project.era import Chosen
from optmigrate._project.settings import Settings


@dataclass(frozen=True)
class FileOutcome:
    path: Path
    findings: Sequence[Finding] = ()
    era: str | None = None
    """What the file was read as, `keras3` included."""
    chosen_era: Chosen | None = None
    starts_training: bool = False
    """Whether a program that trains starts at this file."""
    before: bytes = b""
    is_new: bool = False
    switched_on: Mapping[str, Sign | None] = field(default_factory=dict)
    after: bytes | None = None
    texts: Sequence[tuple[int | None, str, str]] = ()
    """The cell, old text and new text of each part that changed."""
    needs: frozenset[str] = frozenset()

    @property
    def change(self) -> Change | None:
        before = None if self.is_new else self.before
        return None if self.after is None else Change(self.path, before, self.after)

    @property
    def has_edits(self) -> bool:
        return any(finding.action == "edit" for finding in self.findings)


def rewrite_file(
    values: Values,
    project: Project,
    rules: Sequence[RewriteRule],
    era: tuple[Chosen, bool],
    switches: Switches,
    settings: Settings,
) -> FileOutcome:
    path = values.names.path
    evidence = project.evidence(path)
    chosen_era, on_keras3 = era
    proof = settings.proof if settings.proof and path in settings.proof.reached else None
    if proof and not project.is_only_run_from(path, proof.reached):
        proof = replace(proof, stock_optimizers=False)
    names, module = values.names, values.module
    editor, suppressions = Editor(module), Suppressions(module)
    imports = Imports(editor, names, suppressions.has_comment)
    ctx = Context(
        *(values, names, module, evidence, chosen_era, settings.target),
        switches=switches,
        proof=proof,
        editor=editor,
        imports=imports,
        suppressions=suppressions,
        on_keras3=on_keras3,
        claimed=set(),
        code="",
        findings=[],
    )
    uses_keras = evidence.find(Training.KERAS)
    rules = [rule for rule in rules if rule.after_porting or not on_keras3]
    findings = _check(ctx, [rule for rule in rules if uses_keras or not rule.needs_keras])
    read_as = "keras3" if on_keras3 else chosen_era.era.spelling if findings else None
    # A scaler has a `fit` too.
    starts_training = path.name != "__init__.py" and any(
        sign.kind is Training.TRAINS and sign.subject != "fit" for sign in evidence.program
    )
    outcome = FileOutcome(path, findings, read_as, chosen_era, starts_training=starts_training)
    outcome = replace(outcome, switched_on=switches.of(path).names)
    if not outcome.has_edits:
        return outcome
    outcome = replace(outcome, needs=frozenset(ctx.imports.needs & {"optcompat", "optmigrate"}))
    if settings.report_only:
        return outcome
    ctx.imports.finish()
    return _with_texts(outcome, values.module.source, ctx.editor.results())


def _check(ctx: Context, rules: Sequence[RewriteRule]) -> list[Finding]:
    """Plan the edits of all rules, and return their findings in the order of the text."""
    claimed: set[ast.AST] = set()
    runs = [(rule, ctx.under(rule.code, claimed)) for rule in rules]
    held = {r.code: why for r, own in runs if r.holds_back and (why := r.holds_back(own))}
    claimed.update([node for rule, own in runs if rule.claims for node in rule.claims(own)])
    for rule, own in runs:
        rule.check(own)
    ctx.imports.settle()
    findings = sorted(
        {finding for _, own in runs for finding in own.findings},
        key=lambda f: (f.cell or 0, f.line, f.column, f.code, f.message, f.details),
    )
    if not held:
        return findings
    # A file that is held back is reported once, at the first edit that it would have had.
    code, (reason, remedy) = min(held.items())
    edits = [finding for finding in findings if finding.action == "edit"]
    return [Finding(code, "manual", reason, (remedy,), f.cell, f.line, f.column) for f in edits[:1]]


def _with_texts(outcome: FileOutcome, source: SourceText, texts: Sequence[str]) -> FileOutcome:
    after = source.encode(texts)
    try:
        rewritten = read_source(outcome.path.name, after)
        parse(rewritten.code)
        intact = len(rewritten.skipped) == len(source.skipped)
    except UnreadableError:
        intact = False
    if not intact:
        raise UnreadableError("the edits that optmigrate made to it would not be valid Python")
    changed = [
        (segment.cell, old, new)
        for segment, new in zip(source.segments, texts, strict=True)
        if (old := source.text[segment.start : segment.end]) != new
    ]
    return replace(outcome, before=source.data, after=after if changed else None, texts=changed)
