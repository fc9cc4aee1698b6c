import ast
from collections.abc import Iterator
from enum import auto

from optmigrate._codemod.api.log_keys import is_log_key
from optmigrate._codemod.optimizers.rates import Rate, is_schedule, rate_kinds
from optmigrate._codemod.optimizers.signs.training import Training
from optmigrate._codemod.resolve.names import Names
from optmigrate._codemod.resolve.signs import Found, Kind, Seen
from optmigrate._codemod.resolve.symbols import Local
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.rule import Context, RewriteRule
from optmigrate._codemod.source.syntax import argument, keyword, last_name

_TO_FLOAT = "Keras 3's LearningRateScheduler refuses a tensor, so this gives a float"


class Logs(Kind):
    EPOCH_SCHEDULE = auto()
    """The subject is a function that a LearningRateScheduler is given."""
    OWN_RATE_LOG = auto()


def collect(values: Values) -> Found:
    module = values.module
    for schedule in _schedules(values.names):
        for symbol in values.names.local(schedule):
            yield Seen(Logs.EPOCH_SCHEDULE, schedule, subject=symbol)
    for node in module.strings.get("lr", ()):
        match module.parents[node]:
            case (
                ast.Subscript(value=ast.Name(id="logs"), ctx=ast.Store())
                | ast.Call(func=ast.Attribute(attr="setdefault"))
            ):
                yield Seen(Logs.OWN_RATE_LOG, node)
            case ast.Dict() as entries if _updates_logs(values, entries):
                yield Seen(Logs.OWN_RATE_LOG, node)
    for call in module.calls("update"):
        if (rate := keyword(call, "lr")) and _updates_logs(values, rate):
            yield Seen(Logs.OWN_RATE_LOG, call)
    for function in module.all(ast.FunctionDef):
        if function.name == "lr":  # As a metric, it is logged under its name.
            yield Seen(Logs.OWN_RATE_LOG, function)


def _updates_logs(values: Values, node: ast.AST) -> bool:
    call = values.module.passed_to(node)
    return bool(call and last_name(getattr(call.func, "value", call)) == "logs")


def check(ctx: Context) -> None:
    if ctx.evidence.find(Training.RATE_CALLBACK) and not ctx.evidence.find(Logs.OWN_RATE_LOG):
        for key in ctx.each(ctx.module.strings.get("lr", ())):
            if is_log_key(ctx.values, key):
                ctx.editor.replace_in_string(key, "lr", "learning_rate")
                ctx.report("edit", key, 'the rate is now logged as `"learning_rate"`')
    used = ctx.evidence.subjects(Logs.EPOCH_SCHEDULE)
    functions: set[ast.AST] = {
        function
        for function in ctx.module.all(ast.FunctionDef)
        if used and Local(ctx.names.path, function.name) in used
    }
    for schedule in ctx.each(_schedules(ctx.names)):
        functions.update(ctx.values.origins(schedule))
        if all(_is_a_schedule_object(ctx, origin) for origin in ctx.values.origins(schedule)):
            step = "epoch_" if "epoch" in map(last_name, ast.walk(schedule)) else "epoch"
            called = f"{ctx.editor.operand(schedule)}({step})"
            ctx.editor.replace(schedule, f"lambda {step}: float({called})")
            ctx.report("edit", schedule, _TO_FLOAT)
    for result in ctx.each(r for function in functions for r in ctx.values.returns(function)):
        if Rate.LIVE in rate_kinds(ctx.values, result):
            ctx.editor.replace(result, f"float({ctx.editor.keep(result)})")
            ctx.report("edit", result, _TO_FLOAT)


def _schedules(names: Names) -> Iterator[ast.expr]:
    for node, _ in names.chains_to("LearningRateScheduler"):
        call = names.module.call_of(node)
        if call and (schedule := argument(call, 0, "schedule")):
            yield schedule


def _is_a_schedule_object(ctx: Context, node: ast.AST) -> bool:
    bases = ctx.names.lineage(node.func).external if isinstance(node, ast.Call) else ()
    return any(map(is_schedule, bases))


def ports(values: Values) -> Iterator[ast.AST]:
    return (key for key in values.module.strings.get("lr", ()) if is_log_key(values, key))


RULE = RewriteRule(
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
    ports=ports,
    collect=collect,
)
