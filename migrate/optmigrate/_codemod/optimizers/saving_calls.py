"""What can be told of the files that code saves and loads, and of the objects that do it."""

import ast
import re

from optmigrate._codemod.optimizers.holders import compiles
from optmigrate._codemod.optimizers.signs.training import Training
from optmigrate._codemod.resolve.signs import Evidence
from optmigrate._codemod.resolve.symbols import External, Symbol
from optmigrate._codemod.resolve.values import Values, per_file
from optmigrate._codemod.source.editor import Editor
from optmigrate._codemod.source.syntax import is_super, last_name
from optmigrate._saved.names import MODEL_SUFFIXES

_COUNTER = re.compile(r"(?:^|_)(?:epochs?|steps?|iter\w*|episodes?|index|idx|[eink])$", re.I)
_OPEN_END = re.compile(r"(?:%(?:\((?P<key>\w+)\))?[-.\d]*(?P<kind>[a-z])|\{(?P<field>[^{}]*)\})$")
_MODEL_MEMBERS = {
    *("trainable_weights", "trainable_variables", "train_on_batch", "predict_on_batch"),
    *("get_layer", "summary", "set_weights", "output", "outputs", "layers"),
    *("fit_generator", "to_json"),
}


def suffix_of(values: Values, node: ast.AST, depth: int = 0) -> str:
    """The literal text that a path ends in, with `0` for a counter; empty if that is not known."""
    endings = {_suffix(values, origin, depth + 1) for origin in values.origins(node)}
    forms = {tuple(map(ending.endswith, (".weights.h5", *MODEL_SUFFIXES))) for ending in endings}
    return min(endings) if len(forms) == 1 else ""


def _suffix(values: Values, node: ast.AST, depth: int) -> str:
    if depth > 20:
        return ""
    match node:
        case ast.Constant(value=str() | int() as text):
            return str(text)
        case ast.BinOp(op=ast.Mod(), left=template, right=filling):
            last = filling.elts[-1] if isinstance(filling, ast.Tuple) and filling.elts else filling
            return _filled(values, suffix_of(values, template, depth), last, depth)
        case ast.Call(func=ast.Attribute(attr="format", value=template)):
            given = [*node.args, *(item.value for item in node.keywords)] or [node]
            return _filled(values, suffix_of(values, template, depth), given[-1], depth)
        case (
            ast.JoinedStr(values=[*_, tail])
            | ast.FormattedValue(value=tail)
            | ast.BinOp(op=ast.Add() | ast.Div(), right=tail)
            | ast.Call(func=ast.Attribute(attr="join" | "Path"), args=[*_, tail])
            | ast.Call(func=ast.Name(id="join" | "str" | "Path"), args=[*_, tail])
        ):
            return "0" if _COUNTER.search(last_name(tail)) else suffix_of(values, tail, depth)
        case ast.Name() if isinstance(item := values.module.parents[node], ast.withitem):
            return _suffix(values, item.context_expr, depth + 1)
        case ast.Call() if last_name(node.func) in ("mkdtemp", "TemporaryDirectory", "range"):
            return "0"
    return ""


def _filled(values: Values, template: str, last: ast.AST, depth: int) -> str:
    if (end := _OPEN_END.search(template)) is None:
        return template
    field, _, form = (end["field"] or end["key"] or "").partition(":")
    counted = _COUNTER.search(field) or _COUNTER.search(last_name(last))
    if counted or (end["kind"] or form[-1:]) in ("d", "i", "f"):
        return "0"
    return "" if field else suffix_of(values, last, depth)


def is_keras_model(values: Values, evidence: Evidence, node: ast.expr, method: str) -> bool:
    """Whether `node.method` is Keras's. That is assumed unless the project has one of its own."""
    names = values.names
    is_module = any(not symbol.name for symbol in names.local(node))
    if is_module or not evidence.find(Training.KERAS):
        return False
    for maker in sorted(_makers(values, node), key=str):
        bases, methods = names.layout.lineage(maker)
        if method in methods and not is_super(node):
            return False
        if any(base.startswith(("keras", "tensorflow", "optmigrate")) for base in bases):
            return True
        if methods or bases:
            return False
    if names.packages(node) or (
        names.imports("torch") and not names.imports("keras", "tensorflow")
    ):
        return False
    if method not in evidence.subjects(Training.OWN_METHOD):
        return True
    function = values.module.enclosing(node, ast.FunctionDef)
    inside_own = function is not None and function.name == method
    return (inside_own and "model" in last_name(node)) or _acts_as_a_model(values, node)


def is_surely_a_model(values: Values, node: ast.expr) -> bool:
    """Images, arrays and savers have a `save` too."""
    made = ("keras.Sequential", "keras.Model", "keras.models.", "optmigrate.load_model")
    paths = [maker.path for maker in _makers(values, node) if isinstance(maker, External)]
    is_compiled = last_name(node) in _compiled(values)
    return is_compiled or _acts_as_a_model(values, node) or any(w in p for p in paths for w in made)


@per_file
def _compiled(values: Values) -> set[str]:
    return {last_name(getattr(call.func, "value", call)) for call in compiles(values)} - {""}


def as_argument(editor: Editor, model: ast.expr) -> str:
    """Code for the object that a method is called on, to give to a function instead."""
    return "self" if is_super(model) else editor.keep(model)


def _makers(values: Values, node: ast.expr) -> set[Symbol]:
    if is_super(node) or (isinstance(node, ast.Name) and node.id == "self"):
        owner = values.module.enclosing(node, ast.ClassDef)
        return values.names.symbols(owner) if owner else set()
    calls = [origin for origin in values.origins(node) if isinstance(origin, ast.Call)]
    return {symbol for call in calls for symbol in values.names.symbols(call.func)}


def _acts_as_a_model(values: Values, node: ast.expr) -> bool:
    return last_name(node) in _used_as_models(values)


@per_file
def _used_as_models(values: Values) -> set[str]:
    members = (m for name in _MODEL_MEMBERS for m in values.module.attributes.get(name, ()))
    return {last_name(member.value) for member in members} - {""}
