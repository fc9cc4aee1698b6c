"""Every dotted path by which old code reached an optimizer, and what it named."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Literal

from optcatalog.eras import ERAS

# The roots that lead to Keras, and whether each still does. Longer ones come first.
_GONE = "keras.api._v2.keras"
_ROOT = re.compile(
    r"""(?:(?P<alive>keras\._tf_keras\.keras|keras(?!\.api\b)|tensorflow(?:\.compat\.v[12])?\.keras
                    |tensorflow(?:\.compat\.v2)?(?=\.optimizers\b))
        |keras\.api(?:\._v[12]\.keras)?
        |(?P<private>tensorflow(?:_core)?\.python\.keras)(?:\.api(?:\._v[12])?\.keras)?
        |tensorflow\.contrib\.keras(?:\.api\.keras|\.python\.keras)?
        |(?P<tf_keras>tf_keras)(?:\.api\._v[12]\.keras)?
        )(?:\.src)?(?:\.|$)""",
    re.VERBOSE,
)
_NO_LONGER_A_MODULE = re.compile(
    r"tensorflow(?:\.compat\.v[12])?(?=\.optimizers\b)|tensorflow\.compat\.v[12]\.keras\b"
)

# Packages of optimizers below a root, with the era that the spelling fixes.
_NAMESPACES = {
    "optimizers.legacy": "tf2.10",
    "optimizers.optimizer_v2": "tf2.10",
    "optimizer_v2": "tf2.10",
    "optimizers.experimental": "tf2.15",
    "optimizers.optimizer_experimental": "tf2.15",
    "optimizer_experimental": "tf2.15",
    "dtensor.experimental.optimizers": "tf2.15",
    "dtensor.optimizers": "tf2.15",
    "optimizers.optimizer_v1": "keras2.2",
    "optimizer_v1": "keras2.2",
    "optimizers": None,
}
CLASS_NAMES = {name.lower(): name for era in ERAS.values() for name in era.classes}
_SUBMODULE = re.compile(
    rf"(?:{'|'.join(CLASS_NAMES)}|gradient_descent|(?:base_)?optimizer)"
    r"(?P<suffix>_v2|_legacy|_experimental)?"
)
_SUFFIX_ERAS = {"_v2": "tf2.10", "_legacy": "tf2.10", "_experimental": "tf2.15", None: None}
_LOSS_SCALE = re.compile(
    r"mixed_precision(?P<old>(?:\.experimental)?(?:\.loss_scale_optimizer)?)"
    r"\.(?:Base)?LossScaleOptimizer(?P<version>V[13])?"
)
# Things that Keras 3 has unchanged under another path.
_MOVED = {
    r"(?:optimizers\.)?optimizer_v2\.learning_rate_schedule": "optimizers.schedules",
    r"optimizers\.(?:schedules\.)?learning_rate_schedule": "optimizers.schedules",
    r"experimental(?=\.CosineDecay(?:Restarts)?$)": "optimizers.schedules",
    r"backend_config": "backend",
    r"optimizers\.experimental(?=\.Adafactor$)": "optimizers",
    r"mixed_precision\.experimental(?=\.(?:Policy|global_policy)$)": "mixed_precision",
    r"mixed_precision\.experimental\.set_policy": "mixed_precision.set_global_policy",
}
_OTHERS = {
    "optimizers.schedules",
    "optimizers.Adafactor",
    "optimizers.Lion",
}

Kind = Literal["class", "base", "lookup", "loss_scale", "module", "moved"]


@dataclass(frozen=True)
class Api:
    kind: Kind
    name: str
    """The class or function. For what has only moved, its path below `keras`."""
    era: str | None = None
    """The era that the spelling fixes, whatever release the project used."""
    alive: bool = False
    """Whether the path still leads to the thing of that name in Keras 3."""
    trait: Literal["", "lower_case", "sharded", "private", "loss_scale_v1"] = ""


@cache
def as_imported(module: str) -> str:
    """The path to resolve `from module import ...` by.

    `tf.optimizers` still works as an attribute, but no longer in an import statement.
    """
    found = _NO_LONGER_A_MODULE.match(module)
    return _GONE + module[found.end() :] if found else module


@cache
def below_keras(path: str) -> str | None:
    """`tensorflow.keras.layers.Dense` gives `layers.Dense`; None for what is not Keras's."""
    root = _ROOT.match(path)
    return path[root.end() :] if root else None


def below_tensorflow(path: str) -> str | None:
    root = re.match(r"tensorflow(?:\.compat\.v[12])?\.", path)
    return path[root.end() :] if root else None


def is_current(path: str) -> bool:
    """Whether the path starts at a root that leads to Keras 3."""
    root = _ROOT.match(path)
    return bool(root and root["alive"])


@cache
def classify(path: str) -> Api | None:
    root = _ROOT.match(path)
    if root is None:
        return None
    rest, alive = path[root.end() :], bool(root["alive"])
    if alive and ".src." in root.group() and rest.startswith("optimizers.schedules"):
        return None
    for pattern, new in _MOVED.items():
        if moved := re.match(rf"{pattern}(?=(?:\.\w+)?$)", rest):
            return Api("moved", new + rest[moved.end() :])
    if rest in _OTHERS or rest.rpartition(".")[0] == "optimizers.schedules":
        return None if alive else Api("moved", rest)
    if scale := _LOSS_SCALE.fullmatch(rest):
        first = "experimental" in rest or scale["version"] == "V1"
        alive = alive and rest == "mixed_precision.LossScaleOptimizer"
        return Api(
            "loss_scale", "LossScaleOptimizer", None, alive, "loss_scale_v1" if first else ""
        )
    if rest in ("mixed_precision.experimental", "dtensor.experimental", "dtensor"):
        return Api("module", rest)
    for namespace, era in _NAMESPACES.items():
        if f"{rest}.".startswith(f"{namespace}."):
            members = rest[len(namespace) :].split(".")[1:]
            return _member(root, namespace, era, members)
    return None


def _member(root: re.Match[str], namespace: str, era: str | None, members: list[str]) -> Api | None:
    alive = bool(root["alive"]) and era is None
    is_source = ".src." in root.group()  # There, `adam` is a module.
    is_alias = len(members) == 1 and namespace == "optimizers" and not is_source
    if is_alias and members[0] in CLASS_NAMES:
        return Api("class", CLASS_NAMES[members[0]], trait="lower_case")
    if members and (submodule := _SUBMODULE.fullmatch(members[0])):
        era = era or _SUFFIX_ERAS[submodule["suffix"]]
        alive = alive and era is None and is_source
        members = members[1:]
    if root["tf_keras"]:
        era = era or "tf2.15"
    if not members:
        return Api("module", namespace, era, alive)
    if len(members) > 1:
        return None
    name = members[0]
    if name in ("get", "serialize", "deserialize"):
        return Api("lookup", name, era, alive)
    if name in ("Optimizer", "OptimizerV2"):
        return Api("base", "Optimizer", era, alive and name == "Optimizer")
    if name not in CLASS_NAMES.values():
        return None
    if root["private"] and era in (None, "keras2.2"):
        # TensorFlow's own copy of the Keras 2.2 classes, which clipped each gradient by itself.
        return Api("class", name, "keras2.2", trait="private")
    if name == "AdamW":
        era = "tf2.15"
    return Api("class", name, era, alive, "sharded" if namespace.startswith("dtensor") else "")
