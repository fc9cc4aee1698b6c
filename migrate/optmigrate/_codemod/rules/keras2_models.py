import ast

from optmigrate._codemod.optimizers.signs.era import EraSign
from optmigrate._codemod.resolve.signs import cite
from optmigrate._codemod.rule import Context, Rule

_PRIVATE = tuple(
    f"tensorflow.python.keras.{name}"
    for name in ("models.Model", "models.Sequential", "Model", "Sequential")
)


def holds_back(ctx: Context) -> tuple[str, str] | None:
    sign = ctx.evidence.find(EraSign.STAYS_ON_KERAS2)
    if sign is None:
        return None
    reason = f"this file is left as it is, since it runs on Keras 2: {cite(sign)}"
    return reason, "To move to Keras 3, take that out and run again."


def check(ctx: Context) -> None:
    for alias in ctx.each(ctx.module.all(ast.alias)):
        if not ctx.names.paths(alias).isdisjoint(_PRIVATE):
            ctx.report(
                "manual",
                alias,
                "`tensorflow.python.keras` is Keras 2, whose models take no Keras 3 optimizer",
                "Import the models and layers from `tensorflow.keras`.",
            )


RULE = Rule(
    "OM903",
    "Models that stay on Keras 2",
    """Models built with `tf_keras`, under `TF_USE_LEGACY_KERAS` or from `tensorflow.python.keras`
    cannot take a Keras 3 optimizer. The first two still work, so those files are left as they are
    until the switch is taken out.""",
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
    check=check,
    holds_back=holds_back,
    edits=False,
    guard=True,
)
