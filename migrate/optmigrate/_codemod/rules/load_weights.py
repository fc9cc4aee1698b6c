import ast

from optcatalog.eras import TF215
from optmigrate._codemod.optimizers.saved_files import HDF5, is_keras_model, suffix_of
from optmigrate._codemod.rule import Context, Rule
from optmigrate._codemod.source.calls import CallEdit, edit_call, named_arguments
from optmigrate._codemod.source.module import has_stars, last_name

_SIGNATURE = ("filepath", "by_name", "skip_mismatch", "options")
_NEW_SIGNATURE = ("filepath", "skip_mismatch", "by_name", "options")


def check(ctx: Context) -> None:
    saves = ctx.module.calls("save_weights", "save")
    saved = {ast.dump(call.args[0]) for call in saves if call.args}
    for call in ctx.each(ctx.module.calls("load_weights")):
        if not isinstance(call.func, ast.Attribute) or has_stars(call):
            continue
        given = named_arguments(call, _NEW_SIGNATURE if ctx.era == TF215 else _SIGNATURE)
        if "filepath" not in given or not given.keys() <= set(_SIGNATURE):
            continue
        path, model = given["filepath"], call.func.value
        ending = suffix_of(ctx.values, path)
        # From Keras 2.12 on, these two hold the optimizer's state, and are Keras 3's own formats.
        is_new = ctx.era == TF215 and ending.endswith((".weights.h5", ".keras"))
        if is_new and ctx.era_is_lasting and ast.dump(path) in saved:
            continue
        if not is_keras_model(ctx.values, ctx.evidence, model, "load_weights"):
            continue
        edit = CallEdit(callee=ctx.imports.spell("optmigrate.restore", call))
        edit.keywords = {node: name for name, node in given.items() if node in call.args[1:]}
        if not call.args:
            edit.keywords[path] = "path"
        edit.added = [f"model={ctx.editor.keep(model)}"]
        if (ending.endswith(HDF5) and not is_new) or ctx.era.standalone:
            edit.added.append("weights_only=True")  # Only a checkpoint brought the optimizer back.
        elif (ending and not is_new) or last_name(ctx.module.parents[call]) == "expect_partial":
            edit.added.append("allow_missing=True")  # A checkpoint never had to fit whole.
        edit_call(ctx.editor, call, edit)
        ctx.report(
            "edit",
            call,
            f"`{ctx.module.brief(call.func)}` becomes `optmigrate.restore`",
            "Keras 3 cannot read TensorFlow checkpoints, and can swap the layers of an old .h5",
        )


RULE = Rule(
    "OM502",
    "`load_weights`",
    """Keras 3 refuses TensorFlow checkpoints, and with them the optimizer state that they held. It
    reads old .h5 weights by position, which can swap layers. `optmigrate.restore` reads old and new
    files. A `load_weights` method of the project's own is left alone.""",
    before="""
    from tensorflow import keras

    model.load_weights("run/ckpt-3")
    """,
    after="""
    from tensorflow import keras
    import optmigrate

    optmigrate.restore("run/ckpt-3", model=model, allow_missing=True)
    """,
    check=check,
)
