import ast
from collections.abc import Iterator

from optcatalog.eras import TF215
from optmigrate._codemod.optimizers import update_step
from optmigrate._codemod.optimizers.choice import EXACT
from optmigrate._codemod.optimizers.holders import is_optimizer_class
from optmigrate._codemod.optimizers.references import era_of, references
from optmigrate._codemod.optimizers.spellings import Api
from optmigrate._codemod.resolve.names import methods_of
from optmigrate._codemod.resolve.roles import role_of
from optmigrate._codemod.rule import Context, RewriteRule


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
            _on_update_step(ctx, owner, node, api)
        elif on_hooks or "get_updates" not in methods:
            # Whatever the project's release, these hooks are OptimizerV2's.
            era = era_of(ctx, reference.api)
            own_base = api.kind == "class" or (api.kind == "base" and era == TF215)
            place = era.home if own_base and not on_hooks else "optcompat"
            ctx.move(
                node,
                f"{place}.{api.name}",
                f"`{owner.name}` is written on the legacy class, which no stock class can replace",
            )


def _on_update_step(ctx: Context, owner: ast.ClassDef, base: ast.expr, api: Api) -> None:
    stock, parameters = f"keras.optimizers.{api.name}", methods_of(owner)["update_step"].args
    if len(parameters.args) > 3 or parameters.vararg:  # The class is written for Keras 3.
        if not api.alive:
            ctx.move(base, stock)
        return
    port = update_step.SubclassPort(ctx, owner)
    obstacle = port.obstacle() if api.kind == "base" else "it builds on the old class's own state"
    if obstacle is None and ctx.target != "compat":
        port.apply()
        if not api.alive:
            ctx.move(base, stock)
        ctx.report("edit", owner, f"`{owner.name}` is ported to Keras 3's `update_step`", EXACT)
    elif ctx.target == "keras":
        ctx.report(
            "manual",
            owner,
            f"`{owner.name}` is written on the optimizers of Keras 2.11 to 2.15, and {obstacle}",
            "Give `update_step` a third parameter, `learning_rate`; pass the rate to "
            "`super().__init__` in place of `_build_learning_rate`; and index slots by "
            "`self._get_variable_index(variable)`. Or use --target auto.",
        )
    else:
        why = f"`{owner.name}` is not ported to Keras 3's base: {obstacle or 'as was asked for'}"
        ctx.move(base, f"{TF215.home}.{api.name}", why)


def claims(ctx: Context) -> Iterator[ast.AST]:
    """A subclass's calls of its base's methods, which have the old base's signatures."""
    for owner in ctx.module.all(ast.ClassDef):
        if owner.bases and is_optimizer_class(ctx.values, owner):
            for node in ast.walk(owner):
                match node:
                    case ast.Call(ast.Attribute(ast.Name("self") | ast.Call(ast.Name("super")))):
                        yield from (node, node.func)


RULE = RewriteRule(
    "OM401",
    "Subclasses of optimizers",
    """Keras 3 calls none of OptimizerV2's hooks. A subclass gets the optcompat base, which does,
    also when the base comes through another file of the project. Its body and its callers stay as
    they are. A plain subclass on the `update_step` of Keras 2.11 to 2.15 is ported to Keras 3's
    own base; any other gets the base in `optcompat.experimental`.""",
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
    claims=claims,
    collect=update_step.collect,
)
