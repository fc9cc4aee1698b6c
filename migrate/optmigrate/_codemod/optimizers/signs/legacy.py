"""Signs that code treats an optimizer in a way that only the legacy classes support."""

import ast
import re
from collections.abc import Container, Iterator
from enum import auto

from optcatalog import addons
from optcatalog.optimizers import CLASSES, CLIPPING
from optmigrate._codemod.optimizers.addons import SELF_CONTAINED, our_name, reached_through
from optmigrate._codemod.optimizers.holders import (
    OPTIMIZER_LIBRARY,
    OPTIMIZER_PACKAGES,
    Certainty,
    holds_optimizer,
    looks_like_optimizer,
    makes_optimizer,
    optimizer_members,
    sites_of,
)
from optmigrate._codemod.optimizers.references import all_references, api_of
from optmigrate._codemod.optimizers.spellings import classify
from optmigrate._codemod.resolve.signs import Found, Kind, Seen
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.source.syntax import last_name, start_of, string

RATE_NAMES = ("lr", "learning_rate")
SETTINGS = tuple(
    sorted({n for row in CLASSES.values() for n in row.defaults} - {"learning_rate"} | {"decay"})
)
ONLY_SINCE_2_11 = ("weight_decay", "use_ema")
LOSS_SCALE_METHODS = ("get_scaled_loss", "get_unscaled_gradients")
# No other object has these, so they count on any receiver that is not known to be something else.
_ONLY_LEGACY = (
    *(
        "minimize",
        "get_slot",
        "get_slot_names",
        "add_slot",
        "get_gradients",
        "get_updates",
        "compute_gradients",
    ),
    *("_decayed_lr", "_set_hyper", "_get_hyper", "_hyper", "_create_all_weights", "_create_slots"),
    *("_compute_gradients", "_create_hypers", "_resource_apply_dense", "_transform_gradients"),
    *("_initial_decay", "initial_decay", "exclude_from_weight_decay", *LOSS_SCALE_METHODS),
)
# These count on whatever goes by an optimizer's name.
_ALSO_LEGACY = (
    "get_weights",
    "set_weights",
    "weights",
    "variables",
    "get_config",
    "_name",
    "decay",
)
# On what is surely an optimizer, everything counts but these.
_STILL_THERE = {
    *("apply_gradients", "iterations", "build", "finalize_variable_values", "weight_decay"),
    *("use_ema", "ema_momentum", "name", "__class__", *RATE_NAMES, *SETTINGS, *CLIPPING),
}
_RATE_CALLBACK = re.compile(r"L[Rr]|Rate|Schedul|Cycl|Warm|Anneal|Decay|SGDR")
_VARIABLE_METHODS = ("numpy", "assign", "assign_add", "assign_sub")


class Legacy(Kind):
    API = auto()
    RATE_USED = auto()
    """The rate is read or set through the optimizer."""
    REUSED = auto()
    """Some code treats the optimizer that it is given as only a legacy class allows. That matters
    for each optimizer that is passed to a function or returned."""
    NEW_OPTION_SET = auto()
    """An attribute is assigned that only the classes since 2.11 act on."""
    LOSS_SCALE_WRAPPER = auto()
    GRAPH_STEP = auto()
    """`get_updates` or `get_gradients` is called or replaced."""


def collect(values: Values) -> Found:
    for node, text in legacy_uses(values):
        yield Seen(Legacy.API, node, text, sites=sites_of(values, node.value))
    for name in ("get_updates", "get_gradients"):
        for node in values.module.attributes.get(name, ())[:1]:
            yield Seen(Legacy.GRAPH_STEP, node, f"`.{name}` is used")
    for node, _ in optimizer_members(values, *ONLY_SINCE_2_11):
        if isinstance(node.ctx, ast.Store) and _may_be_optimizer(values, node.value):
            text = f"`.{node.attr}` is set, which did nothing and would act in Keras 3"
            yield Seen(Legacy.NEW_OPTION_SET, node, text, sites=sites_of(values, node.value))
    yield from _rate(values)
    yield from _inspected(values)


def legacy_uses(values: Values) -> Iterator[tuple[ast.Attribute, str]]:
    """The uses of an optimizer that the stock Keras 3 classes do not support."""
    module, dropped = values.module, "is used, which Keras 3 dropped or changed"
    for node, verdict in optimizer_members(values, *_ONLY_LEGACY):
        makers = [o.func for o in values.origins(node.value) if isinstance(o, ast.Call)]
        if verdict is Certainty.YES or not any(map(values.names.packages, makers)):
            yield node, f"`.{node.attr}` {dropped}"
    for node, _ in optimizer_members(values, "apply_gradients"):
        call = module.call_of(node)
        if call and (len(call.args) > 1 or {k.arg for k in call.keywords} - {"grads_and_vars"}):
            yield node, "`apply_gradients` is given arguments that Keras 3 dropped"
    for node, verdict in optimizer_members(values, *_ALSO_LEGACY, *SETTINGS, *CLIPPING):
        if verdict is not Certainty.YES and not _may_be_optimizer(values, node.value):
            continue
        if node.attr in _ALSO_LEGACY:
            yield node, f"`.{node.attr}` {dropped}"
        elif _is_changed(values, node):
            yield (
                node,
                f"`.{node.attr}` is set or used as a variable; Keras 3 fixes it at the start",
            )
    for node in _members_of_optimizers(values):
        method = last_name(module.parents[node])
        if node.attr not in (*_STILL_THERE, *_ONLY_LEGACY, *_ALSO_LEGACY):
            yield node, f"`.{node.attr}` {dropped}"
        elif node.attr == "iterations" and not isinstance(node.ctx, ast.Load):
            yield node, "`.iterations` is replaced, which Keras 3 does not allow"
        elif node.attr in (*RATE_NAMES, "iterations") and method not in ("", *_VARIABLE_METHODS):
            yield node, f"`.{node.attr}.{method}` {dropped}"


def _members_of_optimizers(values: Values) -> Iterator[ast.Attribute]:
    module = values.module
    calls = (module.call_of(reference.node) for reference in all_references(values))
    statements = (module.parents[call] for call in calls if call)
    holders = {"optimizer", *(last_name(t) for s in statements for t in getattr(s, "targets", ()))}
    for name in sorted(holders):
        for holder in (*module.names.get(name, ()), *module.attributes.get(name, ())):
            member = module.parents[holder]
            if isinstance(member, ast.Attribute) and _is_surely_optimizer(values, holder):
                yield member


def _is_surely_optimizer(values: Values, node: ast.AST) -> bool:
    of_a_model = (
        isinstance(node, ast.Attribute) and node.attr == "optimizer" and not values.stores(node)
    )
    made = any(makes_optimizer(values, o) for o in values.origins(node))
    return (of_a_model or made) and holds_optimizer(values, node) is Certainty.YES


def _is_changed(values: Values, node: ast.Attribute) -> bool:
    """Whether the attribute is assigned, or treated as the variable that it used to be."""
    call = values.module.passed_to(node)
    return (
        not isinstance(node.ctx, ast.Load)
        or isinstance(values.module.parents[node], ast.Attribute)
        or bool(call and last_name(call.func) in ("set_value", "get_value", "eval"))
    )


def _may_be_optimizer(values: Values, node: ast.AST) -> bool:
    origins = values.origins(node)
    named = any(map(looks_like_optimizer, (node, *origins)))
    return named or any(makes_optimizer(values, o) for o in origins)


def _rate(values: Values) -> Found:
    for node, verdict in optimizer_members(values, *RATE_NAMES):
        if verdict is Certainty.YES or not values.is_settings(node.value):
            yield Seen(
                Legacy.RATE_USED,
                node,
                f"`.{node.attr}` is used",
                sites=sites_of(values, node.value),
            )
            if _needs_a_tf_variable(values, node):
                text = "the rate is handed to a function that needs a `tf.Variable`"
                yield Seen(Legacy.API, node, text, sites=sites_of(values, node.value))
            if verdict is Certainty.MAYBE and node.attr == "lr":
                certain = any(makes_optimizer(values, o) for o in values.origins(node.value))
                hinted = certain or last_name(node.value) == "optimizer"
                text = f"`{values.module.brief(node)}` may be an optimizer's"
                yield Seen(Legacy.API if hinted else Legacy.REUSED, node, text)
    for call in values.module.calls("getattr", "setattr"):
        if len(call.args) < 2 or (name := string(call.args[1])) in ("iterations", "name"):
            continue
        holder = call.args[0]
        if name in RATE_NAMES:
            yield Seen(Legacy.RATE_USED, call, f"`.{name}` is used")
        elif _may_be_optimizer(values, holder) and holds_optimizer(values, holder) is Certainty.YES:
            text = f"`{last_name(call.func)}` may reach what Keras 3 dropped or fixes at the start"
            yield Seen(Legacy.API, call, text, sites=sites_of(values, holder))


def _needs_a_tf_variable(values: Values, node: ast.AST) -> bool:
    while isinstance(values.module.parents[node], ast.Tuple | ast.List):
        node = values.module.parents[node]
    call = values.module.passed_to(node)
    return bool(
        call
        and call.args[:1] == [node]
        and re.match("batch_[gs]et_value|update|assign", last_name(call.func))
        and values.names.packages(call.func)
    )


def _inspected(values: Values) -> Found:
    """Code that looks inside the optimizers that it is given."""
    module = values.module
    for node, path in values.names.chains:
        api = classify(path)
        name = api.name if api else path.rpartition(".")[2]
        tested = module.parents[node] if isinstance(module.parents[node], ast.Tuple) else node
        asked = module.passed_to(tested)
        if name == "LossScaleOptimizer" and module.call_of(node):
            yield Seen(Legacy.LOSS_SCALE_WRAPPER, node)
            yield Seen(Legacy.REUSED, node, "the legacy LossScaleOptimizer wraps a legacy class")
        elif asked and last_name(asked.func) == "isinstance":
            particular = api and (api.kind != "base" or not api.alive)
            if particular or path.startswith("optcompat."):
                yield Seen(Legacy.API, node, "`isinstance` asks for a legacy class")
    for call in module.calls("global_variables_initializer"):
        yield Seen(Legacy.API, call, "a TF1 graph is run, in which no stock optimizer works")
    for alias in library_imports(values):
        if uses_library(values, alias, SELF_CONTAINED):
            yield Seen(Legacy.API, alias, "a library of OptimizerV2 classes is used")
    makers = [(call, call.args[0]) for call in module.calls("type") if call.args]
    for maker, held in [*makers, *((n, n.value) for n in module.attributes.get("__class__", ()))]:
        kept = module.call_of(maker) or isinstance(module.parents[maker], ast.Assign)
        if kept and _is_surely_optimizer(values, held):
            yield Seen(
                Legacy.API,
                maker,
                "its class is called again elsewhere",
                sites=sites_of(values, held),
            )
    for call in module.calls("serialize"):
        if call.args and api_of(values.names, call.func):
            text = "its config is taken, which Keras 3 changed"
            yield Seen(Legacy.API, call, text, sites=sites_of(values, call.args[0]))
    for item in module.all(ast.keyword):
        if item.arg == "callbacks":
            yield from _foreign_callbacks(values, item.value)


def _foreign_callbacks(values: Values, listed: ast.expr) -> Found:
    """One from a package, whose code cannot be rewritten, sets the rate through `.lr`."""
    items = [item for origin in values.origins(listed) for item in getattr(origin, "elts", ())]
    for call in (origin for item in items for origin in values.origins(item)):
        if isinstance(call, ast.Call) and _RATE_CALLBACK.search(last_name(call.func)):
            for package in values.names.packages(call.func) - {"keras", "tensorflow"}:
                yield Seen(Legacy.API, call, f"a callback of {package} may use `.lr`")


def library_imports(values: Values) -> list[ast.alias]:
    """The imports that may lead to a library of OptimizerV2 classes, in the order of the text."""
    if not values.names.imports(*OPTIMIZER_PACKAGES):
        return []
    return sorted(values.module.all(ast.alias), key=start_of)


def uses_library(values: Values, alias: ast.alias, besides: Container[str | None]) -> bool:
    """Whether this import is the way to a library's OptimizerV2 classes, besides those of Addons'
    that are named."""
    written = alias.name if isinstance(values.module.parents[alias], ast.Import) else ""
    paths = {*values.names.paths(alias), written}
    if any(path.startswith(addons.PACKAGE) for path in paths):
        paths = {p for p in reached_through(values, alias) if our_name(p) not in besides}
    elif any(path.startswith("transformers") for path in paths):
        paths |= reached_through(values, alias)
    return any(map(OPTIMIZER_LIBRARY.match, paths))
