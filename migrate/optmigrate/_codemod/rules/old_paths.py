import ast
from functools import partial

from optmigrate._codemod.optimizers.references import Reference, references, successor
from optmigrate._codemod.optimizers.spellings import classify
from optmigrate._codemod.resolve.names import imported_path
from optmigrate._codemod.resolve.roles import role_of
from optmigrate._codemod.resolve.roots import as_imported
from optmigrate._codemod.rule import Context, RewriteRule
from optmigrate._codemod.source.syntax import last_name


def check(ctx: Context) -> None:
    for alias in ctx.each(ctx.module.all(ast.alias)):
        _import(ctx, alias)
    for reference in references(ctx, "class", "base", "loss_scale"):
        if not reference.api.alive and role_of(ctx.module, reference.node) == "annotation":
            ctx.move(reference.node, successor(ctx, reference.api))
    for reference in references(ctx, "module"):
        if not reference.api.alive:
            _module(ctx, reference)


def _import(ctx: Context, alias: ast.alias) -> None:
    statement = ctx.module.parents[alias]
    path = imported_path(ctx.module, alias).removesuffix(".*")
    whole = isinstance(statement, ast.Import) and not alias.asname
    api = classify(as_imported(alias.name) if whole else path)
    if api is None or api.alive:
        return
    new = successor(ctx, api) if alias.name != "*" else None
    # `import keras.optimizers.legacy` also binds `keras`.
    ctx.imports.retire(alias, path if whole else new, partial(ctx.report_import, alias))


def _module(ctx: Context, reference: Reference) -> None:
    node, module = reference.node, ctx.module
    parent, call = module.parents[node], module.passed_to(node)
    if not isinstance(parent, ast.Attribute) and not (
        call and last_name(call.func) in ("getattr", "vars")
    ):
        holder = module.enclosing(node, ast.Assign)
        aliased = holder and not call and all(isinstance(t, ast.Name) for t in holder.targets)
        # Each use of such an alias gets its own class, so the alias needs nothing of ours.
        ctx.move(
            node, "keras.optimizers" if aliased else successor(ctx, reference.api), is_module=True
        )


RULE = RewriteRule(
    "OM101",
    "Old paths to the optimizers",
    """`optimizers.legacy`, `optimizers.experimental`, `optimizer_v2`, `tensorflow.python.keras`,
    the DTensor optimizers and the lower-case aliases cannot be used with Keras 3. An import moves
    with the uses of its name, and goes when none is left.""",
    before="""
    from tensorflow.keras.optimizers.legacy import Nadam

    model.compile(Nadam(0.01), "mse")
    """,
    after="""
    from optcompat import Nadam

    model.compile(Nadam(0.01), "mse")
    """,
    check=check,
)
