"""The options that commands share, and how their values are read."""

import inspect
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from optcatalog.eras import HOW_TO_NAME
from optmigrate._errors import UsageError
from optmigrate._saved.options import Options, UsersCode

Model = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="FILE",
        help="For a source without an architecture: its JSON or YAML, or FILE.py:FUNCTION.",
    ),
]
CustomObjects = Annotated[
    list[str] | None,
    typer.Option(
        "--custom-objects",
        metavar="MODULE",
        help="A module or .py file with your layers, losses and optimizers, for Keras 2 or 3. "
        "Can be repeated.",
    ),
]
Optimizer = Annotated[
    str | None, typer.Option("--optimizer", metavar="CLASS", help="The class that was saved.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="A setting, or `iterations`, that the file lacks or has wrong. Can be repeated.",
    ),
]
Names = Annotated[
    Path | None,
    typer.Option(
        "--names", metavar="FILE.json", help="Maps a TF1 checkpoint's names to the model's."
    ),
]
Objects = Annotated[
    list[str] | None,
    typer.Option(
        "--object",
        metavar="NAME",
        help="The model, or the optimizer, to take from a checkpoint of several. Can be repeated.",
    ),
]
WeightsOnly = Annotated[bool, typer.Option("--weights-only", help="Leave the optimizer out.")]
Inference = Annotated[
    bool, typer.Option("--inference", help="Only for predicting, on plain Keras 3 if that can be.")
]
AllowCode = Annotated[
    bool, typer.Option("--allow-code", help="Run the bytecode of the file's Lambda layers.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
ScriptArguments = Annotated[list[str] | None, typer.Argument(help="Passed on to it.")]
AsModule = Annotated[bool, typer.Option("-m", help="Run a module, as python -m does.")]
Era = Annotated[
    str | None,
    typer.Option(
        "--from",
        metavar="ERA",
        help=f"What the code was written for: {HOW_TO_NAME}. Default: what it shows.",
    ),
]


def with_source_options(command: Callable[..., None]) -> Callable[..., None]:
    """Put the options that describe a source in the place of the command's parameter `options`."""
    shared = inspect.signature(_options_from).parameters
    parameters = [
        one.replace(kind=one.KEYWORD_ONLY)
        for own in inspect.signature(command).parameters.values()
        for one in (shared.values() if own.name == "options" else [own])
    ]

    def with_options(**given: Any) -> None:
        command(options=_options_from(**{name: given.pop(name) for name in shared}), **given)

    with_options.__doc__ = command.__doc__
    vars(with_options)["__signature__"] = inspect.Signature(parameters)
    return with_options


def _options_from(
    model: Model = None,
    custom_objects: CustomObjects = None,
    optimizer: Optimizer = None,
    settings: Settings = None,
    names: Names = None,
    objects: Objects = None,
    weights_only: WeightsOnly = False,
    inference: Inference = False,
    allow_code: AllowCode = False,
) -> Options:
    return Options(
        optimizer=optimizer,
        settings=_parse_settings(settings),
        names=_load_names(names),
        objects=objects or (),
        weights_only=weights_only,
        inference=inference,
        allow_code=allow_code,
        code=UsersCode(model, tuple(custom_objects or ())),
    )


def _parse_settings(pairs: Sequence[str] | None) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for pair in pairs or ():
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not (name and equals):
            raise UsageError(f"--set cannot read `{pair}`.", "Write NAME=VALUE.")
        settings[name] = _value({"True": "true", "False": "false", "None": "null"}.get(text, text))
    return settings


def _value(text: str) -> Any:
    for parse in (json.loads, int, float):  # JSON has no `.5` and no `10_000`.
        try:
            return parse(text)
        except (ValueError, RecursionError):
            continue
    return text


def _load_names(path: Path | None) -> dict[str, str]:
    if path is None:
        return {}
    remedy = 'Write a JSON object such as {"net/fc1/W": "dense/kernel"}.'
    try:
        names = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UsageError(f"{path} cannot be read: {error}.", remedy) from error
    if not isinstance(names, dict) or not all(isinstance(name, str) for name in names.values()):
        raise UsageError(f"{path} is no map of names to names.", remedy)
    return names


OldPython = Annotated[
    str | None,
    typer.Option(metavar="PYTHON", help="Use this environment's Keras 2, and not tf-keras."),
]
Steps = Annotated[int, typer.Option(metavar="N", min=1, help="Updates to run of each fit or loop.")]
AllowCodeInRun = Annotated[bool, typer.Option("--allow-code", help="Passed on to run.")]
Unguarded = Annotated[
    bool, typer.Option("--unguarded", help="Run in a copy of the project, and stop no other write.")
]
