import ast

from optcatalog.eras import KERAS22
from optmigrate._codemod.optimizers.holders import Certainty, holds_optimizer, optimizer_members
from optmigrate._codemod.rule import Context, RewriteRule
from optmigrate._codemod.source.syntax import string


def check(ctx: Context) -> None:
    for node, verdict in optimizer_members(ctx.values, "lr"):
        if verdict is Certainty.YES and not ctx.is_silenced(node):
            ctx.editor.rename_attribute(node, "learning_rate")
            ctx.report("edit", node, f"`{ctx.module.brief(node)}` becomes `.learning_rate`")
    for call in ctx.each(ctx.module.calls("getattr", "setattr", "hasattr")):
        if (
            len(call.args) > 1
            and string(call.args[1]) == "lr"
            and holds_optimizer(ctx.values, call.args[0]) is Certainty.YES
        ):
            ctx.editor.replace_in_string(call.args[1], "lr", "learning_rate")
            ctx.report("edit", call, '`"lr"` becomes `"learning_rate"`')
    for key in ctx.each(ctx.module.strings.get("lr", ())):
        match ctx.module.parents[key]:
            case ast.Subscript(value=config, ctx=ast.Load()) if _is_a_config(ctx, config):
                ctx.editor.replace_in_string(key, "lr", "learning_rate")
                ctx.report("edit", key, 'the config now has the rate as `"learning_rate"`')


def _is_a_config(ctx: Context, node: ast.AST) -> bool:
    """Up to Keras 2.2, the config of a built-in class had `lr`."""
    match ctx.values.origins(node):
        case [ast.Call(func=ast.Attribute(attr="get_config", value=optimizer))]:
            return ctx.era == KERAS22 and holds_optimizer(ctx.values, optimizer) is Certainty.YES
    return False


RULE = RewriteRule(
    "OM301",
    "The `.lr` attribute",
    """In Keras 3 reading `.lr` fails, and assigning it silently does nothing. It is renamed where
    the object is a Keras optimizer; `args.lr` and other libraries' optimizers are left alone. Where
    that cannot be told, the code stays and the optimizer gets the optcompat class, which has
    `.lr`.""",
    before="""
    from tensorflow import keras

    model.optimizer.lr = args.lr / 10
    """,
    after="""
    from tensorflow import keras

    model.optimizer.learning_rate = args.lr / 10
    """,
    check=check,
    needs_keras=True,
)
