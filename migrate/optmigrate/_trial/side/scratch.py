"""A folder that takes what Keras and TensorFlow save, and lies over the user's own files.

The program sees a saved file under the name that it gave. What it writes by itself is written for
real, but it cannot delete or replace a checkpoint or a log that was there before.
"""

from __future__ import annotations

import builtins
import io
import os
import re
import shutil
import tempfile
from typing import Any, Iterator

from ..._reference.portable.patching import calling_module, is_library, wrap, wrap_path
from .record import Record

_SAVED_BY_TRAINING = re.compile(
    r"\.(h5|hdf5|keras|ckpt|index|meta|pb|csv|log|data-\d+-of-\d+)$|tfevents|(^|[/\\])checkpoint$"
)
_stat, _listdir, _scandir = os.stat, os.listdir, os.scandir


def _exists(path: str) -> bool:
    try:
        _stat(path)
    except (OSError, ValueError):
        return False
    return True


def _is_folder(path: str) -> bool:
    return _exists(os.path.join(path, os.curdir))


class Scratch:
    def __init__(self, folder: str, reference: str | None) -> None:
        self._record = Record(folder)
        made_before = Record(reference).events("folder") if reference else ()
        self._left_by_reference = {event["path"] for event in made_before}
        self._folder = os.path.dirname(folder)
        self._root = os.path.join(folder, "saved")
        self._deleted: list[str] = []
        self._made_by_program: set[str] = set()

    def mirror(self, path: Any) -> str | None:
        """The path's place in the scratch folder. None for an open file or a path within it."""
        text = os.fspath(path) if isinstance(path, os.PathLike) else path
        if not (isinstance(text, str) and text):
            return None
        whole = text if "://" in text else os.path.abspath(text)
        if whole.startswith((self._folder, "ram://")):
            return None
        ending = os.sep if text.endswith(("/", os.sep)) else ""  # A checkpoint's prefix may end so.
        return os.path.join(self._root, whole.replace(":", "").strip("/\\")) + ending

    def for_saving(self, path: Any) -> Any:
        mirror = self.mirror(path)
        if mirror is None:
            return path
        os.makedirs(os.path.dirname(mirror), exist_ok=True)
        return mirror

    def for_loading(self, path: Any) -> Any:
        """Like `visible`, but `path` may also be a checkpoint's prefix or a saved folder."""
        mirror = self.mirror(path)
        inside = ("checkpoint", "saved_model.pb", "config.json")
        if mirror and any(
            map(_exists, (mirror + ".index", *(os.path.join(mirror, name) for name in inside)))
        ):
            return mirror
        return self.visible(path)

    def visible(self, path: Any) -> Any:
        """The saved file if there is one, and otherwise the user's."""
        mirror = self.mirror(path)
        if mirror is None:
            return path
        if self._is_deleted(mirror):
            return mirror
        both_are_folders = _is_folder(mirror) and _exists(os.fspath(path))
        return mirror if _exists(mirror) and not both_are_folders else path

    def _is_deleted(self, mirror: str) -> bool:
        return any((mirror + os.sep).startswith(gone + os.sep) for gone in self._deleted)

    def _for_writing(self, path: Any) -> Any:
        """A file that the program writes by itself is real, unless its folder is not."""
        mirror = self.mirror(path)
        if mirror is None or self.visible(path) is not path:
            return self.visible(path)
        folder = os.path.dirname(os.path.abspath(path))
        if self.visible(folder) is not folder:
            return mirror
        if not _exists(os.fspath(path)):
            self._made_by_program.add(mirror)
        return path

    def install(self) -> None:
        for name in ("stat", "lstat", "access", "chmod", "utime", "listxattr"):
            wrap(os, name, self._reading)
        for name in ("exists", "isdir", "stat"):
            wrap_path("tensorflow.io.gfile." + name, self._reading)
        for holder in (builtins, io):
            wrap(holder, "open", self._open)
        wrap(os, "mkdir", self._make_folder)
        wrap(os, "listdir", self._list)
        wrap(os, "scandir", self._scan)
        for path in ("shutil.copyfile", "tensorflow.io.gfile.copy"):
            wrap_path(path, self._copying)
        for path in ("os.rename", "os.replace", "tensorflow.io.gfile.rename"):
            wrap_path(path, self._moving)
        for holder, name in ((os, "remove"), (os, "unlink"), (shutil, "rmtree")):
            wrap(holder, name, self._deleting)
        file_io = "tensorflow.python.lib.io.file_io."
        for name in ("delete_file_v2", "delete_recursively_v2"):
            wrap_path(file_io + name, self._deleting)
        for name in ("remove", "rmtree"):
            wrap_path("tensorflow.io.gfile." + name, self._deleting)
        wrap_path("h5py.File.__init__", self._open_hdf5)
        for name in ("mkdtemp", "NamedTemporaryFile"):
            wrap(tempfile, name, self._temporary)

    def _temporary(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        """A side that is stopped does not clean up after itself."""
        if len(args) < 3 and kwargs.get("dir") is None:
            kwargs["dir"] = self._record.folder
        return real(*args, **kwargs)

    # With `dir_fd`, a path is not relative to the working directory, and is left alone.

    def _reading(self, real: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("dir_fd") is None:
            path = self.visible(path)
        return real(path, *args, **kwargs)

    def _open(self, real: Any, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if "opener" not in kwargs:
            file = self._for_writing(file) if set(mode) & set("wxa") else self.visible(file)
        return real(file, mode, *args, **kwargs)

    def _open_hdf5(self, real: Any, file: Any, name: Any, *args: Any, **kwargs: Any) -> None:
        mode = (args[0] if args else kwargs.get("mode")) or "r"
        if mode == "w" and is_library(calling_module()):
            name = self.for_saving(name)
        else:
            name = self.visible(name) if mode.startswith("r") else self._for_writing(name)
        real(file, name, *args, **kwargs)

    def _make_folder(self, real: Any, path: Any, *args: Any, **kwargs: Any) -> None:
        if kwargs.get("dir_fd") is not None or self.mirror(path) is None:
            return real(path, *args, **kwargs)
        whole = os.path.abspath(path)
        if whole in self._left_by_reference and _is_folder(whole):
            # The other side made this folder. To this run it must seem not to have existed.
            return self._left_by_reference.remove(whole)
        if self._for_writing(path) is not path:
            return real(self.for_saving(whole), *args, **kwargs)
        real(path, *args, **kwargs)
        return self._record.add("folder", path=whole)

    def _entries(self, path: Any) -> list[Any] | None:
        """What a folder holds, or None if the scratch folder makes no difference to that."""
        mirror = self.mirror(path)
        if mirror is None or not _is_folder(mirror):
            return None
        found = {entry.name: entry for entry in _scandir(mirror)}
        if _is_folder(os.fspath(path)):
            for entry in _scandir(path):
                if self.visible(entry.path) == entry.path:
                    found[entry.name] = entry
        return list(found.values())

    def _list(self, real: Any, path: Any = os.curdir) -> Any:
        entries = self._entries(path)
        return real(path) if entries is None else [entry.name for entry in entries]

    def _scan(self, real: Any, path: Any = os.curdir) -> Any:
        entries = self._entries(path)
        return real(path) if entries is None else _Scan(entries)

    def _copying(self, real: Any, src: Any, dst: Any, *args: Any, **kwargs: Any) -> Any:
        """A saved file stays in the scratch folder, under whatever name."""
        visible = self.visible(src)
        is_saved = str(visible).startswith(self._root)
        dst = self.for_saving(dst) if is_saved else self._for_writing(dst)
        return real(visible, dst, *args, **kwargs)

    def _moving(self, real: Any, src: Any, dst: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("src_dir_fd") is not None:
            return real(src, dst, *args, **kwargs)
        mirror = self.mirror(src)
        if mirror and not self._is_deleted(mirror) and self._holds_earlier_results(os.fspath(src)):
            if not _exists(mirror):  # The program moves a copy, and the user's own stays.
                staging = self.for_saving(os.path.abspath(src)) + ".copy"
                (shutil.copytree if _is_folder(src) else shutil.copy)(src, staging)
                os.rename(staging, mirror)
            self._deleted.append(mirror.rstrip(os.sep))
        return self._copying(real, src, dst, *args, **kwargs)

    def _deleting(self, real: Any, path: Any, *args: Any, **kwargs: Any) -> None:
        mirror = self.mirror(path)
        if mirror is None or kwargs.get("dir_fd") is not None:
            return real(path, *args, **kwargs)
        if self._is_deleted(mirror):
            return real(mirror, *args, **kwargs)
        was_saved = _exists(mirror)
        if was_saved:
            real(mirror, *args, **kwargs)
        if self._holds_earlier_results(os.fspath(path)):
            self._deleted.append(self.for_saving(path).rstrip(os.sep))
        elif _exists(os.fspath(path)) or not was_saved:
            real(path, *args, **kwargs)
        return None

    def _holds_earlier_results(self, path: str) -> bool:
        if _is_folder(path):
            return any(self._holds_earlier_results(os.path.join(path, n)) for n in _listdir(path))
        is_earlier = _exists(path) and self.mirror(path) not in self._made_by_program
        return is_earlier and bool(_SAVED_BY_TRAINING.search(path))


class _Scan:
    """What `os.scandir` returns, for entries that have already been read."""

    def __init__(self, entries: list[Any]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        return next(self._entries)

    def __enter__(self) -> _Scan:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())
