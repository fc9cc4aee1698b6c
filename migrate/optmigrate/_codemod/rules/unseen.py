import ast
import builtins
import re
from collections.abc import Iterator
from enum import auto

from optcatalog.api import paths
from optcatalog.api.releases import interface
from optmigrate._codemod.api.ports import port
from optmigrate._codemod.optimizers.signs.training import Training
from optmigrate._codemod.resolve.names import imported_path, methods_of
from optmigrate._codemod.resolve.roots import below_keras
from optmigrate._codemod.resolve.signs import Found, Kind, Seen
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.rule import Context, RewriteRule
from optmigrate._codemod.source.syntax import bound_name, last_name, start_of

_HOOKS = {
    "_resource_apply_dense",
    "get_updates",
    "update_step",
    "train_step",
    "compute_output_shape",
}
_BUILT_IN = {*dir(builtins), "__file__", "__path__", "display", "get_ipython"}
_ON_KERAS2 = re.compile(
    r"""(?:keras_(?!(?:applications|core|cv|hub|nlp|preprocessing|rs|tuner)\b)\w+
      | kerastuner | bert4keras | classification_models | efficientnet | segmentation_models
      | rl\.(?:agents|core) | vis\.(?:utils|visualization) | tensorflow_model_optimization
      | tensorflow_hub\.KerasLayer | tensorflow_probability(?:\.python)?\.layers
      | transformers\.TF\w+)\b""",
    re.VERBOSE,
)
_PARTLY_ON_KERAS2 = ("tensorflow_hub", "tensorflow_probability", "transformers")
_INSTALL = (
    "Start the program with `optcompat.install()`, which puts all that it has of Keras 2 in place, "
    "and check the result with `optmigrate compare`. If it works as it is, add "
    "`# optmigrate: ignore[OM904]`."
)


class Unseen(Kind):
    INSTALLED = auto()


def collect(values: Values) -> Found:
    for call in values.module.calls("install"):
        if "optcompat" in values.names.packages(call.func):
            yield Seen(Unseen.INSTALLED, call)


def check(ctx: Context) -> None:
    found = [*_stars(ctx), *_graphs(ctx)]
    if not ctx.evidence.find(Unseen.INSTALLED):
        found += _libraries(ctx)
        if not ctx.on_keras3 or ctx.names.imports("optcompat"):
            found += _bases(ctx)
    for node, message, remedy in found:
        if not ctx.is_silenced(node):
            ctx.report("manual", node, message, remedy)


def _bases(ctx: Context) -> Iterator[tuple[ast.AST, str, str]]:
    """Classes with Keras's hooks, whose base is a parameter or what a function returns."""
    for owner in ctx.module.all(ast.ClassDef):
        if not (hooks := _HOOKS & methods_of(owner).keys()):
            continue
        for base in owner.bases:
            origins = (
                []
                if ctx.names.symbols(base) or last_name(base) in _BUILT_IN
                else ctx.values.origins(base)
            )
            if not all(map(ctx.names.symbols, origins)) and not ctx.names.paths(
                getattr(base, "func", base)
            ):
                yield (
                    base,
                    f"the base of `{owner.name}` cannot be seen, and it overrides `{min(hooks)}`",
                    _INSTALL,
                )


def _libraries(ctx: Context) -> Iterator[tuple[ast.AST, str, str]]:
    """Packages with layers or models of their own, which were written for Keras 2."""
    module, libraries = ctx.module, dict[str, ast.alias]()
    for alias in sorted(module.all(ast.alias), key=start_of):
        path = imported_path(module, alias)
        if path not in ctx.names.paths(alias):
            continue
        uses = module.loads(bound_name(alias)) if path.startswith(_PARTLY_ON_KERAS2) else ()
        for dotted in (path, *(f"{path}.{last_name(module.parents[use])}" for use in uses)):
            if found := _ON_KERAS2.match(dotted):
                libraries.setdefault(found[0], alias)
    for name, alias in libraries.items():
        yield alias, f"`{name}` is built on Keras 2, and its code cannot be rewritten", _INSTALL


def _graphs(ctx: Context) -> Iterator[tuple[ast.AST, str, str]]:
    """Keras 3's layers cannot be part of a TensorFlow 1 graph."""
    if ctx.evidence.own(Training.MODEL):
        for node, path in ctx.names.chains_to("placeholder")[:1]:
            if path == "tensorflow.compat.v1.placeholder":
                remedy = "Use `keras.Input`, and train with `fit` or under a `tf.GradientTape`."
                yield node, "Keras 3's layers cannot run on a placeholder in a `Session`", remedy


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
        if is_all_known and not (bindings or name in _BUILT_IN or layout.through_stars(here, name)):
            yield (
                uses[0],
                f"`{name}` can only be from an `import *`, and Keras 3's has none",
                "Import it.",
            )
        earlier: list[ast.AST] = list(bindings.get(module.tree, []))
        for alias, path in ours.items() if earlier else ():
            new, old = port(path, ctx.era).new, paths.canonical(path)[0]
            is_new = f"{new}.{name}" in interface("keras3") and f"{old}.{name}" not in interface(
                ctx.era.name
            )
            is_own = not ctx.names.in_keras(earlier[-1])
            if is_new and is_own and start_of(earlier[-1]) < start_of(alias):
                yield alias, f"this now imports Keras's `{name}` over yours", "Move it further up."


RULE = RewriteRule(
    "OM904",
    "What the analysis cannot follow",
    """A subclass whose base comes from a factory cannot be checked. Nor can a library that is built
    on Keras 2, a layer in a TensorFlow 1 graph, a name that only an `import *` from Keras 2
    brought, or one that Keras 3's `import *` now hides. Each is reported with a way out.""",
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
    needs_keras=True,
    collect=collect,
    edits=False,
    after_porting=True,
)
