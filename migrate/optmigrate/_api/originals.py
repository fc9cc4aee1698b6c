"""A file that Keras 2 wrote is copied before a save replaces it, as Keras 2 may not load ours."""

import itertools
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from optmigrate._atomic import staged_folder
from optmigrate._errors import OptmigrateError
from optmigrate._formats.interface import Probe
from optmigrate._formats.listing import format_of
from optmigrate._formats.parsing import bundle, saved_folder
from optmigrate._formats.reading import read
from optmigrate._saved.report import warn
from optmigrate._urls import Location, digest_of, location

ORIGINALS = ".keras2-originals"
"""Hidden, so that a program that resumes from the newest of `glob("run/*")` does not meet it."""


def keep_file(place: Location) -> None:
    if place.is_file() and _is_from_keras2(place):
        _keep(place, [place], place.parent)


def keep_checkpoint(prefix: str) -> None:
    index = location(f"{prefix}.index")
    if index.is_file() and _is_from_keras2(index):
        _keep(prefix, bundle.files_of(bundle.prefix_of(index) or index), index.parent)


def keep_saved_model(folder: Location) -> None:
    """Only the SavedModel's own files: the folder may hold logs or data too."""
    if saved_folder.is_from_keras2(folder):
        names = (*saved_folder.SAVED_MODEL_FILES, *saved_folder.SAVED_MODEL_FOLDERS)
        _keep(folder, [file for name in names for file in _below(folder / name)], folder)


def _is_from_keras2(place: Location) -> bool:
    try:
        saved = read(place)
    except OptmigrateError:  # A model that optmigrate refuses may be one that Keras 2 loads.
        return _looks_like_a_model(place)
    by_optcompat = any(optimizer.by_optcompat for optimizer in saved.optimizers)
    return not (saved.by_keras3 or saved.stamp or by_optcompat)


def _looks_like_a_model(place: Location) -> bool:
    try:
        return format_of(Probe(place)) is not None
    except Exception:  # It cannot be read, or is a damaged zip.
        return False


def _below(place: Location) -> Iterator[Location]:
    if place.is_dir():
        entries: list[Location] = sorted(place.iterdir(), key=lambda entry: entry.name)
        for entry in entries:
            yield from _below(entry)
    elif place.is_file():
        yield place


def _keep(original: Location | str, files: Sequence[Location], base: Location) -> None:
    """Copy `files`, which lie below `base`, to the same names below its folder of originals.

    A later file of Keras 2 under the same name goes to the subfolder `2`, and so on.
    """
    names = [_relative(file, base) for file in files]
    for number in itertools.count(1):
        home = base / ORIGINALS if number == 1 else base / ORIGINALS / str(number)
        copies = [home / name for name in names]
        if not any(copy.exists() for copy in copies):
            break
        if all(copy.is_file() for copy in copies) and digest_of(copies) == digest_of(files):
            return
    (base / ORIGINALS).mkdir(parents=True, exist_ok=True)
    with staged_folder(home) as fresh:
        for file, name in zip(files, names, strict=True):
            (fresh / name).parent.mkdir(parents=True, exist_ok=True)
            with file.open("rb") as source, (fresh / name).open("wb") as copy:
                shutil.copyfileobj(source, copy)
    warn([f"Keras 2 wrote {original}. As a way back, a copy of it stays in {home}."])


def _relative(file: Location, base: Location) -> str:
    if isinstance(file, Path):
        return file.relative_to(base).as_posix()
    return file.removeprefix(str(base)).lstrip("/")
