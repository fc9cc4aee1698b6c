import ast
from collections.abc import Iterator

from optmigrate._codemod.optimizers.holders import Certainty, holds_optimizer
from optmigrate._codemod.optimizers.signs.legacy import RATE_NAMES, SETTINGS
from optmigrate._codemod.rule import Context, RewriteRule
from optmigrate._codemod.source.calls import CallEdit, edit_call
from optmigrate._codemod.source.syntax import argument, has_stars, last_name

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
_METHODS = {"backend.set_value": "assign", "backend.get_value": "numpy", "backend.eval": "numpy"}


def claims(ctx: Context) -> Iterator[ast.expr]:
    for node, _ in ctx.names.chains_to("set_value", "get_value", "eval"):
        call = ctx.module.call_of(node)
        if call and ctx.names.in_keras(node) in _METHODS and not has_stars(call):
            variable = argument(call, 0, "x")
            if variable and _is_hyperparameter(ctx, variable):
                yield node


def check(ctx: Context) -> None:
    for node in ctx.each(claims(ctx)):
        call, method = ctx.module.call_of(node), _METHODS[ctx.names.in_keras(node)]
        variable = argument(call, 0, "x") if call else None
        assert call and variable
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
        if last_name(holder) == "self" or holds_optimizer(ctx.values, holder) is Certainty.NO:
            return False
    return True


RULE = RewriteRule(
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
    claims=claims,
)
