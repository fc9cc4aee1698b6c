"""The system calls that Python 3.11 has no function for. Each raises OSError if it is refused."""

import ctypes
import os
import struct
from collections.abc import Mapping

NEW_MOUNTS, NEW_USERS = 0x20000, 0x10000000
BIND, PRIVATE_THROUGHOUT = 0x1000, 0x44000

# Calls that are newer than Linux 5.0 have the same number on every processor.
_MOUNT_SETATTR, _LANDLOCK_CREATE, _LANDLOCK_ADD, _LANDLOCK_RESTRICT = 442, 444, 445, 446
_AT_FDCWD, _AT_RECURSIVE, _READ_ONLY, _NO_NEW_PRIVILEGES = -100, 0x8000, 1, 38

# Landlock's rights. Bit 1 is writing, 4 to 12 are removing and making, 13 is moving to another
# folder, and 14 is truncating. A kernel before 6.2 lacks the last, and refuses the whole set.
WRITE_TO_FILES = 1 << 1 | 1 << 14
CHANGE_ANYTHING = WRITE_TO_FILES | sum(1 << bit for bit in range(4, 14))


def _call(name: str, *args: int | bytes | None) -> int:
    function = getattr(ctypes.CDLL(None, use_errno=True), name)
    result: int = function(*(ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def unshare(what: int) -> None:
    _call("unshare", what)


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    _call("mount", *map(os.fsencode, (source, target, kind)), flags, os.fsencode(options))


def set_read_only(mount_point: str, read_only: bool, *, recursive: bool = False) -> None:
    change = struct.pack("4Q", *((_READ_ONLY, 0) if read_only else (0, _READ_ONLY)), 0, 0)
    flags = _AT_RECURSIVE if recursive else 0
    _call("syscall", _MOUNT_SETATTR, _AT_FDCWD, os.fsencode(mount_point), flags, change, 32)


def allow_only(rights: Mapping[str, int]) -> None:
    """From now on, this process and its children can change files only below these folders."""
    rules = _call("syscall", _LANDLOCK_CREATE, struct.pack("Q", CHANGE_ANYTHING), 8, 0)
    for folder, allowed in rights.items():
        descriptor = os.open(folder, os.O_PATH)
        _call("syscall", _LANDLOCK_ADD, rules, 1, struct.pack("=Qi", allowed, descriptor), 0)
        os.close(descriptor)
    _call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _call("syscall", _LANDLOCK_RESTRICT, rules, 0)
    os.close(rules)
