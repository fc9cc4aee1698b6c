"""The expressions that name one of Keras's optimizer classes, functions or modules."""

import ast
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from optcatalog.eras import KERAS22, TF210, Era
from optmigrate._codemod.optimizers.spellings import Api, classify
from optmigrate._codemod.resolve.names import Names
from optmigrate._codemod.resolve.roots import below_keras
from optmigrate._codemod.resolve.symbols import External
from optmigrate._codemod.resolve.values import Values, per_file
from optmigrate._codemod.rule import Context


class Reference(NamedTuple):
    node: ast.expr
    api: Api


def api_of(names: Names, node: ast.AST) -> Api | None:
    """None unless the name is always Keras's. If it has several imports, as in a `try` and its
    `except`, the one that tells the era counts: `optimizers.legacy.Adam` over `optimizers.Adam`."""
    symbols = names.symbols(node)
    apis = []
    for symbol in sorted(symbols, key=str):
        if not isinstance(symbol, External) or below_keras(symbol.path) is None:
            return None
        if api := classify(symbol.path):
            if symbol.in_variable and api.kind != "module":
                return None  # The class is replaced where it is assigned.
            apis.append(api)
    return min(apis, key=lambda a: (a.era != TF210, a.era is None, a.alive), default=None)


@per_file
def all_references(values: Values) -> list[Reference]:
    found: dict[ast.expr, Api] = {}
    for node, path in values.names.chains:
        if _leads_through_an_api(path):
            while (api := api_of(values.names, node)) is None and isinstance(node, ast.Attribute):
                node = node.value
            if api and isinstance(getattr(node, "ctx", None), ast.Load):
                found[node] = api
    return [Reference(*pair) for pair in found.items()]


@cache
def _leads_through_an_api(path: str) -> bool:
    return bool(path) and (bool(classify(path)) or _leads_through_an_api(path.rpartition(".")[0]))


def references(ctx: Context, *kinds: str) -> Iterator[Reference]:
    for reference in all_references(ctx.values):
        if reference.api.kind in kinds and not ctx.is_silenced(reference.node):
            yield reference


def era_of(ctx: Context, api: Api) -> Era:
    if api.quirk == "lower_case" and not ctx.era.standalone:
        return KERAS22
    if api.era:
        return api.era
    return TF210 if api.kind == "class" and api.name not in ctx.era.classes else ctx.era


def successor(ctx: Context, api: Api) -> str:
    """The path of what does the same as the old name did, however it is called."""
    place = "keras.optimizers" if ctx.target == "keras" else era_of(ctx, api).home
    if ctx.target != "keras" and (api.kind in ("base", "loss_scale") or api.name == "serialize"):
        place = "optcompat"
    return place if api.kind == "module" else f"{place}.{api.name}"
