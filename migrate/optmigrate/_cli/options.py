"""The options that `convert` and `verify` share, and how their values are read."""

import importlib
import importlib.util
import inspect
import json
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

import typer

from optmigrate._errors import UsageError
from optmigrate._saved.options import Options

Model = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="FILE.py:FUNCTION",
        help="Returns the built model, for a source without an architecture.",
    ),
]
CustomObjects = Annotated[
    list[str] | None,
    typer.Option(
        "--custom-objects",
        metavar="MODULE",
        help="A module or .py file with your layers, losses and optimizers. Can be repeated.",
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
AllowCode = Annotated[
    bool, typer.Option("--allow-code", help="Run the bytecode of the file's Lambda layers.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def parse_settings(pairs: Sequence[str] | None) -> dict[str, Any]:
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


def load_names(path: Path | None) -> dict[str, str]:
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


def with_users_code(options: Options) -> Options:
    """`options`, with the code that `options.code` names imported."""
    return replace(
        options,
        build=load_builder(options.code.model),
        custom_objects=load_custom_objects(options.code.custom_objects),
    )


def load_builder(spec: str | None) -> Callable[[], Any] | None:
    if spec is None:
        return None
    place, _, name = spec.rpartition(":")
    if not (place and name.isidentifier()):
        place, name = spec, "build"
    build = getattr(_imported(place, "--model"), name, None)
    if not callable(build):
        raise UsageError(f"{place} has no function `{name}`.", "Write --model FILE.py:FUNCTION.")
    return build


def load_custom_objects(modules: Sequence[str] | None) -> dict[str, Any]:
    """A module's classes and functions by name, and the entries of its `custom_objects` dict."""
    found: dict[str, Any] = {}
    for place in modules or ():
        members = vars(_imported(place, "--custom-objects"))
        found.update(
            (name, value)
            for name, value in members.items()
            if not name.startswith("__") and callable(value) and not inspect.ismodule(value)
        )
        for name in ("custom_objects", "CUSTOM_OBJECTS"):
            if isinstance(members.get(name), dict):
                found.update(members[name])
    return found


def _imported(place: str, option: str) -> ModuleType:
    """The user's own file or module. Its neighbours can be imported, as under `python FILE`."""
    file = Path(place)
    is_file = place.endswith(".py") or os.sep in place
    if is_file and not file.is_file():
        raise UsageError(f"{place} does not exist.", f"Give {option} a Python file or a module.")
    folder = str(file.parent.resolve() if is_file else Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    try:
        return _from_file(file.resolve()) if is_file else importlib.import_module(place)
    except (Exception, SystemExit) as error:
        raise UsageError(
            f"Importing {place} raised {type(error).__name__}: {error}",
            f"{option} needs code that can be imported, and that does no work when it is.",
        ) from error


def _from_file(file: Path) -> ModuleType:
    name = file.stem
    if name in sys.modules:
        if getattr(sys.modules[name], "__file__", None) == str(file):
            return sys.modules[name]
        name = f"_{name}_of_the_user"
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise ImportError("it is not a .py file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
