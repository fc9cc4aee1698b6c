"""Keras 3's unexported names for building and loading. Its optimizers' are in `optimizers.live`."""

import functools
import inspect
import math
import mmap
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import keras
import numpy as np

from optcompat._backend import engine
from optcompat._hooks.patches import Patches
from optcompat._keras import (
    BaseOptimizer,
    SafeModeScope,
    SymbolicArguments,
    get_global_attribute,
    legacy_h5_format,
    ops_module,
    saving_lib,
    set_global_attribute,
)
from optmigrate._saved.configs import objects_in
from optmigrate._saved.state import SavedState

Variable = Any
"""Keras 3's, or a `tf.Variable`."""

_LARGE = 1 << 16
_RANDOM = (keras.initializers.VarianceScaling, keras.initializers.Orthogonal)
_ONE_AT_A_TIME = threading.RLock()


def is_optimizer(value: object) -> bool:
    return isinstance(value, BaseOptimizer)


@contextmanager
def eagerly() -> Iterator[None]:
    """Make and assign real variables, even while a function is traced or a shape is inferred."""
    stateless = get_global_attribute("stateless_scope")
    set_global_attribute("stateless_scope", None)
    try:
        with engine.outside_tracing():
            yield
    finally:
        set_global_attribute("stateless_scope", stateless)


def after_next(owner: Any, method: str, then: Callable[[], None]) -> None:
    """Call `then` after the next call of a method of one object, in place of an earlier `then`."""
    own = vars(owner)
    if earlier := getattr(own.get(method), "unhook", None):
        earlier()
    original, was_own = getattr(owner, method), method in own

    def unhook() -> None:
        if was_own:
            own[method] = original
        else:
            del own[method]

    @functools.wraps(original)
    def hook(*args: Any, **kwargs: Any) -> Any:
        with eagerly():
            result = original(*args, **kwargs)
            if own.get(method) is hook:
                unhook()
                then()
        return result

    hook.unhook = unhook  # type: ignore[attr-defined]
    own[method] = hook


@contextmanager
def blank_weights(allow: Callable[[int], None]) -> Iterator[None]:
    """Skip the large and the random initializers of weights that a file is about to replace.

    `allow` sees the number of elements of each variable before any memory is taken for it.
    """
    thread = threading.get_ident()

    def initialize(variable: Any, initializer: Any) -> None:
        if threading.get_ident() == thread:
            allow(count := math.prod(variable.shape))
            if count >= _LARGE or isinstance(initializer, _RANDOM):
                initializer = keras.initializers.Zeros()
        original(variable, initializer)

    with _ONE_AT_A_TIME, Patches() as patches:
        original = keras.Variable._initialize_with_initializer
        patches.set(keras.Variable, _initialize_with_initializer=initialize)
        yield


@contextmanager
def lazy_zeros() -> Iterator[None]:
    """Make large tensors of zeros from fresh pages, which take no memory until they are used."""

    def zeros(initializer: Any, shape: Any, dtype: Any = None) -> Any:
        import tensorflow as tf

        kind = keras.backend.standardize_dtype(dtype)
        plain = kind in ("float16", "float32", "float64") and tf.executing_eagerly()
        if not plain or (count := math.prod(shape)) < _LARGE:
            return original(initializer, shape, dtype)
        pages = mmap.mmap(-1, count * np.dtype(kind).itemsize, access=mmap.ACCESS_COPY)
        array = np.frombuffer(pages, kind).reshape(tuple(shape))
        return tf.experimental.dlpack.from_dlpack(array.__dlpack__())

    with _ONE_AT_A_TIME, Patches() as patches:
        original = keras.initializers.Zeros.__call__
        if keras.backend.backend() == "tensorflow":
            patches.set(keras.initializers.Zeros, __call__=zeros)
        yield


@contextmanager
def deep_enough_for(saved: SavedState) -> Iterator[None]:
    """Keras walks a model's graph by recursion, one call for each layer on a path."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(before + sum(1 for _ in objects_in(saved.model_config)))
    try:
        yield
    finally:
        sys.setrecursionlimit(before)


# The public loaders go by a file's name, and `optmigrate run` points them back at optmigrate.


def load_zip(
    path: Path, custom_objects: Mapping[str, object] | None, compile: bool, safe_mode: bool
) -> keras.Model:
    if path.is_dir():
        return saving_lib._load_model_from_dir(str(path), custom_objects, compile, safe_mode)
    with path.open("rb") as stream:
        return saving_lib.load_model(stream, custom_objects, compile, safe_mode)


def load_h5(
    path: Path, custom_objects: Mapping[str, object] | None, safe_mode: bool
) -> keras.Model:
    load = legacy_h5_format.load_model_from_hdf5
    # Older releases have no safe mode for this format, and the caller has looked for bytecode.
    more = {"safe_mode": safe_mode} if "safe_mode" in inspect.signature(load).parameters else {}
    with SafeModeScope(safe_mode):
        return load(str(path), _operations() | dict(custom_objects or {}), compile=False, **more)


def forget_default_flags(model: keras.Model) -> None:
    """Take `training=False` out of the calls of layers that have it as their default.

    The shims record a `False` that the program gave as 0, which stays.
    """
    for layer in model._flatten_layers():
        parameter = layer._call_signature.parameters.get("training")
        for node in layer._inbound_nodes if parameter and parameter.default is False else ():
            if node.arguments.kwargs.get("training") is False:
                kwargs = {k: v for k, v in node.arguments.kwargs.items() if k != "training"}
                node.arguments = SymbolicArguments(*node.arguments.args, **kwargs)


def save_h5(model: keras.Model, path: Path, include_optimizer: bool = True) -> None:
    with Patches() as patches:
        # Keras 3.10 takes the optimizer out of this dict, so that later saves would lack it.
        if compiled := getattr(model, "_compile_config", None):
            patches.replace(compiled, config=dict(compiled.config))
        legacy_h5_format.save_model_to_hdf5(model, path, True, include_optimizer)


def save_h5_weights(model: keras.Model, path: Path) -> None:
    with h5py.File(path, "w") as file:
        legacy_h5_format.save_weights_to_hdf5_group(file, model)


@functools.cache
def _operations() -> dict[str, Any]:
    """Keras 3 writes `x + y` to an .h5 file as `Add`, and reads that as the layer `Add`."""

    def either(operation: Any) -> type:
        def from_config(config: dict[str, Any]) -> Any:
            layer = getattr(keras.layers, operation.__name__, operation)
            return (layer if "trainable" in config else operation).from_config(config)

        return type(operation.__name__, (), {"from_config": staticmethod(from_config)})

    modules = ops_module.core, ops_module.nn, ops_module.numpy
    members = (value for module in modules for value in vars(module).values())
    classes = [m for m in members if isinstance(m, type) and issubclass(m, keras.Operation)]
    return {cls.__name__: either(cls) for cls in classes}


def load_weights(model: keras.Model, path: Path, suffix: str, **options: Any) -> None:
    with tempfile.TemporaryDirectory(prefix="optmigrate-") as folder:
        if path.is_dir():
            path /= "model.weights.h5"
        elif not path.name.endswith(suffix):
            link = Path(folder, f"model{suffix}")
            link.symlink_to(path.absolute())
            path = link
        saving_lib.load_weights_only(model, str(path), **options)
