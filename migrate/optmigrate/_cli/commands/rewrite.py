"""`optmigrate rewrite`."""

import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from optmigrate._cli import console
from optmigrate._cli import options as shared
from optmigrate._errors import UsageError


class ReportFormat(StrEnum):
    text = "text"
    json = "json"
    github = "github"


def command(
    paths: Annotated[
        list[Path],
        typer.Argument(help="Python files, notebooks, folders, or - for standard input."),
    ],
    diff: Annotated[bool, typer.Option("--diff", help="Show the edits as a diff.")] = False,
    write: Annotated[bool, typer.Option("--write", help="Make the edits.")] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="List each routine edit, with its reasons.")
    ] = False,
    era: shared.Era = None,
    target: Annotated[
        str | None, typer.Option(metavar="T", help="auto (default), keras or compat.")
    ] = None,
    select: Annotated[
        list[str] | None, typer.Option(metavar="CODES", help="Only these rules, such as OM2,OM301.")
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="CODES", help="Not these rules.")
    ] = None,
    form: Annotated[
        ReportFormat, typer.Option("--format", "--output-format", help="The form of the report.")
    ] = ReportFormat.text,
    json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
    stdin_filename: Annotated[
        Path | None, typer.Option(help="The file that standard input stands for, in its project.")
    ] = None,
) -> None:
    """Rewrite a Keras 2 project for Keras 3. Without --write, only report."""
    from optmigrate._codemod import engine, report
    from optmigrate._codemod.rules import all_rules
    from optmigrate._codemod.source import writing
    from optmigrate._project.files import find_targets
    from optmigrate._project.settings import load_settings

    form = ReportFormat.json if json else form
    piped = Path("-") in paths
    if diff and (write or form is not ReportFormat.text):
        raise UsageError("--diff goes with neither --write nor --format.", "Leave one of them out.")
    if piped and len(paths) > 1:
        raise UsageError("Standard input cannot be mixed with paths.", "Run the command twice.")
    places = (
        [(stdin_filename or Path("-")).resolve()] if piped else [path.resolve() for path in paths]
    )
    folder = Path(
        os.path.commonpath([place if place.is_dir() else place.parent for place in places])
    )
    settings = load_settings(
        folder,
        list(all_rules()),
        era=era,
        target=target,
        select=select or (),
        ignore=ignore or (),
        report_only=not (diff or write),
    )
    contents = {places[0]: sys.stdin.buffer.read()} if piped else {}
    outcomes = engine.rewrite(
        [*contents] or find_targets(paths, settings.exclude), settings, contents
    )
    changes = [change for outcome in outcomes if (change := outcome.change)]

    if write and piped:
        console.code(changes[0].after if changes else contents[places[0]])
    elif write:
        writing.write(changes)
    if diff:
        console.code(b"".join(map(report.diff, outcomes)))
    if form is ReportFormat.json:
        lines = report.as_json(outcomes, written=write).split("\n")
    elif form is ReportFormat.github:
        lines = [*report.annotations(outcomes), *report.summary(outcomes, written=write)]
    else:
        given = {"--from": [era], "--target": [target], "--select": select, "--ignore": ignore}
        options = []
        for flag, values in given.items():
            for value in filter(None, values or ()):
                options += [flag, value]
        lines = list(report.as_text(outcomes, written=write, verbose=verbose))
        if not piped:
            lines += report.next_step(outcomes, [*options, *map(str, paths)], written=write)
    # Where standard output is for code, the report goes to standard error.
    say = console.message if diff or (write and piped) else console.line
    for line in lines:
        say(line)
    manual = any(finding.action == "manual" for o in outcomes for finding in o.findings)
    if manual or (not write and any(o.has_edits for o in outcomes)):
        raise typer.Exit(1)
