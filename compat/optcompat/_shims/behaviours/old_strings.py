"""The strings for losses, metrics, constraints and regularizers that Keras 3 no longer knows."""

from typing import Any

from optcatalog.api import paths
from optcatalog.api.losses_and_metrics import STRINGS
from optcatalog.api.rows import Replaced
from optcatalog.eras import Era
from optcompat import _keras
from optcompat._hooks.patches import Patches
from optcompat._shims.modules import load


def install(patches: Patches, era: Era) -> None:
    for module, names in STRINGS.items():
        known = getattr(_keras, f"{module.upper()}_BY_NAME")
        for name in names:
            patches.set_item(known, name, _meaning(f"keras.{module}.{name}", era))


def _meaning(path: str, era: Era) -> Any:
    end = paths.follow(path, era)
    found = load(end.row.helper if isinstance(end.row, Replaced) else end.path)
    row = paths.arguments_of(path, era)
    return found(**row.defaults) if row and row.defaults else found
