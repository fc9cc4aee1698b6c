"""Does the work of `optcompat_startup.pth` where Python reads no such file: on the PYTHONPATH.

Any Python that the program starts runs this, also one without optcompat.
"""

import os
import sys

_here = os.path.dirname(__file__)
sys.path[:] = [folder for folder in sys.path if folder != _here]
try:
    import optcompat_startup
except (ImportError, SyntaxError):
    pass
else:
    optcompat_startup.watch()

# This file has hidden the environment's own. Python passes over the error if there is none.
del sys.modules["sitecustomize"]
import sitecustomize  # noqa: E402, F401
