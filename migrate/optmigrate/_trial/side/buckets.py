"""Stops what Keras and TensorFlow would write to a URL such as `gs://`, which no sandbox sees."""

from __future__ import annotations

import errno
import os
import re
import sys
from typing import Any, Callable

from tensorflow.python.lib.io import file_io

from ..._reference.portable.patching import wrap, wrap_path
from .recorder import Recorder

_REMOTE = re.compile(r"(?!ram:|file:)[a-zA-Z][\w+.-]*://[^?#]*")
# The native functions behind `tf.io.gfile`, and the positions of the paths that they change.
# Keras saves through them, and a checkpoint or a SavedModel first makes its folder with them.
_NATIVE = {
    "WritableFile": (0,),
    "CreateWritableFile": (0,),
    "CreateDir": (0,),
    "RecursivelyCreateDir": (0,),
    "DeleteFile": (0,),
    "DeleteRecursively": (0,),
    "CopyFile": (1,),
    "RenameFile": (0, 1),
}
# These write with ops of their own.
_WRITERS = (
    "tensorflow.io.write_file",
    "tensorflow.compat.v1.write_file",
    "tensorflow.io.TFRecordWriter.__init__",
    "tensorflow.data.experimental.TFRecordWriter.__init__",
    "tensorflow.data.Dataset.cache",
    "tensorflow.data.Dataset.save",
    "tensorflow.data.Dataset.snapshot",
    "tensorflow.data.experimental.save",
    "tensorflow.train.Checkpoint.write",
    "tensorflow.compat.v1.train.Saver.save",
)
_SUMMARY_OPS = "tensorflow.python.ops.gen_summary_ops"


def install(recorder: Recorder) -> None:
    def refusing(positions: tuple[int, ...] = ()) -> Callable[..., Any]:
        def around(real: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            for path in [args[i] for i in positions] or [*args, *kwargs.values()]:
                url = _REMOTE.match(_text(path))
                if url:
                    recorder.stopped_write(url.group())
                    raise PermissionError(errno.EACCES, "A trial run may not write", url.group())
            return real(*args, **kwargs)

        return around

    native = getattr(file_io, "_pywrap_file_io", None) or file_io.pywrap_tensorflow
    for name, positions in _NATIVE.items():
        wrap(native, name, refusing(positions))
    for path in _WRITERS:
        wrap_path(path, refusing())
    wrap(sys.modules[_SUMMARY_OPS], "create_summary_file_writer", refusing())


def _text(value: Any) -> str:
    if getattr(value, "dtype", None) == "string" and hasattr(value, "numpy"):
        value = value.numpy()
    return os.fsdecode(value[:2000]) if isinstance(value, (str, bytes)) else ""
