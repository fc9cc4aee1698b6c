import ast

from optmigrate._codemod.facts.layout import LOCAL
from optmigrate._codemod.facts.module import last_name
from optmigrate._codemod.facts.names import methods_of
from optmigrate._codemod.rule import Context, Rule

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
            and not ctx.imports.is_released(node)
            and _serves_an_optimizer(ctx, node)
        ):
            ctx.imports.point_through(node, f"tensorflow.keras.backend.{name}")
            ctx.report(
                "edit",
                node,
                f"`{ctx.module.brief(node)}` is taken from `tensorflow.keras.backend`, which still has it",
            )


def _serves_an_optimizer(ctx: Context, node: ast.expr) -> bool:
    owner = ctx.module.enclosing(node, ast.ClassDef)
    if owner and ctx.values.is_optimizer_class(f"{LOCAL}|{ctx.names.path}|{owner.name}"):
        return "get_updates" not in methods_of(owner) or "_resource_apply_dense" in methods_of(
            owner
        )
    call = ctx.module.call_of(node)
    parts = ast.walk(call) if call else ()
    return any(last_name(part) == "optimizer" for part in parts)


RULE = Rule(
    "OM402",
    "Backend functions in optimizer code",
    """`keras.backend` has lost `sqrt`, `cast`, `update` and most other functions, which
    `tensorflow.keras.backend` keeps. Optimizer subclasses, and calls on an optimizer's values, take
    them from there. Other code that uses `keras.backend` is not this tool's to port.""",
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
