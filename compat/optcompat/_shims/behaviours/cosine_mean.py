"""Up to Keras 2.0.8, the cosine loss was the mean over the last axis, not the sum."""

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.patches import Patches
from optcompat._keras import LOSSES_BY_NAME, METRICS_BY_NAME
from optcompat._layers.losses import legacy_cosine_proximity
from optcompat._rule import Tensor
from optcompat._shims.modules import put


def cosine_proximity(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """It has the old name, under which a metric is logged."""
    return legacy_cosine_proximity(y_true, y_pred)


def install(patches: Patches, era: Era) -> None:
    if not era.has(Trait.COSINE_AS_MEAN):
        return
    # `rewrite` turns the old names into `cosine_similarity`, which those releases did not have.
    for name in ("cosine", "cosine_proximity", "cosine_similarity"):
        for module, by_name in (("losses", LOSSES_BY_NAME), ("metrics", METRICS_BY_NAME)):
            patches.set_item(by_name, name, cosine_proximity)
            put(patches, f"keras.{module}.{name}", cosine_proximity)
