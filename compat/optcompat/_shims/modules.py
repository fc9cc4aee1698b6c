"""Keras 3's real modules, by the paths that the catalog uses."""

import importlib
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from optcatalog.api.releases import interface
from optcompat._backend import ON_TENSORFLOW
from optcompat._hooks.hook import Stage, Stock
from optcompat._hooks.patches import Patches, owner_of
from optcompat._keras import REGISTERED_OBJS_TO_NAMES

TF_KERAS = "keras._tf_keras.keras"
"""What `tf.keras` is. It is part of Keras, and can be imported without TensorFlow."""


def keras_roots() -> list[ModuleType]:
    """`keras`, `tf.keras` and `tensorflow.keras`: three modules, each with its own submodules."""
    names = ["keras", TF_KERAS, "tensorflow.keras"] if ON_TENSORFLOW else ["keras", TF_KERAS]
    roots = [importlib.import_module(name) for name in names]
    if not roots[-1].__version__.startswith("3."):
        raise RuntimeError(
            "TF_USE_LEGACY_KERAS is set, so `tf.keras` is Keras 2. Unset it to run on Keras 3."
        )
    return roots


def submodules(name: str) -> list[ModuleType]:
    """Each distinct module that is `<a root>.<name>`, as an attribute or as an import."""
    found = keras_roots()
    for part in filter(None, name.split(".")):
        # The attributes first, since an import may rebind them.
        attributes = [getattr(module, part) for module in found if hasattr(module, part)]
        imports = [_imported(module, part) for module in found]
        found = list(dict.fromkeys(filter(None, attributes + imports)))
    return found


def _imported(parent: ModuleType, name: str) -> ModuleType | None:
    """A first import sets the parent's attribute, which must not displace what a row put there."""
    before = vars(parent).get(name)
    try:
        module = importlib.import_module(f"{parent.__name__}.{name}")
    except ModuleNotFoundError:
        return None
    if before is not None and type(before) is not ModuleType:
        setattr(parent, name, before)
    return module


def put(patches: Patches, path: str, value: Any) -> None:
    """Set a name such as `keras.backend.function` under every root."""
    parent, _, name = path.rpartition(".")
    for module in submodules(parent.partition(".")[2]):
        patches.set(module, **{name: value})


def wrap_everywhere(patches: Patches, stages: Mapping[Stock, Stage]) -> None:
    """Put a stage around each function, under all of its public names."""
    hooked = {function: patches.hooked(function, stage) for function, stage in stages.items()}
    replace_everywhere(patches, {old: new for old, new in hooked.items() if new is not old})


def wrap_at_home(patches: Patches, module: ModuleType, name: str, stage: Stage) -> None:
    """Put a stage around a function, for Keras's own source as well as under its public names."""
    before = getattr(owner_of(module, name), name)
    if (hooked := patches.hooked(before, stage)) is not before:
        patches.set(module, **{name: hooked})
        replace_everywhere(patches, {before: hooked})


def replace_everywhere(patches: Patches, replacements: Mapping[Any, Any]) -> None:
    """Replace functions under all their public names. Keras's own source keeps the originals."""
    for old, new in replacements.items():
        # A saved model then names the public function, which plain Keras 3 can load.
        if name := REGISTERED_OBJS_TO_NAMES.get(old):
            patches.set_item(REGISTERED_OBJS_TO_NAMES, new, name)
    by_id = {id(old): new for old, new in replacements.items()}
    public = {
        path.removeprefix("tensorflow.").partition(".")[2] for path in interface("keras3").modules
    }
    holders = {
        path
        for root in keras_roots()
        for path in public
        if (module := sys.modules.get(f"{root.__name__}.{path}".rstrip(".")))
        and not by_id.keys().isdisjoint(map(id, vars(module).values()))
    }
    # `import tensorflow.keras.utils` makes a module of its own, which must exist by now.
    for module in {module for path in holders for module in submodules(path)}:
        found = {name: by_id[id(v)] for name, v in vars(module).items() if id(v) in by_id}
        patches.set(module, **found)


def load(path: str) -> Any:
    """What a dotted path leads to now."""
    if path == "tensorflow.keras":
        path = TF_KERAS
    parent, _, name = path.rpartition(".")
    owner = load(parent) if parent else None
    if hasattr(owner, name):
        return getattr(owner, name)
    return importlib.import_module(path)


def find(path: str) -> Any:
    """As `load`, but None where there is nothing."""
    try:
        return load(path)
    except ModuleNotFoundError:
        return None
