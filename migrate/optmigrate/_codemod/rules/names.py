import ast
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from optcatalog.api import paths
from optcatalog.eras import EVERY_ERA, TF210, Era
from optmigrate._codemod.api.arguments import plain_form
from optmigrate._codemod.api.needs import Needs, Shim
from optmigrate._codemod.api.ports import Port, is_package, named_object, port, way_out
from optmigrate._codemod.optimizers.references import all_references
from optmigrate._codemod.optimizers.spellings import classify
from optmigrate._codemod.resolve.imports import STABLE
from optmigrate._codemod.resolve.names import FOLLOWED, KERAS_PARAMETER, imported_path, root_of
from optmigrate._codemod.resolve.roles import may_fail
from optmigrate._codemod.resolve.roots import LEAKED, as_imported, below_keras
from optmigrate._codemod.resolve.signs import Found, Seen
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.rule import Context, Rule
from optmigrate._codemod.source.module import argument, bound_name, last_name, string


class Use(NamedTuple):
    node: ast.expr
    path: str
    port: Port


def collect(values: Values) -> Found:
    """Modules whose members are looked up where that cannot be seen."""
    module = values.module
    for node, path in values.names.chains:
        holder = module.parents[node]
        is_alias = isinstance(holder, ast.Assign) and isinstance(holder.targets[0], ast.Name)
        is_followed = is_alias or (below_keras(path) == "" and _goes_to_a_parameter(values, node))
        if not is_followed and below_keras(path) is not None and not classify(path):
            for era in filter(partial(_has_lost_names, path), EVERY_ERA):
                text = f"`{module.brief(node)}` is searched or passed on"
                yield Seen(Needs.SHIM, node, text, Shim("old_names", era))
    for call in module.calls("import_module", "__import__"):
        path = string(argument(call, 0, "name")) or ""
        for era in EVERY_ERA if below_keras(path) is not None and not classify(path) else ():
            if _has_lost_names(path, era):
                yield Seen(
                    Needs.SHIM, call, f"`{path}` is imported by name", Shim("old_names", era)
                )


def _goes_to_a_parameter(values: Values, node: ast.expr) -> bool:
    call = values.module.passed_to(node)
    return call is not None and KERAS_PARAMETER in values.names.parameters_near(call.func)


@cache
def _has_lost_names(path: str, era: Era) -> bool:
    inside = f"{paths.follow(path, era).path}."
    return is_package(path, era) and any(old.startswith(inside) for old in paths.names(era))


def ports(values: Values) -> Iterator[ast.AST]:
    for node, path in values.names.chains:
        if port(path, TF210).row and plain_form(values, node, port(path, TF210), TF210):
            yield from (node, values.module.parents[node])


def check(ctx: Context) -> None:
    if ctx.on_keras3:  # What an earlier run could not port is still to be reported.
        for use in _uses(ctx):
            if use.port.new is None and not use.path.startswith("keras.src."):
                _use(ctx, use, set())
        return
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
    for top in ctx.each(
        dict.fromkeys(node for node, path in ctx.names.chains if _matters(path, ctx.era))
    ):
        node, found = named_object(ctx.names, top, ctx.era)
        of_optimizers = node in modules or (last_name(node) == "__dict__" and node is top)
        if of_optimizers or node in taken or top in taken or ctx.names.local(node):
            continue
        if not any(getattr(symbol, "in_variable", False) for symbol in ctx.names.symbols(node)):
            # Of the paths in a `try` and its `except`, one that Keras 3 lacks is passed over.
            path = max(found, key=lambda p: (port(p, ctx.era).new is not None, p))
            yield Use(node, path, port(path, ctx.era))


@cache
def _matters(path: str, era: Era) -> bool:
    return below_keras(path) is not None or not port(path, era).works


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
        uses[:] = [use for use in uses if not _is_in(module, use, _target(ctx, use))]
        ctx.imports.redirect(alias, module)
        ctx.report("edit", alias, f"`{bound_name(alias)}` is imported as `{module}`")
        return
    if new.works or (successor is None and may_fail(ctx.module, alias)):
        return

    def report(is_mended: bool) -> None:
        if is_mended or not any(use.port.new is None for use in uses):
            ctx.report_import(alias, is_mended)

    ctx.imports.retire(alias, successor, report)


def _is_in(module: str, use: Use, target: str | None) -> bool:
    return f"{module}.{last_name(use.node)}" in (target, f"tensorflow.{target}")


def _new_home(ctx: Context, alias: ast.alias, uses: list[Use]) -> str | None:
    """A module to import in place of this one, where that saves an edit at many of its uses.

    So `K` may come from optcompat, unless all that is used of it has a form in plain Keras 3.
    """
    name, path = bound_name(alias), imported_path(ctx.module, alias)
    if below_keras(path) in (None, *STABLE) or ctx.names.layout.is_exported(ctx.names.path, name):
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
    # The name will stand for another module, so even a use that works may need an edit.
    uses[:] = [use._replace(port=use.port._replace(works=False)) for use in uses]
    return module


def _target(ctx: Context, use: Use) -> str | None:
    return plain_form(ctx.values, use.node, use.port, ctx.era) or use.port.new


def _use(ctx: Context, use: Use, stars: set[str | None]) -> None:
    node, target = use.node, _target(ctx, use)
    if target is None:
        if not may_fail(ctx.module, node):
            path = paths.canonical(use.path)[0]
            ctx.report("manual", node, f"Keras 3 has no `{path}`", way_out(use.path, ctx.era))
    elif not _can_stay(ctx, use, target, stars):
        ctx.move(node, target, is_module=is_package(use.path, ctx.era))


def _can_stay(ctx: Context, use: Use, target: str, stars: set[str | None]) -> bool:
    root = root_of(use.node)
    if not isinstance(root, ast.Name):
        return use.port.works
    if not ctx.module.reaching(root) and root.id in LEAKED and _is_from_keras(ctx, root):
        return False
    if use.node is root and not _is_from_keras(ctx, root):
        return True  # It comes through another file of the project, whose import is mended.
    is_starred = use.node is root and not ctx.module.reaching(root)
    if is_starred and target.removesuffix(f".{root.id}") in stars:
        return True
    return use.port.works and target == use.port.new


def _is_from_keras(ctx: Context, node: ast.Name) -> bool:
    """Whether this file imports the name from a framework itself."""
    layout, bindings = ctx.names.layout, ctx.module.reaching(node)
    sources = [imported_path(ctx.module, b) for b in bindings if isinstance(b, ast.alias)]
    sources = sources or [layout.through_stars(ctx.names.path, node.id) or ""]
    return any(source.startswith(FOLLOWED) for source in sources)


RULE = Rule(
    "OM103",
    "Names that have moved or are gone",
    """Every Keras name is checked against Keras 3's. One that has moved is taken from where it is
    now. One that is gone becomes plain Keras 3 where that is sure to do the same, or else a helper
    from optcompat. If there is neither, it is reported with what to do.""",
    before="""
    import keras.backend as K
    from keras.layers import Dense
    from keras.layers.advanced_activations import PReLU
    from keras.utils import np_utils

    layers = [Dense(4), PReLU()]
    loss = K.mean(K.square(np_utils.to_categorical(y) - predicted))
    """,
    after="""
    from keras.layers import Dense, PReLU
    from keras import ops, utils

    layers = [Dense(4), PReLU()]
    loss = ops.mean(ops.square(utils.to_categorical(y) - predicted))
    """,
    check=check,
    collect=collect,
    ports=ports,
    after_porting=True,
)
