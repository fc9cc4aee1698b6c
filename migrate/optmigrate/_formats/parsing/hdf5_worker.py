"""The helper process that parses the HDF5 files that `hdf5_classic` does not.

The HDF5 library can crash or loop for ever on a damaged file, so it never runs in the caller's
process. Each line of input is a JSON request, and is answered by one line of JSON; an array's
bytes follow their answer.
"""

import contextlib
import io
import json
import os
import signal
import sys
from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np

from optmigrate._formats.parsing.file_window import FileWindow

_SECONDS_FOR_ONE_OBJECT = 2.0
_SLOWEST_BYTES_A_SECOND = 5e6
_MEMORY = 2 << 30


class _LeavesTheFile(Exception):
    pass


def _allow(seconds: float, memory: int = 0) -> None:
    """Have the system end this process if the next piece of work takes more than this."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, seconds)
    if sys.platform == "linux" and memory:
        import resource

        with contextlib.suppress(ValueError):  # A lower limit is in force already.
            hard = resource.getrlimit(resource.RLIMIT_AS)[1]
            resource.setrlimit(resource.RLIMIT_AS, (memory, hard))


def _text(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [_text(item) for item in value.ravel()]
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)


def _describe(dataset: Any, path: str) -> list[Any]:
    """The shape, the type, and the offset if the bytes lie in one piece."""
    offset = dataset.get_offset()
    if offset is None:
        plan = dataset.get_create_plist()
        if plan.get_external_count() or plan.get_layout() == h5py.h5d.VIRTUAL:
            raise _LeavesTheFile(path)
    kind = dataset.dtype.str
    if kind == "|V2":  # HDF5 lacks the type, so h5py stores two opaque bytes.
        kind = "bfloat16"
    stored = dataset.get_storage_size()
    return [dataset.shape, kind, offset if stored else None, stored]


def _listing(file: h5py.File) -> dict[str, Any]:
    groups: dict[str, Any] = {}
    datasets: dict[str, Any] = {}
    queue, seen = [("", file["/"].id)], set()
    while queue:
        prefix, group = queue.pop()
        if (address := hash(group)) in seen:
            continue
        seen.add(address)
        attributes = h5py.Group(group).attrs if h5py.h5a.get_num_attrs(group) else {}
        groups[prefix.rstrip("/")] = {name: _text(attributes[name]) for name in attributes}
        names: list[bytes] = []
        group.links.iterate(names.append)
        for name in names:
            _allow(_SECONDS_FOR_ONE_OBJECT)
            path = prefix + _text(name)
            link = group.links.get_info(name).type
            if link == h5py.h5l.TYPE_SOFT:
                continue
            if link != h5py.h5l.TYPE_HARD:
                raise _LeavesTheFile(path)
            child = h5py.h5o.open(group, name)
            if isinstance(child, h5py.h5g.GroupID):
                queue.append((path + "/", child))
            elif isinstance(child, h5py.h5d.DatasetID):
                datasets[path] = _describe(child, path)
    return {"groups": groups, "datasets": datasets}


@contextlib.contextmanager
def _opened(request: dict[str, Any]) -> Iterator[h5py.File]:
    with io.FileIO(request["path"]) as raw:
        window = FileWindow(raw, request["start"], request["size"])
        source = window if request["start"] else request["path"]
        with h5py.File(source, "r", locking=False) as file:
            yield file


def _answer(request: dict[str, Any]) -> tuple[dict[str, Any], bytes]:
    nbytes = request.get("nbytes", 0)
    _allow(_SECONDS_FOR_ONE_OBJECT + nbytes / _SLOWEST_BYTES_A_SECOND, _MEMORY + 3 * nbytes)
    try:
        with _opened(request) as file:
            if "dataset" not in request:
                return _listing(file), b""
            data = np.asarray(file[request["dataset"]][()]).tobytes()
            return {"nbytes": len(data)}, data
    except _LeavesTheFile as link:
        return {"external": str(link)}, b""
    except Exception as error:
        return {"error": str(error) or type(error).__name__}, b""
    finally:
        _allow(0)


def main() -> None:
    for name in {"SIGINT", "SIGHUP"}.intersection(vars(signal)):
        signal.signal(vars(signal)[name], signal.SIG_IGN)  # The caller's exit ends the input.
    for line in sys.stdin.buffer:
        answer, data = _answer(json.loads(line))
        sys.stdout.buffer.write(json.dumps(answer).encode() + b"\n")
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
