"""The models that code loads: whether they can train, and which of the project's files they are."""

import ast
import posixpath
from collections.abc import Iterator
from enum import auto

from optmigrate._codemod.optimizers.saving_calls import is_surely_a_model, suffix_of
from optmigrate._codemod.resolve.names import MOST_SOURCES
from optmigrate._codemod.resolve.signs import Found, Kind, Seen
from optmigrate._codemod.resolve.values import Values, per_file
from optmigrate._codemod.source.syntax import argument, has_stars, last_name, string
from optmigrate._project.saved_files import SavedFile, saved_files
from optmigrate._saved.names import MODEL_SUFFIXES

LOADERS = (
    *("models.load_model", "saving.load_model", "saving.save.load_model"),
    "engine.saving.load_model",
)
_PREDICTING = (
    *("summary", "input_shape", "output_shape", "predict", "predict_on_batch"),
    *("predict_classes", "predict_proba", "predict_generator", "_make_predict_function"),
)
_EVALUATING = ("evaluate", "evaluate_generator", "test_on_batch", "metrics_names")
_BY_ITSELF = (
    *(*_PREDICTING, *_EVALUATING, "compile", "fit", "fit_generator", "train_on_batch"),
    *("history", "load_weights", "save", "save_weights", "to_json"),
)
"""The members of a model that give nothing of it to another model or optimizer."""


class Files(Kind):
    """The subject is a saved model's name without its suffix. These hold for the whole project."""

    LOADED = auto()
    NEEDS_COMPILED = auto()
    """A model that is loaded from it may be trained or evaluated."""
    NAME_NEEDED = auto()
    """The name is used for more than to save and load a whole model, so it cannot change."""
    SAVED_UNSEEN = auto()
    """A model is saved under a name that only running tells. The subject is the name's end."""


def stem(name: str) -> str:
    return posixpath.splitext(file_name(name))[0]


def file_name(path: str) -> str:
    return posixpath.basename(path.replace("\\", "/").rstrip("/"))


def literal_names(values: Values, path: ast.AST | None) -> list[ast.Constant]:
    """The strings that hold the file name in a path; empty unless it always is in one."""
    found: list[ast.Constant] = []
    for origin in values.origins(path) if path else ():
        match origin:
            case ast.Call(args=[*_, tail]) if last_name(origin.func) in ("join", "Path"):
                origin = tail
            case ast.BinOp(op=ast.Div(), right=tail):
                origin = tail
            case ast.BinOp(op=ast.Add(), right=tail) if "/" in (string(tail) or ""):
                origin = tail
        ends = values.origins(origin)
        if not all(map(string, ends)):
            return []
        found += [end for end in ends if isinstance(end, ast.Constant)]
    return found


def files_named(values: Values, literal: str) -> list[SavedFile]:
    """The project's saved models that a path which ends in this text can mean."""
    parts = tuple(p for p in literal.replace("\\", "/").split("/") if p not in ("", ".", ".."))
    held = saved_files(values.names.path.parent)
    return [file for file in held if parts and file.path.parts[-len(parts) :] == parts]


def before_conversion(values: Values, literal: str) -> list[SavedFile]:
    """Like `files_named`, but `m.keras` stands for the `m.h5` or the folder `m` that it is from."""
    if not literal.endswith(".keras"):
        return files_named(values, literal)
    names = (literal.removesuffix(".keras") + suffix for suffix in (".h5", ".hdf5", ""))
    return [file for name in names for file in files_named(values, name)]


def files_loaded(values: Values, call: ast.Call) -> list[SavedFile]:
    """Empty unless the project holds every file that the call can load."""
    texts = [str(name.value) for name in literal_names(values, argument(call, 0, "filepath"))]
    each = [files_named(values, text) or before_conversion(values, text) for text in texts]
    return [file for files in each for file in files] if all(each) else []


def _uses_of_result(values: Values, call: ast.Call) -> list[ast.expr] | None:
    """The expressions for the model that a call returns; None if other files may have more."""
    module = values.module
    match module.parents[call]:
        case ast.Assign(targets=[ast.Name(id=name) as target]):
            is_exported = name in values.names.layout.exported.get(values.names.path, ())
            return None if is_exported else [*module.uses(target, name)]
        case ast.Assign(targets=[ast.Attribute(attr=name)]):
            if len(module.attributes[name]) > MOST_SOURCES:
                return None
            return [use for use in module.attributes[name] if type(use.ctx) is ast.Load] or None
    return [call]


def _member_used(values: Values, use: ast.expr) -> str | None:
    """What is done with a model here: `fit` for `model.fit`, also once a helper has replaced it."""
    call = values.module.passed_to(use)
    if call and not values.names.packages(call.func).isdisjoint({"optcompat", "optmigrate"}):
        name = last_name(call.func)
        return {"restore": "load_weights", "save_model": "save"}.get(name, name)
    return getattr(values.module.parents[use], "attr", None)


def own_compiles(values: Values, call: ast.Call) -> list[ast.Call] | None:
    """The `compile` calls of the model that a call returns, if it is never part of another model
    and never handed on. Otherwise None."""
    module, uses = values.module, _uses_of_result(values, call)
    if uses is None or not all(_member_used(values, use) in _BY_ITSELF for use in uses):
        return None
    members = (module.parents[use] for use in uses)
    calls = [module.call_of(member) for member in members if last_name(member) == "compile"]
    return None if None in calls else list(filter(None, calls))


def only_predicts(values: Values, call: ast.Call, *, or_evaluates: bool = False) -> bool:
    """Whether the model that a call returns is never trained, changed or handed on."""
    module, uses = values.module, _uses_of_result(values, call)
    if uses is None:
        return False
    harmless = (*_PREDICTING, *(_EVALUATING if or_evaluates else ()))
    # A call of the model can lead to gradients under a tape, or as part of another model.
    may_be_called = module.called_names.isdisjoint(("GradientTape", "Model", "compile"))
    results = ast.Assign | ast.Expr | ast.Subscript | ast.Attribute
    return all(
        _member_used(values, use) in harmless
        or (may_be_called and (c := module.call_of(use)) and isinstance(module.parents[c], results))
        for use in uses
    )


@per_file
def loads(values: Values) -> list[ast.Call]:
    calls = (values.module.call_of(node) for node, _ in values.names.chains_to("load_model"))
    return [call for call in calls if call and values.names.in_keras(call.func) in LOADERS]


def _whole_saves(values: Values) -> Iterator[tuple[ast.Call, ast.expr | None, bool]]:
    """Calls that save a model, each with its path and whether it takes a `.keras` name as well."""
    for call in values.module.calls("save", "save_model", "ModelCheckpoint"):
        name, model = last_name(call.func), getattr(call.func, "value", None)
        position = 1 if name == "save_model" else 0
        path = argument(call, position, "filepath")
        if name == "ModelCheckpoint":
            plain = not argument(call, 4, "save_weights_only")
        else:
            plain = len(call.args) + len(call.keywords) == position + 1
        is_file = path and suffix_of(values, path).endswith(MODEL_SUFFIXES)
        if name != "save" or is_file or (model and is_surely_a_model(values, model)):
            yield call, path, bool(plain and is_file and not has_stars(call))


def collect(values: Values) -> Found:
    module = values.module
    held = {file.path.name for file in saved_files(values.names.path.parent)}
    if not held:
        return
    free: set[ast.AST] = set()
    for call in loads(values):
        if argument(call, 1, "custom_objects") or has_stars(call):
            continue
        for name in literal_names(values, argument(call, 0, "filepath")):
            free.add(name)
            yield Seen(Files.LOADED, call, subject=stem(str(name.value)))
            if not only_predicts(values, call):
                yield Seen(Files.NEEDS_COMPILED, call, subject=stem(str(name.value)))
    needed: set[ast.AST] = set()
    for call, given, can_be_renamed in _whole_saves(values):
        names = literal_names(values, given)
        (free if can_be_renamed else needed).update(names)
        if not names:
            yield Seen(Files.SAVED_UNSEEN, call, subject=suffix_of(values, given) if given else "")
    for call in module.calls("exists", "isfile"):
        free.update(literal_names(values, argument(call, 0, "path")))
    for call in module.calls("load_weights", "save_weights", "File", "get_file", "open"):
        needed.update(literal_names(values, next(iter(call.args), None)))
    for text, nodes in module.strings.items():
        if file_name(text) in held:
            fixed = (node for node in nodes if node in needed or node not in free)
            yield from (Seen(Files.NAME_NEEDED, node, subject=stem(text)) for node in fixed)
