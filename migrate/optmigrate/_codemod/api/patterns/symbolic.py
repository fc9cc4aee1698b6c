"""Patterns in the use of a model's symbolic tensors."""

import ast
import re
from collections.abc import Iterator

from optmigrate._codemod.api.patterns import pattern
from optmigrate._codemod.resolve.values import Values, per_file
from optmigrate._codemod.source.syntax import FUNCTIONS, keyword, last_name

_PASS_IT_ON = (
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.IfExp, ast.Subscript, ast.Starred),
    *(ast.List, ast.Tuple, ast.Dict, ast.ListComp, ast.keyword),
)
_GIVE_NO_TENSOR = re.compile(r"Model|__init__|function|int_shape|ndim|print|len|compile|add|fit")
_KERAS2_FUNCTIONS = re.compile(r"(backend|losses|metrics|objectives)\.")
_OLD_MEMBERS = ("get_shape", "set_shape", "as_list", "rank", "ndims", "base_dtype")


def is_tensorflow_call(values: Values, call: ast.Call) -> bool:
    """Whether it calls one of TensorFlow's own functions, the backend's, or a loss."""
    function = call.func.func if isinstance(call.func, ast.Call) else call.func
    if path := values.names.in_keras(function):
        return bool(_KERAS2_FUNCTIONS.search(path))
    return "tensorflow" in values.names.packages(function)


def _sources(values: Values) -> Iterator[ast.AST]:
    module = values.module
    yield from module.calls("Input", "placeholder")
    for name in ("input", "inputs", "output", "outputs"):
        for node in module.attributes.get(name, ()):
            if last_name(node.value) not in ("self", "args", "FLAGS", "opt", "config"):
                yield node
    for call in module.all(ast.Call):  # `Dense(4)(x)`: a new layer is not made for real data.
        if isinstance(call.func, ast.Call) and "layers." in values.names.in_keras(call.func.func):
            yield call


@per_file
def _symbolic(values: Values) -> dict[ast.AST, None]:
    """The expressions that may be symbolic tensors, as far as their own file tells."""
    found: dict[ast.AST, None] = {}
    waiting = list(_sources(values)) if values.names.imports("keras", "tensorflow") else []
    followed: set[object] = set()
    while waiting:
        if (node := waiting.pop()) not in found:
            found[node] = None
            waiting += _next(values, node, followed)
    return found


def _next(values: Values, node: ast.AST, followed: set[object]) -> Iterator[ast.AST]:
    module = values.module
    parent = module.parents[node]
    targets: list[ast.AST] = []
    if isinstance(parent, _PASS_IT_ON):
        yield parent
    elif isinstance(parent, ast.Call) and parent.func is not node:
        if not _GIVE_NO_TENSOR.fullmatch(last_name(parent.func)) or is_tensorflow_call(
            values, parent
        ):
            yield parent
        if last_name(parent.func) == "append" and isinstance(parent.func, ast.Attribute):
            holder = parent.func.value
            targets = module.reaching(holder) if isinstance(holder, ast.Name) else [holder]
        targets = [*targets, *_parameters(values, parent, node)]
    elif isinstance(parent, ast.Assign | ast.AugAssign | ast.AnnAssign):
        written = parent.targets if isinstance(parent, ast.Assign) else [parent.target]
        targets = [part for target in written for part in getattr(target, "elts", [target])]
    elif isinstance(parent, ast.Return) and (function := module.enclosing(parent, ast.FunctionDef)):
        yield from module.calls(function.name)
    for target in targets:
        key = target.attr if isinstance(target, ast.Attribute) else target
        if key not in followed:
            followed.add(key)
            if isinstance(target, ast.Attribute):
                yield from (n for n in module.attributes[target.attr] if type(n.ctx) is ast.Load)
            elif isinstance(target, ast.Name | ast.arg):
                yield from module.uses(target, last_name(target))


@per_file
def _functions(values: Values) -> dict[str, ast.FunctionDef]:
    return {function.name: function for function in values.module.all(ast.FunctionDef)}


def _parameters(values: Values, call: ast.Call, given: ast.AST) -> list[ast.arg]:
    """The parameter that takes this argument, if the function is in the file."""
    function = _functions(values).get(last_name(call.func))
    parameters = [p for p in function.args.args if p.arg != "self"] if function else []
    if isinstance(given, ast.keyword):
        return [p for p in parameters if p.arg == given.arg]
    return [p for p, argument in zip(parameters, call.args, strict=False) if argument is given]


@pattern
def tensorflow_on_symbolic(values: Values) -> Iterator[ast.AST]:
    parents = values.module.parents
    for node in _symbolic(values):
        parent = parents[node]
        if isinstance(parent, ast.Call) and parent.func is not node:
            if is_tensorflow_call(values, parent) and last_name(parent.func) != "int_shape":
                yield parent
        elif isinstance(parent, ast.Attribute) and (
            parent.attr in _OLD_MEMBERS
            or (parent.attr in ("shape", "dtype") and isinstance(parents[parent], ast.Attribute))
        ):
            yield parent


@pattern
def operator_on_symbolic(values: Values) -> Iterator[ast.AST]:
    """A comparison by `==` or `!=`, or any operator in a file that goes through `layers`."""
    counts_layers = "layers" in {
        node.attr
        for node in values.module.attributes.get("layers", ())
        if not values.names.in_keras(node)
    }
    for node in _symbolic(values):
        if isinstance(node, ast.Compare) or (counts_layers and isinstance(node, ast.BinOp)):
            yield node


def _is_a_loss(scope: ast.AST) -> bool:
    parameters = scope.args.args if isinstance(scope, FUNCTIONS) else []
    return any(re.match("y_?(true|pred)", parameter.arg) for parameter in parameters)


@pattern
def closure_over_symbolic(values: Values) -> Iterator[ast.AST]:
    module = values.module
    for node in _symbolic(values):
        scope, call = module.scope_of(node), module.passed_to(node)
        if isinstance(node, ast.Name) and isinstance(scope, FUNCTIONS):
            if all(module.scope_of(b) is not scope for b in module.reaching(node)):
                yield node
        elif isinstance(node, ast.Attribute) and _is_a_loss(scope):
            yield node
        # What is made from a symbolic tensor and given to `compile` is a loss that holds it.
        if call and last_name(call.func) in ("partial", "compile"):
            yield node


@pattern
def keras2_add_loss(values: Values) -> Iterator[ast.AST]:
    """Anything but `self.add_loss(tensor)` in a layer's `call`."""
    for call in values.module.calls("add_loss"):
        method = values.module.enclosing(call, ast.FunctionDef)
        on_self = isinstance(call.func, ast.Attribute) and last_name(call.func.value) == "self"
        plain = len(call.args) == 1 and not call.keywords and type(call.args[0]) is not ast.Lambda
        if not (plain and on_self and method and method.name == "call"):
            yield call


@pattern
def training_fixed_for_a_layer(values: Values) -> Iterator[ast.AST]:
    """As in `base(x, training=False)`, where more layers follow in the same model."""
    for item in values.module.keywords.get("training", ()):
        call = values.module.parents[item]
        assert isinstance(call, ast.Call)
        method = values.module.enclosing(call, ast.FunctionDef)
        inside = call in _symbolic(values) or (method and method.name == "call")
        if inside and isinstance(keyword(call, "training"), ast.Constant):
            yield call
