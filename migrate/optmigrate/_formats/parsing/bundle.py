"""TensorFlow's checkpoint files as lazy tensors. TensorFlow itself does the reading."""

import glob
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from optmigrate._errors import SourceError
from optmigrate._formats.parsing import non_models
from optmigrate._saved.limits import check_expansion, damaged
from optmigrate._saved.state import Tensor

GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
_TABLE_MAGIC = bytes.fromhex("57fb808b247547db")
"""How an `.index` file ends, and the single file of Saver's first format too."""
SHARD = re.compile(r"\.data-(\d{5})-of-(\d{5})$")


@dataclass(frozen=True)
class Bundle:
    prefix: Path
    files: tuple[Path, ...]
    tensors: Mapping[str, Tensor]


def files_of(prefix: Path) -> list[Path]:
    """The files that exist of the checkpoint at `prefix`."""
    shards = glob.glob(f"{glob.escape(str(prefix))}.data-?????-of-?????")
    found = [prefix, Path(f"{prefix}.index"), *map(Path, sorted(shards))]
    return [path for path in found if path.is_file()]


def prefix_of(path: Path) -> Path | None:
    """The checkpoint that `path` is the prefix of, or one file of."""
    stem = Path(re.sub(r"\.(index|meta)$", "", SHARD.sub("", str(path))))
    for prefix in (path, stem):
        if os.path.isfile(f"{prefix}.index"):
            return prefix
    if not os.path.isfile(path) or SHARD.search(path.name):
        return stem if not os.path.exists(stem) and files_of(stem) else None
    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - len(_TABLE_MAGIC)))
        return path if stream.read() == _TABLE_MAGIC else None


def latest_in(folder: Path) -> Path:
    """The prefix that a CheckpointManager's state file names, or the folder's only one."""
    state = folder / "checkpoint"
    text = state.read_text("utf-8", "replace") if state.is_file() else ""
    if found := re.match(r'model_checkpoint_path: "(.*)"', text):
        # The path is often that of another machine, and must not lead out of the folder.
        name = found[1].encode().decode("unicode_escape").encode("latin-1").decode()
        prefix = folder / re.split(r"[/\\]", name)[-1]
        if prefix_of(prefix):
            return prefix
        raise SourceError(
            f"{state} names {prefix.name}, which is not in that folder.",
            "Give the prefix of a checkpoint that is.",
        )
    indexes = sorted(folder.glob("*.index"))
    if len(indexes) != 1:
        raise SourceError(
            f"{folder} is no SavedModel, and holds {len(indexes)} checkpoints.",
            "Give one file, or one checkpoint's prefix.",
        )
    return indexes[0].with_suffix("")


def _missing(prefix: Path, name: str) -> SourceError:
    return SourceError(
        f"{prefix} lacks its shard {name}.", "Put that file beside the `.index` file."
    )


def open_bundle(prefix: Path) -> Bundle:
    import tensorflow as tf

    files = files_of(prefix)
    if SHARD.search(files[0].name):
        raise SourceError(f"{prefix}.index is missing.", f"Put it beside {files[0].name}.")
    for path in files:
        non_models.refuse(path, is_shard=path.suffix != ".index")
    counts = {found[2] for path in files if (found := SHARD.search(path.name))}
    if len(counts) == 1:  # An overwritten checkpoint can leave shards of another count behind.
        (count,) = counts
        for number in range(int(count)):
            if not (shard := Path(f"{prefix}.data-{number:05}-of-{count}")).is_file():
                raise _missing(prefix, shard.name)
    try:
        reader = tf.train.load_checkpoint(str(prefix.absolute()))
        shapes, dtypes = reader.get_variable_to_shape_map(), reader.get_variable_to_dtype_map()
    except (tf.errors.OpError, RuntimeError, IndexError, MemoryError) as error:
        raise damaged(prefix, getattr(error, "message", error)) from error
    tensors = {}
    for key in sorted(shapes):
        numeric = dtypes[key].is_numeric or dtypes[key].is_bool
        dtype = np.dtype(dtypes[key].as_numpy_dtype if numeric else object)
        tensors[key] = Tensor(
            key, key, tuple(shapes[key]), dtype, partial(_read, prefix, reader, key)
        )
    if tensors and not counts:
        min(tensors.values(), key=lambda tensor: tensor.nbytes).read()  # Names the missing shard.
    on_disk = sum(path.stat().st_size for path in files)
    numbers = sum(tensor.nbytes for tensor in tensors.values() if not tensor.dtype.hasobject)
    if numbers > on_disk:
        raise damaged(prefix, f"it declares {numbers:,} bytes of arrays in {on_disk:,} bytes")
    check_expansion(prefix, "arrays", sum(tensor.nbytes for tensor in tensors.values()), on_disk)
    return Bundle(prefix, tuple(files), tensors)


def _read(prefix: Path, reader: Any, key: str) -> np.ndarray:
    import tensorflow as tf

    try:
        value = reader.get_tensor(key)
    except (tf.errors.OpError, RuntimeError, IndexError, ValueError, MemoryError) as error:
        message = str(getattr(error, "message", error))
        shard = re.search(r"\.data-\d{5}-of-\d{5}", message)
        if shard and not Path(f"{prefix}{shard[0]}").exists():
            raise _missing(prefix, prefix.name + shard[0]) from error
        if isinstance(error, tf.errors.DataLossError):
            message = f"`{key}` fails its checksum"
        raise damaged(prefix, message) from error
    return np.asarray(value, object if isinstance(value, bytes) else None)
