import ast

from optmigrate._codemod.editing.calls import CallEdit, edit_call, named_arguments
from optmigrate._codemod.facts.files import is_keras_model, suffix_of
from optmigrate._codemod.facts.module import has_stars, keyword, last_name, string
from optmigrate._codemod.rule import Context, Rule

_HDF5 = (".h5", ".hdf5", ".keras")


def check(ctx: Context) -> None:
    for call in ctx.each(ctx.module.calls("save_weights", "save")):
        if not isinstance(call.func, ast.Attribute) or has_stars(call):
            continue
        model, method = call.func.value, call.func.attr
        given = named_arguments(call, ("filepath",))
        if "filepath" not in given or not is_keras_model(ctx.values, ctx.evidence, model, method):
            continue
        ending = suffix_of(ctx.values, given["filepath"])
        if method == "save":
            if ending and not ending.endswith(_HDF5) and _is_surely_a_model(ctx, model):
                _refused(
                    ctx,
                    call,
                    "End the name in `.keras`, here and where it is loaded; for serving, use `export`.",
                )
        elif ending.endswith(".weights.h5"):
            continue
        elif ending.endswith(_HDF5):
            _refused(ctx, call, "End the name in `.weights.h5`, here and where it is loaded.")
        elif (ending or string(given.get("save_format")) == "tf") and len(call.args) < 2:
            _as_checkpoint(ctx, call, model, given["filepath"])
    for node in ctx.each(dict(ctx.names.chains)):
        maker = ctx.module.call_of(node)
        if maker and ctx.names.in_keras(node) == "callbacks.ModelCheckpoint":
            path = named_arguments(maker, ("filepath",)).get("filepath")
            only = keyword(maker, "save_weights_only")
            known, weights = ctx.values.constant(only) if only else (True, False)
            wanted = (".weights.h5",) if weights else (".keras", ".h5")
            ending = suffix_of(ctx.values, path) if path else ""
            if known and ending and not ending.endswith(wanted):
                _refused(ctx, maker, f"End the name in `{wanted[0]}`, here and where it is loaded.")


def _is_surely_a_model(ctx: Context, node: ast.expr) -> bool:
    """Images, arrays and savers have a `save` too."""
    calls = ctx.module.calls("compile", "fit")
    return any(
        isinstance(c.func, ast.Attribute) and ast.dump(c.func.value) == ast.dump(node)
        for c in calls
    ) and bool(last_name(node))


def _refused(ctx: Context, call: ast.Call, remedy: str) -> None:
    ctx.report("note", call, "Keras 3 will refuse to save under this name", remedy)


def _as_checkpoint(ctx: Context, call: ast.Call, model: ast.expr, path: ast.expr) -> None:
    checkpoint = ctx.imports.spell("optmigrate.Checkpoint", call)
    edit = CallEdit(callee=f"{checkpoint}(root={ctx.editor.keep(model)}).write")
    edit.dropped = {
        item.value for item in call.keywords if item.arg in ("save_format", "overwrite")
    }
    if not call.args:
        edit.keywords[path] = "file_prefix"
    edit_call(ctx.editor, call, edit)
    ctx.report(
        "edit",
        call,
        f"`{ctx.module.brief(call.func)}` becomes `optmigrate.Checkpoint(...).write`",
        "Keras 3 does not save TensorFlow checkpoints, which hold the optimizer's state too",
        "`tf.train.latest_checkpoint` will not see this file; load it by its name",
    )


RULE = Rule(
    "OM504",
    "Saving under a name that Keras 3 refuses",
    """`save_weights` in TensorFlow's format becomes a checkpoint under the same name, with the optimizer's
    state as before. Keras 3 also insists on `.weights.h5` for weights and on `.keras` or `.h5` for models.
    Other programs may depend on those names, so they are pointed out and not changed.""",
    before="""
    from tensorflow import keras

    model.save_weights("run/ckpt")
    """,
    after="""
    from tensorflow import keras
    import optmigrate

    optmigrate.Checkpoint(root=model).write("run/ckpt")
    """,
    check=check,
)
