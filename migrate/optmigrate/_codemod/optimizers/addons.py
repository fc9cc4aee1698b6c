"""What code takes from TensorFlow Addons."""

import ast
import re

from optcatalog.addons import FILES, PACKAGE
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.source.syntax import bound_name

_OPTIMIZER = re.compile(rf"{PACKAGE}\.optimizers\.(?:[a-z_]+\.)?({'|'.join(FILES)})(?=\.|$)")
SELF_CONTAINED = ("AdamW", "SGDW", "LAMB", "RectifiedAdam")
"""Those of ours that take no other optimizer, and so ask nothing of the project's."""


def our_name(path: str) -> str | None:
    """The name in `optcompat.addons` that a path leads to, or through."""
    found = _OPTIMIZER.match(path)
    return found[1] if found else None


def reached_through(values: Values, alias: ast.alias) -> set[str]:
    """The paths that the uses of an import lead to; its own path, if it has no uses."""
    module, names = values.module, values.names
    uses = module.loads(bound_name(alias))
    written = alias.name if isinstance(module.parents[alias], ast.Import) else ""
    found = {path for use in uses for path in names.paths([*names.prefixes(use)][-1])}
    return found or {*names.paths(alias), written} - {""}
