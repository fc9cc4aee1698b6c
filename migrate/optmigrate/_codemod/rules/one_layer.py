import ast

from optcatalog.api import rows_of
from optcatalog.api.paths import preferred
from optcatalog.api.rows import Behaviour
from optmigrate._codemod.api.ports import port
from optmigrate._codemod.resolve.roots import below_keras
from optmigrate._codemod.rule import Context, RewriteRule
from optmigrate._codemod.source.calls import CallEdit, edit_call


def _calls(ctx: Context) -> dict[ast.Call, str]:
    """The calls that make one of the layers, each with the name of its class."""
    wanted = ctx.proof.for_layers if ctx.proof else ()
    classes = {
        f"keras.layers.{name}": name
        for row in rows_of(Behaviour, ctx.era)
        if row.name in wanted
        for name in row.per_layer
    }
    return {
        call: name
        for node, path in (ctx.names.chains if classes else ())
        if below_keras(path) and (call := ctx.module.call_of(node)) and not ctx.is_silenced(call)
        if (name := classes.get(preferred(port(path, ctx.era).new or path)))
    }


def check(ctx: Context) -> None:
    for call, name in _calls(ctx).items():
        ctx.move(call.func, f"optcompat.legacy.layers.{name}")
        era = ctx.editor.quoted(ctx.era.spelling, call)
        edit_call(ctx.editor, call, CallEdit(added=[f"era={era}"]))


RULE = RewriteRule(
    "OM311",
    "Keras 2's class for one layer",
    """Only `port` makes this edit. Where a run needs the old maths or defaults of a built-in layer,
    and a class of optcompat's has them, that class takes its place. Nothing is then switched on for
    the process.""",
    before="""
    from tensorflow.keras.layers import BatchNormalization

    model.add(BatchNormalization(momentum=0.8))
    """,
    after="""
    from optcompat.legacy.layers import BatchNormalization

    model.add(BatchNormalization(momentum=0.8, era="tf2.10"))
    """,
    check=check,
    claims=lambda ctx: [call.func for call in _calls(ctx)],
    needs_keras=True,
)
