"""`keras.backend`."""

from optcatalog.api.releases import interface
from optcatalog.api.rows import Moved, Replaced

_OURS = ("batch_get_value", "batch_set_value", "eval", "get_value", "set_value")
_IN_TF_ONLY = [
    path.rpartition(".")[2]
    for path in interface("keras3")
    if path.startswith("tensorflow.keras.backend.")
]

ROWS = (
    *(Replaced(f"keras.backend.{name}", f"optcompat.legacy.backend.{name}") for name in _OURS),
    *(
        Moved(f"keras.backend.{name}", f"tensorflow.keras.backend.{name}")
        for name in _IN_TF_ONLY
        if name not in _OURS
    ),
)
