"""Import the files and modules that `--model` and `--custom-objects` name."""

import importlib
import importlib.util
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from optcatalog.eras import Release
from optmigrate._errors import UsageError
from optmigrate._project.program import era_of_program
from optmigrate._saved.options import Options, UsersCode
from optmigrate._saved.state import SavedState

_ONLY_IN_KERAS_3 = re.compile(
    rb"^[^#\n]*(\bkeras\.(ops|random)\b|from keras import .*\bops\b|(import|from) optcompat\b)",
    re.MULTILINE,
)


@contextmanager
def imported(options: Options, saved: SavedState) -> Iterator[tuple[Options, str | None]]:
    """`options` with the code in it, and the era whose shims are on for that code, if any.

    Code that uses a name of Keras 3 has been ported, and is left alone.
    """
    code = options.code
    if code == UsersCode():
        yield options, None
        return
    import optcompat

    old = [file for file in files_of(code) if not _ONLY_IN_KERAS_3.search(file.read_bytes())]
    era = None
    if old and (saved.shimmed_for or not saved.by_keras3):
        told = Release.parse(saved.computes_as).era if saved.computes_as else None
        era = (told or era_of_program(old[0], None).era).spelling
    with optcompat.install(era) if era else nullcontext():
        custom = {**options.custom_objects, **_custom_objects(code.custom_objects)}
        yield replace(options, build=_builder(code.model), custom_objects=custom), era


def files_of(code: UsersCode) -> list[Path]:
    """The source files, as far as they are found without importing anything."""
    found = []
    for place in (*([split_builder(code.model)[0]] if code.model else ()), *code.custom_objects):
        module = place.replace(".", "/")
        names = [place] if _is_file(place) else [f"{module}.py", f"{module}/__init__.py"]
        paths = (Path(folder, name) for folder in (".", *sys.path) for name in names)
        found += [path for path in paths if path.is_file()][:1]
    return found


def _is_file(place: str) -> bool:
    return place.endswith(".py") or os.sep in place


def split_builder(spec: str) -> tuple[str, str]:
    place, _, name = spec.rpartition(":")
    return (place, name) if place and name.isidentifier() else (spec, "build")


def _builder(spec: str | None) -> Callable[[], Any] | None:
    if spec is None:
        return None
    place, name = split_builder(spec)
    build = getattr(_imported(place, "--model"), name, None)
    if not callable(build):
        raise UsageError(f"{place} has no function `{name}`.", "Write --model FILE.py:FUNCTION.")
    return build


def _custom_objects(modules: Sequence[str]) -> dict[str, Any]:
    """A module's classes and functions by name, and the entries of its `custom_objects` dict."""
    found: dict[str, Any] = {}
    for place in modules:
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
    is_file = _is_file(place)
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
    if re.search(rb"(?m)^\s*from \.", file.read_bytes()):  # It needs its package around it.
        top = next(one for one in file.parent.parents if not (one / "__init__.py").is_file())
        sys.path.append(str(top))
        return importlib.import_module(".".join(file.relative_to(top).with_suffix("").parts))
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
