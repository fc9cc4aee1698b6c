from optmigrate._codemod.optimizers.signs.era import EraSign
from optmigrate._codemod.resolve.signs import cite
from optmigrate._codemod.rule import Context, RewriteRule


def holds_back(ctx: Context) -> tuple[str, str] | None:
    sign = ctx.evidence.find(EraSign.STAYS_ON_KERAS2)
    if sign is None:
        return None
    reason = f"this file is left as it is, since it runs on Keras 2: {cite(sign)}"
    return reason, "To move to Keras 3, take that out and run again."


RULE = RewriteRule(
    "OM903",
    "Models that stay on Keras 2",
    """Models that are built with `tf_keras`, or under `TF_USE_LEGACY_KERAS`, cannot take a Keras 3
    optimizer. They still work, so those files are left as they are until the switch is taken
    out.""",
    before="""
    import tf_keras as keras

    model = keras.Sequential(layers)
    model.compile(keras.optimizers.legacy.Adam(lr=0.01), "mse")
    """,
    after="""
    import keras

    model = keras.Sequential(layers)
    model.compile(keras.optimizers.legacy.Adam(lr=0.01), "mse")
    """,
    check=lambda ctx: None,
    holds_back=holds_back,
    edits=False,
    guard=True,
)
