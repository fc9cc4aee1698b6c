import ast

from optmigrate._codemod.optimizers.holders import is_optimizer_class, looks_like_optimizer
from optmigrate._codemod.optimizers.rates import is_schedule
from optmigrate._codemod.optimizers.signs.training import RATE_NAME
from optmigrate._codemod.resolve.names import methods_of
from optmigrate._codemod.rule import Context, Rule
from optmigrate._codemod.source.module import last_name

_STILL_THERE = {
    *("backend", "clear_session", "epsilon", "floatx", "get_uid", "image_data_format"),
    *("is_keras_tensor", "set_epsilon", "set_floatx", "set_image_data_format"),
}


def check(ctx: Context) -> None:
    for node, path in ctx.names.chains:
        name = path.removeprefix("keras.backend.")
        if name == path or "." in name or name in _STILL_THERE:
            continue
        if (
            not ctx.is_silenced(node)
            and node not in ctx.claimed
            and _serves_an_optimizer(ctx, node)
        ):
            ctx.imports.point_through(node, f"tensorflow.keras.backend.{name}")
            code = ctx.module.brief(node)
            ctx.report("edit", node, f"`{code}` is taken from `tensorflow.keras.backend`")


def _serves_an_optimizer(ctx: Context, node: ast.expr) -> bool:
    owner = ctx.module.enclosing(node, ast.ClassDef)
    if owner and is_optimizer_class(ctx.values, owner):
        methods = methods_of(owner)
        return "get_updates" not in methods or "_resource_apply_dense" in methods
    if owner and any(is_schedule(path) for base in owner.bases for path in ctx.names.paths(base)):
        return True
    call = ctx.module.call_of(node)
    if call is None:
        return False
    parts = [*ast.walk(call), *getattr(ctx.module.parents[call], "targets", ())]
    return any(looks_like_optimizer(part) or RATE_NAME.search(last_name(part)) for part in parts)


RULE = Rule(
    "OM402",
    "Backend functions in optimizer code",
    """`keras.backend` has lost `sqrt`, `cast`, `update` and most other functions, which
    `tensorflow.keras.backend` keeps. Optimizer subclasses, schedules, and calls on a rate or an
    optimizer's values take them from there. Other code that uses `keras.backend` is not this tool's
    to port.""",
    before="""
    from keras import backend as K

    step = K.cast(model.optimizer.iterations, "float32")
    """,
    after="""
    from tensorflow.keras import backend as K

    step = K.cast(model.optimizer.iterations, "float32")
    """,
    check=check,
)
