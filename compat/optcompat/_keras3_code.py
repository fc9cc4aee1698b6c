"""Tells the classes that are written for Keras 3, which no shim may touch, from Keras 2's."""

import functools
import sys
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from types import ModuleType

import keras

from optcompat._core.subclasses import names_in
from optcompat._keras.checks import functions_of

_KNOWN = ("keras", "keras_hub", "keras_cv", "keras_nlp", "keras_rs", "optcompat", "optmigrate")

_named: set[str] = set()
"""The packages and modules that the program has said to be for Keras 3."""
_rewritten: set[str] = set()
"""The packages and scripts that call `enable`. `rewrite` has put `keras.ops` into their layers."""


def declare(keras3: Iterable[str], rewritten: Iterable[str]) -> None:
    _named.update(keras3)
    _rewritten.update(module.partition(".")[0] for module in rewritten)
    _is_keras3_class.cache_clear()


def declared() -> tuple[list[str], list[str]]:
    return sorted(_named), sorted(_rewritten)


def forget_names() -> None:
    _named.clear()
    _rewritten.clear()
    _is_keras3_class.cache_clear()


def is_keras3_module(name: str) -> bool:
    """Whether the module is known to be written for Keras 3, without a look at its code."""
    return name.partition(".")[0] in _KNOWN or any(f"{name}.".startswith(f"{n}.") for n in _named)


def is_users(layer: object) -> bool:
    """Whether the layer's class may be written for Keras 2."""
    return not _is_keras3_class(type(layer))  # type: ignore[arg-type]


@functools.lru_cache(maxsize=1024)
def _is_keras3_class(cls: type) -> bool:
    if is_keras3_module(cls.__module__):
        return True
    module, package = sys.modules.get(cls.__module__), cls.__module__.partition(".")[0]
    if _is_installed(module):
        if package in _rewritten:
            return False
        if _requires_keras3(package):
            return True
    elif _rewritten:
        return False
    return any(_uses_ops(base) for base in cls.__mro__ if not is_keras3_module(base.__module__))


def _is_installed(module: ModuleType | None) -> bool:
    folders = Path(getattr(module, "__file__", None) or "").parts
    return "site-packages" in folders or "dist-packages" in folders


@functools.cache
def _requires_keras3(package: str) -> bool:
    try:
        requirements = metadata.requires(package) or []
    except metadata.PackageNotFoundError:
        return False
    return any(
        line.lower()
        .replace(" ", "")
        .replace("(", "")
        .startswith(("keras>=3", "keras~=3", "keras==3"))
        for line in requirements
        if "extra" not in line
    )


def _uses_ops(cls: type) -> bool:
    """Whether its own methods use `keras.ops` or `keras.random`, which Keras 2 did not have."""
    for function in functions_of(cls):
        if is_keras3_module(function.__module__):
            continue
        names = set(names_in(function.__code__))
        for value in map(function.__globals__.get, names):
            home = value.__name__ if isinstance(value, ModuleType) else ""
            if home.split(".")[-2:] in (["keras", "ops"], ["keras", "random"]):
                return True
            if home.rpartition(".")[2] == keras.__name__ and "ops" in names:
                return True
    return False
