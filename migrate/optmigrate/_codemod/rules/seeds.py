from optmigrate._codemod.api.needs import EVERYTHING
from optmigrate._codemod.rule import Context, RewriteRule

_OF_TENSORFLOW = ("tensorflow.random.set_seed", "tensorflow.compat.v1.set_random_seed")


def check(ctx: Context) -> None:
    if not ctx.proof or ctx.switches.anywhere & {"seeds", EVERYTHING}:
        return
    seeding = ("numpy.random.seed",) if ctx.era.standalone else _OF_TENSORFLOW
    for node, path in ctx.names.chains:
        call = ctx.module.call_of(node)
        if path in seeding and call and len(call.args) == 1 and not ctx.is_silenced(node):
            ctx.move(node, "keras.utils.set_random_seed")


RULE = RewriteRule(
    "OM310",
    "Seeds",
    """Only `port` makes this edit, and only if NumPy's and Python's numbers stay as they were.
    NumPy's seed made standalone Keras repeat itself, and TensorFlow's seed did so for tf.keras.
    Keras 3 has its own, and `set_random_seed` sets them all.""",
    before="""
    import tensorflow as tf

    tf.random.set_seed(1)
    model = tf.keras.Sequential()
    """,
    after="""
    import tensorflow as tf

    tf.keras.utils.set_random_seed(1)
    model = tf.keras.Sequential()
    """,
    check=check,
    needs_keras=True,
)
