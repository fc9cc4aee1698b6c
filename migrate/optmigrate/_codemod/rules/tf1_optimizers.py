import ast
from collections.abc import Iterator

from optmigrate._codemod.optimizers.holders import is_tf1_optimizer
from optmigrate._codemod.resolve.roles import role_of
from optmigrate._codemod.rule import Context, RewriteRule

_NEAREST = {
    "AdamOptimizer": "`optcompat.Adam(rate, epsilon=1e-8)` makes the same updates",
    "GradientDescentOptimizer": "`keras.optimizers.SGD(rate)` makes the same updates",
    "MomentumOptimizer": "`optcompat.SGD(rate, momentum)` is the same while the rate is constant",
    "RMSPropOptimizer": (
        "`optcompat.RMSprop(rate, epsilon=1e-10)` is nearest; its average starts at 0, not 1"
    ),
    "AdagradOptimizer": "`optcompat.Adagrad(rate, epsilon=1e-30)` makes the same updates",
    "AdadeltaOptimizer": "`optcompat.Adadelta(rate, epsilon=1e-8)` makes the same updates",
    "FtrlOptimizer": "`optcompat.Ftrl(rate)` makes the same updates",
}


def claims(ctx: Context) -> Iterator[ast.expr]:
    found = [node for node, path in ctx.names.chains if is_tf1_optimizer(path)]
    compiled = set(_compiled(ctx)) if found else set()
    return (node for node in found if node not in compiled)


def _compiled(ctx: Context) -> Iterator[ast.expr]:
    """The classes whose objects go to `compile()`, which takes them under `optimizer_names`."""
    for call in ctx.module.calls("compile", "TFOptimizer"):
        by_keyword = (given.value for given in call.keywords if given.arg == "optimizer")
        for optimizer in (*call.args[:1], *by_keyword):
            yield from (o.func for o in ctx.values.origins(optimizer) if isinstance(o, ast.Call))


def check(ctx: Context) -> None:
    for node in ctx.each(claims(ctx)):
        path = min(filter(is_tf1_optimizer, ctx.names.paths(node)))
        if role_of(ctx.module, node) in ("annotation", "test"):
            continue
        nearest = _NEAREST.get(
            path.rpartition(".")[2], "port it to a subclass of `optcompat.Optimizer`"
        )
        ctx.report(
            "manual",
            node,
            f"`{ctx.module.brief(node)}` is a TensorFlow 1 optimizer, which Keras 3 cannot use",
            f"In a Keras model or an eager loop: {nearest}.",
            "In a `tf.compat.v1.Session` it still works; add `# optmigrate: ignore[OM902]`.",
        )


RULE = RewriteRule(
    "OM902",
    "TensorFlow 1 optimizers",
    """A `tf.train` optimizer that goes to `compile()` is kept. Anywhere else, the code around it
    usually builds a graph. The report names the nearest class and how it differs.
    `optmigrate convert` carries their checkpoints over.""",
    before="""
    import tensorflow.compat.v1 as tf

    optimizer = tf.train.AdamOptimizer(0.001)
    """,
    after="""
    import optcompat

    optimizer = optcompat.Adam(0.001, epsilon=1e-8)
    """,
    check=check,
    claims=claims,
    edits=False,
    after_porting=True,
)
