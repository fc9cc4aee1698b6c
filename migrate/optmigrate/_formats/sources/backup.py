"""The folder of Keras 2's `BackupAndRestore`: a manager's checkpoints in `chief`."""

from dataclasses import replace

from optmigrate._formats.interface import Probe, SourceFormat
from optmigrate._formats.parsing import bundle, object_graph
from optmigrate._saved.notes import Unused
from optmigrate._saved.state import SavedState

_COUNTERS = ("ckpt_saved_epoch", "ckpt_saved_batch", "train_counter")


def recognises(probe: Probe) -> bool:
    """An Estimator's or a worker's folder can be called `chief` too, but has neighbours."""
    if not (probe.is_folder and (probe.place / "chief" / "checkpoint").is_file()):
        return False
    return all(one.name.startswith(("chief", "workertemp", ".")) for one in probe.place.iterdir())


def read(probe: Probe) -> SavedState:
    opened = bundle.open_bundle(bundle.latest_in(probe.path / "chief"), probe.scratch)
    return replace(with_position(object_graph.read(opened)[0]), path=probe.path)


def with_position(saved: SavedState) -> SavedState:
    """If the callback wrote this checkpoint, move its epoch and batch counters to `resume_at`."""
    children = saved.root.children if saved.root else {}
    counters = {n: t for n in _COUNTERS if n in children and (t := children[n].tensor)}
    if _COUNTERS[0] not in counters:
        return saved
    # Up to TensorFlow 2.9 there is no batch. Since then a backup at an epoch's end has batch 0.
    epoch, batch = (int(counters[n].read()) if n in counters else 0 for n in _COUNTERS[:2])
    return replace(
        saved,
        weights=tuple(tensor for tensor in saved.weights if tensor not in counters.values()),
        skipped={**saved.skipped, **dict.fromkeys(counters.values(), Unused.FIT_POSITION)},
        resume_at=(epoch, batch),
        notes=(*saved.notes, how_to_resume(epoch, batch)),
    )


def how_to_resume(epoch: int, batch: int) -> str:
    if batch > 0:
        return (
            f"BackupAndRestore saved this after {batch + 1} batches of epoch {epoch + 1}. Go on "
            f"with fit(initial_epoch={epoch}), which repeats them, or {epoch + 1} if they were all."
        )
    done = epoch + 1
    return f"BackupAndRestore saved this after epoch {done}. Go on with fit(initial_epoch={done})."


SOURCE = SourceFormat(recognises, read, needs_tensorflow=True)
