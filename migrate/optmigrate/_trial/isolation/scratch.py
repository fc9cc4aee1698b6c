"""A temporary folder that goes away however this process ends, even by `kill -9`.

Run as a script, this file is the process that makes the folder, and removes it once its input ends.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_ATTEMPTS, _PAUSE = 100, 0.1


@contextmanager
def scratch_folder() -> Iterator[str]:
    command = [sys.executable, "-I", "-S", __file__, os.path.realpath(tempfile.gettempdir())]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as keeper:
        assert keeper.stdout
        folder = os.fsdecode(keeper.stdout.readline().removesuffix(b"\n"))
        if not folder:
            raise OSError(f"no folder could be made in {tempfile.gettempdir()}")
        yield folder


def remove(folder: str) -> None:
    """Also where the overlay, or the program, has left folders that nobody may enter."""
    for parent, names, _ in os.walk(folder):
        for path in (os.path.join(parent, name) for name in names):
            if not os.path.islink(path):
                with suppress(OSError):
                    os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)


def _keep(parent: str) -> None:
    folder = tempfile.mkdtemp(prefix="optmigrate-", dir=parent)
    with suppress(BrokenPipeError):
        os.write(1, os.fsencode(folder) + b"\n")
        os.read(0, 1)
    for _ in range(_ATTEMPTS):  # After a kill, the program may write for a moment longer.
        remove(folder)
        if not os.path.exists(folder):
            return
        time.sleep(_PAUSE)


if __name__ == "__main__":
    _keep(sys.argv[1])
