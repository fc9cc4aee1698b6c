"""`--target tf-keras`: the same file, with state that the 2.11+ optimizers of tf-keras restore.

Arrays go from the source to the destination a few at a time, and no model is built unless the
user gives one.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from optmigrate._errors import UsageError
from optmigrate._restore.transfer import Transfer
from optmigrate._saved.state import Format, SavedOptimizer, SavedState

_H5_SUFFIXES = (".h5", ".hdf5")


def write(
    saved: SavedState,
    destination: Path,
    *,
    optimizers: Sequence[SavedOptimizer],
    build: Callable[[], Any] | None = None,
    progress: Callable[[int], None] | None = None,
) -> list[str]:
    """Write `saved` with `optimizers`, which are complete, and return notes for the user."""
    _check(saved, destination)
    transfer = Transfer(progress)
    if saved.format is Format.H5_MODEL:
        from optmigrate._formats.destinations.tf_keras.whole_model import write_h5

        notes = write_h5(saved, destination, next(iter(optimizers), None), transfer)
        if build:
            notes.append("--model was not used: tf-keras builds the model from the file's config.")
    else:
        from optmigrate._formats.destinations.tf_keras.checkpoint import write_checkpoint

        notes = write_checkpoint(saved, destination, optimizers, build, transfer)
    return notes + transfer.notes()


def _check(saved: SavedState, destination: Path) -> None:
    takes = Format.H5_MODEL, Format.CHECKPOINT, Format.SAVED_MODEL
    if saved.by_keras3 or saved.format not in takes:
        what = "from Keras 3" if saved.by_keras3 else "none of them"
        raise UsageError(
            "--target tf-keras takes Keras 2's object checkpoints, SavedModels and whole-model "
            f".h5 files, and {saved.path} is {what}.",
            "Convert it for Keras 3, or load it in tf-keras with the optimizer that saved it and "
            "convert a checkpoint of that.",
        )
    name = destination.name
    if saved.format is Format.H5_MODEL:
        if not name.endswith(_H5_SUFFIXES) or name.endswith(".weights.h5"):
            raise UsageError(
                f"With --target tf-keras a whole-model .h5 file stays one, which {name} is not.",
                "Name the destination like model.h5.",
            )
    elif name.endswith((*_H5_SUFFIXES, ".keras", ".index")):
        raise UsageError(
            f"With --target tf-keras {saved.path} becomes a checkpoint, which {name} is not.",
            "Give a prefix as the destination, like converted/ckpt.",
        )
