import ast

from optmigrate._codemod.optimizers.holders import compiles
from optmigrate._codemod.optimizers.saving_calls import as_argument
from optmigrate._codemod.rule import Context, RewriteRule
from optmigrate._codemod.source.syntax import is_super, last_name


def check(ctx: Context) -> None:
    for call in ctx.each(compiles(ctx.values)) if ctx.proof and ctx.proof.for_models else ():
        if not isinstance(call.func, ast.Attribute) or is_super(model := call.func.value):
            continue
        if last_name(getattr(model, "func", model)) != "keras2_model":
            helper = ctx.imports.spell("optcompat.legacy.models.keras2_model", call)
            era = ctx.editor.quoted(ctx.era.spelling, call)
            ctx.editor.replace(model, f"{helper}({as_argument(ctx.editor, model)}, {era})")
            ctx.report("edit", call, f"`{ctx.module.brief(model)}` trains as in Keras 2")


RULE = RewriteRule(
    "OM309",
    "Keras 2's training for one model",
    """Only `port` makes this edit. Where a run needs Keras 2's losses, metrics, data feeds or rules
    on what trains, and nothing else, each model gets them before it is compiled. Nothing is then
    switched on for the process.""",
    before="""
    from tensorflow import keras

    critic = keras.Sequential()
    critic.compile("sgd", "mse")
    """,
    after="""
    from tensorflow import keras
    from optcompat.legacy.models import keras2_model

    critic = keras.Sequential()
    keras2_model(critic, "tf2.10").compile("sgd", "mse")
    """,
    check=check,
    needs_keras=True,
)
