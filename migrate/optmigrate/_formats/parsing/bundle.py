"""TensorFlow's checkpoint files as lazy tensors. TensorFlow itself does the reading."""

import glob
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

TABLE_MAGIC = bytes.fromhex("57fb808b247547db")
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


def _missing(prefix: Path, name: str) -> SourceError:
    return SourceError(
        f"{prefix} lacks its shard {name}.", "Put that file beside the `.index` file."
    )


def open_bundle(prefix: Path) -> Bundle:
    import tensorflow as tf

    files = files_of(prefix)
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
        if "checksum" in message.lower():
            message = f"`{key}` fails its checksum"
        raise damaged(prefix, message) from error
    return np.asarray(value, object if isinstance(value, bytes) else None)
