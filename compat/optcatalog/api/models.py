"""The methods and attributes of models."""

from optcatalog.api.rows import Arguments
from optcatalog.eras import EVERY_ERA, TF215

ROWS = (
    # Keras 3 swapped `metrics` and `loss_weights`.
    Arguments(
        "keras.Model.compile",
        positional=("optimizer", "loss", "metrics", "loss_weights", "weighted_metrics"),
    ),
    # Keras 2.12 put `skip_mismatch` first, where it has stayed.
    Arguments(
        "keras.Model.load_weights",
        positional=("filepath", "by_name", "skip_mismatch", "options"),
        eras=tuple(era for era in EVERY_ERA if era != TF215),
    ),
    Arguments(
        "keras.Model.load_weights",
        positional=("filepath", "skip_mismatch", "by_name", "options"),
        eras=(TF215,),
    ),
)
