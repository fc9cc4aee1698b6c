"""Patterns in how models are compiled and trained."""

import ast
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

from optmigrate._codemod.api.patterns import pattern
from optmigrate._codemod.api.receivers import receiver_of
from optmigrate._codemod.optimizers.holders import compiles
from optmigrate._codemod.optimizers.loaded_models import only_predicts
from optmigrate._codemod.optimizers.reuse import STEPS
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.source.syntax import LOOPS, argument, keyword, last_name, start_of

_FITS = ("fit", "fit_generator", "train_on_batch")
_SEVERAL = (ast.List, ast.Tuple, ast.Dict, ast.ListComp, ast.DictComp)
_VARIABLE_LISTS = re.compile(r"(?:(?:non_)?trainable_)?(?:weights|variables)")
_WEIGHTS_OF_LAYERS = ("kernel", "recurrent_kernel", "bias", "gamma", "beta", "embeddings")
_HISTORY = re.compile(r"hist|log|^[hH]$|^df$|metrics", re.I)
_VARIABLE_NAME = re.compile(r"v|var|variable|w|weight|param", re.I)


@pattern
def trains(values: Values) -> Iterator[ast.AST]:
    """Trains or evaluates. A model that is only loaded and asked for predictions does neither."""
    yield from compiles(values)
    yield from values.module.calls(*_FITS[1:], *STEPS, "evaluate_generator", "test_on_batch")
    for call in values.module.calls("fit", "evaluate"):
        if isinstance(call.func, ast.Attribute) and receiver_of(values, call.func).classes:
            yield call


@pattern
def several_outputs(values: Values) -> Iterator[ast.AST]:
    made = (call for call in values.module.calls("Model") if values.names.in_keras(call.func))
    models = (call for call in made if not only_predicts(values, call))
    given = [argument(call, 1, "outputs") or keyword(call, "output") for call in models]
    for call in compiles(values):
        given += [argument(call, 1, "loss"), keyword(call, "loss_weights")]
    for node in filter(None, given):
        for origin in values.origins(node):
            items = getattr(origin, "elts", getattr(origin, "values", ()))
            if isinstance(origin, _SEVERAL) and len(items) != 1:
                yield node


@pattern
def optimizer_compiled_again(values: Values) -> Iterator[ast.AST]:
    """One optimizer object can get to two `compile` calls, or to one call twice."""
    module, seen = values.module, set[ast.AST]()
    for call in compiles(values):
        optimizer = argument(call, 0, "optimizer")
        if optimizer is None or isinstance(optimizer, ast.Call):
            continue
        objects = {o for o in values.origins(optimizer) if not isinstance(o, ast.Constant)}
        loops = [outer for outer in module.above(call) if isinstance(outer, LOOPS)]
        outlives_loop = loops and any(loops[0] not in module.above(made) for made in objects)
        is_a_models = not values.is_settings(optimizer) and any(
            getattr(made, "attr", "") == "optimizer" for made in objects
        )
        if outlives_loop or is_a_models or objects & seen:
            yield call
        seen |= objects


@pattern
def frozen_after_compile(values: Values) -> Iterator[ast.AST]:
    """`trainable` is set where a compiled model may go on training without a new `compile()`."""
    module = values.module
    switches = module.assigned("trainable")
    if not switches:
        return
    # For each scope, the calls that can compile or train a model, and the models that it compiles.
    events, compiled = defaultdict(list), defaultdict(set)
    handing_on = (call for call in module.all(ast.Call) if _hands_on_a_model(values, call))
    for call in sorted([*compiles(values), *module.calls(*_FITS), *handing_on], key=start_of):
        events[module.scope_of(call)].append(call)
    for call in compiles(values):
        compiled[module.scope_of(call)].add(ast.unparse(call.func).removesuffix(".compile"))
    for switch in switches:
        scope = module.scope_of(switch)
        nearby, models = events[scope], compiled[scope]
        index = bisect_left(nearby, start_of(switch), key=start_of)
        is_compiled_next = index < len(nearby) and last_name(nearby[index].func) == "compile"
        if _is_made_here(values, switch.value, scope):
            is_harmless = index == 0 or (is_compiled_next and len(models) == 1)
        else:  # The model may have been compiled elsewhere, as a GAN's critic is.
            is_harmless = is_compiled_next and models == _models_of(values, switch.value)
        if not is_harmless:
            yield switch


def _hands_on_a_model(values: Values, call: ast.Call) -> bool:
    """Whether a function of the project is given something that Keras has made."""
    given = (*call.args, *(item.value for item in call.keywords))
    return bool(values.names.local(call.func)) and any(
        isinstance(origin, ast.Call) and values.names.in_keras(origin.func)
        for node in given
        for origin in values.origins(node)
    )


def _models_of(values: Values, node: ast.expr) -> set[str]:
    """The code for the model that this is, or whose `layers` it is taken from."""
    sources = [ast.unparse(origin) for origin in (node, *values.origins(node))]
    whole = {re.split(r"\.(?:layers|get_layer)\b", code)[0] for code in sources if "layer" in code}
    return whole - {sources[0]} or {sources[0]}


def _is_made_here(values: Values, node: ast.AST, scope: ast.AST, depth: int = 0) -> bool:
    """Whether this is a part of a model that Keras makes in this scope, and so is not compiled."""

    def is_new(origin: ast.AST) -> bool:
        if isinstance(origin, ast.Call) and (path := values.names.in_keras(origin.func)):
            return "load_model" not in path and values.module.scope_of(origin) is scope
        holder = getattr(origin, "func", getattr(origin, "value", None))
        return isinstance(holder, ast.expr) and _is_made_here(values, holder, scope, depth + 1)

    return depth < 6 and all(map(is_new, values.origins(node)))


def is_variable(values: Values, node: ast.AST) -> bool:
    """Whether this is surely one of a model's variables."""

    def is_listed(origin: ast.AST) -> bool:
        while isinstance(origin, ast.Subscript):
            origin = origin.value
        return isinstance(origin, ast.Attribute) and bool(_VARIABLE_LISTS.fullmatch(origin.attr))

    is_item = isinstance(node, ast.Subscript) or not is_listed(node)
    return is_item and all(map(is_listed, values.origins(node)))


@pattern
def variable_name_read(values: Values) -> Iterator[ast.AST]:
    lists_variables = any(map(_VARIABLE_LISTS.fullmatch, values.module.attributes))
    for node in values.module.attributes.get("name", ()):
        is_named_so = lists_variables and _VARIABLE_NAME.fullmatch(last_name(node.value))
        is_its_part = last_name(node.value) in _WEIGHTS_OF_LAYERS
        if is_named_so or is_its_part or (lists_variables and is_variable(values, node.value)):
            yield node


@pattern
def variable_shape_asked(values: Values) -> Iterator[ast.AST]:
    """`get_shape()` of a weight. Tensors have that method in Keras 3 too."""
    for node in values.module.attributes.get("get_shape", ()):
        for origin in (node.value, *values.origins(node.value)):
            name = last_name(getattr(origin, "func", origin))
            is_named_so = name in (*_WEIGHTS_OF_LAYERS, "add_weight") or _VARIABLE_NAME.fullmatch(
                name
            )
            if is_named_so or is_variable(values, origin):
                yield node


def is_log_key(values: Values, key: ast.Constant) -> bool:
    """Whether the string is surely looked up in the logs, or in the history that `fit` returns."""
    match values.module.parents[key]:
        case ast.Subscript(value=table) | ast.Call(func=ast.Attribute(attr="get", value=table)):
            origins = values.origins(table)
            return last_name(table) == "logs" or all(
                isinstance(origin, ast.Attribute)
                and origin.attr == "history"
                and last_name(origin.value) != "self"
                for origin in origins
            )
    return False


@pattern
def lr_read(values: Values) -> Iterator[ast.AST]:
    """`"lr"` is looked up in something that may be the logs or the history."""
    for key in values.module.strings.get("lr", ()):
        match values.module.parents[key]:
            case ast.Subscript(value=table, ctx=ast.Load()) | ast.Compare(comparators=[table]):
                if not values.is_settings(table) and _HISTORY.search(ast.unparse(table)):
                    yield key
