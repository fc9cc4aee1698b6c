"""The script that another process is given: `python start.py MODULE FOLDER`.

It calls `main(FOLDER)` in that module of optmigrate, which need not be installed in this Python.
"""

import importlib
import os
import sys
import types

OLDEST_PYTHON = (3, 7)
ALIAS = "_optmigrate_portable"
"""The name of our package here. The user's program may import the real `optmigrate` beside it."""


def _add_package(name: str, folder: str) -> None:
    """Make the modules in `folder` importable, without the libraries that lie beside it."""
    package = sys.modules[name] = types.ModuleType(name)
    package.__path__ = [folder]


def _main(module: str, folder: str) -> None:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("optmigrate needs Python {}.{} or later there.".format(*OLDEST_PYTHON))
    here = os.path.dirname(os.path.realpath(__file__))
    # Our modules must not hide the program's own modules of the same names.
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != here]
    _add_package(ALIAS, os.path.dirname(os.path.dirname(here)))
    importlib.import_module(ALIAS + "." + module).main(folder)


if __name__ == "__main__":
    _main(*sys.argv[1:])
