"""An HDF5 file as plain data: its groups' attributes, and its datasets as lazy tensors."""

import atexit
import contextlib
import io
import json
import math
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from optmigrate._errors import UnsafeSourceError, damaged
from optmigrate._formats.parsing import hdf5_classic
from optmigrate._formats.parsing.file_window import fill
from optmigrate._saved.limits import check_expansion
from optmigrate._saved.state import Tensor

MAGIC = b"\x89HDF\r\n\x1a\n"


class _Worker:
    """The process of `hdf5_worker`. It is started once, and again if a file brings it down."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self._stop)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self._lock, self._process = threading.Lock(), None

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with contextlib.suppress(OSError), process:
                process.kill()

    def _start(self) -> subprocess.Popen[bytes]:
        settings = {
            "PYTHONPATH": os.pathsep.join(filter(os.path.isabs, map(str, sys.path[1:]))),
            "HDF5_PLUGIN_PRELOAD": "::",  # A file cannot ask for a filter library.
            "OPENBLAS_NUM_THREADS": "1",
        }
        return subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.hdf5_worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, **settings},
        )

    def ask(self, request: Mapping[str, Any]) -> tuple[dict[str, Any], bytes]:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._stop()
                self._process = self._start()
            assert self._process.stdin and self._process.stdout
            try:
                self._process.stdin.write(json.dumps(request).encode() + b"\n")
                self._process.stdin.flush()
                answer = json.loads(self._process.stdout.readline())
                return answer, self._process.stdout.read(answer.get("nbytes", 0))
            except (OSError, ValueError):
                self._stop()
                return {"error": "the HDF5 library crashed or hung on it"}, b""
            except BaseException:
                self._stop()  # Its late answer must not be taken for the next one.
                raise


_WORKER = _Worker()


@dataclass(frozen=True)
class Extent:
    """Where the HDF5 bytes lie. `source` is the file that errors name."""

    source: Path
    file: Path
    start: int
    size: int
    before_reading: Callable[[], object] = lambda: None

    def ask(self, **more: Any) -> tuple[dict[str, Any], bytes]:
        request = {"path": str(self.file), "start": self.start, "size": self.size, **more}
        answer, data = _WORKER.ask(request)
        if "external" in answer:
            raise UnsafeSourceError(
                f"{self.source} links `{answer['external']}` to another file, which is not opened.",
                "If you trust both, merge them first with `h5repack --merge`.",
            )
        if "error" in answer:
            raise damaged(self.source, answer["error"])
        return answer, data


@dataclass(frozen=True)
class Hdf5:
    groups: Mapping[str, Mapping[str, Any]]
    """Path -> attributes, as strings and lists of strings. The root's path is empty."""
    tensors: Mapping[str, Tensor]


def open_hdf5(path: Path) -> Hdf5:
    return scan(Extent(path, path.absolute(), 0, path.stat().st_size))


def scan(extent: Extent) -> Hdf5:
    with extent.file.open("rb") as file:
        listing = hdf5_classic.listing(file, extent.start, extent.size) or extent.ask()[0]
    tensors, declared = {}, 0
    for key, (shape, kind, offset, stored) in listing["datasets"].items():
        shape, dtype = tuple(shape or ()), _dtype(kind)
        declared += (nbytes := math.prod(shape) * dtype.itemsize)
        in_one_piece = offset is not None and not dtype.hasobject
        if in_one_piece and (nbytes > stored or offset + nbytes > extent.size):
            raise damaged(extent.source, f"`{key}` is larger than the space that it has")
        tensors[key] = Tensor(
            key, "", shape, dtype, partial(_read, extent, key, shape, dtype, offset)
        )
    check_expansion(extent.source, "arrays", declared, extent.source.stat().st_size)
    return Hdf5(listing["groups"], tensors)


@cache
def _dtype(kind: str) -> np.dtype[Any]:
    if kind == "bfloat16":
        import ml_dtypes

        return np.dtype(ml_dtypes.bfloat16)
    return np.dtype(kind)


def _read(
    extent: Extent, key: str, shape: tuple[int, ...], dtype: np.dtype[Any], offset: int | None
) -> np.ndarray:
    if dtype.hasobject:
        raise damaged(extent.source, f"`{key}` holds no numbers")
    if shape:
        extent.before_reading()
    array = np.empty(shape, dtype)
    buffer = array.reshape(-1).view(np.uint8).data
    if offset is not None:
        try:
            with io.FileIO(extent.file) as file:
                file.seek(extent.start + offset)
                count = fill(file, buffer)
        except OSError as error:
            raise damaged(extent.source, error) from error
    elif array.size:
        data = extent.ask(dataset=key, nbytes=array.nbytes)[1]
        if (count := len(data)) == array.nbytes:
            buffer[:] = data
    else:
        count = 0
    if count != array.nbytes:
        raise damaged(extent.source, f"`{key}` ends early")
    return array if dtype.isnative else array.astype(dtype.newbyteorder("="))
