import ast
import builtins
from collections.abc import Iterator

from optcatalog.api import paths
from optcatalog.api.releases import interface
from optmigrate._codemod.api.ports import port
from optmigrate._codemod.optimizers.signs.training import Training
from optmigrate._codemod.resolve.names import imported_path, methods_of
from optmigrate._codemod.resolve.roots import below_keras
from optmigrate._codemod.rule import Context, Rule
from optmigrate._codemod.source.module import last_name, start_of

_HOOKS = {
    "_resource_apply_dense",
    "get_updates",
    "update_step",
    "train_step",
    "compute_output_shape",
}
_GIVEN = {*dir(builtins), "__file__", "__path__", "display", "get_ipython"}


def check(ctx: Context) -> None:
    if not ctx.evidence.find(Training.KERAS):
        return
    for node, message, remedy in (*_bases(ctx), *_stars(ctx)):
        if not ctx.is_silenced(node):
            ctx.report("manual", node, message, remedy)


def _bases(ctx: Context) -> Iterator[tuple[ast.AST, str, str]]:
    """Classes with Keras's hooks, whose base is a parameter or what a function returns."""
    if any("optcompat" in ctx.names.packages(call.func) for call in ctx.module.calls("install")):
        return
    for owner in ctx.module.all(ast.ClassDef):
        if not (hooks := _HOOKS & methods_of(owner).keys()):
            continue
        for base in owner.bases:
            origins = (
                []
                if ctx.names.symbols(base) or last_name(base) in _GIVEN
                else ctx.values.origins(base)
            )
            if not all(map(ctx.names.symbols, origins)) and not ctx.names.paths(
                getattr(base, "func", base)
            ):
                yield (
                    base,
                    f"the base of `{owner.name}` cannot be seen, and it overrides `{min(hooks)}`",
                    "Start the program with `optcompat.install()`, which puts all of Keras 2 in "
                    f"place. Or check the class, and add `# optmigrate: ignore[{ctx.code}]`.",
                )


def _stars(ctx: Context) -> Iterator[tuple[ast.AST, str, str]]:
    """Names that an `import *` from Keras no longer brings, or now brings over another."""
    module, layout, here = ctx.module, ctx.names.layout, ctx.names.path
    stars = [alias for alias in module.all(ast.alias) if alias.name == "*"]
    sources = {alias: imported_path(module, alias).removesuffix(".*") for alias in stars}
    ours = {alias: path for alias, path in sources.items() if below_keras(path) is not None}
    if not ours:
        return
    is_all_known = len(ours) == len(stars)
    for name, uses in module.names.items():
        bindings = module.bindings(name)
        if is_all_known and not (bindings or name in _GIVEN or layout.through_stars(here, name)):
            yield (
                uses[0],
                f"`{name}` can only be from an `import *`, and Keras 3's has none",
                "Import it.",
            )
        earlier = bindings.get(module.tree, ())
        for alias, path in ours.items() if earlier else ():
            new, old = port(path, ctx.era).new, paths.canonical(path)[0]
            is_new = f"{new}.{name}" in interface("keras3") and f"{old}.{name}" not in interface(
                ctx.era.name
            )
            is_own = not ctx.names.in_keras(earlier[-1])
            if is_new and is_own and start_of(earlier[-1]) < start_of(alias):
                yield alias, f"this now imports Keras's `{name}` over yours", "Move it further up."


RULE = Rule(
    "OM904",
    "What the analysis cannot follow",
    """A subclass whose base comes from a factory cannot be checked. Nor can a name that only an
    `import *` from Keras 2 brought, or one that Keras 3's `import *` now hides. Each is reported,
    so that exit status 0 never rests on a guess.""",
    before="""
    from tensorflow import keras


    def with_logging(base):
        class Logging(base):
            def train_step(self, data): ...

        return Logging
    """,
    after="""
    from tensorflow import keras


    class Logging(keras.Model):
        def train_step(self, data): ...
    """,
    check=check,
    edits=False,
)
