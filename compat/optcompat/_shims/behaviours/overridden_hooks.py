"""A method that a subclass overrides, and that Keras 2 called, is called or refused.

Keras 3 passes over it in silence: a layer that quantizes its kernel would train without that.
"""

import functools
from collections.abc import Iterator
from typing import Any

import keras

from optcatalog.api import hooks, paths
from optcatalog.api.releases import sources
from optcatalog.eras import Era
from optcompat._backend import ON_TENSORFLOW
from optcompat._core.subclasses import names_in
from optcompat._errors import UnsupportedError
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras.checks import functions_of, names_of
from optcompat._keras3_code import is_keras3_module, is_users
from optcompat._shims import overridden_weights
from optcompat._shims.behaviours import private_members
from optcompat._shims.modules import load


def install(patches: Patches, era: Era) -> None:
    lists = overridden_weights.install(patches, era)

    @functools.lru_cache(maxsize=1024)
    def check(cls: type) -> None:
        for owner, name in _passed_over(cls, era):
            raise UnsupportedError(
                f"{owner.__module__}.{owner.__qualname__} overrides `{name}`. Keras 2 called that, "
                f"and Keras 3 does not, so it would compute something else. {hooks.WAY_OUT}"
            )
        lists.note(cls)

    def init(stock: Stock, instance: Any, /, *args: Any, **kwargs: Any) -> None:
        if is_users(instance):
            check(type(instance))  # type: ignore[arg-type]
        stock(instance, *args, **kwargs)

    for base in (keras.Layer, keras.Metric, keras.Loss, keras.callbacks.Callback):
        patches.wrap(base, "__init__")(init)
    patches.set(keras.Layer, finalize_state=_nothing_to_finalize)
    patches.wrap(keras.Layer, "set_weights")(_then_finalize)
    patches.wrap(keras.Model, "load_weights")(_then_finalize)
    patches.wrap(keras.layers.Dropout, "call")(_drop_by_noise_shape)
    patches.wrap(keras.Layer, "add_weight")(_add_weight)


def _passed_over(cls: type, era: Era) -> Iterator[tuple[type, str]]:
    """The hooks that the user's classes define and nothing calls, each with its class."""
    stock = [base for base in cls.__mro__ if is_keras3_module(base.__module__)]
    own = [base for base in cls.__mro__ if base not in stock and _is_by_a_user(base)]
    listed = sources.hooks(era.name)
    for base in stock:
        for name in sorted(listed.get(base.__name__, ())):
            owner = next((one for one in cls.__mro__ if name in vars(one)), None)
            if owner not in own or hooks.is_called_or_harmless(name):
                continue
            if not _is_only_provided(cls, name, era) and any(
                name in names_of(one) for one in stock
            ):
                continue
            # A subclass of a built-in layer often brings the methods that call its own helpers.
            if base.__name__ not in hooks.BASES and _is_used_by(own, name):
                continue
            yield owner, name


def _is_only_provided(cls: type, name: str, era: Era) -> bool:
    """Whether the shims give the class this member, which Keras 3 itself knows nothing of."""
    rows = paths.members(era).get(name, ())
    owners = (load(paths.preferred(row.old.rpartition(".")[0])) for row in rows)
    return any(issubclass(cls, owner) for owner in owners) or name in private_members.given_to(cls)


def _is_by_a_user(base: type) -> bool:
    return base.__module__.partition(".")[0] not in ("builtins", "tensorflow", "torch")


def _is_used_by(classes: list[type], name: str) -> bool:
    return any(
        name in names_in(function.__code__)
        for cls in classes
        for function in functions_of(cls)
        if function.__name__ != name and not is_keras3_module(function.__module__)
    )


def _nothing_to_finalize(layer: keras.Layer) -> None:
    pass


def _then_finalize(stock: Stock, layer: keras.Layer, *args: Any, **kwargs: Any) -> Any:
    result = stock(layer, *args, **kwargs)
    for inner in layer._flatten_layers() if isinstance(layer, keras.Layer) else ():
        if is_users(inner) and not is_keras3_module(inner.finalize_state.__module__):
            inner.finalize_state()
    return result


def _drop_by_noise_shape(
    stock: Stock, layer: keras.Layer, inputs: Any, training: Any = False
) -> Any:
    hook = getattr(layer, "_get_noise_shape", None)
    if not (training and hook and is_users(layer)) or is_keras3_module(hook.__module__):
        return stock(layer, inputs, training)
    with Patches() as patches:
        patches.set_item(vars(layer), "noise_shape", _sizes(hook(inputs)))
        return stock(layer, inputs, training)


def _sizes(shape: Any) -> Any:
    return keras.ops.unstack(shape) if keras.ops.is_tensor(shape) else shape


def _add_weight(stock: Stock, layer: keras.Layer, *args: Any, **kwargs: Any) -> keras.Variable:
    hook = getattr(type(layer), "_add_variable_with_custom_getter", None)
    if hook is None or hook.__module__.startswith("tensorflow."):
        return stock(layer, *args, **kwargs)
    if not ON_TENSORFLOW:
        raise UnsupportedError(
            f"{type(layer).__name__} overrides `_add_variable_with_custom_getter`, which makes "
            "TensorFlow's variables. Set KERAS_BACKEND=tensorflow."
        )
    from optcompat import _getters

    return _getters.add_weight(layer, *args, **kwargs)
