"""Keras 3's `.keras` and `.weights.h5` files.

Keras decides what goes where. Its own writer builds the whole file in memory, so the arrays are
led past it, straight to their place on disk.
"""

import io
import time
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from keras.src.saving import saving_lib

from optmigrate._checkpoints.binding.objects import is_network
from optmigrate._checkpoints.file_window import FileWindow
from optmigrate._checkpoints.state import Tensor
from optmigrate._checkpoints.transfer import Transfer
from optmigrate._errors import ModelError, OptmigrateError

_BLOCK = 1 << 20


class StreamedSlots(Transfer):
    """Leaves slots in the source until they are saved. The optimizer is good for nothing else."""

    def __init__(self, progress: Callable[[int], None] | None = None) -> None:
        super().__init__(progress)
        self.unread: set[Tensor] = set()

    def put_slot(self, variable: Any, tensor: Tensor) -> None:
        dtype = getattr(variable.dtype, "name", variable.dtype)

        def numpy() -> np.ndarray:
            self.unread.discard(tensor)
            return self.read(tensor).astype(dtype, copy=False)

        self._place(variable, tensor)
        self.unread.add(tensor)
        vars(variable)["numpy"] = numpy


class _Store(saving_lib.H5IOStore):  # type: ignore[misc]
    def __init__(self, window: FileWindow) -> None:
        self._window = window
        super().__init__(io.BytesIO(), mode="w")

    def _get_h5_file(self, *args: Any, **kwargs: Any) -> h5py.File:
        return h5py.File(self._window, "w")

    def __setitem__(self, key: str, value: Any) -> None:
        array = np.asarray(value.numpy()) if hasattr(value, "numpy") else value
        plain = isinstance(array, np.ndarray) and array.dtype.kind in "fiu"
        if plain and self._h5_entry_initialized:
            self._h5_entry_group[key] = array  # Keras would copy it first.
        else:
            super().__setitem__(key, value)
        self._window.check()


def write(model: Any, destination: Path, transfer: StreamedSlots) -> None:
    with io.FileIO(destination, "w+") as file:
        try:
            if destination.name.endswith(".keras"):
                _write_zip(model, file)
            else:
                _write_weights(model, FileWindow(file, 0), None)
        except (OSError, OptmigrateError):
            raise
        except Exception as error:
            text = " ".join(str(error).split())[:300].rstrip(".")
            raise ModelError(
                f"Keras 3 cannot save the model so that it loads ({type(error).__name__}: {text}).",
                "Give its classes get_config and from_config, or convert to a .weights.h5 file.",
            ) from error
    if transfer.unread:
        raise ModelError(
            "This release of Keras did not ask for the optimizer's slots when it saved the model.",
            "Use optmigrate.load_model and model.save, and report the two versions.",
        )


def _write_weights(model: Any, window: FileWindow, assets: Any) -> None:
    store = _Store(window)
    try:
        saving_lib._save_state(model, store, assets, inner_path="", visited_saveables=set())
    finally:
        store.h5_file.close()
    window.check()


def _write_zip(model: Any, file: io.FileIO) -> None:
    if not is_network(model):
        type(model).from_config(model.get_config())  # Or the file would be one that never loads.
    config, metadata = saving_lib._serialize_model_as_json(model)
    # Unlike the bare file, the buffer finishes a write that the system takes only in part.
    with zipfile.ZipFile(stream := io.BufferedRandom(file), "w") as archive:
        archive.writestr("metadata.json", metadata)
        archive.writestr("config.json", config)
        member = zipfile.ZipInfo("model.weights.h5", time.localtime()[:6])
        member.header_offset, member.CRC, member.external_attr = stream.tell(), 0, 0o600 << 16
        stream.write(member.FileHeader(zip64=True))
        stream.flush()
        assets = saving_lib.DiskIOStore("assets", archive=archive, mode="w")
        try:
            with io.FileIO(file.name, "r+") as again:
                window = FileWindow(again, stream.tell())
                _write_weights(model, window, assets)
                member.CRC = _checksum(window)
            member.file_size = member.compress_size = window.size
            stream.seek(member.header_offset)
            stream.write(member.FileHeader(zip64=True))
            # `zipfile` cannot open a member for random access, which HDF5 needs, so it is told.
            archive.filelist.append(member)
            archive.start_dir = stream.seek(window.start + window.size)
        finally:
            assets.close()
    stream.detach()


def _checksum(window: FileWindow) -> int:
    checksum, block = 0, memoryview(bytearray(_BLOCK))
    window.seek(0)
    while count := window.readinto(block):
        checksum = zlib.crc32(block[:count], checksum)
    return checksum
