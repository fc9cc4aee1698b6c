"""A folder whose save was complete, but was killed while its files were moved into place."""

import shutil

from optmigrate._atomic import PENDING
from optmigrate._formats.interface import Probe, SourceFormat, Unpacked
from optmigrate._formats.parsing import saved_folder
from optmigrate._saved import stamp


def recognises(probe: Probe) -> bool:
    return probe.is_folder and (probe.place / PENDING).is_dir()


def read(probe: Probe) -> Unpacked:
    """Put the save together in a copy, since a source is never written to."""
    copy = probe.scratch.folder()
    for folder in (probe.path, probe.path / PENDING):
        for name in (*saved_folder.SAVED_MODEL_FILES, *saved_folder.KERAS3_FILES, stamp.FILE):
            if (folder / name).is_file():
                shutil.copyfile(folder / name, copy / name)
        for name in saved_folder.SAVED_MODEL_FOLDERS:
            if (folder / name).is_dir():
                shutil.copytree(folder / name, copy / name, dirs_exist_ok=True)
    return Unpacked("unfinished save", copy)


SOURCE = SourceFormat(recognises, read)
