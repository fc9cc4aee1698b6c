"""`optmigrate rewrite`."""

import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from optmigrate._cli import console
from optmigrate._errors import UsageError

if TYPE_CHECKING:
    from optmigrate._codemod.shard import Outcome


class Format(StrEnum):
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
    era: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="ERA",
            help="keras2.2, keras2.3, tf2.10 or tf2.15. Default: what the project shows.",
        ),
    ] = None,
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
        Format, typer.Option("--format", "--output-format", help="The form of the report.")
    ] = Format.text,
    json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
    stdin_filename: Annotated[
        Path | None, typer.Option(help="The file that standard input stands for, in its project.")
    ] = None,
) -> None:
    """Rewrite Keras 2 optimizer code for Keras 3. Without --write, only report."""
    from optmigrate._codemod import engine
    from optmigrate._codemod.rules import all_rules
    from optmigrate._codemod.shard import Job
    from optmigrate._codemod.source import writing
    from optmigrate._project.files import find_targets
    from optmigrate._project.settings import load_settings

    form = Format.json if json else form
    piped = Path("-") in paths
    if diff and (write or form is not Format.text):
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
    if piped:
        jobs = [Job(places[0], rewrite=True, data=sys.stdin.buffer.read())]
    else:
        jobs = [Job(path, rewrite=True) for path in find_targets(paths, settings.exclude)]
    outcomes = engine.rewrite(jobs, settings)
    changes = [writing.Change(o.path, o.before, o.after) for o in outcomes if o.after is not None]

    if write and piped:
        _emit(changes[0].after if changes else jobs[0].data or b"")
    elif write:
        writing.write(changes)
    _show(outcomes, form, diff=diff, written=write, aside=diff or (write and piped))
    manual = any(finding.action == "manual" for o in outcomes for finding in o.findings)
    raise typer.Exit(int(manual or (not write and any(o.has_edits for o in outcomes))))


def _emit(data: bytes) -> None:
    """The user's own code goes out byte for byte, except to a terminal."""
    if sys.stdout.isatty():
        console.result(data.decode(errors="replace").replace("\r\n", "\n").removesuffix("\n"))
    else:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


def _show(
    outcomes: "list[Outcome]", form: Format, *, diff: bool, written: bool, aside: bool
) -> None:
    """With `aside`, standard output is for code, and the report goes to standard error."""
    from optmigrate._codemod import report

    say = console.message if aside else console.result
    if diff:
        _emit(b"".join(map(report.diff, outcomes)))
    if form is Format.json:
        say(report.as_json(outcomes, written=written))
        return
    lines = report.annotations(outcomes) if form is Format.github else report.findings(outcomes)
    for line in (*lines, *report.summary(outcomes, written=written)):
        say(line)
