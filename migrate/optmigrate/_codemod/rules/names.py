import ast
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from optcatalog.api import paths
from optcatalog.api.rows import Replaced
from optmigrate._codemod.api.arguments import callee_of, translate
from optmigrate._codemod.api.ports import Port, is_package, named_object, port, way_out
from optmigrate._codemod.optimizers.references import all_references
from optmigrate._codemod.optimizers.spellings import classify
from optmigrate._codemod.resolve.imports import STABLE
from optmigrate._codemod.resolve.names import FOLLOWED, imported_path, root_of
from optmigrate._codemod.resolve.roles import may_fail
from optmigrate._codemod.resolve.roots import LEAKED, as_imported, below_keras
from optmigrate._codemod.rule import Context, Rule
from optmigrate._codemod.source.module import bound_name, has_stars, last_name


class Use(NamedTuple):
    node: ast.expr
    path: str
    port: Port


def check(ctx: Context) -> None:
    by_import: dict[ast.AST | None, list[Use]] = defaultdict(list)
    for use in _uses(ctx):
        root = root_of(use.node)
        bindings = ctx.module.reaching(root) if isinstance(root, ast.Name) else []
        aliases = [binding for binding in bindings if isinstance(binding, ast.alias)]
        by_import[aliases[0] if aliases == bindings and aliases else None].append(use)
    stars = {_import_all(ctx, alias) for alias in _imports(ctx) if alias.name == "*"}
    for alias in _imports(ctx):
        if alias.name != "*":
            _import(ctx, alias, by_import[alias])
    for uses in by_import.values():
        for use in uses:
            _use(ctx, use, stars)


def _uses(ctx: Context) -> Iterator[Use]:
    """The names that no other rule deals with."""
    values = ctx.values
    taken = {r.node for r in all_references(values) if r.api.kind != "module"} | {*ctx.claimed}
    modules = {reference.node for reference in all_references(values)}
    for top in ctx.each(dict.fromkeys(node for node, _ in ctx.names.chains)):
        node, found = named_object(ctx.names, top, ctx.era)
        of_optimizers = node in modules or (last_name(node) == "__dict__" and node is top)
        if of_optimizers or node in taken or top in taken or ctx.names.local(node):
            continue
        if not any(getattr(symbol, "in_variable", False) for symbol in ctx.names.symbols(node)):
            # Of the paths in a `try` and its `except`, one that Keras 3 lacks is passed over.
            path = max(found, key=lambda p: (port(p, ctx.era).new is not None, p))
            yield Use(node, path, port(path, ctx.era))


def _imports(ctx: Context) -> Iterator[ast.alias]:
    for alias in ctx.each(ctx.module.all(ast.alias)):
        path = _whole_path(ctx, alias)
        if path.startswith(FOLLOWED) and not classify(path) and alias not in ctx.claimed:
            yield alias


def _whole_path(ctx: Context, alias: ast.alias) -> str:
    """For `import a.b`, which binds only `a`, this is `a.b`."""
    if isinstance(ctx.module.parents[alias], ast.Import):
        return as_imported(alias.name)
    return imported_path(ctx.module, alias).removesuffix(".*")


def _import_all(ctx: Context, alias: ast.alias) -> str | None:
    """Returns the module that the `import *` is from afterwards."""
    new = port(_whole_path(ctx, alias), ctx.era)
    module = new.new if new.new and not new.new.startswith("opt") else None
    if not new.works and (module or not may_fail(ctx.module, alias)):
        ctx.imports.retire(alias, module and f"{module}.*", partial(ctx.report_import, alias))
    return module


def _import(ctx: Context, alias: ast.alias, uses: list[Use]) -> None:
    """Mend the import. The uses that this mends too are taken out of `uses`."""
    path = _whole_path(ctx, alias)
    new = port(path, ctx.era)
    successor = new.new
    if not is_package(path, ctx.era) and path == imported_path(ctx.module, alias):
        is_exported = ctx.names.layout.is_exported(ctx.names.path, bound_name(alias))
        targets = {_target(ctx, use) for use in uses if isinstance(use.node, ast.Name)}
        if len(targets) == 1 and not is_exported:
            successor = targets.pop()
        if successor:
            uses[:] = [use for use in uses if not isinstance(use.node, ast.Name)]
    elif path != imported_path(ctx.module, alias):
        successor = bound_name(alias)
    elif module := _new_home(ctx, alias, uses):
        uses[:] = [use for use in uses if _in(module, use) != use.port.new]
        ctx.imports.redirect(alias, module)
        ctx.report("edit", alias, f"`{bound_name(alias)}` is imported as `{module}`")
        return
    if new.works or (successor is None and may_fail(ctx.module, alias)):
        return

    def report(is_mended: bool) -> None:
        if is_mended or not any(use.port.new is None for use in uses):
            ctx.report_import(alias, is_mended)

    ctx.imports.retire(alias, successor, report)


def _in(module: str, use: Use) -> str:
    return f"{module}.{last_name(use.node)}"


def _new_home(ctx: Context, alias: ast.alias, uses: list[Use]) -> str | None:
    """A module to import in place of this one, where that saves an edit at many of its uses.

    So `K` may come from optcompat, unless all that is used of it has a form in plain Keras 3.
    """
    name, path = bound_name(alias), imported_path(ctx.module, alias)
    if below_keras(path) in STABLE or ctx.names.layout.is_exported(ctx.names.path, name):
        return None
    direct = [u for u in uses if isinstance(getattr(u.node, "value", None), ast.Name)]
    homes = Counter(
        target.rpartition(".")[0]
        for use in direct
        if (target := _target(ctx, use)) and target == use.port.new and not use.port.works
        if target.endswith(f".{last_name(use.node)}")
    )
    module = min(homes, key=lambda home: (-homes[home], home), default="")
    fits_the_name = alias.asname or module.endswith(f".{name}")
    if not (module and fits_the_name and len(direct) == len(ctx.module.uses(alias, name))):
        return None
    # What stays behind is named in full from now on.
    uses[:] = [use._replace(port=use.port._replace(works=False)) for use in uses]
    return module


def _target(ctx: Context, use: Use) -> str | None:
    """Plain Keras 3 where that takes the call as it stands, else the helper."""
    row, call = use.port.row, ctx.module.call_of(use.node)
    if not isinstance(row, Replaced) or not row.plain or use.port.new != row.helper:
        return use.port.new
    if call is None:
        return row.plain if not paths.arguments_of(row.old, ctx.era) else row.helper
    new = translate(ctx.values, call, callee_of(row.old, row.plain, ctx.era), ctx.era)
    is_plain = not (new.edit or new.problems or new.at_run_time or has_stars(call))
    return row.plain if is_plain else row.helper


def _use(ctx: Context, use: Use, stars: set[str | None]) -> None:
    node, target = use.node, _target(ctx, use)
    root = root_of(node)
    is_starred = isinstance(root, ast.Name) and not ctx.module.reaching(root)
    if target is None:
        if not may_fail(ctx.module, node):
            path = paths.canonical(use.path)[0]
            ctx.report("manual", node, f"Keras 3 has no `{path}`", way_out(use.path, ctx.era))
    elif (is_starred and node is root and target.removesuffix(f".{last_name(node)}") in stars) or (
        node is root and _is_imported_elsewhere(ctx, node)
    ):
        return
    elif is_starred or not use.port.works:
        if is_starred and use.port.works and last_name(root) not in LEAKED:
            return
        holders = ctx.names.paths(node.value) if isinstance(node, ast.Attribute) else set()
        if holders == {"numpy"} and target.startswith("numpy.") and not is_starred:
            ctx.editor.replace(node, f"{ctx.editor.keep(root)}{target.removeprefix('numpy')}")
            ctx.report("edit", node, f"`{ctx.module.brief(node)}` becomes `{target}`")
        else:
            ctx.move(node, target, is_module=is_package(use.path, ctx.era))


def _is_imported_elsewhere(ctx: Context, node: ast.expr) -> bool:
    """Whether the name comes through another file of the project, whose import is mended."""
    assert isinstance(node, ast.Name)
    layout, bindings = ctx.names.layout, ctx.module.reaching(node)
    sources = [imported_path(ctx.module, b) for b in bindings if isinstance(b, ast.alias)]
    sources = sources or [layout.through_stars(ctx.names.path, node.id) or ""]
    return not any(source.startswith(FOLLOWED) for source in sources)


RULE = Rule(
    "OM103",
    "Names that have moved or are gone",
    """Every Keras name is checked against Keras 3's. One that has moved is taken from where it is
    now. One that is gone becomes plain Keras 3 where that is sure to do the same, or else a helper
    from optcompat. If there is neither, it is reported with what to do.""",
    before="""
    from keras.experimental import CosineDecay
    from keras.optimizers.schedules import ExponentialDecay

    rates = CosineDecay(0.1, 100), ExponentialDecay(0.1, 100, 0.5)
    """,
    after="""
    from keras.optimizers.schedules import ExponentialDecay, CosineDecay

    rates = CosineDecay(0.1, 100), ExponentialDecay(0.1, 100, 0.5)
    """,
    check=check,
)
