import json
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from optmigrate._cli import options as shared
from optmigrate._cli.console import line, message, result

if TYPE_CHECKING:
    from optmigrate._compare.report import Comparison
    from optmigrate._trial.programs import Program

# Everything after the script is the script's.
CONTEXT_SETTINGS = {"allow_interspersed_args": False}


def command(
    target: Annotated[
        str, typer.Argument(metavar="SCRIPT", help="Or a notebook. With -m, a module.")
    ],
    args: shared.ScriptArguments = None,
    module: shared.AsModule = False,
    era: shared.Era = None,
    new: Annotated[
        str | None,
        typer.Option(
            metavar="PORT",
            help="Compare with this port on plain Keras 3. With -m, its folder or module.",
        ),
    ] = None,
    revision: Annotated[
        str | None,
        typer.Option(
            "--rev",
            metavar="REVISION",
            help="Compare the code of this git revision with the working tree on plain Keras 3.",
        ),
    ] = None,
    old_python: shared.OldPython = None,
    steps: shared.Steps = 20,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the drift in a .png, .svg or .pdf file."),
    ] = None,
    allow_code: shared.AllowCodeInRun = False,
    unguarded: shared.Unguarded = False,
    as_json: shared.Json = False,
) -> None:
    """Run a program on Keras 2 and on Keras 3, and say where the two part.

    The program runs twice, and a third time if the two differ. Your files stay as they are; what
    it sends over the network is really sent.
    """
    from optmigrate._compare.comparing import Request, compare
    from optmigrate._compare.plot import draw
    from optmigrate._interpreter import find_python
    from optmigrate._plots import check_plot
    from optmigrate._project.era import Basis
    from optmigrate._project.program import era_of_program
    from optmigrate._trial.programs import Program

    program = Program.find(target, module=module)
    if plot:
        check_plot(plot, [program.path])
    chosen = era_of_program(program.path, era)
    if era is None and not old_python:
        message(f"optmigrate: taking it as code for {chosen.era.spelling}: {chosen.why}.")
    for doubt in chosen.doubts:
        message(f"optmigrate: {doubt}")
    request = Request(
        program,
        args or [],
        chosen.era,
        steps,
        era_is_stated=chosen.basis is Basis.STATED,
        port=_port(new, program) if new else (program if revision else None),
        revision=revision,
        old_python=old_python and find_python(old_python),
        allow_code=allow_code,
        unguarded=unguarded,
    )
    found = compare(request, lambda text: message(f"optmigrate: {text}"))
    if as_json:
        result(json.dumps(found.as_json(), indent=2, allow_nan=False))
    else:
        show(found)
    if plot and found.drift:
        draw(plot, found)
    elif plot:
        message(f"optmigrate: there is no drift to draw, so {plot} was not written.")
    if not found.ok:
        raise typer.Exit(1)


def _port(new: str, program: "Program") -> "Program":
    """A folder stands for the program of the same name in it."""
    if not Path(new).is_dir():
        return program.find(new, module=program.is_module and not new.endswith((".py", ".ipynb")))
    if program.is_module:
        return program.find(program.target, module=True, folder=new)
    return program.find(str(Path(new, Path(program.target).name)), module=False)


def show(found: "Comparison") -> None:
    line(f"{found.new}, against {found.old}")
    for side, text in found.tracebacks.items():
        line(f"  On Keras {2 if side == 'old' else 3}:")
        result(textwrap.indent(text, "    "))
    for difference in found.differences:
        heading = f"  step {difference.step:<5}{difference.cause:<19}"
        result(heading + difference.detail.replace("\n", "\n" + " " * len(heading)))
    if found.drift:
        worst = ", ".join(f"{name} {drift:.1e}" for name, drift in found.worst.items())
        line(f"  drift {found.drift[-1]:.1e}" + (f"; worst: {worst}" if worst else ""))
    for note in found.notes:
        line(f"  note: {note}")
    covered = f" {found.covered}" if found.covered else ""
    if found.differences:
        first = found.differences[0]
        line(f"DIFFERENT from step {first.step}; first to part: {first.cause}.{covered}")
    elif found.reason:
        line(f"Not checked. {found.reason}")
    else:
        line(f"The same.{covered}")
