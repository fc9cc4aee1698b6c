import ast

from optmigrate._codemod.optimizers.construction import Construction
from optmigrate._codemod.optimizers.references import Reference, api_of, era_of, references
from optmigrate._codemod.rule import Action, Context, RewriteRule
from optmigrate._codemod.source.calls import edit_call


def check(ctx: Context) -> None:
    for reference in references(ctx, "class"):
        if call := ctx.module.call_of(reference.node):
            _rewrite(ctx, call, reference)
    if ctx.target == "keras":  # Otherwise a class in a variable has moved, and needs no edit.
        for call in ctx.each(ctx.module.all(ast.Call)):
            if call.keywords and not api_of(ctx.names, call.func):
                origins = ctx.values.origins(call.func)
                apis = {api_of(ctx.names, o) for o in origins if isinstance(o, ast.expr)}
                if len(apis) == 1 and (api := apis.pop()) and api.kind == "class":
                    _rewrite(ctx, call, Reference(call.func, api), held=True)


def _rewrite(ctx: Context, call: ast.Call, reference: Reference, *, held: bool = False) -> None:
    api = reference.api
    new = Construction(ctx, api.name, era_of(ctx, reference.api), call)
    if api.quirk == "sharded":
        new.reasons.insert(0, "Keras 3's classes do not place their state on a DTensor mesh")
    path = new.plan()
    moves = not held and not (new.is_stock and api.alive)
    if moves:
        ctx.imports.point(reference.node, path)
    edit_call(ctx.editor, call, new.edit)

    verb = "becomes" if moves else "stays"
    action: Action = "edit" if moves or new.edit else "note"
    ctx.report(
        action,
        call,
        f"`{ctx.module.brief(reference.node)}` {verb} `{path}`",
        *new.why,
        *new.remarks,
    )
    if new.is_opaque and new.is_stock:
        ctx.report(
            "manual",
            call,
            "not all arguments of this call can be seen",
            "Make sure that none is `lr`, `decay` or `schedule_decay`, or use --target auto.",
        )


RULE = RewriteRule(
    "OM201",
    "Constructor calls",
    """Keras 3 refuses `lr`, ignores `decay`, orders positional arguments differently, and computes
    some updates differently. The call gets the stock class where that is exact and the optcompat
    class where it is not, with the arguments and defaults that its era meant. An argument that the
    old release ignored is removed, and the report says so.""",
    before="""
    from tensorflow import keras

    exact = keras.optimizers.SGD(lr=0.01, decay=1e-6)
    differs = keras.optimizers.RMSprop(lr=0.01)
    """,
    after="""
    from tensorflow import keras
    import optcompat

    exact = keras.optimizers.SGD(learning_rate=keras.optimizers.schedules.InverseTimeDecay(0.01, decay_steps=1, decay_rate=1e-6))
    differs = optcompat.RMSprop(learning_rate=0.01)
    """,  # noqa: E501
    check=check,
)
