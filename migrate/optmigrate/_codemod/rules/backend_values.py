import ast

from optmigrate._codemod.optimizers.signs.legacy import RATE_NAMES, SETTINGS
from optmigrate._codemod.resolve.values import Verdict
from optmigrate._codemod.rule import Context, Rule
from optmigrate._codemod.source.calls import CallEdit, edit_call
from optmigrate._codemod.source.module import argument, has_stars, last_name

# These were plain Python values in every release.
_PLAIN = (
    "epsilon",
    "amsgrad",
    "nesterov",
    "centered",
    "initial_accumulator_value",
    "schedule_decay",
)
_VARIABLES = {*RATE_NAMES, *SETTINGS, "iterations"}.difference(_PLAIN)


def check(ctx: Context) -> None:
    for node, path in ctx.names.chains:
        function, call = ctx.names.in_keras(node), ctx.module.call_of(node)
        if function not in ("backend.set_value", "backend.get_value", "backend.eval"):
            continue
        if (
            call is None
            or has_stars(call)
            or ctx.is_silenced(call)
            or path != min(ctx.names.paths(node))
        ):
            continue
        variable = argument(call, 0, "x")
        if variable is None or not _is_hyperparameter(ctx, variable):
            continue
        method = "assign" if function == "backend.set_value" else "numpy"
        edit = CallEdit(callee=f"{ctx.editor.operand(variable)}.{method}", dropped={variable})
        edit_call(ctx.editor, call, edit)
        ctx.imports.release(node)
        ctx.report("edit", call, f"`{ctx.module.brief(node)}` becomes the variable's `{method}`")


def _is_hyperparameter(ctx: Context, node: ast.AST) -> bool:
    for origin in ctx.values.origins(node):
        if isinstance(origin, ast.Call) and last_name(origin.func) == "_decayed_lr":
            continue
        if not isinstance(origin, ast.Attribute) or origin.attr not in _VARIABLES:
            return False
        holder = origin.value
        if last_name(holder) == "self" or ctx.values.verdict(holder) is Verdict.NO:
            return False
    return True


RULE = Rule(
    "OM302",
    "`K.get_value` and `K.set_value`",
    """`keras.backend` has lost these and `eval`, and `tf.keras.backend.set_value` fails on a Keras
    3 variable. On an optimizer's rate, step count or other hyperparameter they become the
    variable's own methods. Setting anything but the rate also gives the optimizer the optcompat
    class.""",
    before="""
    from tensorflow.keras import backend as K, callbacks

    K.set_value(model.optimizer.lr, K.get_value(model.optimizer.lr) / 2)
    """,
    after="""
    from tensorflow.keras import callbacks

    model.optimizer.learning_rate.assign(model.optimizer.learning_rate.numpy() / 2)
    """,
    check=check,
)
