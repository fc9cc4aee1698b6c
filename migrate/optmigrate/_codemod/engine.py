"""Run the rules over a project: read every file, survey each, then rewrite those asked for."""

import ast
import gc
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from optmigrate._codemod.api.needs import EVERYTHING
from optmigrate._codemod.file_era import era_of_file
from optmigrate._codemod.one_file import FileOutcome, rewrite_file
from optmigrate._codemod.optimizers.signs.training import Training
from optmigrate._codemod.project import Project
from optmigrate._codemod.resolve.layout import ModuleInterface, ProjectLayout, neighbours, reachable
from optmigrate._codemod.resolve.names import Names, interface_of
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.rule import Finding, RewriteRule
from optmigrate._codemod.rules import all_rules, behaviours, unreadable
from optmigrate._codemod.source.module import Module
from optmigrate._codemod.source.notebook import read_source
from optmigrate._codemod.source.script import SourceText, UnreadableError
from optmigrate._codemod.survey import survey_of
from optmigrate._codemod.switches import MODULE, Switches
from optmigrate._project.files import find_context, project_root
from optmigrate._project.pins import Requirements
from optmigrate._project.saved_files import forget_folders
from optmigrate._project.settings import Settings

Failures = dict[Path, UnreadableError]


def rewrite(
    targets: Sequence[Path], settings: Settings, contents: Mapping[Path, bytes] | None = None
) -> list[FileOutcome]:
    """What the rules make of each target. Nothing is written.

    `contents` has the bytes of those targets that are not to be read from the disk.
    """
    forget_folders()
    rules, requirements = _selected_rules(settings), Requirements()
    failures: Failures = {}
    wanted = set(targets)
    with _garbage_kept():
        modules, layout = _read_project(targets, settings, contents or {}, failures)
        values, surveys = {}, {}
        for path, module in modules.items():
            with _noting_failure(path, failures):
                values[path] = Values(Names(path, module, layout))
                surveys[path] = survey_of(values[path])
        project = Project(layout, surveys)
        eras, entries = {}, {}
        for path in surveys:
            uses_keras = any(sign.kind is Training.KERAS for sign in project.program_at(path))
            if uses_keras or path in wanted:
                given = project.evidence(path), project, requirements, settings.era
                eras[path] = chosen, on_keras3 = era_of_file(values[path].names, *given)
                if (
                    uses_keras
                    and path.stem != MODULE
                    and (not on_keras3 or _has_switch(modules[path]))
                ):
                    entries[path] = chosen.era
        switches = Switches(project, entries, settings, may_share=not contents)
        outcomes = []
        for path in (path for path in targets if path in surveys and path != switches.file):
            with _noting_failure(path, failures):
                outcomes.append(
                    rewrite_file(values[path], project, rules, eras[path], switches, settings)
                )
        if behaviours.RULE in rules and any(switches.of(path).file for path in targets):
            outcomes += _shared_switch(switches, modules)
    if unreadable.RULE in rules:
        # An unreadable file that a target imports may hold what decides the target's edits.
        named = failures.keys() & reachable(targets, layout.imported)
        outcomes += [FileOutcome(path, [unreadable.finding(failures[path])]) for path in named]
    return sorted(outcomes, key=lambda outcome: outcome.path)


def _has_switch(module: Module) -> bool:
    return MODULE in module.source.text


def _shared_switch(switches: Switches, modules: Mapping[Path, Module]) -> list[FileOutcome]:
    assert switches.file
    old = modules.get(switches.file)
    calls = old.calls("enable") if old else ()
    present = {str(ast.literal_eval(name)) for call in calls for name in call.args}
    text = switches.text_of_file({EVERYTHING} if old and old.calls("install") else present)
    if text is None:
        return []
    finding = Finding(behaviours.RULE.code, "edit", "the entries' one switch stands in this file")
    before = old.source.data if old else b""
    return [
        FileOutcome(
            switches.file,
            [finding],
            before=before,
            is_new=old is None,
            after=text.encode(),
            texts=[(None, before.decode(), text)],
            needs=frozenset({"optcompat"}),
        )
    ]


def _selected_rules(settings: Settings) -> list[RewriteRule]:
    return [
        rule
        for code, rule in all_rules().items()
        if rule.guard or not settings.select or code.startswith(settings.select)
        if not code.startswith(settings.ignore)
    ]


def _read_project(
    targets: Sequence[Path], settings: Settings, contents: Mapping[Path, bytes], failures: Failures
) -> tuple[dict[Path, Module], ProjectLayout]:
    """Parse the targets and the other files of their projects."""
    roots = {folder: project_root(folder) for folder in {path.parent for path in targets}}
    loose = {folder for folder, root in roots.items() if root is None}
    pending = {*targets, *find_context(set(filter(None, roots.values())), settings.exclude)}
    modules: dict[Path, Module] = {}
    interfaces: dict[Path, ModuleInterface] = {}
    while pending:
        imports = defaultdict[Path, set[str]](set)
        for path in sorted(pending):
            with _noting_failure(path, failures):
                data = contents[path] if path in contents else path.read_bytes()
                module = Module(read_source(path.name, data))
                interfaces[path], modules[path] = interface_of(module), module
            if path not in interfaces:  # For the files that import it, it still exists.
                interfaces[path] = interface_of(Module(SourceText(b"")))
            imports[path.parent] |= interfaces[path].imports
        # Outside any project, a script's imports are all that shows what belongs with it.
        beside = (neighbours(folder, imports[folder]) for folder in loose & imports.keys())
        pending = set[Path]().union(*beside) - interfaces.keys()
        loose |= {path.parent for path in pending}
    return modules, ProjectLayout(interfaces)


@contextmanager
def _noting_failure(path: Path, failures: Failures) -> Iterator[None]:
    """One file's failure never stops the others."""
    try:
        yield
    except UnreadableError as error:
        failures[path] = error
    except OSError as error:
        failures[path] = UnreadableError(f"it cannot be read ({error.strerror})")
    except Exception as error:
        failures[path] = UnreadableError(f"optmigrate failed on it ({error!r})")


@contextmanager
def _garbage_kept() -> Iterator[None]:
    """The syntax trees live to the end, and scanning them takes as long as parsing them."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
