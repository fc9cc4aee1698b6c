import shlex
import shutil
from collections.abc import Sequence
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from optmigrate._cli import options as shared
from optmigrate._cli.console import code, line, message
from optmigrate._errors import UsageError

if TYPE_CHECKING:
    from optmigrate._port.porting import Port

# Everything after the script is the script's.
CONTEXT_SETTINGS = {"allow_interspersed_args": False}
_UNPROVEN = "Nothing was written. `optmigrate rewrite --write` makes the edits without proof."


class Backend(StrEnum):
    tensorflow = "tensorflow"
    jax = "jax"
    torch = "torch"


def command(
    target: Annotated[
        str | None, typer.Argument(metavar="SCRIPT", help="Or a notebook. With -m, a module.")
    ] = None,
    args: shared.ScriptArguments = None,
    module: shared.AsModule = False,
    write: Annotated[bool, typer.Option("--write", help="Make the edits.")] = False,
    era: shared.Era = None,
    old_python: shared.OldPython = None,
    classes: Annotated[
        str | None, typer.Option("--target", metavar="T", help="keras leaves nothing of ours.")
    ] = None,
    backend: Annotated[
        Backend, typer.Option(help="Also move to keras.ops, and compare there.")
    ] = Backend.tensorflow,
    steps: shared.Steps = 20,
    allow_code: shared.AllowCodeInRun = False,
    unguarded: shared.Unguarded = False,
) -> None:
    """Port a Keras 2 project to Keras 3, keep only what its runs need of ours, and prove it.

    The program runs several times. Without --write your files stay as they are; what it sends over
    the network is really sent.
    """
    from optmigrate._codemod.rules import all_rules
    from optmigrate._compare.comparing import GUARDED, UNGUARDED, Request
    from optmigrate._interpreter import find_python
    from optmigrate._port import report
    from optmigrate._port.porting import porting
    from optmigrate._project.era import Basis
    from optmigrate._project.files import find_targets, project_root
    from optmigrate._project.program import era_of_program
    from optmigrate._project.settings import load_settings
    from optmigrate._trial.programs import Program

    if not find_spec(backend):
        raise UsageError(f"{backend} is not installed.", f"Run `pip install {backend}`.")
    folder = Path(target).resolve().parent if target and not module else Path.cwd()
    root = project_root(folder) or (Path.cwd() if folder.is_relative_to(Path.cwd()) else folder)
    settings = load_settings(folder, list(all_rules()), era=era, target=classes)
    given = (
        [["-m"] * module + [target, *(args or [])]]
        if target
        else map(shlex.split, settings.commands)
    )
    commands = [_parsed(words) for words in given]
    if not commands:
        raise UsageError(
            "There is nothing to run.", "Give a script, or `commands` in the settings."
        )
    programs = [Program.find(name, module=is_module) for is_module, name, _ in commands]
    chosen = era_of_program(programs[0].path, era)
    if era is None and not old_python:
        message(f"optmigrate: taking it as code for {chosen.era.spelling}: {chosen.why}.")
    for doubt in chosen.doubts:
        message(f"optmigrate: {doubt}")
    requests = [
        Request(
            program,
            rest,
            chosen.era,
            steps,
            era_is_stated=chosen.basis is Basis.STATED,
            old_python=old_python and find_python(old_python),
            allow_code=allow_code,
            unguarded=unguarded,
        )
        for program, (_, _, rest) in zip(programs, commands, strict=True)
    ]
    message(f"optmigrate: porting {root}. {UNGUARDED if unguarded else GUARDED}")
    files = find_targets([root], settings.exclude)
    with porting(requests, root, files, settings, backend, _tell) as port:
        best = port.found.best
        only_drifts = best.differs and "new" not in best.last.tracebacks
        is_usable = best.ok or (only_drifts and settings.target == "keras")
        said = _deliver(port, root, write=write) if is_usable else [_UNPROVEN]
        for text in (*report.lines(port), *said):
            line(text)
    is_done = best.ok and (port.on_backend or best).ok and not report.needs_a_person(port)
    if not is_done or (not write and any(one.has_edits for one in best.outcomes)):
        raise typer.Exit(1)


def _parsed(words: Sequence[str]) -> tuple[bool, str, Sequence[str]]:
    is_module = words[:1] == ["-m"]
    if not words[is_module:]:
        raise UsageError("A command in the settings is empty.", "Write it as `train.py ARGS`.")
    return is_module, words[is_module], words[is_module + 1 :]


def _tell(text: str) -> None:
    message(f"optmigrate: {text}")


def _deliver(port: "Port", root: Path, *, write: bool) -> list[str]:
    """Write the changes or show them, and return what is to be said of that."""
    from optmigrate._atomic import staged
    from optmigrate._codemod import report
    from optmigrate._codemod.one_file import FileOutcome
    from optmigrate._codemod.resolve.signs import shown
    from optmigrate._codemod.source import writing
    from optmigrate._port import pins

    outcomes, said = list(port.found.best.outcomes), []
    needs_us = any(one.needs for one in outcomes)
    for change, others in pins.changes(root, needs_us=needs_us):
        before = change.before or b""
        outcomes.append(
            FileOutcome(change.path, before=before, after=change.after, texts=[(None, "", "")])
        )
        if others:
            said.append(f"{shown(change.path)} also pins {', '.join(others)}; raise or drop those.")
    changes = [one.change for one in outcomes if one.change]
    names = [shown(path) for path in (*(change.path for change in changes), *port.converted)]
    if needs_us:
        said.append("The new code needs `optmigrate` among the project's dependencies.")
    if not write:
        code(b"".join(map(report.diff, outcomes)))
        return [*said, f"In {port.runs} runs. --write changes: {', '.join(names) or 'nothing'}."]
    for path, content in port.converted.items():
        with staged(path) as scratch:
            shutil.copyfile(content, scratch)
    writing.write(changes)
    return [*said, f"In {port.runs} runs. Written: {', '.join(names) or 'nothing'}."]
