import ast

from optmigrate._codemod.optimizers.holders import optimizer_members
from optmigrate._codemod.optimizers.references import references, successor
from optmigrate._codemod.optimizers.signs.legacy import Legacy
from optmigrate._codemod.rule import Context, RewriteRule
from optmigrate._codemod.source.calls import CallEdit, edit_call
from optmigrate._codemod.source.syntax import argument, string


def check(ctx: Context) -> None:
    for reference in references(ctx, "loss_scale"):
        call = ctx.module.call_of(reference.node)
        if call is None:
            continue
        if reference.api.quirk == "loss_scale_v1" and not _first_signature(ctx, call):
            continue
        if ctx.target != "keras":
            ctx.move(
                reference.node,
                successor(ctx, reference.api),
                "Keras 3's has other arguments and methods",
            )
            continue
        if not reference.api.alive:
            ctx.move(reference.node, successor(ctx, reference.api))
        if len(call.args) > 1 or any(item.arg == "dynamic" for item in call.keywords):
            ctx.report(
                "manual",
                call,
                "Keras 3's LossScaleOptimizer is always dynamic, and has no `dynamic` argument",
                "For a fixed scale, give the inner optimizer `loss_scale_factor`.",
            )
    if not ctx.evidence.find(Legacy.LOSS_SCALE_WRAPPER):
        for node in ctx.each(node for node, _ in optimizer_members(ctx.values, "get_scaled_loss")):
            ctx.report(
                "manual",
                node,
                "the wrapper that Keras 3 adds under mixed_float16 has no `get_scaled_loss`",
                "Compile with `optcompat.LossScaleOptimizer(optimizer)`.",
            )


def _first_signature(ctx: Context, call: ast.Call) -> bool:
    """Up to TensorFlow 2.3 the arguments were `optimizer` and `loss_scale`."""
    edit = CallEdit(
        {item.value: "inner_optimizer" for item in call.keywords if item.arg == "optimizer"}
    )
    scale = argument(call, 1, "loss_scale")
    value = ctx.values.constant(scale)[1] if scale else None
    if scale and (string(scale) or value) == "dynamic":
        edit.dropped.add(scale)
    elif scale and isinstance(value, int | float):
        edit.keywords[scale] = "initial_scale"
        edit.added.append("dynamic=False")
    elif scale:
        ctx.report(
            "manual",
            call,
            'this `loss_scale` is neither "dynamic" nor a number',
            "Write `optcompat.LossScaleOptimizer(optimizer, dynamic=..., initial_scale=...)`.",
        )
        return False
    edit_call(ctx.editor, call, edit)
    return True


RULE = RewriteRule(
    "OM203",
    "LossScaleOptimizer",
    """Keras 3's wrapper has no `get_scaled_loss`, `get_unscaled_gradients` or `dynamic`, and it
    unscales the gradients itself. optcompat's keeps the old interface, around a legacy class.""",
    before="""
    import tensorflow as tf

    optimizer = tf.keras.mixed_precision.LossScaleOptimizer(tf.keras.optimizers.SGD(0.1))
    """,
    after="""
    import optcompat

    optimizer = optcompat.LossScaleOptimizer(optcompat.SGD(0.1))
    """,
    check=check,
    needs_keras=True,
)
