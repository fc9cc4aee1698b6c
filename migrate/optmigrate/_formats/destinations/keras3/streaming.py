"""Save a model without holding its arrays in memory.

Keras decides what goes where. Its own writer builds the whole file in memory, so the arrays are
led past it, straight to their place on disk.
"""

import io
import os
import threading
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import keras
import numpy as np

from optcompat._keras import saving_lib
from optmigrate._errors import ModelError, reported_as
from optmigrate._formats.parsing.file_window import FileWindow
from optmigrate._restore.keras_private import Variable
from optmigrate._restore.transfer import Transfer, dtype_of
from optmigrate._saved.state import Tensor

_BLOCK = 1 << 20


class Streamed(Transfer):
    """Leaves arrays in the source until they are saved, so the model is good for nothing else.

    Keras and optcompat ask a variable for `numpy()` when they save it, and that is answered from
    the file. `weights` must be off if the user's own code could look at the variables.
    """

    def __init__(self, progress: Callable[[int], None] | None, *, weights: bool) -> None:
        super().__init__(progress)
        self._weights = weights
        self._left_in_the_file: dict[int, tuple[Any, Tensor]] = {}
        self._unread: dict[int, tuple[Any, Tensor]] = {}

    def put(self, variable: Variable, tensor: Tensor) -> None:
        if self._weights and len(tensor.shape) > 1:
            self.put_slot(variable, tensor)
        else:
            super().put(variable, tensor)

    def put_slot(self, variable: Variable, tensor: Tensor) -> None:
        dtype = dtype_of(variable)

        def numpy() -> np.ndarray:
            first = self._unread.pop(id(variable), None)
            return (self.read(tensor) if first else tensor.read()).astype(dtype, copy=False)

        self._place(variable, tensor)
        self._left_in_the_file[id(variable)] = self._unread[id(variable)] = variable, tensor
        variable.__dict__["numpy"] = numpy
        if keras.backend.backend() == "tensorflow" and isinstance(variable, keras.Variable):
            # optcompat recognises a weight by a digest of the `tf.Variable` inside it.
            vars(variable.value)["numpy"] = lambda: tensor.read().astype(dtype, copy=False)

    def assign(self, *, only_unread: bool) -> bool:
        """Give the variables their values after all, and say whether there were any."""
        pairs = list((self._unread if only_unread else self._left_in_the_file).values())
        for variable, tensor in pairs:
            super().put(variable, tensor)
        return bool(pairs)


class _Store(saving_lib.H5IOStore):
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


def write(model: keras.Model, destination: Path, transfer: Streamed) -> None:
    is_whole = destination.name.endswith(".keras")
    remedy = "Give its classes get_config and from_config, or convert to a .weights.h5 file."
    with reported_as(ModelError, "Keras 3 cannot save the model so that it loads", remedy):
        try:
            _write(model, destination, is_whole)
            if transfer.assign(only_unread=True):  # A layer saved its variables in another way.
                _write(model, destination, is_whole)
        except (AttributeError, TypeError):  # A later Keras may change its private names.
            transfer.assign(only_unread=False)
            (keras.saving.save_model if is_whole else keras.saving.save_weights)(model, destination)


@contextmanager
def _flushed_meanwhile(file: io.FileIO) -> Iterator[None]:
    """The file must be on the disk before it is published, and the disk can start at once."""

    def flush() -> None:
        while not finished.wait(0.1):
            os.fsync(file.fileno())

    finished = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        flushing = pool.submit(flush)
        try:
            yield
        finally:
            finished.set()
        flushing.result()


def _write(model: keras.Model, destination: Path, is_whole: bool) -> None:
    with io.FileIO(destination, "w+") as file, _flushed_meanwhile(file):
        if is_whole:
            _write_zip(model, file)
        else:
            _write_weights(model, FileWindow(file, 0), None)


def _write_weights(model: keras.Model, window: FileWindow, assets: Any) -> None:
    store = _Store(window)
    try:
        saving_lib._save_state(model, store, assets, inner_path="", visited_saveables=set())
    finally:
        store.h5_file.close()
    window.check()


def _write_zip(model: keras.Model, file: io.FileIO) -> None:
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
            # HDF5 needs random access, which `zipfile` lacks, so the member is entered by hand.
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
