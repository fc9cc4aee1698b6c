"""`optmigrate.convert`. Keras is imported only once the source and the destination have passed."""

import contextlib
import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from optmigrate._api import users_code
from optmigrate._api.prepare_source import architectures_beside, prepared, with_model_classified
from optmigrate._atomic import staged
from optmigrate._errors import DestinationError, OptmigrateError, SourceError, UsageError
from optmigrate._formats.destinations import destination_for
from optmigrate._formats.guard import Guard
from optmigrate._formats.interface import Probe
from optmigrate._formats.listing import Listing, format_of, list_folder
from optmigrate._formats.parsing.bundle import files_of
from optmigrate._formats.reading import read
from optmigrate._saved.names import MODEL_SUFFIXES
from optmigrate._saved.options import Options
from optmigrate._saved.report import Conversion, FolderConversion, warn
from optmigrate._saved.state import SavedState
from optmigrate._urls import Location, Url, digest_of, location, reported

Progress = Callable[[int, int], None]
"""Gets how much is done, and how much there is: bytes of one source, or sources of a folder."""


def convert(
    source: str | os.PathLike[str],
    destination: str | os.PathLike[str],
    *,
    target: str = "auto",
    build: Callable[[], Any] | None = None,
    architecture: str | os.PathLike[str] | None = None,
    custom_objects: Mapping[str, Any] | None = None,
    optimizer: str | None = None,
    settings: Mapping[str, Any] | None = None,
    names: Mapping[str, Any] | None = None,
    objects: Sequence[str] = (),
    weights_only: bool = False,
    inference: bool = False,
    allow_code: bool = False,
    force: bool = False,
    progress: Progress | None = None,
) -> Conversion | FolderConversion:
    """Convert a source, or a folder of them, and report what was carried.

    The report's notes are also given as `MigrationWarning`s. In a folder, a source that fails is
    listed in `failed`, and the others go on.

    Args:
        source: A file, a SavedModel, a checkpoint's prefix or folder, or a folder of those.
            This and the destination can be any URL that `tf.io.gfile` opens.
        destination: A `.keras` or `.weights.h5` file; a folder for a folder.
        target: The optimizer that comes out: `auto`, `keras`, `compat` or `tf-keras`.
        build: Returns the built model, for a source without an architecture (`--model`).
        architecture: Its JSON or YAML file instead. One that lies beside the source is found.
        custom_objects: Keras 3 definitions of the user's layers, losses and optimizers, by name.
        optimizer: The class that takes the state.
        settings: Values that override the file's (`--set`).
        names: For a TF1 checkpoint: saved variable -> variable's path, or scope -> layer.
        objects: The model and the optimizer to take from a checkpoint of several.
        weights_only: Leave the optimizer out.
        inference: Leave out all that only training needs, and use stock layers where they do.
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
        architecture,
        inference=inference,
    )
    done = Converter(options, force=force).convert(source, destination, progress)
    if isinstance(done, Conversion):
        warn(done.notes)
    else:
        warn(f"{one.source}: {note}" for one in done.converted for note in one.notes)
        warn(f"Passed over {place}: {why}." for place, why in done.passed_over.items())
    return done


class Converter:
    """For the command line: `start` imports TensorFlow; `each` gets each result of a folder."""

    def __init__(
        self,
        options: Options,
        *,
        force: bool,
        start: Callable[[], None] = lambda: None,
        each: Callable[[Conversion], None] = lambda done: None,
    ) -> None:
        self._options, self._start, self._each = with_model_classified(options), start, each
        self._format, self._guard = destination_for(options), Guard(force=force)

    def convert(
        self,
        source: str | os.PathLike[str],
        destination: str | os.PathLike[str],
        progress: Progress | None = None,
    ) -> Conversion | FolderConversion:
        old, new, progress = location(source), location(destination), progress or _unwatched
        if any(isinstance(place, Url) for place in (old, new, self._architecture())):
            self._start()
        with _writing_to(new):
            several = new.is_dir() or bool(self._format.suffix and not new.suffix)
        listing = _listing(old, new)
        # A manager's folder is one source, its latest checkpoint, unless the output is a folder.
        if listing and (several or not _is_one_checkpoint(listing)):
            return self._folder(listing, new, progress)
        return self._write(old, read(old, self._start), new, progress)

    def _architecture(self) -> Location | None:
        given = self._options.architecture
        return None if given is None else location(given)

    def _folder(
        self, listing: Listing, destination: Location, progress: Progress
    ) -> FolderConversion:
        # Converted into itself, a folder holds the results of the earlier run too.
        folder, in_place = listing.folder, listing.folder == destination
        sources = [one for one in listing.sources if not (in_place and self._format.marked(one))]
        if not sources:
            raise next(iter(listing.unreadable.values()), None) or _nothing_in(listing)
        if destination.is_file() or destination.name.endswith(MODEL_SUFFIXES):
            raise UsageError(
                f"{folder} holds {len(sources)} sources, and {destination} is one file.",
                "Give one of them, or a folder as the destination.",
            )
        self._guard.protect(file for source in sources for file in files_of(source))
        converted, up_to_date = [], {}
        failed = {reported(place): error for place, error in listing.unreadable.items()}
        for number, (source, name) in enumerate(self._names(folder, sources).items()):
            progress(number, len(sources))
            try:
                done = self._unless_up_to_date(source, destination / name)
            except OptmigrateError as error:
                # A traceback would keep the failed model in memory.
                failed[reported(source)] = error.with_traceback(None)
                continue
            if done is None:
                up_to_date[reported(source)] = reported(destination / name)
            else:
                converted.append(done)
                self._each(done)
        progress(len(sources), len(sources))
        passed_over = {reported(place): why for place, why in listing.passed_over.items()}
        return FolderConversion(tuple(converted), failed, up_to_date, passed_over)

    def _names(self, folder: Location, sources: Sequence[Location]) -> dict[Location, str]:
        """`a.h5` becomes `a.keras`; if `a.hdf5` is there too, both keep their suffix."""
        inside = {source: _relative(source, folder) for source in sources}
        if not (suffix := self._format.suffix):
            return {source: str(name) for source, name in inside.items()}
        stems = {
            s: p.with_suffix("") if p.suffix in MODEL_SUFFIXES else p for s, p in inside.items()
        }
        counts = Counter(stems.values())
        return {s: f"{p if counts[p] == 1 else inside[s]}{suffix}" for s, p in stems.items()}

    def _unless_up_to_date(self, source: Location, destination: Location) -> Conversion | None:
        saved = read(source, self._start)
        fingerprint = self._fingerprint(saved)
        if not self._guard.force and self._format.marked(destination) == fingerprint:
            return None
        with _in_a_folder(destination):
            return self._write(source, saved, destination, _unwatched, fingerprint)

    def _fingerprint(self, saved: SavedState) -> str:
        """A hash of what decides the output: the source's bytes, the options, the user's files."""
        options, architecture = self._options, self._architecture()
        files = [*saved.files, *architectures_beside(saved, options)]
        files += [*users_code.files_of(options.code), *([architecture] if architecture else [])]
        plain = replace(
            options,
            build=getattr(options.build, "__qualname__", None),
            custom_objects=dict.fromkeys(sorted(options.custom_objects)),
        )
        try:
            content = digest_of(file for file in files if file.is_file())
        except OSError as error:
            raise SourceError(f"{saved.name} cannot be read: {error}.", "Try again.") from error
        saved.check_unchanged()
        return hashlib.sha256(ascii((content, plain)).encode()).hexdigest()

    def _write(
        self,
        source: Location,
        saved: SavedState,
        destination: Location,
        progress: Progress,
        fingerprint: str | None = None,
    ) -> Conversion:
        with _writing_to(destination):
            self._guard.protect([*saved.files, *saved.urls])
            for place in self._format.files(destination):
                self._guard.check(saved, place, in_folder=fingerprint is not None)
        self._format.check(saved, destination)
        with staged(destination) as scratch:
            self._start()
            with prepared(saved, self._options) as (saved, options):
                count = _counter(saved, options, progress)
                count(0)
                done = self._format.write(saved, scratch, options, count)
            saved.check_unchanged()
            for written in scratch.parent.iterdir():  # Another process may have been quicker.
                self._guard.check(saved, destination.with_name(written.name))
            if fingerprint:
                self._format.mark(scratch, fingerprint)
        count(float("inf"))
        return replace(done, source=reported(source), destination=reported(destination))


def _unwatched(done: int, total: int) -> None:
    pass


def _listing(source: Location, destination: Location) -> Listing | None:
    """None unless the source is a folder that is in no format itself."""
    try:
        probe = Probe(source)
        is_plain_folder = probe.is_folder and not format_of(probe)
    except OSError:  # `read` reports the failure.
        return None
    return list_folder(source, but=destination) if is_plain_folder else None


def _is_one_checkpoint(listing: Listing) -> bool:
    at_the_top = all(source.parent == listing.folder for source in listing.sources)
    return at_the_top and listing.latest_checkpoint_stands_for_it()


def _relative(source: Location, folder: Location) -> PurePosixPath:
    if isinstance(source, Url):
        return PurePosixPath(source.removeprefix(str(folder)).lstrip("/"))
    return PurePosixPath(source.relative_to(folder).as_posix())


def _nothing_in(listing: Listing) -> SourceError:
    passed = (f" Passed over {place}: {why}." for place, why in listing.passed_over.items())
    return SourceError(
        f"{listing.folder} holds no model, weights or checkpoint.",
        f"Give one, or their folder.{''.join(list(passed)[:10])}",
    )


@contextlib.contextmanager
def _writing_to(destination: Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DestinationError(
            f"{destination} cannot be written: {error.strerror}.", "Choose another destination."
        ) from error


@contextlib.contextmanager
def _in_a_folder(destination: Location) -> Iterator[None]:
    """Make the destination's folders, and take the new ones away again if it is not written."""
    with _writing_to(destination):
        parents = destination.parents if isinstance(destination, Path) else ()
        made = [place for place in parents if not place.exists()]
        destination.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield
    except BaseException:
        for place in made:
            with contextlib.suppress(OSError):
                place.rmdir()
        raise


def _counter(saved: SavedState, options: Options, progress: Progress) -> Callable[[float], None]:
    """A function that adds to the bytes that are done, and reports them."""
    state = () if options.weights_only else (t for o in saved.optimizers for t in o.tensors())
    done, total = 0, sum(tensor.nbytes for tensor in (*saved.weights, *state))

    def add(nbytes: float) -> None:
        nonlocal done
        progress(done := int(min(done + nbytes, total)), total)

    return add
