from optmigrate._codemod.optimizers.signs.legacy import legacy_uses
from optmigrate._codemod.rule import Context, RewriteRule


def check(ctx: Context) -> None:
    if ctx.target != "keras":
        return
    for node, text in legacy_uses(ctx.values):
        if not ctx.is_silenced(node):
            ctx.report("manual", node, text, "Port this line by hand, or use --target auto.")


RULE = RewriteRule(
    "OM303",
    "Legacy methods and hyperparameters",
    """Keras 3 has no `minimize`, `get_weights`, `variables()` or slots, and a hyperparameter other
    than the rate cannot be changed once training has begun. Such lines stay as they are, and their
    optimizer gets the optcompat class. Under `--target keras` each is reported instead.""",
    before="""
    import tensorflow as tf

    optimizer = tf.keras.optimizers.SGD(0.1)
    optimizer.minimize(loss, var_list=[w])
    """,
    after="""
    import optcompat

    optimizer = optcompat.SGD(0.1)
    optimizer.minimize(loss, var_list=[w])
    """,
    check=check,
    needs_keras=True,
)
