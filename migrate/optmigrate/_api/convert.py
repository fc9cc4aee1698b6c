"""`optmigrate.convert`. Keras is imported only once the source and the destination have passed."""

import contextlib
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from optmigrate._atomic import staged
from optmigrate._errors import DestinationError, OptmigrateError, SourceError, UsageError
from optmigrate._formats import remote
from optmigrate._formats.destinations import destination_for
from optmigrate._formats.guard import Guard
from optmigrate._formats.parsing.bundle import files_of
from optmigrate._formats.sources import is_one_source, read, sources_in
from optmigrate._saved.names import MODEL_SUFFIXES
from optmigrate._saved.options import Options
from optmigrate._saved.report import Conversion, FolderConversion, warn
from optmigrate._saved.state import SavedState

Progress = Callable[[int, int], None]
"""Gets how much is done, and how much there is: bytes of one source, or sources of a folder."""


def convert(
    source: str | os.PathLike[str],
    destination: str | os.PathLike[str],
    *,
    target: str = "auto",
    build: Callable[[], Any] | None = None,
    custom_objects: Mapping[str, Any] | None = None,
    optimizer: str | None = None,
    settings: Mapping[str, Any] | None = None,
    names: Mapping[str, Any] | None = None,
    objects: Sequence[str] = (),
    weights_only: bool = False,
    allow_code: bool = False,
    force: bool = False,
    progress: Progress | None = None,
) -> Conversion | FolderConversion:
    """Convert a source, or a folder of them, and report what was carried.

    The report's notes are also given as `MigrationWarning`s. In a folder, a source that fails is
    listed in `failed`, and the others go on.

    Args:
        source: A file, a SavedModel, a checkpoint's prefix or folder, or a folder of those.
        destination: A `.keras` or `.weights.h5` file; a folder for a folder.
        target: The optimizer that comes out: `auto`, `keras`, `compat` or `tf-keras`.
        build: Returns the built model, for a source without an architecture (`--model`).
        custom_objects: Keras 3 definitions of the user's layers, losses and optimizers, by name.
        optimizer: The class that takes the state.
        settings: Values that override the file's (`--set`).
        names: For a TF1 checkpoint: saved variable -> variable's path, or scope -> layer.
        objects: The model and the optimizer to take from a checkpoint of several.
        weights_only: Leave the optimizer out.
        allow_code: Run the bytecode of the file's Lambda layers.
        force: Replace an existing destination. A source is never replaced.
        progress: Gets the amount done and the whole amount, as the work goes on.
    """
    options = Options(
        target,
        build,
        custom_objects or {},
        optimizer,
        settings or {},
        names or {},
        objects,
        weights_only,
        allow_code,
    )
    done = Converter(options, force=force).convert(source, Path(destination), progress)
    if isinstance(done, Conversion):
        warn(done.notes)
    else:
        warn(f"{one.source}: {note}" for one in done.converted for note in one.notes)
    return done


class Converter:
    """The command line's hooks: `start` imports TensorFlow, and `prepare` the user's code."""

    def __init__(
        self,
        options: Options,
        *,
        force: bool,
        start: Callable[[], None] = lambda: None,
        prepare: Callable[[Options], Options] = lambda options: options,
    ) -> None:
        self.options, self._start, self._prepare = options, start, prepare
        self._format, self._guard = destination_for(options), Guard(force=force)

    def convert(
        self, source: str | os.PathLike[str], destination: Path, progress: Progress | None = None
    ) -> Conversion | FolderConversion:
        if remote.is_url(source):
            return self._one(str(source), destination, progress)
        # A manager's folder is one source, its latest checkpoint, unless the output is a folder.
        several = destination.is_dir() or bool(self._format.suffix and not destination.suffix)
        if is_one_source(Path(source), or_several=several):
            return self._one(Path(source), destination, progress)
        return self._folder(Path(source), destination, progress or (lambda done, total: None))

    def _folder(self, folder: Path, destination: Path, progress: Progress) -> FolderConversion:
        sources = list(sources_in(folder))
        if not sources:
            raise SourceError(
                f"{folder} holds no model, weights or checkpoint.", "Give one, or their folder."
            )
        if destination.is_file() or destination.name.endswith(MODEL_SUFFIXES):
            raise UsageError(
                f"{folder} holds {len(sources)} sources, and {destination} is one file.",
                "Give one of them, or a folder as the destination.",
            )
        self._guard.protect(file for source in sources for file in files_of(source))
        self._get_ready()
        converted, failed = [], {}
        for number, (source, name) in enumerate(self._names(folder, sources).items()):
            progress(number, len(sources))
            made = [place for place in (destination / name).parents if not place.exists()]
            try:
                _make_folder((destination / name).parent)
                converted.append(self._one(source, destination / name, None))
            except OptmigrateError as error:
                failed[source] = error.with_traceback(None)  # Its frames hold a whole model.
                for place in made:
                    with contextlib.suppress(OSError):
                        place.rmdir()
        progress(len(sources), len(sources))
        return FolderConversion(tuple(converted), failed)

    def _names(self, folder: Path, sources: Sequence[Path]) -> dict[Path, Path]:
        """`a.h5` becomes `a.keras`; if `a.hdf5` is there too, both keep their suffix."""
        inside = {source: source.relative_to(folder) for source in sources}
        if not (suffix := self._format.suffix):
            return inside
        stems = {
            s: p.with_suffix("") if p.suffix in MODEL_SUFFIXES else p for s, p in inside.items()
        }
        counts = Counter(stems.values())
        return {s: Path(f"{p if counts[p] == 1 else inside[s]}{suffix}") for s, p in stems.items()}

    def _get_ready(self) -> None:
        self.options, self._prepare = self._prepare(self.options), lambda options: options

    def _one(self, source: Path | str, destination: Path, progress: Progress | None) -> Conversion:
        saved = read(source, self._start)
        self._guard.protect(saved.files)
        for path in self._format.files(destination):
            self._guard.check(saved, path)
        self._format.check(saved, destination)
        count = _counter(saved, self.options, progress or (lambda done, total: None))
        count(0)
        with staged(destination) as scratch:
            self._get_ready()
            done = self._format.write(saved, scratch, self.options, count)
            for written in scratch.parent.iterdir():  # Another process may have been quicker.
                self._guard.check(saved, destination.with_name(written.name))
        count(float("inf"))
        return replace(done, source=source, destination=destination)


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DestinationError(
            f"{folder} could not be made: {error.strerror}.", "Choose another destination."
        ) from error


def _counter(saved: SavedState, options: Options, progress: Progress) -> Callable[[float], None]:
    """A function that adds to the bytes that are done, and reports them."""
    state = () if options.weights_only else (t for o in saved.optimizers for t in o.tensors())
    done, total = 0, sum(tensor.nbytes for tensor in (*saved.weights, *state))

    def add(nbytes: float) -> None:
        nonlocal done
        progress(done := int(min(done + nbytes, total)), total)

    return add
