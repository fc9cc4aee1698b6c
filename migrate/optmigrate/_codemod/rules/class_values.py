import ast

from optcatalog.eras import TF215
from optmigrate._codemod.optimizers.references import (
    Reference,
    api_of,
    era_of,
    references,
    successor,
)
from optmigrate._codemod.optimizers.spellings import CLASS_NAMES, classify
from optmigrate._codemod.resolve.names import imported_path, methods_of
from optmigrate._codemod.resolve.roles import role_of
from optmigrate._codemod.rule import Context, RewriteRule
from optmigrate._codemod.source.syntax import bound_name, last_name, string

_WHY = "it can be called anywhere, so it has to take the old arguments as they are"


def check(ctx: Context) -> None:
    for reference in references(ctx, "class", "base", "loss_scale"):
        node, api = reference.node, reference.api
        role = role_of(ctx.module, node)
        if role not in ("test", "member", "value") or _stays(ctx, reference, role):
            continue
        if ctx.target == "keras":
            if not api.alive:
                ctx.move(node, successor(ctx, reference.api))
            if role != "test":
                ctx.report(
                    "manual",
                    node,
                    f"`{ctx.module.brief(node)}` is called elsewhere, perhaps with old arguments",
                    "Check those calls, or use --target auto.",
                )
        elif role == "test" and era_of(ctx, api) != TF215:
            ctx.move(
                node, f"optcompat.{api.name}", "the optimizers that it tests are legacy classes"
            )
        else:
            ctx.move(node, successor(ctx, reference.api), _WHY)
    for reference in references(ctx, "module"):
        _looked_up(ctx, reference)
    if ctx.target != "keras":
        for alias in ctx.each(ctx.module.all(ast.alias)):
            _used_unseen(ctx, alias)


def _used_unseen(ctx: Context, alias: ast.alias) -> None:
    """An imported class whose name can also mean something else, or is reached by `eval`."""
    api = classify(imported_path(ctx.module, alias))
    if api is None or api.kind not in ("class", "base"):
        return
    uses = [use for use in ctx.module.loads(bound_name(alias)) if alias in ctx.module.reaching(use)]
    reflects = any(ctx.module.loads(name) for name in ("eval", "globals", "locals"))
    if not all(api_of(ctx.names, use) for use in uses) or (
        reflects and not uses and api.kind == "class"
    ):
        path = successor(ctx, api)
        ctx.imports.redirect(alias, path)
        ctx.report("edit", alias, f"`{alias.name}` is imported as `{path}`", _WHY)


def _stays(ctx: Context, reference: Reference, role: str) -> bool:
    """Every optcompat class is a `keras.optimizers.Optimizer`, and some subclasses keep it."""
    if reference.api.kind == "base" and reference.api.alive and role == "test":
        return True
    owner = ctx.module.enclosing(reference.node, ast.ClassDef)
    own = methods_of(owner).keys() if owner else set()
    return (
        role == "member"
        and "_resource_apply_dense" not in own
        and bool(own & {"update_step", "get_updates"})
    )


def _looked_up(ctx: Context, reference: Reference) -> None:
    node = reference.node
    call = ctx.module.passed_to(node)
    if call and last_name(call.func) == "getattr" and call.args[0] is node and len(call.args) > 1:
        wanted = string(call.args[1])
        if wanted == "legacy":
            path = "keras.optimizers" if ctx.target == "keras" else "optcompat"
            ctx.editor.replace(call, ctx.imports.spell(path, call))
            ctx.report("edit", call, f"`{ctx.module.brief(call)}` becomes `{path}`")
            return
        if wanted is not None and wanted.lower() not in CLASS_NAMES:
            return
    elif (
        not (call and last_name(call.func) == "vars")
        and last_name(ctx.module.parents[node]) != "__dict__"
    ):
        return
    if ctx.target != "keras" or not reference.api.alive:
        ctx.move(
            node,
            successor(ctx, reference.api),
            f"a class is looked up in it; {_WHY}",
            is_module=True,
        )


RULE = RewriteRule(
    "OM102",
    "Classes held in variables",
    """A class that is stored, passed on, looked up with `getattr` or tested with `isinstance` is
    called with arguments that cannot be seen from there. It becomes the optcompat class, which
    takes them as the old release did.""",
    before="""
    from tensorflow import keras


    def build(kind=keras.optimizers.Adamax):
        return kind(lr=0.02)
    """,
    after="""
    import optcompat


    def build(kind=optcompat.Adamax):
        return kind(lr=0.02)
    """,
    check=check,
)
