import ast

from optmigrate._codemod.facts.module import argument, last_name
from optmigrate._codemod.facts.rates import Rate, rate_kinds
from optmigrate._codemod.facts.signs import Kind
from optmigrate._codemod.rule import Context, Rule


def check(ctx: Context) -> None:
    if not ctx.evidence.find(Kind.RATE_CALLBACK):
        return
    if not ctx.evidence.find(Kind.OWN_RATE_LOG):
        for key in ctx.each(ctx.module.strings.get("lr", ())):
            if _is_logged(ctx, key):
                ctx.editor.replace_in_string(key, "lr", "learning_rate")
                ctx.report("edit", key, 'the rate is now logged as `"learning_rate"`')
    results: set[ast.expr] = set()
    for node, _ in ctx.names.chains:
        call = ctx.module.call_of(node)
        if call and ctx.names.in_keras(node) == "callbacks.LearningRateScheduler":
            schedule = argument(call, 0, "schedule")
            for function in ctx.values.origins(schedule) if schedule else ():
                results.update(ctx.values.returns(function))
    for result in ctx.each(results):
        if Rate.LIVE in rate_kinds(ctx.values, result):
            ctx.editor.replace(result, f"float({ctx.editor.keep(result)})")
            ctx.report(
                "edit",
                result,
                "Keras 3's LearningRateScheduler refuses a tensor, so this becomes a float",
            )


def _is_logged(ctx: Context, key: ast.Constant) -> bool:
    match ctx.module.parents[key]:
        case ast.Subscript(value=table) | ast.Call(func=ast.Attribute(attr="get", value=table)):
            origins = ctx.values.origins(table)
            return last_name(table) == "logs" or all(
                isinstance(origin, ast.Attribute)
                and origin.attr == "history"
                and last_name(origin.value) != "self"
                for origin in origins
            )
    return False


RULE = Rule(
    "OM304",
    "The rate in callbacks and logs",
    """Keras 3's callbacks log the rate as `learning_rate`, and its LearningRateScheduler refuses a
    schedule that returns a tensor. The key is left alone in a project that logs `lr` itself.""",
    before="""
    import tensorflow as tf

    shrink = tf.keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate * tf.exp(-0.1))
    rates = model.fit(x, y, callbacks=[shrink]).history["lr"]
    """,
    after="""
    import tensorflow as tf

    shrink = tf.keras.callbacks.LearningRateScheduler(lambda epoch, rate: float(rate * tf.exp(-0.1)))
    rates = model.fit(x, y, callbacks=[shrink]).history["learning_rate"]
    """,  # noqa: E501
    check=check,
)
