import ast
import re
from collections.abc import Iterator

from optcatalog.traits import Trait
from optmigrate._codemod.api.callees import callee_of
from optmigrate._codemod.api.receivers import MODEL
from optmigrate._codemod.optimizers.saving_calls import as_argument, is_keras_model, suffix_of
from optmigrate._codemod.resolve.values import Values, per_file
from optmigrate._codemod.rule import Context, RewriteRule
from optmigrate._codemod.source.calls import CallEdit, edit_call, named_arguments
from optmigrate._codemod.source.syntax import has_stars, last_name
from optmigrate._saved.names import MODEL_SUFFIXES

_KEYWORDS = {"filepath", "by_name", "skip_mismatch", "options"}


def claims(ctx: Context) -> Iterator[ast.Call]:
    for call in ctx.module.calls("load_weights"):
        model = call.func.value if isinstance(call.func, ast.Attribute) else None
        if model and is_keras_model(ctx.values, ctx.evidence, model, "load_weights"):
            yield call


def _is_a_plain_stack(ctx: Context, model: ast.expr) -> bool:
    """Whether this is a Sequential with no model inside, whose layers have only one order."""
    makers = [getattr(origin, "func", origin) for origin in ctx.values.origins(model)]
    is_sequential = all(ctx.names.in_keras(maker).endswith("Sequential") for maker in makers)
    return is_sequential and not _has_other_models(ctx.values)


@per_file
def _has_other_models(values: Values) -> bool:
    names = values.names
    others = re.compile(
        r"\.(?:Model$|Layer$|applications\.|load_model|model_from_|CuDNN|Bidirectional)"
    )
    return names.path in names.layout.imported or any(others.search(p) for _, p in names.chains)


def check(ctx: Context) -> None:
    saves = ctx.module.calls("save_weights", "save")
    saved = {ast.dump(call.args[0]) for call in saves if call.args}
    order = callee_of(f"{MODEL}.load_weights", f"{MODEL}.load_weights", ctx.era).order
    for call in ctx.each(claims(ctx)):
        assert isinstance(call.func, ast.Attribute)
        given = named_arguments(call, order)
        if has_stars(call) or "reshape" in given:
            remedy = "Write it as `optmigrate.restore(path, model=model)`, which reads old files."
            ctx.report("manual", call, "these arguments of `load_weights` cannot be ported", remedy)
        if has_stars(call) or "filepath" not in given or not given.keys() <= _KEYWORDS:
            continue
        path, model = given["filepath"], call.func.value
        ending = suffix_of(ctx.values, path)
        is_old_hdf5 = ending.endswith((".h5", ".hdf5")) and not ending.endswith(".weights.h5")
        if is_old_hdf5 and len(given) == 1 and _is_a_plain_stack(ctx, model):
            continue
        # Late releases wrote these two suffixes in Keras 3's own formats, with the optimizer.
        has_the_formats = ctx.era.has(Trait.OPTIMIZER_IN_WEIGHT_FILES)
        is_new = has_the_formats and ending.endswith((".weights.h5", ".keras"))
        if is_new and ctx.era_survives_edits and ast.dump(path) in saved:
            continue
        edit = CallEdit(callee=ctx.imports.spell("optmigrate.restore", call))
        edit.keywords = {node: name for name, node in given.items() if node in call.args[1:]}
        edit.dropped = {given[name] for name in given.keys() & {"options"}}
        if not call.args:
            edit.keywords[path] = "path"
        edit.added = [f"model={as_argument(ctx.editor, model)}"]
        is_hdf5 = ending.endswith(MODEL_SUFFIXES) or ctx.era.has(Trait.HDF5_UNDER_ANY_NAME)
        if is_hdf5 and not is_new:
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


RULE = RewriteRule(
    "OM502",
    "`load_weights`",
    """Keras 3 refuses TensorFlow checkpoints, and with them the optimizer state that they held. It
    reads old .h5 weights by position, which can swap layers. `optmigrate.restore` reads old and new
    files. An .h5 for a Sequential with no model inside, and a `load_weights` method of the
    project's own, are left alone.""",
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
    claims=claims,
)
