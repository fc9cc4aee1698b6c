"""TensorFlow's checkpoint files as lazy tensors. TensorFlow itself does the reading."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from optmigrate._errors import SourceError, damaged
from optmigrate._formats.parsing import non_models
from optmigrate._formats.parsing.scratch import Scratch
from optmigrate._saved.limits import check_expansion
from optmigrate._saved.state import Tensor

Place = TypeVar("Place", bound=Any)
"""A `Path` or a `Url`."""
GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
_TABLE_MAGIC = bytes.fromhex("57fb808b247547db")
"""How an `.index` file ends, and the single file of Saver's first format too."""
SHARD = re.compile(r"\.data-(\d{5})-of-(\d{5})$")


_STATE = re.compile(r'^\s*model_checkpoint_path:\s*"(.*)"', re.MULTILINE)
_NOT_FOR_TENSORFLOW = re.compile(r"[*?\[\\\ud800-\udfff]")


@dataclass(frozen=True)
class Bundle:
    prefix: Path
    files: tuple[Path, ...]
    tensors: Mapping[str, Tensor]
    plain_prefix: Path
    """The same checkpoint, under a name that TensorFlow can open."""


def _index(prefix: Place) -> Place:
    """A prefix that ends in a slash, as in `save_weights("run/")`, gives `run/.index`."""
    beside, inside = prefix.parent / f"{prefix.name}.index", prefix / ".index"
    return inside if not beside.is_file() and inside.is_file() else beside


def _stem(prefix: Place) -> str:
    return str(_index(prefix).name.removesuffix(".index"))


def files_of(prefix: Place) -> list[Place]:
    """The files that exist of the checkpoint at `prefix`."""
    index, stem = _index(prefix), _stem(prefix)
    if prefix.exists() and not index.is_file():
        return [prefix] if prefix.is_file() else []
    try:
        beside = [path for path in index.parent.iterdir() if SHARD.search(path.name)]
    except OSError:
        beside = []
    shards = sorted(path for path in beside if SHARD.sub("", path.name) == stem)
    return [path for path in (prefix, index, *shards) if path.is_file()]


def prefix_of(path: Place) -> Place | None:
    """The checkpoint that `path` is the prefix of, or one file of."""
    stem = path.parent / re.sub(r"\.(index|meta)$", "", SHARD.sub("", path.name))
    for prefix in dict.fromkeys((path, stem)):
        if _index(prefix).is_file():
            return prefix
    if not path.is_file() or SHARD.search(path.name):
        return stem if not stem.exists() and files_of(stem) else None
    with path.open("rb") as stream:
        stream.seek(max(0, stream.seek(0, os.SEEK_END) - len(_TABLE_MAGIC)))
        return path if stream.read() == _TABLE_MAGIC else None


def latest_in(folder: Place) -> Place:
    """The prefix that a CheckpointManager's state file names, or the folder's only one."""
    state = folder / "checkpoint"
    text = state.read_bytes().decode("utf-8-sig", "surrogateescape") if state.is_file() else ""
    if found := _STATE.search(text):
        # The path is often that of another machine, and must not lead out of the folder.
        # TensorFlow writes C escapes, and doubles Windows's backslashes; a person does neither.
        escaped = re.split(r"/|\\\\", found[1])[-1]
        octal = re.compile(rb"\\([0-3][0-7]{2})|\\(['\"])")
        name = octal.sub(lambda m: m[2] or bytes([int(m[1], 8)]), os.fsencode(escaped))
        names = (os.fsdecode(name), re.split(r"[/\\]", found[1])[-1])
        for prefix in (folder / name for name in names if name.strip(".") and "/" not in name):
            if "\0" not in prefix.name and prefix_of(prefix):
                return prefix
        raise SourceError(
            f"{state} names {names[0]}, which is not in that folder.",
            "Give the prefix of a checkpoint that is.",
        )
    indexes = [path for path in folder.iterdir() if path.suffix == ".index"]
    if len(indexes) != 1:
        raise SourceError(
            f"{folder} is no SavedModel, and holds {len(indexes)} checkpoints.",
            "Give one file, or one checkpoint's prefix.",
        )
    return folder / indexes[0].name.removesuffix(".index")


def _plain(prefix: Path, files: Sequence[Path], scratch: Scratch) -> Path:
    """TensorFlow reads a prefix as a pattern such as `run[12]/*`, and takes only UTF-8."""
    stem = _stem(prefix)
    if stem and not _NOT_FOR_TENSORFLOW.search(prefix.absolute().as_posix()):
        return prefix.absolute()
    plain = scratch.folder() / "checkpoint"
    for file in files:
        link = Path(f"{plain}{file.name.removeprefix(stem)}")
        try:
            link.symlink_to(file.absolute())
        except OSError:  # Windows allows links only to administrators.
            shutil.copyfile(file, link)
    return plain


def _missing(prefix: Path, name: str) -> SourceError:
    return SourceError(
        f"{prefix} lacks its shard {name}.", "Put that file beside the `.index` file."
    )


def open_bundle(prefix: Path, scratch: Scratch) -> Bundle:
    import tensorflow as tf

    files = files_of(prefix)
    if files and SHARD.search(files[0].name):
        raise SourceError(f"{prefix}.index is missing.", f"Put it beside {files[0].name}.")
    for path in files:
        non_models.refuse(path, is_shard=not path.name.endswith(".index"))
    counts = {found[2] for path in files if (found := SHARD.search(path.name))}
    if len(counts) == 1:  # An overwritten checkpoint can leave shards of another count behind.
        (count,) = counts
        for number in range(int(count)):
            shard = files[0].with_name(f"{_stem(prefix)}.data-{number:05}-of-{count}")
            if not shard.is_file():
                raise _missing(prefix, shard.name)
    plain = _plain(prefix, files, scratch)
    try:
        reader = tf.train.load_checkpoint(str(plain))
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
        # No shard was found. Reading an array raises an error that names the missing one.
        min(tensors.values(), key=lambda tensor: tensor.nbytes).read()
    on_disk = sum(path.stat().st_size for path in files)
    numbers = sum(tensor.nbytes for tensor in tensors.values() if not tensor.dtype.hasobject)
    if numbers > on_disk:
        raise damaged(prefix, f"it declares {numbers:,} bytes of arrays in {on_disk:,} bytes")
    check_expansion(prefix, "arrays", sum(tensor.nbytes for tensor in tensors.values()), on_disk)
    return Bundle(prefix, tuple(files), tensors, plain)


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
