"""The Arguments rows: each call is put into Keras 3's terms before Keras 3 gets it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

from optcatalog.api import paths
from optcatalog.api.releases import interface
from optcatalog.api.rows import Arguments
from optcatalog.eras import Era
from optcompat._arguments import bind_arguments
from optcompat._errors import UnsupportedError
from optcompat._hooks.hook import Stage
from optcompat._hooks.patches import Patches
from optcompat._shims import constructors
from optcompat._shims.modules import load, put, wrap_everywhere


def install(patches: Patches, era: Era) -> None:
    functions = {}
    for path, row in paths.arguments(era).items():
        parent, _, name = path.rpartition(".")
        if path not in interface("keras3"):
            continue  # A helper stands for it, and binds its own arguments.
        owner, target = load(parent), load(path)
        if row.only_this_name:
            put(patches, path, partial(_translator(row, is_method=False), target))
        elif isinstance(target, type):
            patches.wrap(target, "__init__")(_translator(row, is_method=True))
        elif isinstance(owner, type):
            patches.wrap(owner, name)(_translator(row, is_method=True))
        else:
            functions[target] = _translator(row, is_method=False)
    wrap_everywhere(patches, functions)
    model = paths.arguments(era)[paths.preferred("keras.Model")]
    constructors.install(patches, _translator(replace(model, helper=None), is_method=True))


def _translator(row: Arguments, *, is_method: bool) -> Stage:
    helper = load(row.helper) if row.helper else None

    def without_dropped(stock: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return stock(*args, **{k: v for k, v in kwargs.items() if k not in row.dropped})

    def call(stock: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        instance, rest = (args[:1], args[1:]) if is_method else ((), args)
        new_args, kwargs = translate(row, rest, kwargs)
        stock = partial(without_dropped, stock) if row.dropped else stock
        stock = partial(helper, stock) if helper else stock
        return stock(*instance, *new_args, **kwargs)

    return call


def translate(
    row: Arguments, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[Sequence[Any], dict[str, Any]]:
    """A Keras 2 call's arguments under Keras 3's names. Those to drop are still among them."""
    called = row.path.rpartition(".")[2]
    if args and _has_old_order(row, args, kwargs):
        args, kwargs = (), bind_arguments(called, row.positional, args, kwargs)
    given: dict[str, Any] = {}
    for old, value in kwargs.items():
        name = row.renamed.get(old, old)
        if name in given:
            raise TypeError(f"{called} got `{name}` twice, once under an older name.")
        if name in row.values and isinstance(value, str | int | None):
            value = row.values[name].get(value, value)
        if name in row.as_tuple and isinstance(value, Integral):
            value = (value,)
        if name not in row.refused:
            given[name] = value
        elif value is not None and value is not False:
            raise UnsupportedError(f"Keras 3's {called} has no `{name}`. {row.refused[name]}")
    for name, stronger in row.overridden.items():
        if given.get(stronger) is not None:
            given.pop(name, None)
    if row.as_int:
        order = paths.keras3_signature(row.path).positional
        places = {order.index(name) for name in row.as_int}
        args = [int(value) if at in places else value for at, value in enumerate(args)]
        given |= {name: int(given[name]) for name in given.keys() & row.as_int}
    if row.defaults:
        by_position = paths.keras3_signature(row.path).positional[: len(args)]
        given = {k: v for k, v in row.defaults.items() if k not in by_position} | given
    return args, given


def _has_old_order(row: Arguments, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    if row.if_name_first and not isinstance(args[0], str | None):
        return False
    return bool(row.positional) and kwargs.keys().isdisjoint(row.unless_given)
