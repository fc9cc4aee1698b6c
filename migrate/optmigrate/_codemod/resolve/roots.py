"""The many ways to reach Keras and TensorFlow, reduced to one."""

import re
from functools import cache

from optcatalog.api import paths
from optcatalog.api.module_paths import LEAKED_BY_STAR_IMPORT
from optcatalog.api.releases import interface
from optcatalog.eras import EVERY_ERA
from optcatalog.optimizers import KNOWN_CLASSES


@cache
def as_imported(module: str) -> str:
    """The path by which to resolve `from module import ...`.

    `tf.optimizers` still works as an attribute, but not in an import statement. Such a root is
    replaced by `keras.api`, which stands for the same and is gone altogether.
    """
    path, root = paths.canonical(module)
    is_attribute_only = root and root.alive and not root.importable
    return path.replace("keras", "keras.api", 1) if is_attribute_only else module


@cache
def below_keras(path: str) -> str | None:
    """`tensorflow.keras.layers.Dense` gives `layers.Dense`; None for what is not Keras's."""
    path, root = paths.canonical(path)
    return path.partition(".")[2] if root else None


@cache
def below_tensorflow(path: str) -> str | None:
    root = re.match(r"tensorflow(?:\.compat\.v[12])?\.", path)
    return path[root.end() :] if root else None


@cache
def is_current(path: str) -> bool:
    """Whether the path starts at a root that leads to Keras 3's public names."""
    root = paths.canonical(path)[1]
    return bool(root and root.alive and not root.private)


@cache
def starred(module: str, name: str) -> str | None:
    """The path of `name`, if `from module import *` is known to bring it from another package."""
    path = f"{module}.{name}"
    if below_keras(module) is None:
        return path if module == "torch.optim" and name in KNOWN_CLASSES else None
    for era in EVERY_ERA:
        own, end = paths.canonical(path)[0], paths.follow(path, era)
        is_optimizer = end.path.rpartition(".")[2] in (*KNOWN_CLASSES, "Optimizer")
        if own in interface(era.name) or own in paths.names(era) or end.path in interface("keras3"):
            return path
        if end.moved and (is_optimizer or end.path in interface(era.name)):
            return path
    return (
        LEAKED_BY_STAR_IMPORT.get(name)
        if module.startswith(("keras.layers", "keras.models"))
        else None
    )
