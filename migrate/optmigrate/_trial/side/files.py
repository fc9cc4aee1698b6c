"""Helps a program to get along with its isolation, and names the writes that were stopped.

Nothing here protects a local file. The operating system does that, also where this code is blind.
"""

from __future__ import annotations

import errno
import os
import shutil
import sys
import threading
from importlib.machinery import SourceFileLoader
from typing import Any, Callable

import numpy as np

from ..._reference.portable.patching import wrap, wrap_path
from .job import Job
from .links import LinkedCopy
from .recorder import Recorder

HUGE = 2**28
"""A file of more bytes is taken for a data set, and is not copied for the sake of a write."""
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
# Python's audit events that change a file, and where their paths and their `dir_fd`s are.
_EVENTS = {
    "os.mkdir": ((0, 2),),
    "os.remove": ((0, 1),),
    "os.rmdir": ((0, 1),),
    "os.rename": ((0, 2), (1, 3)),
    "os.symlink": ((1, 2),),
}


class Files:
    def __init__(self, job: Job, recorder: Recorder) -> None:
        self._job, self._recorder = job, recorder
        self._copy = LinkedCopy(job.copy) if job.copy else None
        self._scratch = os.path.dirname(job.folder) + os.sep
        self._thread = threading.local()
        self._made: set[str] = set()

    def install(self) -> None:
        if hasattr(sys, "addaudithook"):  # From Python 3.8 on.
            sys.addaudithook(self._audit)
        wrap(np.memmap, "__new__", self._memmap)
        wrap_path("h5py.File.__init__", self._hdf5)
        for name in ("rename", "replace"):
            wrap(os, name, _rename)
        if self._copy:
            sys.path[:] = map(self._in_the_copy, sys.path)
            wrap(SourceFileLoader, "get_code", self._get_code)

    def _in_the_copy(self, entry: str) -> str:
        """An editable install has put the project's real folder on the path."""
        place = self._job.copy + os.path.realpath(entry)
        return place if os.path.isdir(place) and os.path.realpath(place) == place else entry

    def _get_code(self, real: Callable[..., Any], loader: SourceFileLoader, name: str) -> Any:
        self._before_reading(loader.path)
        return real(loader, name)

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open":
            path, _, flags = args
            if flags & _WRITING:
                self._before_writing(path, keeps_content=not flags & (os.O_TRUNC | os.O_EXCL))
            elif self._copy:
                self._before_reading(path)
        elif event == "shutil.rmtree":
            self._before_writing(args[0])
        elif event in _EVENTS:
            for path, folder in _EVENTS[event]:
                is_idle = event == "os.mkdir" and os.path.exists(args[path])
                if args[folder] in (None, -1) and not is_idle:
                    self._before_writing(args[path], is_opened=False)

    def _before_reading(self, path: Any) -> None:
        if self._job.replaced and _real(path) in self._job.replaced:
            self._recorder.end(
                "unsupported",
                f"it reads {_real(path)} by its absolute path, and so not from the revision",
            )

    def _before_writing(
        self, path: Any, keeps_content: bool = False, is_opened: bool = True
    ) -> None:
        """A path that is not opened is only made, moved or removed. That follows no last link."""
        if isinstance(path, int) or getattr(self._thread, "is_busy", False):
            return
        self._thread.is_busy = True  # What follows raises audit events of its own.
        try:
            given = os.path.abspath(os.fsdecode(path))
            folder, name = os.path.split(given)
            real = _real(given) if is_opened else os.path.join(_real(folder), name)
            if keeps_content and self._is_huge(real):
                self._recorder.stopped_write(f"{real}, which is too large to be copied")
                raise PermissionError(
                    errno.EACCES, "A trial run does not copy so large a file", real
                )
            if not keeps_content:
                self._made.add(real)
            if real.startswith((self._scratch, "/dev/", "/proc/")):
                return
            if self._copy and given.startswith(self._copy.root + os.sep):
                self._own(self._copy, real, keeps_content, is_opened)
            elif self._job.is_guarded and (self._copy or _is_read_only(real)):
                self._recorder.stopped_write(real)
        finally:
            self._thread.is_busy = False

    @staticmethod
    def _own(copy: LinkedCopy, real: str, keeps_content: bool, is_opened: bool) -> None:
        """The path leads through a link to the original. Put the copy's own in the link's place."""
        if not is_opened:
            copy.own_folder(os.path.dirname(real))
        elif os.path.isdir(real):
            copy.own_folder(real)
        else:
            copy.own_file(real, keeps_content)

    def _is_huge(self, path: Any) -> bool:
        real = _real(path)
        is_given = real not in self._made and not real.startswith(self._scratch)
        return is_given and os.path.isfile(real) and os.path.getsize(real) > HUGE

    # NumPy, and h5py before 3.0, open a file for writing unless they are told otherwise.

    def _memmap(self, real: Any, cls: type, filename: Any, *args: Any, **kwargs: Any) -> Any:
        given = dict(zip(("dtype", "mode", "offset", "shape", "order"), args), **kwargs)
        if given.get("mode", "r+") in ("r+", "readwrite") and self._is_huge(filename):
            given["mode"] = "c"  # Changes stay in memory.
        return real(cls, filename, **given)

    def _hdf5(self, real: Any, file: Any, name: Any, *args: Any, **kwargs: Any) -> None:
        is_old = sys.modules["h5py"].__version__.startswith("2.")
        mode = (args[0] if args else kwargs.pop("mode", None)) or ("a" if is_old else "r")
        if mode in ("a", "r+") and self._is_huge(name):
            mode = "r"
        if mode != "r" and _real(name):
            self._before_writing(name, keeps_content=mode in ("a", "r+"))
        real(file, name, mode, *args[1:], **kwargs)


def _real(path: Any) -> str:
    """Empty for an open file."""
    is_path = isinstance(path, (str, bytes, os.PathLike))
    return os.path.realpath(os.fsdecode(path)) if is_path else ""


def _is_read_only(path: str) -> bool:
    while not os.path.exists(path):
        path = os.path.dirname(path)
    return bool(os.statvfs(path).f_flag & os.ST_RDONLY)


def _rename(real: Callable[..., None], src: Any, dst: Any, **folders: Any) -> None:
    """An overlay cannot rename the folders below it, nor move a file to another overlay."""
    try:
        real(src, dst, **folders)
    except OSError as error:
        if error.errno != errno.EXDEV or any(folders.values()):
            raise
        if os.path.isdir(src) and not os.path.islink(src):
            if os.path.lexists(dst):
                os.rmdir(dst)
            os.mkdir(dst)
            for name in os.listdir(src):
                _rename(real, os.path.join(src, name), os.path.join(dst, name))
            os.rmdir(src)
        else:
            if os.path.lexists(dst):
                os.unlink(dst)
            shutil.copy2(src, dst, follow_symlinks=False)
            os.unlink(src)
