"""Point the names that Keras 3 lacks at their ports, and mend the imports that they come by."""

import ast
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from optcatalog.api import paths
from optcatalog.api.module_paths import LEAKED_BY_STAR_IMPORT
from optcatalog.eras import TF210, Era
from optmigrate._codemod.api.arguments import plain_form
from optmigrate._codemod.api.ports import Port, in_keras3, is_package, named_object, port, way_out
from optmigrate._codemod.optimizers.references import all_references
from optmigrate._codemod.optimizers.spellings import classify
from optmigrate._codemod.resolve.imports import STABLE
from optmigrate._codemod.resolve.names import FOLLOWED, imported_path, root_of
from optmigrate._codemod.resolve.roles import may_fail
from optmigrate._codemod.resolve.roots import as_imported, below_keras
from optmigrate._codemod.resolve.values import Values, per_file
from optmigrate._codemod.rule import Context
from optmigrate._codemod.source.syntax import bound_name, last_name


class Use(NamedTuple):
    node: ast.expr
    path: str
    port: Port


@cache
def is_backend(path: str) -> bool:
    return f"{below_keras(path)}.".startswith("backend.")


def port_names(ctx: Context, *, of_backend: bool) -> None:
    """See to the names in `keras.backend`, or to all others."""
    uses = [use for use in _uses(ctx) if is_backend(use.path) == of_backend]
    if ctx.on_keras3:  # What an earlier run could not port is still to be reported.
        for use in uses:
            if use.port.new is None and not use.path.startswith("keras.src."):
                _mend_use(ctx, use, set())
        return
    by_import: dict[ast.AST | None, list[Use]] = defaultdict(list)
    for use in uses:
        root = root_of(use.node)
        bindings = ctx.module.reaching(root) if isinstance(root, ast.Name) else []
        aliases = [binding for binding in bindings if isinstance(binding, ast.alias)]
        by_import[aliases[0] if aliases == bindings and aliases else None].append(use)
    stars = set()
    for alias, path in _imports(ctx.values):
        if ctx.is_silenced(alias) or alias in ctx.claimed or is_backend(path) != of_backend:
            continue
        if alias.name == "*":
            stars.add(_mend_star_import(ctx, alias, path))
        else:
            _mend_import(ctx, alias, path, by_import[alias])
    for some in by_import.values():
        for use in some:
            _mend_use(ctx, use, stars)


def _uses(ctx: Context) -> Iterator[Use]:
    uses = _all_uses(ctx.values, ctx.era)
    return (u for u in uses if u.node not in ctx.claimed and not ctx.is_silenced(u.node))


@per_file
def _all_uses(values: Values, era: Era) -> list[Use]:
    """The names in the file, but for the optimizers', which have rules of their own."""
    names, references = values.names, dict(all_references(values))
    uses = []
    for top in dict.fromkeys(node for node, path in names.chains if _matters(path, era)):
        node, found = named_object(names, top, era)
        if node in references or last_name(node) == "__dict__" or names.local(node):
            continue
        if isinstance(getattr(node, "ctx", None), ast.Store) and not names.in_keras(node):
            continue  # `np.bool = np.bool_` puts an old name back for the sake of a library.
        if not any(getattr(symbol, "in_variable", False) for symbol in names.symbols(node)):
            # Of the paths in a `try` and its `except`, one that Keras 3 lacks is passed over.
            path = max(found, key=lambda p: (port(p, era).new is not None, p))
            # `keras.layers.merge` was a function too, and only the module has a successor.
            is_lost = values.module.call_of(node) and is_package(path, era)
            uses.append(Use(node, path, Port(None) if is_lost else port(path, era)))
    return uses


@cache
def _matters(path: str, era: Era) -> bool:
    return below_keras(path) is not None or not port(path, era).works


@per_file
def _imports(values: Values) -> list[tuple[ast.alias, str]]:
    """Each import with what it has to find. For `import a.b`, which binds `a`, that is `a.b`."""
    module, found = values.module, []
    for alias in module.all(ast.alias):
        is_whole = isinstance(module.parents[alias], ast.Import)
        path = as_imported(alias.name) if is_whole else imported_path(module, alias)
        if path.startswith(FOLLOWED) and not classify(path := path.removesuffix(".*")):
            found.append((alias, path))
    return found


def failing_imports(values: Values) -> Iterator[ast.alias]:
    """Those that Keras 3 is sure to refuse, and that can be mended."""
    for alias, path in _imports(values):
        written, root = paths.canonical(path)
        is_gone = root and not root.private and not root.era and not in_keras3(written)
        if (
            is_gone
            and port(path, TF210).new
            and not port(path, TF210).works
            and not may_fail(values.module, alias)
        ):
            yield alias


def _mend_star_import(ctx: Context, alias: ast.alias, path: str) -> str | None:
    """Returns the module that the `import *` is from afterwards."""
    new = port(path, ctx.era)
    module = new.new if new.new and not new.new.startswith("opt") else None
    if not new.works and (module or not may_fail(ctx.module, alias)):
        ctx.imports.retire(alias, module and f"{module}.*", partial(ctx.report_import, alias))
    return module


def _mend_import(ctx: Context, alias: ast.alias, path: str, uses: list[Use]) -> None:
    """Mend the import. The uses that this mends too are taken out of `uses`."""
    new = port(path, ctx.era)
    successor = new.new
    if not is_package(path, ctx.era) and path == imported_path(ctx.module, alias):
        is_exported = ctx.names.layout.is_exported(ctx.names.path, bound_name(alias))
        targets = {_target(ctx, use) for use in uses if isinstance(use.node, ast.Name)}
        if len(targets) == 1 and not is_exported:
            successor = targets.pop()
        if successor:
            uses[:] = [use for use in uses if not isinstance(use.node, ast.Name)]
    elif any(isinstance(use.node, ast.Name) and use.port.new is None for use in uses):
        successor = None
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

    For example, `from keras import backend as K` becomes `from tensorflow.keras import backend as
    K` if the file calls `K.batch_dot`, which only that module still has.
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


def _mend_use(ctx: Context, use: Use, stars: set[str | None]) -> None:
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
    if (
        not ctx.module.reaching(root)
        and root.id in LEAKED_BY_STAR_IMPORT
        and _is_from_keras(ctx, root)
    ):
        return False
    if use.node is root and not _is_from_keras(ctx, root):
        return True  # The name comes from another file, where its import is mended.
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
