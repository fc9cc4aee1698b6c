"""The saved models that lie in a project, and what they hold. No weights are read."""

import os
import re
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import islice
from pathlib import Path

from optcatalog.eras import Era, Release
from optmigrate._errors import OptmigrateError
from optmigrate._project.files import is_searched, project_root
from optmigrate._saved import stamp
from optmigrate._saved.names import MODEL_SUFFIXES
from optmigrate._saved.stamp import Stamp

_METADATA = "keras_metadata.pb"  # In a SavedModel, from TensorFlow 2.5 on.
_FOLDERS_AT_MOST = 500  # Data sets have many more, and saved models lie near the top.
_BYTES_AT_MOST = 16 << 20


@dataclass(frozen=True)
class SavedFile:
    path: Path

    @cached_property
    def _description(self) -> str:
        """Its configs as JSON text, with `keras_version`. Empty if it cannot be read."""
        try:
            if self.path.is_dir():
                name = _METADATA if (self.path / _METADATA).is_file() else "config.json"
                with (self.path / name).open("rb") as file:
                    return file.read(_BYTES_AT_MOST).decode(errors="replace")
            if zipfile.is_zipfile(self.path):
                with zipfile.ZipFile(self.path) as archive:
                    parts = [archive.open(name) for name in ("metadata.json", "config.json")]
                    return b"".join(p.read(_BYTES_AT_MOST) for p in parts).decode(errors="replace")
            attributes = self._attributes
        except (OSError, KeyError, zipfile.BadZipFile, OptmigrateError):
            return ""
        configs = [str(attributes.get(name, "")) for name in ("model_config", "training_config")]
        return f'"keras_version": "{attributes.get("keras_version", "")}" {" ".join(configs)}'

    @cached_property
    def shimmed_for(self) -> Era | None:
        """The era whose shims were on when Keras 3 wrote it."""
        try:
            if self.path.is_dir():
                is_ours = not (self.path / _METADATA).is_file()
                return Stamp.parse((self.path / stamp.FILE).read_bytes()).era if is_ours else None
            if zipfile.is_zipfile(self.path):
                with zipfile.ZipFile(self.path) as archive, archive.open(stamp.FILE) as member:
                    return Stamp.parse(member.read(_BYTES_AT_MOST)).era
            return Stamp.parse(self._attributes[stamp.ATTRIBUTE]).era
        except (OSError, KeyError, TypeError, ValueError, zipfile.BadZipFile, OptmigrateError):
            return None

    @cached_property
    def _attributes(self) -> Mapping[str, str]:
        from optmigrate._formats.parsing.hdf5 import open_hdf5  # It imports NumPy.

        return open_hdf5(self.path).groups[""]

    @property
    def release(self) -> Release | None:
        found = re.search(r'"keras_version": ?"(\d[^"]*)"', self._description)
        return Release.parse(found[1]) if found else None

    @cached_property
    def class_names(self) -> frozenset[str]:
        """Those of its layers and other objects. Empty if it holds no architecture."""
        names = re.findall(r'"(?:class_name|registered_name)": ?"([^"]+)"', self._description)
        return frozenset(names)


@lru_cache(maxsize=8)
def _below(root: Path, folders_at_most: int) -> list[SavedFile]:
    """Those that Git ignores count too, as saved models often are."""
    found, folders = [], [root]
    for folder in islice(folders, folders_at_most):
        _, inner, files = next(os.walk(folder), ("", [], []))
        if _METADATA in files or stamp.FILE in files:
            found.append(folder)
            continue
        found += [folder / n for n in files if n.endswith(MODEL_SUFFIXES) and not n.startswith(".")]
        folders += [folder / name for name in sorted(inner) if is_searched(folder / name)]
    return [SavedFile(path) for path in sorted(found)]


@cache
def saved_files(folder: Path) -> list[SavedFile]:
    """Those of the project that the folder belongs to. Without one, those in the folder itself."""
    root = project_root(folder)
    return _below(root, _FOLDERS_AT_MOST) if root else _below(folder, 1)


def forget_folders() -> None:
    """Look at the disk again."""
    project_root.cache_clear()
    saved_files.cache_clear()
    _below.cache_clear()
