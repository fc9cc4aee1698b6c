import ast
from collections.abc import Iterator

from optmigrate._codemod.optimizers.rates import Rate, is_schedule, rate_kinds
from optmigrate._codemod.optimizers.signs import Kind
from optmigrate._codemod.resolve.layout import LOCAL
from optmigrate._codemod.rule import Context, Rule
from optmigrate._codemod.source.module import argument, last_name

_TO_FLOAT = "Keras 3's LearningRateScheduler refuses a tensor, so this gives a float"


def check(ctx: Context) -> None:
    if ctx.evidence.find(Kind.RATE_CALLBACK) and not ctx.evidence.find(Kind.OWN_RATE_LOG):
        for key in ctx.each(ctx.module.strings.get("lr", ())):
            if _is_logged(ctx, key):
                ctx.editor.replace_in_string(key, "lr", "learning_rate")
                ctx.report("edit", key, 'the rate is now logged as `"learning_rate"`')
    used = {sign.text for sign in ctx.evidence.every(Kind.EPOCH_SCHEDULE)}
    functions: set[ast.AST] = {
        function
        for function in ctx.module.all(ast.FunctionDef)
        if used and f"{LOCAL}|{ctx.names.path}|{function.name}" in used
    }
    for schedule in ctx.each(_schedules(ctx)):
        functions.update(ctx.values.origins(schedule))
        if all(_is_a_schedule_object(ctx, origin) for origin in ctx.values.origins(schedule)):
            step = "epoch" + "_" * any(last_name(n) == "epoch" for n in ast.walk(schedule))
            called = f"{ctx.editor.operand(schedule)}({step})"
            ctx.editor.replace(schedule, f"lambda {step}: float({called})")
            ctx.report("edit", schedule, _TO_FLOAT)
    for result in ctx.each(r for function in functions for r in ctx.values.returns(function)):
        if Rate.LIVE in rate_kinds(ctx.values, result):
            ctx.editor.replace(result, f"float({ctx.editor.keep(result)})")
            ctx.report("edit", result, _TO_FLOAT)


def _schedules(ctx: Context) -> Iterator[ast.expr]:
    for node in dict(ctx.names.chains):
        call = ctx.module.call_of(node)
        is_scheduler = call and ctx.names.in_keras(node) == "callbacks.LearningRateScheduler"
        if call and is_scheduler and (schedule := argument(call, 0, "schedule")):
            yield schedule


def _is_a_schedule_object(ctx: Context, node: ast.AST) -> bool:
    paths = ctx.names.paths(node.func) if isinstance(node, ast.Call) else ()
    return any(is_schedule(base) for path in paths for base in ctx.names.layout.lineage(path)[0])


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
