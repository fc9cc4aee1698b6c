"""The script that a side's Python is given: `python start.py JOB.json`."""

import importlib
import os
import sys
import types

if __name__ == "__main__":
    here = os.path.dirname(os.path.abspath(__file__))
    # Our modules must not hide the program's own modules of the same names.
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(here)]
    package = sys.modules["_optmigrate_side"] = types.ModuleType("_optmigrate_side")
    package.__path__ = [here]
    importlib.import_module("_optmigrate_side.session").main(sys.argv[1])
