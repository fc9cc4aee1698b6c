"""A copy of the file system that costs next to nothing, because most of it is links.

`/a/b` is at `ROOT/a/b`. That is a symbolic link to the original until it is made the copy's own:
a file by copying it, and a folder by becoming a real folder with a link for each entry.
"""

from __future__ import annotations

import os
import shutil
from contextlib import suppress


class LinkedCopy:
    """The methods take the original's path, without symbolic links."""

    def __init__(self, root: str) -> None:
        self.root = root

    def is_linked(self, path: str) -> bool:
        place = self.root + path
        return os.path.islink(place) and os.readlink(place) == path

    def own_folder(self, folder: str) -> None:
        """Make the folder a real one, and each folder above it."""
        if folder == "/":
            if not os.path.isdir(self.root):
                self._fill(folder)
            return
        self.own_folder(os.path.dirname(folder))
        if self.is_linked(folder):
            os.unlink(self.root + folder)
            self._fill(folder)

    def own_file(self, file: str, with_content: bool = True) -> None:
        self.own_folder(os.path.dirname(file))
        if self.is_linked(file) and os.path.isfile(file) and os.access(file, os.R_OK):
            os.unlink(self.root + file)
            if with_content:
                shutil.copy2(file, self.root + file)

    def link(self, path: str) -> None:
        """For an entry of a folder that can be entered but not listed."""
        self.own_folder(os.path.dirname(path))
        if not os.path.lexists(self.root + path):
            os.symlink(path, self.root + path)

    def _fill(self, folder: str) -> None:
        os.mkdir(self.root + folder)
        with suppress(PermissionError), os.scandir(folder) as entries:
            for entry in entries:
                target = entry.path
                if entry.is_symlink():  # The user's own link leads to the copy of its target.
                    target = os.readlink(entry.path)
                    target = self.root + target if os.path.isabs(target) else target
                os.symlink(target, self.root + entry.path)
