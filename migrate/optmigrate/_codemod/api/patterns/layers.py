"""Patterns in a project's own layers and models."""

import ast
import builtins
import re
from collections.abc import Iterator

from optmigrate._codemod.api.patterns import pattern
from optmigrate._codemod.api.patterns.symbolic import is_tensorflow_call
from optmigrate._codemod.resolve.names import methods_of
from optmigrate._codemod.resolve.values import Values, per_file
from optmigrate._codemod.source.syntax import defaults_of, keyword, last_name

_LAYER_BASE = re.compile(r"keras\b.*\.(layers\.|Layer$|Model$|Sequential$)")
_STATIC = re.compile(r"int_shape|ndim|backend|dtype|floatx|image_\w+|is_\w+|executing_eagerly")
_VARIABLE_MAKERS = (
    *("Variable", "variable", "zeros", "ones"),
    *("random_normal_variable", "random_uniform_variable"),
)
_NEED_A_VALUE = ("assign", "get_value", "get_weights", "numpy", "set_value", "set_weights")
_TRAINING_FLAGS = ("train", "training", "is_train", "is_training")
_BRANCHES: dict[type[ast.AST], str] = {
    **dict.fromkeys((ast.If, ast.While, ast.IfExp, ast.Assert), "test"),
    ast.For: "iter",
}
_RECURRENT = re.compile(r"rnn|lstm|gru|bidirectional|recurrent", re.IGNORECASE)
_NUMBERED = r"_(\d|%|\{|$)"
_LAYER_PREFIXES = (
    r"(val_)?(dense|conv\w+|lstm|gru|simple_rnn|activation|dropout|flatten|embedding|lambda|reshape"
    r"|batch_normalization|\w*pooling\dd|concatenate|add|bidirectional|time_distributed|sequential)"
)


@per_file
def _layers(values: Values) -> dict[ast.ClassDef, bool]:
    """The file's subclasses of layers and models, and whether each is a model."""
    found = {}
    for owner in values.module.all(ast.ClassDef):
        bases = [path for path in values.names.lineage(owner).external if _LAYER_BASE.search(path)]
        if bases:
            found[owner] = any(path.endswith(("Model", "Sequential")) for path in bases)
    return found


def _methods(values: Values, *names: str) -> Iterator[ast.FunctionDef]:
    for owner in _layers(values):
        yield from (method for name, method in methods_of(owner).items() if name in names)


def _makes_variable(values: Values, call: ast.Call) -> bool:
    name = last_name(call.func)
    if name not in _VARIABLE_MAKERS:
        return False
    if path := values.names.in_keras(call.func):
        return "backend." in path
    return name == "Variable" and "tensorflow" in values.names.packages(call.func)


def _makes_layer(values: Values, call: ast.Call) -> bool:
    is_class = last_name(call.func)[:1].isupper() and last_name(call.func) != "InputSpec"
    return is_class and any(map(_LAYER_BASE.search, values.names.lineage(call.func).external))


@pattern
def variable_in_layer(values: Values) -> Iterator[ast.AST]:
    module = values.module
    for call in module.calls(*_VARIABLE_MAKERS):
        if not _makes_variable(values, call):
            continue
        targets = getattr(module.parents[call], "targets", ())
        in_model = any(re.search("model|layer", last_name(getattr(t, "value", t))) for t in targets)
        # A variable made outside a layer may be handed to one, unless it is a counter.
        first = call.args[0] if call.args else None
        counts = keyword(call, "trainable") or type(getattr(first, "value", None)) is int
        inside = module.enclosing(call, ast.ClassDef) in _layers(values)
        if inside or in_model or (_layers(values) and not counts):
            yield call


@pattern
def model_built_by_shape(values: Values) -> Iterator[ast.AST]:
    for call in values.module.calls("build"):
        method = values.module.enclosing(call, ast.FunctionDef)
        if (call.args or call.keywords) and not (method and method.name == "build"):
            yield call


@pattern
def training_by_position(values: Values) -> Iterator[ast.AST]:
    if not values.names.imports("keras", "tensorflow"):
        return
    functions = {function.name for function in values.module.all(ast.FunctionDef)}
    flags: list[ast.AST] = [n for n in values.module.all(ast.Constant) if type(n.value) is bool]
    for name in _TRAINING_FLAGS:
        flags += (*values.module.names.get(name, ()), *values.module.attributes.get(name, ()))
    for flag in flags:
        call = values.module.parents[flag]
        if not (isinstance(call, ast.Call) and flag in call.args[1:]):
            continue
        name = last_name(call.func)
        is_object = not isinstance(call.func, ast.Attribute) or last_name(call.func.value) == "self"
        is_function = name in functions or hasattr(builtins, name) or name[:1].isupper()
        if is_object and not is_function and not values.names.symbols(call.func):
            yield call


@pattern
def training_without_default(values: Values) -> Iterator[ast.AST]:
    """Also one that defaults to True, which inner layers inherited, or comes in `**kwargs`."""
    for method in _methods(values, "call"):
        names = [parameter.arg for parameter in method.args.args]
        if "training" in names:
            if getattr(defaults_of(method.args).get("training"), "value", True):
                yield method
        elif method.args.kwarg and "training" in values.module.strings:
            yield method


@pattern
def model_call_without_training(values: Values) -> Iterator[ast.AST]:
    for owner, is_model in _layers(values).items():
        method = methods_of(owner).get("call")
        if is_model and method and all(p.arg != "training" for p in method.args.args):
            yield method


@pattern
def keras2_layer(values: Values) -> Iterator[ast.AST]:
    """It takes a shape for a `TensorShape`, computes masks, makes its state in `call`, or uses a
    weight's value in `build`."""
    for method in _methods(values, "build", "compute_output_shape"):
        for parameter in method.args.args[1:]:
            for use in values.module.uses(parameter, parameter.arg):
                user = values.module.parents[use]
                user = values.module.parents[user] if isinstance(user, ast.Subscript) else user
                if isinstance(user, ast.Attribute):
                    yield user
    yield from _methods(values, "compute_mask")
    for method in _methods(values, "build"):
        calls = values.module.inside(method, ast.Call)
        yield from (call for call in calls if last_name(call.func) in _NEED_A_VALUE)
    for method in _methods(values, "call"):
        for call in values.module.inside(method, ast.Call):
            targets = getattr(values.module.parents[call], "targets", ())
            is_kept = any(isinstance(target, ast.Attribute) for target in targets)
            if last_name(call.func) == "add_weight" or (is_kept and _makes_layer(values, call)):
                yield call


@pattern
def weights_listed(values: Values) -> Iterator[ast.AST]:
    for name in ("trainable_weights", "non_trainable_weights"):
        for node in values.module.attributes.get(name, ()):
            if last_name(values.module.parents[node]) in ("append", "extend"):
                yield node


@pattern
def layer_in_layer(values: Values) -> Iterator[ast.AST]:
    for owner, is_model in _layers(values).items():
        if not is_model:
            yield from (c for c in values.module.inside(owner, ast.Call) if _makes_layer(values, c))


@pattern
def weights_beside_layers(values: Values) -> Iterator[ast.AST]:
    for owner, is_model in _layers(values).items():
        calls = values.module.inside(owner, ast.Call)
        called = {last_name(call.func) for call in calls}
        own = "add_weight" in called or any(_makes_variable(values, call) for call in calls)
        normalizes = "BatchNormalization" in called
        if (own and any(_makes_layer(values, c) for c in calls)) or (normalizes and not is_model):
            yield owner


@pattern
def call_branches_on_tensor(values: Values) -> Iterator[ast.AST]:
    def is_tensor(node: ast.AST) -> bool:
        if not isinstance(node, ast.Name | ast.Call):
            return False
        origins = values.origins(node) if isinstance(node, ast.Name) else [node]
        return any(
            isinstance(origin, ast.Call)
            and is_tensorflow_call(values, origin)
            and not _STATIC.fullmatch(last_name(origin.func))
            for origin in origins
        )

    for owner in _layers(values):
        for kind, field in _BRANCHES.items():
            for node in values.module.inside(owner, kind):
                test = getattr(node, field)
                if any(map(is_tensor, ast.walk(test))):
                    yield test


@pattern
def weights_watched(values: Values) -> Iterator[ast.AST]:
    for call in values.module.calls("watch"):
        if re.search("weights|variables|kernel|vars", ast.unparse(call)):
            yield call


def _names_like(values: Values, expression: str) -> Iterator[ast.AST]:
    """Strings that match, unless the file itself gives a layer that name."""
    module, matches = values.module, re.compile(expression).match
    for nodes in (nodes for text, nodes in module.strings.items() if matches(text)):
        if all(getattr(module.parents[node], "arg", None) != "name" for node in nodes):
            yield nodes[0]


@pattern
def automatic_input_or_model_name(values: Values) -> Iterator[ast.AST]:
    return _names_like(values, r"(val_)?(input_\d+$|model_(\d+$|\d*_?(loss|acc|accuracy)$))")


@pattern
def automatic_layer_name(values: Values) -> Iterator[ast.AST]:
    return _names_like(values, _LAYER_PREFIXES + _NUMBERED)


@pattern
def list_as_sequence(values: Values) -> Iterator[ast.AST]:
    """A recurrent layer called on a list, as in `lstm([x, h, c])` or `lstm([x] + state)`."""
    for call in values.module.all(ast.Call):
        if not call.args or last_name(call.func)[:1].isupper():
            continue
        given = [getattr(origin, "left", origin) for origin in values.origins(call.args[0])]
        if any(isinstance(one, ast.List) for one in given):
            makers = [getattr(origin, "func", origin) for origin in values.origins(call.func)]
            if any(_RECURRENT.search(last_name(maker)) for maker in (call.func, *makers)):
                yield call
