"""`--target tf-keras`: the same file, with state that the 2.11+ optimizers of tf-keras restore.

Arrays go from the source to the destination a few at a time, and no model is built unless the
user gives one.
"""

from collections.abc import Callable
from pathlib import Path

from optmigrate._errors import UsageError
from optmigrate._formats.interface import DestinationFormat
from optmigrate._formats.parsing.bundle import files_of
from optmigrate._restore.optimizers.complete import complete
from optmigrate._saved.names import HDF5_SUFFIXES, MODEL_SUFFIXES
from optmigrate._saved.options import Options
from optmigrate._saved.report import Conversion, OptimizerSummary
from optmigrate._saved.state import Format, SavedOptimizer, SavedState
from optmigrate._urls import Location, digest_of


def write(
    saved: SavedState, path: Path, options: Options, progress: Callable[[int], None]
) -> Conversion:
    from optmigrate._formats.destinations.tf_keras import checkpoint, whole_model
    from optmigrate._restore.transfer import Transfer

    def completed(optimizer: SavedOptimizer) -> SavedOptimizer:
        if options.objects and optimizer.path not in options.objects:
            return complete(saved, optimizer)
        return complete(saved, optimizer, options.optimizer, options.settings)

    optimizers = [] if options.weights_only else list(map(completed, saved.optimizers))
    notes, transfer = [*saved.notes, *(n for o in optimizers for n in o.notes)], Transfer(progress)
    if saved.format is Format.H5_MODEL:
        notes += whole_model.write_h5(saved, path, next(iter(optimizers), None), transfer)
        if options.build:
            notes.append("--model was not used: tf-keras builds the model from the file's config.")
    else:
        built = options.call_build() if options.build and optimizers else None
        notes += checkpoint.write_checkpoint(saved, path, optimizers, built, transfer)
    classes = ", ".join(f"tf_keras.optimizers.{optimizer.class_name}" for optimizer in optimizers)
    return Conversion(
        saved.path,
        path,
        str(saved.format),
        weights=len(saved.weights),
        optimizers=tuple(map(OptimizerSummary.of, optimizers)),
        optimizer_class=classes or None,
        reason="it was asked for" if classes else None,
        notes=tuple(dict.fromkeys(notes + transfer.notes())),
    )


def check(saved: SavedState, destination: Location) -> None:
    takes = Format.H5_MODEL, Format.CHECKPOINT, Format.SAVED_MODEL
    if saved.by_keras3 or saved.format not in takes:
        what = "from Keras 3" if saved.by_keras3 else "none of them"
        raise UsageError(
            "--target tf-keras takes Keras 2's object checkpoints, SavedModels and whole-model "
            f".h5 files, and {saved.name} is {what}.",
            "Convert it for Keras 3, or load it in tf-keras with the optimizer that saved it and "
            "convert a checkpoint of that.",
        )
    name = destination.name
    if saved.format is Format.H5_MODEL:
        if not name.endswith(HDF5_SUFFIXES) or name.endswith(".weights.h5"):
            raise UsageError(
                f"With --target tf-keras a whole-model .h5 file stays one, "
                f"which {destination} is not.",
                "Name the destination like model.h5.",
            )
    elif name.endswith((*MODEL_SUFFIXES, ".index")):
        raise UsageError(
            f"With --target tf-keras {saved.name} becomes a checkpoint, "
            f"which {destination} is not.",
            "Give a prefix as the destination, like converted/ckpt.",
        )


def files(path: Location) -> list[Location]:
    return [path, *files_of(path)]


def mark(path: Path, fingerprint: str) -> None:
    """In a hidden file beside the output, since a checkpoint has no room for a comment."""
    Path(_record(path)).write_text(f"{digest_of(files_of(path))} {fingerprint}")


def marked(path: Location) -> str | None:
    try:
        digest, _, fingerprint = _record(path).read_bytes().decode().partition(" ")
        return fingerprint if digest == digest_of(files_of(path)) else None
    except (OSError, ValueError):
        return None


def _record(path: Location) -> Location:
    return path.with_name(f".{path.name}.optmigrate")


DESTINATION = DestinationFormat(("tf-keras",), "", files, check, write, mark, marked)
