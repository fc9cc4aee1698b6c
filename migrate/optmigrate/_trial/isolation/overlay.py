"""Gives this process its own view of the file system, in which every write goes to scratch.

Linux cannot lay one overlay over `/`, since an overlay shows nothing of the mounts below it. So
each folder that has no mount below it gets an overlay, and all the rest becomes read-only.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from optmigrate._trial.isolation import linux
from optmigrate._trial.isolation.plan import Plan, is_within

# No program should write here, and a socket cannot be reached through an overlay.
_SYSTEM = re.compile(r"/(proc|sys|dev|run|usr|etc|var|boot|snap|s?bin|lib\w*)$")
# Merely looking into another kind of mount may start an automounter, or wait for a server.
_LOCAL = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "tmpfs", "overlay"}
_LAYERS_PER_FOLDER = 200


def enter(plan: Plan) -> None:
    """Raises OSError if this machine does not allow it, or a project cannot have an overlay."""
    here = os.getcwd()
    is_privileged = _own_mounts()
    wanted = sorted({*plan.projects, *plan.named, "/dev/shm", "/var/tmp"}, key=len)
    layers = _layers([folder for folder in wanted if os.path.isdir(folder)])
    for folder in wanted:
        if any(is_within(folder, layer) for layer in layers):
            _prepare(plan, folder)
    # An overlay soon hides these folders, and a path could hold the options' separators.
    own_folder = _handle(plan.folder)
    options = {layer: _options(plan, layer, number) for number, layer in enumerate(layers)}
    # Only a privileged overlay can rename a folder, or a file without copying it.
    abilities = "redirect_dir=on,metacopy=on" if is_privileged else "userxattr"
    mounted = []
    for layer in layers:
        with suppress(OSError):  # Such as a FAT disk. It stays read-only.
            linux.mount("overlay", layer, "overlay", 0, f"{options[layer]},volatile,{abilities}")
            mounted.append(layer)
    for project in plan.projects:
        if not any(is_within(project, layer) for layer in mounted):
            raise OSError(f"{project} cannot have an overlay")
        if not is_privileged and _has_other_owners(project):
            raise OSError(f"{project} holds files of another user or group")
    linux.mount(own_folder, plan.folder, flags=linux.BIND)
    linux.set_read_only("/", True, recursive=True)
    for mount_point in (*mounted, plan.folder):
        linux.set_read_only(mount_point, False)
    with suppress(OSError):  # Libraries name their threads there.
        linux.set_read_only("/proc", False)
    os.chdir(here)


def _own_mounts() -> bool:
    """Leave the machine's mount namespace. Returns whether that needed no user namespace."""
    user, group = os.geteuid(), os.getegid()
    try:
        linux.unshare(linux.NEW_MOUNTS)
        is_privileged = Path("/proc/self/uid_map").read_text().split()[2] == str(2**32 - 1)
    except PermissionError:
        linux.unshare(linux.NEW_USERS | linux.NEW_MOUNTS)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
        is_privileged = False
    linux.mount("none", "/", flags=linux.PRIVATE_THROUGHOUT)
    return is_privileged


def _layers(wanted: list[str]) -> list[str]:
    """The folders to lay an overlay over. None lies within another."""
    mounts = _mounts()
    layers: list[str] = []
    for folder in (*_subfolders("/", mounts), *wanted):
        for layer in islice(_without_mounts_below(folder, mounts), _LAYERS_PER_FOLDER):
            if not any(is_within(layer, other) for other in layers):
                layers = [other for other in layers if not is_within(other, layer)] + [layer]
    return layers


def _mounts() -> dict[str, str]:
    """Each mount point, and its kind of file system."""
    mounts = {}
    for line in Path("/proc/self/mounts").read_bytes().splitlines():
        _, point, kind, *_ = line.split(b" ")
        point = re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), point)
        mounts[os.fsdecode(point)] = os.fsdecode(kind)
    return mounts


def _without_mounts_below(folder: str, mounts: Mapping[str, str]) -> Iterator[str]:
    if not any(point.startswith(os.path.join(folder, "")) for point in mounts):
        yield folder
        return
    for subfolder in _subfolders(folder, mounts):
        yield from _without_mounts_below(subfolder, mounts)


def _subfolders(folder: str, mounts: Mapping[str, str]) -> list[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [
            entry.path
            for entry in entries
            if (entry.path not in mounts or mounts[entry.path] in _LOCAL)
            and not _SYSTEM.match(entry.path)
            and entry.is_dir(follow_symlinks=False)
        ]
    return []


def _prepare(plan: Plan, folder: str) -> None:
    """Make the folder in scratch now. The overlay could not, if its parents belong to root."""
    if os.path.isdir(folder):
        os.makedirs(plan.changes + folder, exist_ok=True)


def _options(plan: Plan, layer: str, number: int) -> str:
    upper, work = plan.changes + layer, f"{plan.folder}-work/{number}"
    for folder in (upper, work):
        os.makedirs(folder, exist_ok=True)
    return f"lowerdir={_handle(layer)},upperdir={_handle(upper)},workdir={_handle(work)}"


def _handle(folder: str) -> str:
    """A path that leads to the folder as it is now, until this process starts the program."""
    return f"/proc/self/fd/{os.open(folder, os.O_PATH)}"


def _has_other_owners(project: str) -> bool:
    """An unprivileged overlay can change only what has the user's own user and group."""
    with os.scandir(project) as entries:
        found = [entry.stat(follow_symlinks=False) for entry in islice(entries, 1000)]
    return any((one.st_uid, one.st_gid) != (os.geteuid(), os.getegid()) for one in found)
