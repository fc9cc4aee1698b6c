"""A change to a method of one of Keras's layers, for the whole process or for one layer.

A change is a function under `@changes`. A shim puts it around the stock method with `apply`, and
`one_layer_class` makes a subclass that has it by itself. Such a layer may also run under the shims,
so a change must do no harm when it is applied twice.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import keras

from optcatalog.eras import DEFAULT_ERA, Era, era_named
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._registry import register

_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Change:
    behaviour: str
    layer: str
    """The class's name in `tf.keras.layers`."""
    method: str
    stage: Callable[..., Any]
    """Takes the era, the stock method, and that method's arguments."""


CHANGES: list[Change] = []


def changes(behaviour: str, layers: str, method: str) -> Callable[[_Function], _Function]:
    """`layers` lists the names of the classes, separated by spaces."""

    def add(stage: _Function) -> _Function:
        CHANGES.extend(Change(behaviour, name, method, stage) for name in layers.split())
        return stage

    return add


def stock_class(name: str) -> type[keras.Layer]:
    from keras._tf_keras.keras import layers  # It alone still has RandomHeight and RandomWidth.

    return getattr(keras.layers, name, None) or getattr(layers, name)


def apply(patches: Patches, era: Era, behaviour: str) -> None:
    for change in CHANGES:
        if change.behaviour == behaviour:
            wrap = patches.wrap_in(stock_class(change.layer), change.method)
            wrap(functools.partial(change.stage, era))


def one_layer_class(name: str, *mixins: type) -> type[keras.Layer]:
    """A registered subclass of that stock class, with all its changes and an `era=` keyword.

    It has the stock class's name, since Keras files a layer's weights under that.
    """
    stock = stock_class(name)

    def __init__(layer: keras.Layer, *args: Any, era: str = DEFAULT_ERA, **kwargs: Any) -> None:
        layer.__dict__["era"] = era_named(era)
        initialize(layer, *args, **kwargs)

    def get_config(layer: keras.Layer) -> dict[str, Any]:
        return {**stock_config(layer), "era": layer.era.spelling}

    def changed(method: str) -> Stock:
        def inherited(layer: keras.Layer, /, *args: Any, **kwargs: Any) -> Any:
            return getattr(super(cls, layer), method)(*args, **kwargs)

        chain: Stock = inherited
        for change in CHANGES:
            if (change.layer, change.method) == (name, method):
                chain = _with_own_era(change, chain)
        return functools.wraps(getattr(stock, method), assigned=("__name__",), updated=())(chain)

    initialize, stock_config = changed("__init__"), changed("get_config")
    members = {one.method: changed(one.method) for one in CHANGES if one.layer == name}
    members |= {"__init__": __init__, "get_config": get_config}
    cls: type[keras.Layer] = type(name, (*mixins, stock), {**members, "__module__": __name__})
    return register(cls)


def _with_own_era(change: Change, inner: Stock) -> Stock:
    def method(layer: keras.Layer, /, *args: Any, **kwargs: Any) -> Any:
        return change.stage(layer.era, inner, layer, *args, **kwargs)

    return method
