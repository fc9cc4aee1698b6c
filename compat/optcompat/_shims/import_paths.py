"""Every place from which Keras 2 code imports an optimizer."""

import importlib
import importlib.util
import sys
from types import ModuleType
from typing import Any

import keras

from optcompat import experimental
from optcompat._algorithms import CLASSES
from optcompat._backend import ON_TENSORFLOW, engine
from optcompat._core import gradients
from optcompat._core.optimizer import Optimizer
from optcompat._lookup import Lookup, serialize
from optcompat._loss_scale import LossScaleOptimizer
from optcompat._protocols import keras3
from optcompat._shims.patches import Patches

_FILES = {name: name.lower() for name in CLASSES} | {"SGD": "gradient_descent"}


def keras_roots() -> list[ModuleType]:
    """`keras`, `tf.keras` and `tensorflow.keras`: three modules, each with its own submodules."""
    names = ["keras"]
    if ON_TENSORFLOW:
        names += ["keras._tf_keras.keras", "tensorflow.keras"]
    roots = [importlib.import_module(name) for name in names]
    if not roots[-1].__version__.startswith("3."):
        raise RuntimeError(
            "TF_USE_LEGACY_KERAS is set, so `tf.keras` is Keras 2. Unset it to run on Keras 3."
        )
    return roots


def submodules(name: str) -> list[ModuleType]:
    """Each distinct module that is `<a root>.<name>`, as an attribute or as an import."""
    found = []
    for root in keras_roots():
        attribute = getattr(root, name)  # First, since an import may rebind it.
        found += [attribute, importlib.import_module(f"{root.__name__}.{name}")]
    return list(dict.fromkeys(found))


def install(patches: Patches, lookup: Lookup) -> None:
    legacy = {**CLASSES, "Optimizer": Optimizer}
    newer = {**experimental._LOOKUP.classes, "Optimizer": Optimizer}
    packages = submodules("optimizers")
    for package in packages:
        patches.set(package, **{**legacy, **lookup.classes})
        patches.set(package, **{name.lower(): cls for name, cls in lookup.classes.items()})
        patches.set(package, get=lookup.get, deserialize=lookup.deserialize, serialize=serialize)
        files = _optimizer_files(patches, f"{package.__name__}.optimizer_v2")
        patches.set(package, **{f"{name}_v2": files[name] for name in _FILES.values()})
        _optimizer_files(patches, f"{package.__name__}.legacy", legacy)
        patches.module(f"{package.__name__}.experimental", newer)
        if "__all__" in vars(package):
            patches.set(package, __all__=list(_public(package)))
    _optimizer_files(patches, "keras.src.optimizers.legacy")  # Where Keras 2.13 kept them.
    for root in keras_roots():
        if not hasattr(root, "saving"):  # tf.keras had it from 2.12 to 2.15.
            patches.set(root, saving=keras.saving)
            patches.set_item(sys.modules, f"{root.__name__}.saving", keras.saving)
        _optimizer_files(patches, f"{root.__name__}.optimizer_v2")
        patches.module(f"{root.__name__}.dtensor.experimental.optimizers", newer)
        patches.module(f"{root.__name__}.dtensor.optimizers", newer)
        cosine = ("CosineDecay", "CosineDecayRestarts")
        schedules = {name: getattr(keras.optimizers.schedules, name) for name in cosine}
        patches.module(f"{root.__name__}.experimental", schedules)
    for package in submodules("mixed_precision"):
        patches.set(package, LossScaleOptimizer=LossScaleOptimizer)
        patches.module(f"{package.__name__}.experimental", _early_mixed_precision())
    # Standalone Keras's optimizers import this. With it, they get as far as being refused.
    patches.module("keras.legacy.interfaces", {"legacy_get_updates_support": lambda method: method})
    if ON_TENSORFLOW:
        _install_in_tensorflow(patches, packages[-1])
    patches.prepend(Optimizer._protocols, keras3.PROTOCOL)


def _public(module: ModuleType) -> dict[str, Any]:
    return {name: value for name, value in vars(module).items() if not name.startswith("_")}


def _install_in_tensorflow(patches: Patches, optimizers: ModuleType) -> None:
    tensorflow = sys.modules["tensorflow"]
    patches.set(tensorflow, optimizers=optimizers)
    patches.set_item(sys.modules, "tensorflow.optimizers", optimizers)
    for name in ("legacy", "experimental", "schedules"):
        patches.set_item(sys.modules, f"tensorflow.optimizers.{name}", getattr(optimizers, name))
    if importlib.util.find_spec("tensorflow.python.keras"):
        # TensorFlow's frozen copy of Keras 2 must load its own modules before ours hide them.
        importlib.import_module("tensorflow.python.keras")
    patches.module("tensorflow.python.keras.optimizers", _public(optimizers))
    _optimizer_files(patches, "tensorflow.python.keras.optimizer_v2")


def _optimizer_files(
    patches: Patches, package: str, members: dict[str, Any] | None = None
) -> dict[str, ModuleType]:
    """Keras 2's source layout, with one module for each class."""
    contents: dict[str, dict[str, Any]] = {_FILES[n]: {n: cls} for n, cls in CLASSES.items()}
    contents["rmsprop"]["RMSProp"] = CLASSES["RMSprop"]
    contents["optimizer_v2"] = {
        "OptimizerV2": Optimizer,
        "_deduplicate_indexed_slices": engine.sum_repeated_rows,
        "_var_key": engine.key,
    }
    if not package.startswith("tensorflow.python"):  # That one still has its own.
        contents["utils"] = {
            "all_reduce_sum_gradients": gradients.sum_across_replicas,
            "filter_empty_gradients": gradients.without_missing,
        }
    contents["learning_rate_schedule"] = _public(keras.optimizers.schedules)
    patches.module(package, members or {})
    return {name: patches.module(f"{package}.{name}", held) for name, held in contents.items()}


def _early_mixed_precision() -> dict[str, Any]:
    """The names that TensorFlow had up to 2.3."""

    def wrap(optimizer: Any, loss_scale: str | float) -> Any:
        if loss_scale == "dynamic":
            return LossScaleOptimizer(optimizer)
        return LossScaleOptimizer(optimizer, dynamic=False, initial_scale=float(loss_scale))

    return {
        "LossScaleOptimizer": wrap,
        "Policy": keras.mixed_precision.Policy,
        "global_policy": keras.mixed_precision.global_policy,
        "set_policy": keras.mixed_precision.set_global_policy,
    }
