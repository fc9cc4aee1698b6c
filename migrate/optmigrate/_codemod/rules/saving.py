import ast
from collections.abc import Iterator, Mapping

from optcatalog.api.callbacks import CHECKPOINT_ORDER
from optcatalog.traits import Trait
from optmigrate._codemod.api.receivers import MODEL, receiver_of
from optmigrate._codemod.optimizers.saving_calls import (
    as_argument,
    is_keras_model,
    is_surely_a_model,
    suffix_of,
)
from optmigrate._codemod.resolve.roles import role_of
from optmigrate._codemod.resolve.roots import below_keras
from optmigrate._codemod.rule import Context, RewriteRule
from optmigrate._codemod.source.calls import CallEdit, edit_call, named_arguments
from optmigrate._codemod.source.syntax import has_stars
from optmigrate._saved.names import MODEL_SUFFIXES

_SAVE = ("filepath", "overwrite", "include_optimizer", "save_format", "signatures", "options")
_WHY = "Keras 3 would refuse this name or these arguments, or the name cannot be seen"


def _methods(ctx: Context) -> Iterator[tuple[ast.Call, ast.Attribute]]:
    """The calls of a model's `save` and `save_weights`. Images and arrays have a `save` too."""
    for call in ctx.module.calls("save_weights", "save"):
        method = call.func
        if isinstance(method, ast.Attribute) and (call.args or call.keywords):
            is_model = (
                method.attr == "save_weights"
                or is_surely_a_model(ctx.values, method.value)
                or MODEL in receiver_of(ctx.values, method).classes
            )
            if is_model and is_keras_model(ctx.values, ctx.evidence, method.value, method.attr):
                yield call, method


def _functions(ctx: Context) -> Iterator[tuple[ast.expr, str]]:
    """The uses of `save_model` and `ModelCheckpoint` that Keras 3's own may fail in."""
    for node, path in ctx.names.chains_to("save_model", "ModelCheckpoint"):
        name = path.rpartition(".")[2]
        if not below_keras(path):
            continue
        if call := ctx.module.call_of(node):
            works = (
                _saves_whole(ctx, call, "model")
                if name == "save_model"
                else _checkpoints(ctx, call)
            )
        else:
            works = role_of(ctx.module, node) in ("annotation", "test", "member")
        if not works:
            yield node, name


def _ending(ctx: Context, call: ast.Call, given: Mapping[str, ast.expr]) -> str:
    is_seen = "filepath" in given and not has_stars(call)
    return suffix_of(ctx.values, given["filepath"]) if is_seen else ""


def _saves_whole(ctx: Context, call: ast.Call, *leading: str) -> bool:
    given = named_arguments(call, leading + _SAVE)
    ending = _ending(ctx, call, given)
    taken = {"model", "filepath", "overwrite"}
    if not ending.endswith(".keras") and len(call.args) <= 2 + len(leading):
        taken.add("include_optimizer")
    return "zipped" in given or (ending.endswith(MODEL_SUFFIXES) and given.keys() <= taken)


def _saves_weights(ctx: Context, call: ast.Call) -> bool:
    given = named_arguments(call, ("filepath", "overwrite", "save_format"))
    is_new = _ending(ctx, call, given).endswith((".weights.h5", ".weights.json"))
    return is_new and given.keys().isdisjoint({"save_format", "options"})


def _checkpoints(ctx: Context, call: ast.Call) -> bool:
    given = named_arguments(call, CHECKPOINT_ORDER)
    only = given.get("save_weights_only")
    known, weights = ctx.values.constant(only) if only else (True, False)
    endings = ".weights.h5" if weights else (".keras", ".h5")
    return known and _ending(ctx, call, given).endswith(endings)


def _format(ctx: Context, call: ast.Call, *leading: str) -> list[str]:
    """Early releases wrote one HDF5 file, whatever its name."""
    given = named_arguments(call, (*leading, "filepath"))
    is_plain = _ending(ctx, call, given).endswith((".h5", ".hdf5")) or "save_format" in given
    hdf5 = f"save_format={ctx.editor.quoted('h5', call)}"
    method = call.func.attr if isinstance(call.func, ast.Attribute) else None
    only_weights = method == "save_weights" or "save_weights_only" in given
    trait = Trait.HDF5_UNDER_ANY_NAME if only_weights else Trait.MODELS_ALWAYS_AS_HDF5
    return [hdf5] if ctx.era.has(trait) and not is_plain else []


def claims(ctx: Context) -> Iterator[ast.AST]:
    yield from (call for call, _ in _methods(ctx))
    for node, name in _functions(ctx):
        yield node
        if name == "save_model" and (call := ctx.module.call_of(node)):
            yield call


def check(ctx: Context) -> None:
    for call, method in _methods(ctx):
        is_whole = method.attr == "save"
        if ctx.is_silenced(call) or (_saves_whole if is_whole else _saves_weights)(ctx, call):
            continue
        helper = "optmigrate.save_model" if is_whole else "optmigrate.save_weights"
        model = as_argument(ctx.editor, method.value)
        edit = CallEdit(
            added=_format(ctx, call), callee=ctx.imports.spell(helper, call), first=model
        )
        edit_call(ctx.editor, call, edit)
        ctx.report("edit", call, f"`{ctx.module.brief(method)}` becomes `{helper}`", _WHY)
    for node, name in _functions(ctx):
        if not ctx.is_silenced(node):
            ctx.move(node, f"optmigrate.{name}", _WHY)
            if use := ctx.module.call_of(node):
                added = _format(ctx, use, "model") if name == "save_model" else _format(ctx, use)
                edit_call(ctx.editor, use, CallEdit(added=added))


RULE = RewriteRule(
    "OM504",
    "Saving under a name that Keras 3 refuses",
    """Keras 3 insists on `.weights.h5` for weights and on `.keras` or `.h5` for models. Other code
    depends on the names, so they stay. A call with another name, or with one that cannot be seen,
    goes to `optmigrate.save_weights`, `save_model` or `ModelCheckpoint`, which write what Keras 2
    wrote for that name.""",
    before="""
    from tensorflow import keras

    model.save("last.h5")
    model.save_weights("best.h5")
    """,
    after="""
    from tensorflow import keras
    import optmigrate

    model.save("last.h5")
    optmigrate.save_weights(model, "best.h5")
    """,
    check=check,
    claims=claims,
)
