from optmigrate._codemod.resolve.roles import role_of
from optmigrate._codemod.resolve.roots import below_tensorflow
from optmigrate._codemod.rule import Context, RewriteRule


def check(ctx: Context) -> None:
    for node, path in ctx.names.chains_to("Checkpoint"):
        if below_tensorflow(path) != "train.Checkpoint" or ctx.is_silenced(node):
            continue
        if role_of(ctx.module, node) not in ("annotation", "test"):
            ctx.move(
                node,
                "optmigrate.Checkpoint",
                "TensorFlow's restores nothing of an old checkpoint into Keras 3 objects",
            )


RULE = RewriteRule(
    "OM503",
    "`tf.train.Checkpoint`",
    """Keras 3 objects have other attribute names, so restoring an old checkpoint into them silently
    restores nothing. `optmigrate.Checkpoint` has the same interface, works with CheckpointManager,
    and reads old and new checkpoints.""",
    before="""
    import tensorflow as tf

    model = tf.keras.Sequential(layers)
    checkpoint = tf.train.Checkpoint(model=model, optimizer=optimizer)
    """,
    after="""
    import tensorflow as tf
    import optmigrate

    model = tf.keras.Sequential(layers)
    checkpoint = optmigrate.Checkpoint(model=model, optimizer=optimizer)
    """,
    check=check,
    needs_keras=True,
)
