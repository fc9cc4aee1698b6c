"""From a path or a URL to a `SavedState`: recognise, download, unpack, read, and keep watch."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from optmigrate._errors import DISK_FULL, MissingSourceError, OptmigrateError, SourceError, damaged
from optmigrate._formats.interface import Probe, SourceFormat, Unpacked
from optmigrate._formats.listing import format_of, list_folder
from optmigrate._formats.parsing import bundle, non_models
from optmigrate._formats.parsing.scratch import Scratch
from optmigrate._saved.limits import ARCHIVE_DEPTH
from optmigrate._saved.state import Layout, SavedState
from optmigrate._text import shown
from optmigrate._urls import Location, Url, location, version_of

_FOLDER_LEVELS = 8


def read(
    path: str | os.PathLike[str], before_tensorflow: Callable[[], None] = lambda: None
) -> SavedState:
    """Read any source. Only URLs, checkpoints and SavedModels make this import TensorFlow."""
    place, reading = location(path), _Reading(before_tensorflow)
    if isinstance(place, Url):
        before_tensorflow()
    with reading.explained():
        saved = reading.read(place, 0)
    reading.keep_watching(saved)
    return replace(saved, urls=reading.urls, check_unchanged=reading.check_unchanged)


class _Reading:
    def __init__(self, before_tensorflow: Callable[[], None]) -> None:
        self._before_tensorflow, self._scratch = before_tensorflow, Scratch()
        self._copies: dict[str, str] = {}
        """Each path in the scratch folder, with what the user knows it as."""
        self._versions: dict[Location, object] = {}
        self._source: Location | None = None
        self.urls: tuple[Location, ...] = ()

    def read(self, place: Location, depth: int) -> SavedState:
        try:
            source, probe = self._recognised(place)
            if depth == 0:
                self._source = probe.place
                self._versions = {file: version_of(file) for file in _files(probe)}
            folder = (probe.prefix or probe.place).parent
            if isinstance(probe.place, Url):
                probe = self._downloaded(probe)
            if source.needs_tensorflow:
                self._before_tensorflow()
            found = source.read(probe)
        except (OptmigrateError, ImportError):
            raise
        except Exception as error:  # Damage can lie in any field, and each fails in its own way.
            raise _failure(place, error) from error
        if isinstance(found, Unpacked):
            return self._unpacked(probe.path, found, folder, depth)
        name = self._original(found.name)
        return replace(found, folder=folder, origin=None if name == str(found.path) else name)

    def _recognised(self, place: Location, member: str = "") -> tuple[SourceFormat, Probe]:
        probe = Probe(place, member, self._scratch)
        if probe.is_file:
            non_models.refuse(place)
            non_models.refuse_zip(place, probe.zip_names)
        source = format_of(probe)
        if source and (source.has_members or not member):
            return source, probe
        if member and (probe.prefix or place.exists()):
            raise MissingSourceError(
                f"{place / member} does not exist.",
                "Give a file, a folder, or the prefix of a checkpoint.",
            )
        if probe.is_folder:
            return self._recognised(bundle.latest_in(place))
        if probe.is_file:
            is_graph = place.suffix == ".pb" and format_of(Probe(place.parent))
            if is_graph or b"model_checkpoint_path" in probe.head:
                return self._recognised(place.parent)
            raise SourceError(
                f"{place} is in no format that optmigrate reads, or its start is damaged.",
                "Give an .h5 or .keras file, a checkpoint, a SavedModel, a pickled model, a saved "
                "list of weights, or an archive of one.",
            )
        if place.exists():
            raise SourceError(
                f"{place} is not a regular file.", "Save its content to a file first."
            )
        if place.parent == place:
            raise MissingSourceError(f"{place / member} does not exist.", "Check the path.")
        return self._recognised(place.parent, f"{place.name}/{member}".rstrip("/"))

    def _downloaded(self, probe: Probe) -> Probe:
        folder, parent = self._scratch.folder(), str(probe.place.parent).rstrip("/")
        self._copies[str(folder)] = parent if "://" in parent else f"{parent}/"
        for url in self._versions:
            assert isinstance(url, Url)
            copy = folder / url.removeprefix(parent).lstrip("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            url.download(copy)
        self.check_unchanged()
        self.urls, self._versions = tuple(self._versions), {}  # A copy needs no watching.
        return Probe(folder / probe.place.name, probe.member, self._scratch)

    def _unpacked(self, packed: Path, found: Unpacked, folder: Location, depth: int) -> SavedState:
        self._copies[str(found.root)] = self._original(str(packed / found.stands_for))
        if depth >= ARCHIVE_DEPTH:
            raise SourceError(
                f"{packed} is past the limit of {ARCHIVE_DEPTH} archives inside each other.",
                "Unpack it yourself.",
            )
        inner = found.root / found.member
        if ".." in inner.parts:
            raise MissingSourceError(f"{inner} does not exist.", "Give a path inside the archive.")
        saved = self.read(_only_source_in(inner) if inner.is_dir() else inner, depth + 1)
        in_the_archive = found.root.is_dir() or (saved.inside and saved.folder != found.root.parent)
        return replace(
            saved,
            files=(*saved.files, packed),
            inside=(found.kind, *saved.inside),
            folder=saved.folder if in_the_archive else folder,
            notes=(*found.notes, *saved.notes),
        )

    def _original(self, text: str) -> str:
        for copy, original in reversed(self._copies.items()):
            text = text.replace(copy, original)
        return text

    def check_unchanged(self) -> None:
        if any(version_of(file) != before for file, before in self._versions.items()):
            raise SourceError(
                f"{self._source} changed while it was being read, so its parts may not belong "
                "together.",
                "Try again once nothing writes to it, or give a finished copy.",
            )

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Report a changed source as changed, not damaged, and name the original, not a copy."""
        try:
            yield
        except OptmigrateError as error:
            self.check_unchanged()
            cause, remedy = (shown(self._original(text)) for text in (error.cause, error.remedy))
            error.cause, error.remedy = error.args = cause, remedy
            raise

    def keep_watching(self, saved: SavedState) -> None:
        """Make each later read of an array check the source, and keep the scratch folder alive."""
        own = set(saved.files)
        self._versions = {file: before for file, before in self._versions.items() if file in own}
        self.check_unchanged()
        # A checkpoint's checksums tell a mix, so a layer that is built after the manager has
        # deleted the file still gets its values.
        has_checksums = saved.layout in (Layout.GRAPH, Layout.NAMES)

        def read(unwatched: Callable[[], np.ndarray]) -> np.ndarray:
            with self.explained():
                array = unwatched()
            if not has_checksums:
                self.check_unchanged()
            return array

        state = (tensor for optimizer in saved.optimizers for tensor in optimizer.tensors())
        for tensor in {*saved.weights, *state, *saved.skipped}:
            # Tensors are known by their identity throughout the state, so they are not replaced.
            object.__setattr__(tensor, "read", partial(read, tensor.read))


def _files(probe: Probe) -> list[Location]:
    if probe.prefix:
        return bundle.files_of(probe.prefix)
    found, level = [], [probe.place]
    for _ in range(_FOLDER_LEVELS if isinstance(probe.place, Url) else 3):
        folders = [one for one in level if one.is_dir()]
        found += [one for one in level if one not in folders]
        level = [one for folder in folders for one in _entries(folder)]
    return found


def _entries(folder: Location) -> list[Location]:
    try:
        return list(folder.iterdir())
    except PermissionError:  # If the source needs what is in it, reading will say so.
        return []


def _only_source_in(folder: Path) -> Location:
    if format_of(Probe(folder)):
        return folder
    listing = list_folder(folder)
    if listing.latest_checkpoint_stands_for_it():
        return listing.sources[0].parent if listing.sources else folder
    visible = (one for one in folder.rglob("*") if one.is_file() and one.name[0] != ".")
    found = listing.sources or listing.packed or [one for one in visible if format_of(Probe(one))]
    if not found:
        raise SourceError(
            f"{folder} holds no model, weights or checkpoint.", "Give an archive that does."
        )
    if len(found) > 1:
        shown = ", ".join(map(str, found[:10])) + (" and more" if found[10:] else "")
        raise SourceError(
            f"{folder} holds {len(found)} sources.",
            f"Unpack it and convert the folder, or give one of them: {shown}.",
        )
    return found[0]


def _failure(place: Location, error: Exception) -> SourceError:
    if isinstance(error, PermissionError):
        return SourceError(f"{place} cannot be read: {error}.", "Check its permissions.")
    if isinstance(error, OSError) and isinstance(place, Url):
        return SourceError(
            f"{place} cannot be read: {error.strerror}.", "Copy it to this machine first."
        )
    if isinstance(error, OSError) and error.errno in DISK_FULL:
        return SourceError(
            f"{place} could not be unpacked: {error.strerror}.",
            "Set TMPDIR to a folder with more room.",
        )
    return damaged(place, f"{type(error).__name__}: {error}")
