"""The work on some of a project's files. Their syntax trees stay in one process throughout."""

import ast
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from optmigrate._codemod.api.needs import trains
from optmigrate._codemod.file_era import era_of_file
from optmigrate._codemod.optimizers.signs.training import Training
from optmigrate._codemod.project import Project
from optmigrate._codemod.resolve.imports import Imports
from optmigrate._codemod.resolve.layout import Interface, Layout
from optmigrate._codemod.resolve.names import Names, interface_of
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.rule import Context, Finding, Rule
from optmigrate._codemod.rules import all_rules, unreadable
from optmigrate._codemod.source.editor import Editor
from optmigrate._codemod.source.module import Module
from optmigrate._codemod.source.notebook import read_source
from optmigrate._codemod.source.script import Source, UnreadableError, parse
from optmigrate._codemod.source.suppressions import Suppressions
from optmigrate._codemod.survey import Survey, survey_of
from optmigrate._project.era import Chosen
from optmigrate._project.pins import Requirements
from optmigrate._project.settings import Settings

T = TypeVar("T")


@dataclass(frozen=True)
class Job:
    path: Path
    rewrite: bool
    """False for a file that is read only for what it says about the project."""
    data: bytes | None = None
    """The content, if it is not to be read from the path."""


@dataclass(frozen=True)
class Outcome:
    path: Path
    findings: Sequence[Finding] = ()
    era: str | None = None
    """What the file was read as, `keras3` included."""
    chosen_era: Chosen | None = None
    starts_training: bool = False
    """Whether a program that trains starts at this file."""
    before: bytes = b""
    after: bytes | None = None
    texts: Sequence[tuple[int | None, str, str]] = ()
    """The cell, old text and new text of each part that changed."""
    needs: frozenset[str] = frozenset()

    @property
    def has_edits(self) -> bool:
        return any(finding.action == "edit" for finding in self.findings)


class Shard:
    """Call `read`, `survey` and `rewrite` in turn, each with what all shards gave before.

    What goes to every shard comes pickled, so that the main process need not do that for each.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._rules = [
            rule
            for code, rule in all_rules().items()
            if rule.guard or not settings.select or code.startswith(settings.select)
            if not code.startswith(settings.ignore)
        ]
        self._requirements = Requirements()
        self._targets: set[Path] = set()
        self._modules: dict[Path, Module] = {}
        self._values: dict[Path, Values] = {}
        self._failed: dict[Path, UnreadableError] = {}

    def _each(self, items: Mapping[Path, T], step: Callable[[Path, T], object]) -> None:
        """One file's failure never stops the others."""
        for path, item in items.items():
            try:
                step(path, item)
            except UnreadableError as error:
                self._failed[path] = error
            except OSError as error:
                self._failed[path] = UnreadableError(f"it cannot be read ({error.strerror})")
            except Exception as error:
                self._failed[path] = UnreadableError(f"optmigrate failed on it ({error!r})")

    def read(self, jobs: Sequence[Job]) -> dict[Path, Interface]:
        interfaces = {}

        def step(path: Path, job: Job) -> None:
            data = path.read_bytes() if job.data is None else job.data
            module = Module(read_source(path.name, data))
            interfaces[path] = interface_of(module)
            self._modules[path] = module

        self._targets.update(job.path for job in jobs if job.rewrite)
        self._each({job.path: job for job in jobs}, step)
        # One that cannot be read still counts as a file of the project, for those that import it.
        empty = interface_of(Module(Source(b"")))
        return {job.path: interfaces.get(job.path, empty) for job in jobs}

    def survey(self, pickled_layout: bytes) -> bytes:
        layout: Layout = pickle.loads(pickled_layout)
        surveys = {}

        def step(path: Path, module: Module) -> None:
            values = Values(Names(path, module, layout))
            surveys[path] = survey_of(values)
            if path in self._targets:
                self._values[path] = values

        self._each(self._modules, step)
        self._layout = layout
        return pickle.dumps(surveys)

    def rewrite(self, pickled_surveys: Sequence[bytes]) -> list[Outcome]:
        surveys: dict[Path, Survey] = {}
        for part in pickled_surveys:
            surveys |= pickle.loads(part)
        project = Project(self._layout, surveys)
        outcomes = []
        self._each(self._values, lambda _, values: outcomes.append(self._rewrite(values, project)))
        if unreadable.RULE in self._rules:
            outcomes += [Outcome(p, [unreadable.finding(e)]) for p, e in self._failed.items()]
        return outcomes

    def _rewrite(self, values: Values, project: Project) -> Outcome:
        path, settings = values.names.path, self._settings
        evidence = project.evidence(path)
        chosen_era, on_keras3 = era_of_file(
            values.names, evidence, project, self._requirements, settings.era
        )
        names, module = values.names, values.module
        editor, suppressions = Editor(module), Suppressions(module)
        imports = Imports(editor, names, suppressions.has_comment)
        ctx = Context(
            *(values, names, module, evidence, chosen_era, settings.target),
            editor=editor,
            imports=imports,
            suppressions=suppressions,
            on_keras3=on_keras3,
            claimed=set(),
            code="",
            findings=[],
        )
        uses_keras = evidence.find(Training.KERAS)
        rules = [rule for rule in self._rules if rule.after_porting or not on_keras3]
        findings = _check(ctx, [rule for rule in rules if uses_keras or not rule.needs_keras])
        era = "keras3" if on_keras3 else chosen_era.era.spelling if findings else None
        starts_training = path.name != "__init__.py" and trains(evidence.program)
        outcome = Outcome(path, findings, era, chosen_era, starts_training=starts_training)
        if not outcome.has_edits:
            return outcome
        outcome = replace(outcome, needs=frozenset(ctx.imports.needs & {"optcompat", "optmigrate"}))
        if settings.report_only:
            return outcome
        ctx.imports.finish()
        return _with_texts(outcome, values.module.source, ctx.editor.results())


def _check(ctx: Context, rules: Sequence[Rule]) -> list[Finding]:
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


def _with_texts(outcome: Outcome, source: Source, texts: Sequence[str]) -> Outcome:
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
