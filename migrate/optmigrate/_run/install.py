"""All that `optmigrate run` does, from within a program or a notebook."""

import sys

from optcompat import _keras3_code
from optcompat._shims import Installation, era_for
from optmigrate._run.environment import Environment


def install(
    era: str | None = None, *, allow_code: bool = False, rewritten: bool = False
) -> Installation:
    """`optcompat.install`, and Keras's calls that load and save take Keras 2's files and names.

    Call it before the imports of the legacy code. `optcompat.uninstall()` undoes it.

    Args:
        era: As for `optcompat.install`.
        allow_code: Let `load_model` run the code in a file, as that of a Lambda layer.
        rewritten: The caller's layers are written for Keras 2 even where they use `keras.ops`, as
            they do after `optmigrate rewrite`.
    """
    caller = sys._getframe(1).f_globals.get("__name__", "")
    _keras3_code.declare((), [caller] if rewritten else ())
    return Environment(era_for(era), allow_code).enter()
