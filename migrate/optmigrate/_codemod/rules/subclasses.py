import ast

from optmigrate._codemod.optimizers.references import era_of, references
from optmigrate._codemod.resolve.names import methods_of
from optmigrate._codemod.resolve.roles import role_of
from optmigrate._codemod.rule import Context, Rule


def check(ctx: Context) -> None:
    for reference in references(ctx, "class", "base", "loss_scale"):
        node, api = reference.node, reference.api
        if role_of(ctx.module, node) != "base":
            continue
        owner = ctx.module.parents[node]
        assert isinstance(owner, ast.ClassDef)
        methods = methods_of(owner)
        on_hooks = not methods.keys().isdisjoint({"_resource_apply_dense", "_create_slots"})
        if "update_step" in methods and not on_hooks:
            _newer_style(ctx, owner, methods["update_step"], node, alive=api.alive, name=api.name)
        elif on_hooks or "get_updates" not in methods:
            # Whatever the project's release, these hooks are OptimizerV2's.
            era = era_of(ctx, reference.api)
            place = era.home if api.kind == "class" and not on_hooks else "optcompat"
            ctx.move(
                node,
                f"{place}.{api.name}",
                f"`{owner.name}` is written on the legacy class, which no stock class can replace",
            )


def _newer_style(
    ctx: Context,
    owner: ast.ClassDef,
    step: ast.FunctionDef,
    base: ast.expr,
    *,
    alive: bool,
    name: str,
) -> None:
    if not alive:
        ctx.move(base, f"keras.optimizers.{name}")
    if len(step.args.args) < 4 and not step.args.vararg:
        ctx.report(
            "manual",
            owner,
            f"`{owner.name}` is written on the optimizers of Keras 2.11 to 2.15",
            "Give `update_step` a third parameter, `learning_rate`; pass the rate to "
            "`super().__init__` in place of `_build_learning_rate`; and index slots by "
            "`self._get_variable_index(variable)`.",
        )


RULE = Rule(
    "OM401",
    "OptimizerV2 subclasses",
    """Keras 3 calls none of OptimizerV2's hooks. A subclass gets the optcompat base, which does,
    also when the base comes through another file of the project. Its body and its callers stay as
    they are. A subclass written on `update_step` of Keras 2.11 to 2.15 is reported.""",
    before="""
    import tensorflow as tf


    class Sign(tf.keras.optimizers.Optimizer):
        def _resource_apply_dense(self, grad, var):
            return var.assign_sub(self._decayed_lr(var.dtype) * tf.sign(grad))
    """,
    after="""
    import tensorflow as tf
    import optcompat


    class Sign(optcompat.Optimizer):
        def _resource_apply_dense(self, grad, var):
            return var.assign_sub(self._decayed_lr(var.dtype) * tf.sign(grad))
    """,
    check=check,
)
