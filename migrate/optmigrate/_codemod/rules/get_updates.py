import ast

from optmigrate._codemod.optimizers.holders import optimizer_members
from optmigrate._codemod.optimizers.signs.training import Training
from optmigrate._codemod.resolve.names import methods_of
from optmigrate._codemod.rule import Context, Rule


def check(ctx: Context) -> None:
    if not ctx.evidence.find(Training.KERAS):
        return
    reported = set()
    for node in ctx.module.all(ast.ClassDef):
        method = methods_of(node).get("get_updates")
        if method is None or len(method.args.args) < 3:
            continue
        reported.add(node)
        inherited = ctx.names.lineage(node).methods
        if "_resource_apply_dense" not in inherited and not ctx.is_silenced(node):
            ctx.report(
                "manual",
                node,
                f"`{node.name}` is written on `get_updates`, which Keras 3 never calls",
                "Derive it from `optcompat.Optimizer`: make its state in `_create_slots`, "
                "and move the body of the loop over parameters to `_resource_apply_dense`.",
            )
    for use, _ in optimizer_members(ctx.values, "get_updates"):
        call = ctx.module.call_of(use)
        if not call or len(call.args) + len(call.keywords) < 2 or ctx.is_silenced(use):
            continue
        if ctx.module.enclosing(use, ast.ClassDef) not in reported:
            ctx.report(
                "manual",
                use,
                "`get_updates` needs the graph mode that Keras 3 no longer has",
                "Compute the loss under a `tf.GradientTape`, and call `apply_gradients`.",
            )


RULE = Rule(
    "OM901",
    "`get_updates`",
    """Standalone Keras asked an optimizer for a graph of updates. Keras 3 has no such graph, so
    neither a subclass that defines `get_updates` nor code that calls it can be rewritten by
    rule.""",
    before="""
    import keras


    class Plain(keras.optimizers.Optimizer):
        def get_updates(self, loss, params):
            grads = self.get_gradients(loss, params)
            return [p.assign_sub(self.lr * g) for p, g in zip(params, grads)]
    """,
    after="""
    import optcompat


    class Plain(optcompat.Optimizer):
        def _resource_apply_dense(self, grad, var):
            return var.assign_sub(self._decayed_lr(var.dtype) * grad)
    """,
    check=check,
    edits=False,
)
