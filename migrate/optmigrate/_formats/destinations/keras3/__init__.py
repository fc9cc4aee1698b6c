"""Keras 3's `.keras` and `.weights.h5` files."""

import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

from optmigrate._errors import SourceError, UsageError
from optmigrate._formats.interface import DestinationFormat
from optmigrate._saved.notes import how_to_shim
from optmigrate._saved.options import KERAS3_TARGETS, Options
from optmigrate._saved.report import Conversion, OptimizerSummary, reasons_by_label
from optmigrate._saved.state import Format, SavedState
from optmigrate._urls import Location

_SUFFIXES = (".keras", ".weights.h5")


def check(saved: SavedState, path: Location) -> None:
    # Keras 3 cannot resume from the .h5 files that it writes, so those are worth converting.
    if saved.by_keras3 and saved.format is not Format.H5_MODEL and not saved.is_shimmed_network:
        era = saved.shimmed_for if saved.model_config else None
        remedy = how_to_shim(era) if era else "Keras 3 loads it as it is."
        raise SourceError(f"{saved.name} is already a Keras 3 file.", remedy)
    if not path.name.endswith(_SUFFIXES):
        raise UsageError(
            f"Keras 3 would not open {path} under that name.",
            f"End the destination in {' or '.join(_SUFFIXES)}.",
        )


def write(
    saved: SavedState, path: Path, options: Options, progress: Callable[[int], None]
) -> Conversion:
    from optmigrate._formats.destinations.keras3 import reopening, streaming
    from optmigrate._models import Purpose, inference
    from optmigrate._models.notes import OWN_CLASSES
    from optmigrate._restore import keras_private
    from optmigrate._restore.whole_model import load

    reads_weights = options.build or options.custom_objects or options.inference
    transfer = streaming.Streamed(progress, weights=not reads_weights)
    with keras_private.lazy_zeros():
        purpose = Purpose.INFERENCE if options.inference else Purpose.FILE
        loaded = load(saved, options, transfer, purpose)
    is_whole, said = path.suffix == ".keras", []
    if options.inference:
        if is_whole and inference.use_stock_gates(loaded.model):
            said.append("The weights before each hard sigmoid are scaled by 1.2, for Keras 3's.")
        said += inference.what_needs_us(loaded.model)
    with keras_private.deep_enough_for(saved):
        streaming.write(loaded.model, path, transfer)
        if is_whole:
            reopening.check(path, loaded.model, options)
    notes, choice = loaded.restoration.all_notes(), loaded.choice
    if options.inference:
        notes = [*(note for note in notes if not note.startswith(OWN_CLASSES)), *said]
    if choice and path.suffix == ".h5" and choice.name.startswith("keras."):
        notes.append(
            "Keras 3 skips the state of an optimizer that is not built: call "
            "optimizer.build(model.trainable_variables) before load_weights, or use "
            "optmigrate.restore."
        )
    return Conversion(
        saved.path,
        path,
        str((saved.model_in or saved).format),
        weights=sum(tensor.key in transfer.placed for tensor in saved.weights),
        optimizers=(OptimizerSummary.of(loaded.optimizer),) if loaded.optimizer else (),
        optimizer_class=choice.name if choice else None,
        reason=choice.reason if choice else None,
        losses=loaded.compiled_with("loss"),
        metrics=loaded.compiled_with("metrics", "weighted_metrics"),
        notes=tuple(notes),
        left_behind=reasons_by_label(loaded.restoration.left_behind()),
    )


def mark(path: Path, fingerprint: str) -> None:
    """In the zip's comment, which is gone when Keras saves over the file."""
    with zipfile.ZipFile(path, "a") as archive:
        archive.comment = f"{_checksums(archive)}{fingerprint}".encode()


def marked(path: Location) -> str | None:
    try:
        with path.open("rb") as stream, zipfile.ZipFile(stream) as archive:
            start, comment = _checksums(archive), archive.comment.decode()
            whole = comment.startswith(start) and archive.testzip() is None
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return None
    return comment.removeprefix(start) if whole else None


def _checksums(archive: zipfile.ZipFile) -> str:
    listed = b"".join(member.CRC.to_bytes(4) for member in archive.infolist())
    return f"optmigrate {zlib.crc32(listed):08x} "


DESTINATION = DestinationFormat(
    KERAS3_TARGETS, ".keras", lambda path: [path], check, write, mark, marked
)
