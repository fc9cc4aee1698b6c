"""When stock Keras 3 is exact."""

from collections.abc import Mapping
from typing import Any

from optcatalog.optimizers import CLASSES

# Adagrad's two placements of epsilon differ by about epsilon / (2 * accumulator) of a step.
_ROUNDING = 1e-6


def stock_differences(class_name: str, settings: Mapping[str, Any], *, sparse: bool) -> list[str]:
    """Why the stock Keras 3 class would not continue an OptimizerV2's updates; empty if it would.

    `settings` holds plain values under their OptimizerV2 names; missing ones take the defaults.
    `sparse` says whether a gradient can be sparse, as that of an Embedding is. `decay` is no
    difference, since an `InverseTimeDecay` schedule stands in for it.
    """
    values = {**CLASSES[class_name].defaults, **settings}
    found = []
    if class_name == "Nadam" and values["schedule_decay"] != 1:
        found.append("Keras 3's Nadam has no schedule_decay and warms its momentum up sooner")
    if class_name == "RMSprop" and not values["momentum"]:
        found.append("Keras 3's RMSprop adds epsilon inside the root, which shortens small steps")
    if class_name == "Adagrad":
        epsilon = values["epsilon"] or 1e-7
        if epsilon > 2 * _ROUNDING * values["initial_accumulator_value"]:
            found.append("Keras 3's Adagrad adds epsilon inside the root")
    if values.get("clipvalue") is not None and any(
        values.get(name) is not None for name in ("clipnorm", "global_clipnorm")
    ):
        found.append("Keras 3 cannot clip by value and by norm together")
    if any(values.get(name) == 0 for name in ("clipvalue", "clipnorm", "global_clipnorm")):
        found.append("Keras 3 reads a clipping limit of 0 as no limit")
    if sparse and (class_name != "SGD" or values["momentum"]):
        found.append("Keras 3 treats repeated and absent rows of a sparse gradient differently")
    return found
