import ast

from optcatalog.eras import KERAS23
from optmigrate._codemod.optimizers.references import era_of, references
from optmigrate._codemod.resolve.names import methods_of
from optmigrate._codemod.resolve.roles import role_of
from optmigrate._codemod.rule import Context, RewriteRule

_OTHER_WAYS = {"_resource_apply_dense", "_create_slots", "update_step"}


def check(ctx: Context) -> None:
    for reference in references(ctx, "class", "base"):
        if role_of(ctx.module, reference.node) != "base":
            continue
        owner = ctx.module.parents[reference.node]
        assert isinstance(owner, ast.ClassDef)
        methods = methods_of(owner)
        if "get_updates" not in methods or methods.keys() & _OTHER_WAYS:
            continue
        era, place = era_of(ctx, reference.api), "optcompat"
        if reference.api.kind == "class":
            place = era.home if era.standalone else KERAS23.home
        ctx.move(
            reference.node,
            f"{place}.{reference.api.name}",
            f"`{owner.name}` is written on `get_updates`, which only optcompat's classes call",
        )


RULE = RewriteRule(
    "OM901",
    "`get_updates` subclasses",
    """Standalone Keras asked an optimizer for a graph of updates, which Keras 3 never does. A
    subclass that defines `get_updates` gets the optcompat base, which traces that graph. Its body
    stays as it is, and it needs the TensorFlow backend.""",
    before="""
    import keras


    class Plain(keras.optimizers.Optimizer):
        def get_updates(self, loss, params):
            grads = self.get_gradients(loss, params)
            return [(p, p - 0.1 * g) for p, g in zip(params, grads)]
    """,
    after="""
    import optcompat


    class Plain(optcompat.Optimizer):
        def get_updates(self, loss, params):
            grads = self.get_gradients(loss, params)
            return [(p, p - 0.1 * g) for p, g in zip(params, grads)]
    """,
    check=check,
)
