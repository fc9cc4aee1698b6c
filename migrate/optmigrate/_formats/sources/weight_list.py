"""Saved `optimizer.get_weights()` lists, in .npz and .npy files or from a pickle."""

import math
import re
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from optcatalog.optimizers import KNOWN_CLASSES
from optmigrate._errors import SourceError, damaged
from optmigrate._formats.interface import InFolder, Probe, SourceFormat
from optmigrate._formats.parsing import pickles
from optmigrate._saved import configs
from optmigrate._saved.limits import open_zip
from optmigrate._saved.slots_by_name import named_class
from optmigrate._saved.state import (
    Family,
    Format,
    Layout,
    SavedOptimizer,
    SavedState,
    Tensor,
    step_count,
)

_NPY_MAGIC = b"\x93NUMPY"
_CONFIG_DEPTH = 6


def recognises(probe: Probe) -> object:
    is_npz = probe.zip_names and all(name.endswith(".npy") for name in probe.zip_names)
    return is_npz or probe.head.startswith(_NPY_MAGIC)


def read(probe: Probe) -> SavedState:
    path = probe.path
    if probe.zip_names:
        with open_zip(path) as archive:
            return _read_npz(path, archive)
    return state_of(path, _npy(path, path.name, lambda: path.open("rb"), path.stat().st_size))


def _read_npz(path: Path, archive: zipfile.ZipFile) -> SavedState:
    def opened(name: str) -> IO[bytes]:
        with zipfile.ZipFile(whole_path) as again:
            return again.open(name)  # The member keeps the file open.

    whole_path = path.absolute()
    members = {
        m.filename.removesuffix(".npy"): _npy(
            path, m.filename, partial(opened, m.filename), m.file_size, archive.open(m)
        )
        for m in archive.infolist()
    }
    if all(isinstance(member, Tensor) for member in members.values()):
        # Older releases of NumPy did not keep `arr_0`, `arr_1` and so on in order.
        numbered = all(re.fullmatch(r"arr_\d+", name) for name in members)
        names = sorted(members, key=lambda name: int(name[4:])) if numbered else members
        return state_of(path, [members[name] for name in names])
    return state_of(path, next(iter(members.values())) if len(members) == 1 else members)


def _npy(
    path: Path, key: str, opened: Callable[[], IO[bytes]], size: int, first: IO[bytes] | None = None
) -> Any:
    """A lazy tensor, or what the pickle in an array of objects holds."""
    with first or opened() as stream:
        formats = np.lib.format
        modern = formats.read_magic(stream) > (1, 0)
        header = formats.read_array_header_2_0 if modern else formats.read_array_header_1_0
        shape, fortran, dtype = header(stream)
        if dtype.hasobject:
            return pickles.load(path, stream.read())
        start = stream.tell()
    if start + math.prod(shape) * dtype.itemsize > size or min(shape, default=0) < 0:
        raise damaged(path, f"`{key}` is larger than the space that it has")

    def read() -> np.ndarray:
        try:
            with opened() as stream:
                flat = np.frombuffer(stream.read()[start:], dtype, math.prod(shape))
        except Exception as error:  # Each of zipfile's codecs has errors of its own.
            raise damaged(path, error) from error
        return flat.reshape(shape, order="F" if fortran else "C")

    return Tensor(key, "", tuple(shape), dtype, read)


def tensors_in(value: Any) -> list[Tensor] | None:
    """`value` as tensors, if it is a list of arrays and numbers."""
    if not isinstance(value, list | tuple) or not value:
        return None
    tensors = []
    for number, item in enumerate(map(pickles.plain, value)):
        if isinstance(item, int | float | np.ndarray):
            array = np.asarray(item)
            item = Tensor(str(number), "", array.shape, array.dtype, array.view)
        if not isinstance(item, Tensor) or item.dtype.kind not in "iuf":
            return None
        tensors.append(item)
    return tensors


def _config(value: Any, depth: int = 0) -> Any:
    value = pickles.plain(value)
    if depth > _CONFIG_DEPTH and isinstance(value, dict | list | tuple):
        raise ValueError("its optimizer config is nested too deeply")
    if isinstance(value, dict):
        return {str(name): _config(item, depth + 1) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_config(item, depth + 1) for item in value]
    return value.tolist() if isinstance(value, np.ndarray) else value


def _described(entries: Sequence[Any]) -> SavedOptimizer:
    """The optimizer whose `get_config()` or `serialize()` was saved beside the list, if any."""
    for entry in entries:
        if not isinstance(entry, Mapping) or not {"class_name", "learning_rate", "lr"} & set(entry):
            continue
        config = _config(entry)
        if "class_name" in config:
            return configs.described(config, None)
        keys = {"learning_rate" if key == "lr" else key for key in config} - {"decay", "name"}
        fitting = [name for name, row in KNOWN_CLASSES.items() if keys == row.defaults.keys()]
        name = config.get("name")
        if name not in KNOWN_CLASSES:
            name = named_class(fitting, ()) or name
        if name is not None:
            return configs.described({"class_name": name, "config": config}, None)
    return SavedOptimizer("optimizer", Family.V2)


def state_of(path: Path, content: Any) -> SavedState:
    content = pickles.plain(pickles.plain(content))
    entries = [content]
    if tensors_in(content) is None and isinstance(content, dict | list | tuple):
        named = content if isinstance(content, dict) else dict(enumerate(content))
        ours = [item for name, item in named.items() if "opt" in str(name).lower()]
        entries = [pickles.plain(pickles.plain(item)) for item in ours or named.values()]
    lists = [tensors for entry in entries if (tensors := tensors_in(entry))]
    if len(lists) != 1:
        raise SourceError(
            f"{path} holds {len(lists)} lists of arrays, where one optimizer's is expected.",
            "Save just `optimizer.get_weights()`, for example with `numpy.savez(path, *weights)`.",
        )
    (tensors,) = lists
    optimizer = _described(entries)
    scalars = [tensor for tensor in tensors if not tensor.shape]
    # Keras 2.0 counted its steps in a float.
    steps = [t for t in scalars if t.dtype.kind in "iu"] or [
        t for t in scalars if t is tensors[0] and t.read() >= 1 and t.read() % 1 == 0
    ]
    if steps:
        optimizer = replace(optimizer, iterations=step_count(steps[0]))
    elif not optimizer.has_config:
        optimizer = replace(optimizer, family=Family.STANDALONE)
    unbound = tuple(tensor for tensor in tensors if tensor not in steps[:1])
    optimizer = replace(optimizer, unbound=unbound, listed=tuple(tensors))
    return SavedState(path, Format.WEIGHT_LIST, Layout.NONE, (path,), optimizers=(optimizer,))


SOURCE = SourceFormat(recognises, read, in_folder=lambda probe: InFolder.IGNORE)
