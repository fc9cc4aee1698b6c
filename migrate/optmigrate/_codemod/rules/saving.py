import ast

from optmigrate._codemod.optimizers.saved_files import (
    HDF5,
    is_keras_model,
    is_surely_a_model,
    suffix_of,
)
from optmigrate._codemod.optimizers.signs.training import Training
from optmigrate._codemod.resolve.signs import cite
from optmigrate._codemod.rule import Context, Rule
from optmigrate._codemod.source.calls import CallEdit, edit_call, named_arguments
from optmigrate._codemod.source.module import argument, has_stars, string

_SAVE = ("filepath", "overwrite", "include_optimizer", "save_format")
_SAVE_WEIGHTS = ("filepath", "overwrite", "save_format")
_CALLBACK = ("filepath", "monitor", "verbose", "save_best_only", "save_weights_only")
_WHOLE = "Keras 3 writes weights alone only to a `.weights.h5`; this file holds them, and the model"


def check(ctx: Context) -> None:
    for call in ctx.each(ctx.module.calls("save_weights", "save")):
        if not isinstance(call.func, ast.Attribute) or has_stars(call):
            continue
        model, method = call.func.value, call.func.attr
        if not is_keras_model(ctx.values, ctx.evidence, model, method):
            continue
        if method == "save_weights":
            _weights(ctx, call, call.func)
        elif is_surely_a_model(ctx.values, model):
            _model(ctx, call, model, _SAVE)
    for node in ctx.each(dict(ctx.names.chains)):
        if (use := ctx.module.call_of(node)) and not has_stars(use):
            if ctx.names.in_keras(node) == "callbacks.ModelCheckpoint":
                _callback(ctx, use)
            elif ctx.names.in_keras(node) in ("models.save_model", "saving.save_model"):
                _model(ctx, use, argument(use, 0, "model") or use, ("model", *_SAVE))


def _refused(ctx: Context, call: ast.Call, ending: str, more: str = "") -> None:
    remedy = f"End the name in `{ending}`, here and where it is loaded{more}."
    ctx.report("manual", call, "Keras 3 refuses to save under this name", remedy)


def _model(ctx: Context, call: ast.Call, model: ast.expr, signature: tuple[str, ...]) -> None:
    given = named_arguments(call, signature)
    ending = suffix_of(ctx.values, given["filepath"]) if "filepath" in given else ""
    if not ending or ending.endswith(HDF5) or "zipped" in given:
        return
    plain = given.keys() <= set(signature) and not {*map(given.get, _SAVE[2:])} & {*call.args}
    if not plain or not _is_loaded(ctx, given["filepath"]) or not _can_be_saved_whole(ctx, model):
        _refused(ctx, call, ".keras", "; for a SavedModel to serve, call `export`")
        return
    edit = CallEdit(added=["zipped=False"])
    edit.dropped = {given[name] for name in given.keys() & {"save_format"}}
    edit_call(ctx.editor, call, edit)
    ctx.report(
        "edit",
        call,
        "the model is saved as a Keras 3 folder under the same name, which `load_model` reads",
        "It is no SavedModel; for one to serve, call `export`.",
        "Loading it resumes the optimizer, which TensorFlow 2.10 reset for a SavedModel.",
    )


def _can_be_saved_whole(ctx: Context, model: ast.expr) -> bool:
    """Keras 3 cannot write the config of a subclassed model that takes arguments."""
    makers = [getattr(origin, "func", origin) for origin in ctx.values.origins(model)]
    is_stock = all(ctx.names.in_keras(maker).endswith(("Sequential", "Model")) for maker in makers)
    return is_stock or not ctx.evidence.find(Training.NO_CONFIG)


def _is_loaded(ctx: Context, path: ast.expr) -> bool:
    """Whether the file loads a model from there. Otherwise the SavedModel may be for serving."""

    def forms(node: ast.AST) -> set[str]:
        return {ast.dump(origin) for origin in ctx.values.origins(node)}

    loaded = (argument(call, 0, "filepath") for call in ctx.module.calls("load_model"))
    return any(forms(path) & forms(other) for other in loaded if other)


def _weights(ctx: Context, call: ast.Call, method: ast.Attribute) -> None:
    given = named_arguments(call, _SAVE_WEIGHTS)
    if "filepath" not in given:
        return
    ending, form = suffix_of(ctx.values, given["filepath"]), given.get("save_format")
    edit = CallEdit(dropped={form} if form else set())
    if ending.endswith(".weights.h5"):
        if form:
            edit_call(ctx.editor, call, edit)
            ctx.report("edit", call, "`save_format` is removed, since the name tells it")
    elif ending.endswith(HDF5) and not _can_be_saved_whole(ctx, method.value):
        _refused(ctx, call, ".weights.h5")
    elif ending.endswith(HDF5):
        edit.added.append("include_optimizer=False")
        ctx.editor.rename_attribute(method, "save")
        edit_call(ctx.editor, call, edit)
        ctx.report("edit", call, f"`{ctx.module.brief(method)}` becomes `save`", _WHOLE)
    elif string(form) == "tf" or (ending and form is None):
        edit.dropped |= {given[name] for name in given.keys() & {"overwrite"}}
        _as_checkpoint(ctx, call, method, given["filepath"], edit)
    elif ending:
        _refused(ctx, call, ".weights.h5")
    else:
        ctx.report("note", call, "Keras 3 saves weights only if this name ends in `.weights.h5`")


def _as_checkpoint(
    ctx: Context, call: ast.Call, method: ast.Attribute, path: ast.expr, edit: CallEdit
) -> None:
    spell, keep = ctx.imports.spell, ctx.editor.keep
    edit.callee = f"{spell('optmigrate.Checkpoint', call)}(root={keep(method.value)}).write"
    if not call.args:
        edit.keywords[path] = "file_prefix"
    edit_call(ctx.editor, call, edit)
    details = ["Keras 3 does not save TensorFlow checkpoints, which hold the optimizer's state too"]
    if latest := ctx.evidence.find(Training.LATEST_CHECKPOINT):
        register = spell("tensorflow.compat.v1.train.update_checkpoint_state", call)
        folder = f"{spell('os.path.dirname', call)}({keep(path)})"
        ctx.editor.replace(call, f"{register}({folder}, {keep(call)})")
        details.append(f"{cite(latest)}, so it is entered as the folder's latest")
    message = f"`{ctx.module.brief(method)}` becomes `optmigrate.Checkpoint(...).write`"
    ctx.report("edit", call, message, *details)


def _callback(ctx: Context, call: ast.Call) -> None:
    given = named_arguments(call, _CALLBACK)
    only = given.get("save_weights_only")
    known, weights = ctx.values.constant(only) if only else (True, False)
    ending = suffix_of(ctx.values, given["filepath"]) if "filepath" in given else ""
    if not known or not ending or ending.endswith(".weights.h5" if weights else (".keras", ".h5")):
        return
    if only and weights and ending.endswith((".keras", ".h5")) and _can_be_saved_whole(ctx, call):
        edit_call(ctx.editor, call, CallEdit(templates={only: "False"}))
        ctx.report("edit", call, "`save_weights_only` is switched off", _WHOLE)
    else:
        _refused(ctx, call, ".weights.h5" if weights else ".keras")


RULE = Rule(
    "OM504",
    "Saving under a name that Keras 3 refuses",
    """Keras 3 insists on `.weights.h5` for weights and on `.keras` or `.h5` for models. Other code
    depends on the names, so they stay, and the call changes to one that can write them. Weights in
    TensorFlow's format become a checkpoint, with the optimizer's state as before. Weights in HDF5
    are saved with their model. A SavedModel that the same file loads again becomes a Keras 3
    folder. The other cases are reported.""",
    before="""
    from tensorflow import keras

    model.save_weights("run/ckpt")
    model.save_weights("best.h5")
    """,
    after="""
    from tensorflow import keras
    import optmigrate

    optmigrate.Checkpoint(root=model).write("run/ckpt")
    model.save("best.h5", include_optimizer=False)
    """,
    check=check,
)
