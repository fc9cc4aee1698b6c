import ast
from functools import partial

from optmigrate._catalog.import_paths import as_imported, classify
from optmigrate._codemod.optimizers.references import Reference, references, successor
from optmigrate._codemod.resolve.names import imported_path
from optmigrate._codemod.resolve.roles import role_of
from optmigrate._codemod.rule import Context, Rule
from optmigrate._codemod.source.module import last_name


def check(ctx: Context) -> None:
    for alias in ctx.each(ctx.module.all(ast.alias)):
        _import(ctx, alias)
    for reference in references(ctx, "moved"):
        ctx.move(reference.node, successor(ctx, reference.api))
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
    stands_in = api.kind != "module" or api.name.endswith(
        ("optimizers", "legacy", "_v2", "optimizers.experimental")
    )
    new = successor(ctx, api) if stands_in and alias.name != "*" else None
    # `import keras.optimizers.legacy` also binds `keras`.
    ctx.imports.retire(alias, path if whole else new, partial(_report_import, ctx, alias))


def _report_import(ctx: Context, alias: ast.alias, is_done: bool) -> None:
    if is_done:
        why = "Keras 3 has nothing usable there"
        ctx.report("edit", alias, f"the import of `{alias.name}` moves, since {why}")
    else:
        message = f"`{alias.name}` is gone in Keras 3, and the name is still needed"
        ctx.report(
            "manual", alias, message, "Import what you use of it from `keras` or `optcompat`."
        )


def _module(ctx: Context, reference: Reference) -> None:
    node, module = reference.node, ctx.module
    parent, call = module.parents[node], module.passed_to(node)
    if isinstance(parent, ast.Attribute) and parent.attr != "__dict__":
        ctx.report(
            "manual",
            node,
            f"`{module.brief(parent)}` is gone in Keras 3, and has no counterpart in optcompat",
            "Copy what you need of it from tf-keras, or do without it.",
        )
    elif not isinstance(parent, ast.Attribute) and not (
        call and last_name(call.func) in ("getattr", "vars")
    ):
        holder = module.enclosing(node, ast.Assign)
        aliased = holder and not call and all(isinstance(t, ast.Name) for t in holder.targets)
        # Each use of such an alias gets its own class, so the alias needs nothing of ours.
        ctx.move(
            node, "keras.optimizers" if aliased else successor(ctx, reference.api), is_module=True
        )


RULE = Rule(
    "OM101",
    "Import paths that are gone",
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
