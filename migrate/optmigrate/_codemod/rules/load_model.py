from optmigrate._codemod.optimizers.signs.legacy import Legacy
from optmigrate._codemod.optimizers.signs.training import Training
from optmigrate._codemod.resolve.signs import cite
from optmigrate._codemod.rule import Context, Rule
from optmigrate._codemod.source.calls import CallEdit, edit_call
from optmigrate._codemod.source.module import argument, has_stars

_LOADERS = (
    "models.load_model",
    "saving.load_model",
    "saving.save.load_model",
    "engine.saving.load_model",
)


def check(ctx: Context) -> None:
    for node in ctx.each(dict(ctx.names.chains)):
        if ctx.names.in_keras(node) not in _LOADERS:
            continue
        call = ctx.module.call_of(node)
        compiled = argument(call, 2, "compile") if call else None
        trains = not compiled or ctx.values.constant(compiled) != (True, False)
        details = [
            "Keras 3 refuses many old models" + (", and drops the optimizer's state" * trains)
        ]
        if call and trains and not has_stars(call):
            kinds = (Legacy.API, Legacy.RATE_USED, Training.RATE_CALLBACK)
            sign = next(filter(None, map(ctx.evidence.find, kinds)), None)
            target = "compat" if sign and ctx.target == "auto" else ctx.target
            if target != "auto":
                edit_call(
                    ctx.editor, call, CallEdit(added=[f"target={ctx.editor.quoted(target, call)}"])
                )
            if sign and ctx.target == "auto":
                details.append(f"{cite(sign)}, so the optimizer is loaded as a legacy class")
        ctx.move(node, "optmigrate.load_model", *details)


RULE = Rule(
    "OM501",
    "`load_model`",
    """Keras 3 cannot open a SavedModel, refuses many old .h5 models, and drops or misplaces the
    optimizer state of the rest. `optmigrate.load_model` takes the same arguments, and reads old and
    new files.""",
    before="""
    from tensorflow.keras.models import Sequential, load_model

    model = load_model("old.h5")
    """,
    after="""
    from tensorflow.keras.models import Sequential
    from optmigrate import load_model

    model = load_model("old.h5")
    """,
    check=check,
)
