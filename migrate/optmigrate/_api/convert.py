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
from optmigrate._formats.guard import Guard, check_suffix
from optmigrate._formats.parsing.bundle import files_of
from optmigrate._formats.sources import is_one_source, read, sources_in
from optmigrate._restore.optimizers.complete import complete
from optmigrate._restore.options import KERAS3_TARGETS, TF_KERAS, Options
from optmigrate._saved.report import Conversion, FolderConversion, OptimizerSummary, warn
from optmigrate._saved.state import Format, SavedOptimizer, SavedState, label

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
        (objects,) if isinstance(objects, str) else tuple(objects),
        weights_only,
        allow_code,
    )
    done = Converter(options, force=force).convert(Path(source), Path(destination), progress)
    if isinstance(done, Conversion):
        warn(done.notes)
    else:
        warn(f"{one.source}: {note}" for one in done.converted for note in one.notes)
    return done


class Converter:
    """`prepare` runs before Keras is needed, and can add the options that need it."""

    def __init__(
        self, options: Options, *, force: bool, prepare: Callable[[Options], Options] = lambda o: o
    ) -> None:
        options.check((*KERAS3_TARGETS, TF_KERAS))
        self.options, self._prepare, self._guard = options, prepare, Guard(force=force)

    def convert(
        self, source: Path, destination: Path, progress: Progress | None = None
    ) -> Conversion | FolderConversion:
        # A manager's folder is one source, its latest checkpoint, unless the output is a folder.
        several = destination.is_dir() or (
            self.options.target != TF_KERAS and not destination.suffix
        )
        if is_one_source(source, or_several=several):
            return self._one(source, destination, progress)
        return self._folder(source, destination, progress or (lambda done, total: None))

    def _folder(self, folder: Path, destination: Path, progress: Progress) -> FolderConversion:
        sources = list(sources_in(folder))
        if not sources:
            raise SourceError(
                f"{folder} holds no model, weights or checkpoint.", "Give one, or their folder."
            )
        if destination.is_file() or destination.name.endswith((".keras", ".h5")):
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
        if self.options.target == TF_KERAS:
            return inside
        known = (".h5", ".hdf5", ".hdf", ".keras")
        stems = {s: p.with_suffix("") if p.suffix in known else p for s, p in inside.items()}
        counts = Counter(stems.values())
        return {s: Path(f"{p if counts[p] == 1 else inside[s]}.keras") for s, p in stems.items()}

    def _get_ready(self) -> None:
        self.options, self._prepare = self._prepare(self.options), lambda options: options

    def _one(self, source: Path, destination: Path, progress: Progress | None) -> Conversion:
        saved = read(source)
        to_keras3 = self.options.target != TF_KERAS
        # Keras 3 cannot resume from the .h5 files that it writes, so those are worth converting.
        if saved.by_keras3 and not (to_keras3 and saved.format is Format.H5_MODEL):
            raise SourceError(f"{source} is already a Keras 3 file.", "Keras 3 loads it as it is.")
        self._guard.protect(saved.files)
        for path in (destination, *(() if to_keras3 else files_of(destination))):
            self._guard.check(saved, path)
        if to_keras3:
            check_suffix(destination)
        counter = _Counter(saved, self.options, progress)
        with staged(destination) as scratch:
            self._get_ready()
            write = _to_keras3 if to_keras3 else _to_tf_keras
            done = write(saved, scratch, self.options, counter.add)
            for written in scratch.parent.iterdir():  # Another process may have been quicker.
                self._guard.check(saved, destination.with_name(written.name))
        counter.add(counter.total)
        return replace(done, source=source, destination=destination)


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DestinationError(
            f"{folder} could not be made: {error.strerror}.", "Choose another destination."
        ) from error


class _Counter:
    def __init__(self, saved: SavedState, options: Options, progress: Progress | None) -> None:
        state = () if options.weights_only else (t for o in saved.optimizers for t in o.tensors())
        self.total = sum(tensor.nbytes for tensor in (*saved.weights, *state))
        self._done, self._progress = 0, progress
        self.add(0)

    def add(self, nbytes: int) -> None:
        self._done = min(self._done + nbytes, self.total)
        if self._progress:
            self._progress(self._done, self.total)


def _to_keras3(
    saved: SavedState, destination: Path, options: Options, progress: Callable[[int], None]
) -> Conversion:
    from optmigrate._api.load_model import load
    from optmigrate._formats.destinations import keras3
    from optmigrate._restore import keras_private
    from optmigrate._restore.driver import is_training_state

    transfer = keras3.Streamed(progress, weights=not (options.build or options.custom_objects))
    with keras_private.lazy_zeros():
        loaded = load(saved, options, transfer)
    with keras_private.deep_enough_for(saved):
        keras3.write(loaded.model, destination, transfer)
    restoration, choice = loaded.restoration, loaded.choice
    notes = [*restoration.notes, *transfer.notes()]
    notes += restoration.left_behind_notes(
        lambda why: is_training_state(why) and not (options.weights_only and "optimizer" in why)
    )
    if choice and destination.suffix == ".h5" and choice.name.startswith("keras."):
        notes.append(
            "Keras 3 skips the state of an optimizer that is not built: call "
            "optimizer.build(model.trainable_variables) before load_weights, or use "
            "optmigrate.restore."
        )
    return Conversion(
        saved.path,
        destination,
        str(saved.format),
        weights=sum(tensor.key in transfer.placed for tensor in saved.weights),
        optimizers=(OptimizerSummary.of(loaded.optimizer),) if loaded.optimizer else (),
        optimizer_class=choice.name if choice else None,
        reason=choice.reason if choice else None,
        losses=loaded.compiled_with("loss"),
        metrics=loaded.compiled_with("metrics", "weighted_metrics"),
        notes=tuple(dict.fromkeys(notes)),
        left_behind={
            label(tensor): why
            for why, tensors in restoration.left_behind().items()
            for tensor in tensors
        },
    )


def _to_tf_keras(
    saved: SavedState, destination: Path, options: Options, progress: Callable[[int], None]
) -> Conversion:
    from optmigrate._formats.destinations import tf_keras

    def completed(optimizer: SavedOptimizer) -> SavedOptimizer:
        if options.objects and optimizer.path not in options.objects:
            return complete(saved, optimizer)
        return complete(saved, optimizer, options.optimizer, options.settings)

    optimizers = [] if options.weights_only else list(map(completed, saved.optimizers))
    said = tf_keras.write(
        saved,
        destination,
        optimizers=optimizers,
        build=options.build,
        progress=progress,
    )
    classes = ", ".join(f"tf_keras.optimizers.{optimizer.class_name}" for optimizer in optimizers)
    return Conversion(
        saved.path,
        destination,
        str(saved.format),
        weights=len(saved.weights),
        optimizers=tuple(map(OptimizerSummary.of, optimizers)),
        optimizer_class=classes or None,
        reason="it was asked for" if classes else None,
        notes=tuple(
            dict.fromkeys((*saved.notes, *(n for o in optimizers for n in o.notes), *said))
        ),
    )
