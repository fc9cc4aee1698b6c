"""What a dotted path says of an optimizer: its class, its era, and whether Keras 3 still has it."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

from optcatalog.api import paths
from optcatalog.eras import EVERY_ERA, KERAS22, TF210, TF215, Era, era_named

CLASS_NAMES = {name.lower(): name for era in EVERY_ERA for name in era.classes}
_STOCK = "keras.optimizers"
NAMESPACES = {_STOCK: None, **{era.home: era for era in EVERY_ERA}}
"""Where the catalog's rows lead, with the era that this fixes."""
_LOSS_SCALE = "keras.mixed_precision.LossScaleOptimizer"
_FIRST_LOSS_SCALE = "keras.mixed_precision.experimental.LossScaleOptimizer"


@dataclass(frozen=True)
class Api:
    kind: Literal["class", "base", "lookup", "loss_scale", "module"]
    name: str
    era: Era | None = None
    """The era that the spelling fixes, whatever release the project used."""
    alive: bool = False
    """Whether the path still leads to the thing of that name in Keras 3."""
    quirk: Literal["", "lower_case", "sharded", "loss_scale_v1"] = ""


@cache
def classify(path: str) -> Api | None:
    written, root = paths.canonical(path)
    if root is None:
        return None
    end = paths.follow(path, TF210)
    if end.path == _FIRST_LOSS_SCALE:
        return Api("loss_scale", "LossScaleOptimizer", quirk="loss_scale_v1")
    is_module = end.path in NAMESPACES
    namespace, _, name = (end.path, "", "") if is_module else end.path.rpartition(".")
    if namespace not in NAMESPACES:
        return None
    if name == "LossScaleOptimizer" and namespace != _STOCK:
        return Api("loss_scale", name, alive=root.alive and written == _LOSS_SCALE)
    in_source = root.alive and root.private  # There, `adam` is a file and no alias of the class.
    era = NAMESPACES[namespace] or root.era
    alive = root.alive and era is None and (in_source or not end.moved)
    if is_module:
        return Api("module", namespace, era, alive)
    if name in ("get", "serialize", "deserialize", "Optimizer"):
        return Api("base" if name == "Optimizer" else "lookup", name, era, alive)
    if name not in CLASS_NAMES.values():
        return None
    if written == f"{_STOCK}.{name.lower()}":
        return None if in_source else Api("class", name, quirk="lower_case")
    if root.private and not root.alive and era in (None, KERAS22):
        # TensorFlow kept its classes of 1.13 at such paths.
        return Api("class", name, era_named("tf1.13"))
    era = era if name in TF210.classes else TF215
    return Api("class", name, era, alive, "sharded" if ".dtensor." in written else "")
