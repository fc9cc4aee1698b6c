"""The Arguments rows: each call is put into Keras 3's terms before Keras 3 gets it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from optcatalog.api import paths
from optcatalog.api.rows import Arguments
from optcatalog.eras import Era
from optcompat._arguments import bind_arguments
from optcompat._errors import UnsupportedError
from optcompat._shims.modules import load, replace_everywhere
from optcompat._shims.patches import Patches, around


def install(patches: Patches, era: Era) -> None:
    functions = {}
    for path, row in paths.arguments(era).items():
        parent, _, name = path.rpartition(".")
        owner, target = load(parent), load(path)
        if isinstance(target, type):
            patches.wrap(target, "__init__")(_translator(row, is_method=True))
        elif isinstance(owner, type):
            patches.wrap(owner, name)(_translator(row, is_method=True))
        else:
            functions[target] = around(target, _translator(row, is_method=False))
    replace_everywhere(patches, functions)


def _translator(row: Arguments, *, is_method: bool) -> Callable[..., Any]:
    helper = load(row.helper) if row.helper else None

    def call(stock: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        rest, kwargs = translate(row, args[is_method:], kwargs)
        args = (*args[:is_method], *rest)
        if helper and (not row.for_helper or not kwargs.keys().isdisjoint(row.for_helper)):
            return helper(stock, *args, **kwargs)
        return stock(*args, **kwargs)

    return call


def translate(
    row: Arguments, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[Sequence[Any], dict[str, Any]]:
    """The arguments of a Keras 2 call, as Keras 3 takes them. A Keras 3 call passes unchanged."""
    called = row.path.rpartition(".")[2]
    if row.positional:
        args, kwargs = (), bind_arguments(called, row.positional, args, kwargs)
    given: dict[str, Any] = {}
    for old, value in kwargs.items():
        name = row.renamed.get(old, old)
        if name in given:
            raise TypeError(f"{called} got `{name}` twice, once under an older name.")
        if name in row.refused and value is not None and value is not False:
            raise UnsupportedError(f"Keras 3's {called} has no `{name}`. {row.refused[name]}")
        if name in row.values and isinstance(value, str | int | None):
            value = row.values[name].get(value, value)
        if name not in row.dropped and name not in row.refused:
            given[name] = value
    if row.defaults:
        by_position = paths.keras3_signature(row.path).positional[: len(args)]
        given = {k: v for k, v in row.defaults.items() if k not in by_position} | given
    return args, given
