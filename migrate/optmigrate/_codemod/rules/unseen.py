import ast
import builtins
import re
from collections.abc import Iterator

from optcatalog.api import paths
from optcatalog.api.libraries import ON_KERAS2
from optcatalog.api.releases import interface
from optcatalog.eras import EVERY_ERA
from optmigrate._codemod.api.needs import EVERYTHING, Needs, Shim
from optmigrate._codemod.api.ports import port
from optmigrate._codemod.api.receivers import receiver_of
from optmigrate._codemod.optimizers.saving_calls import is_surely_a_model, suffix_of
from optmigrate._codemod.optimizers.signs.training import Training
from optmigrate._codemod.resolve.names import imported_path, methods_of
from optmigrate._codemod.resolve.roles import role_of
from optmigrate._codemod.resolve.roots import below_keras
from optmigrate._codemod.resolve.signs import Found, Seen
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
_ON_KERAS2 = re.compile(rf"(?:{'|'.join(ON_KERAS2)})\b")
_PARTLY_ON_KERAS2 = ("tensorflow_hub", "tensorflow_probability", "transformers")
_NO_MODEL = re.compile("(?i)^(im|self$)|img|image|saver|manager|ckpt|checkpoint|fig|writer")
_NAMES_KERAS = re.compile(r"\.?(tensorflow\.(python\.)?)?keras(\.[\w.{}%]*)?")


def collect(values: Values) -> Found:
    for search in (_bases, _libraries, _by_name, _methods_passed_on, _unknown_savers):
        for node, text in search(values):
            for era in EVERY_ERA:
                yield Seen(Needs.SHIM, node, text, Shim(EVERYTHING, era))


def check(ctx: Context) -> None:
    for node, message, remedy in (*_stars(ctx), *_graphs(ctx)):
        if not ctx.is_silenced(node):
            ctx.report("manual", node, message, remedy)


def _bases(values: Values) -> Iterator[tuple[ast.AST, str]]:
    """Classes with Keras's hooks, whose base is a parameter or what a function returns."""
    names = values.names
    for owner in values.module.all(ast.ClassDef):
        for base in owner.bases if _HOOKS & methods_of(owner).keys() else ():
            is_known = names.symbols(base) or last_name(base) in _BUILT_IN
            origins = [] if is_known else values.origins(base)
            if not (all(map(names.symbols, origins)) or names.paths(getattr(base, "func", base))):
                yield base, f"the unknown base of `{owner.name}`"


def _libraries(values: Values) -> Iterator[tuple[ast.AST, str]]:
    """Packages with layers or models of their own, which were written for Keras 2."""
    module = values.module
    for alias in module.all(ast.alias):
        path = imported_path(module, alias)
        if path not in values.names.paths(alias):
            continue
        uses = module.loads(bound_name(alias)) if path.startswith(_PARTLY_ON_KERAS2) else ()
        for dotted in (path, *(f"{path}.{last_name(module.parents[use])}" for use in uses)):
            if found := _ON_KERAS2.match(dotted):
                yield alias, f"`{found[0]}`, which is built on Keras 2"


def _by_name(values: Values) -> Iterator[tuple[ast.AST, str]]:
    module = values.module
    if any(isinstance(text, str) and _NAMES_KERAS.fullmatch(text) for text in module.strings):
        for call in module.calls("import_module", "__import__"):
            yield call, "Keras imported by name"


def _methods_passed_on(values: Values) -> Iterator[tuple[ast.AST, str]]:
    """Only a call of these can be edited to take the names that Keras 2 took."""
    module = values.module
    for name in ("save", "save_weights", "load_weights"):
        for node in module.attributes.get(name, ()):
            is_value = type(node.ctx) is ast.Load and role_of(module, node) == "value"
            receiver = receiver_of(values, node)
            is_settings = name == "save" and values.is_settings(node.value)
            if is_value and not (receiver.is_foreign or is_settings or values.names.paths(node)):
                yield node, f"`{module.brief(node)}`, which is called elsewhere"


def _unknown_savers(values: Values) -> Iterator[tuple[ast.AST, str]]:
    """OM504 edits a call of `save` only on what is known to be a model."""
    for call in values.module.calls("save"):
        if not (isinstance(call.func, ast.Attribute) and call.args):
            continue
        holder, receiver = call.func.value, receiver_of(values, call.func)
        is_known = receiver.classes or receiver.is_foreign or is_surely_a_model(values, holder)
        is_other = values.names.paths(call.func) or _NO_MODEL.search(last_name(holder))
        if not (is_known or is_other or "." in suffix_of(values, call.args[0])):
            yield call, f"`{values.module.brief(call.func)}`, which may save a model"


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
    """A layer in a TensorFlow 1 graph cannot be ported. Nor can a name that only an `import *` from
    Keras 2 brought, or one that Keras 3's `import *` now hides. Each is reported with a way out.
    For a base from a factory, a library that is built on Keras 2, or Keras imported by name, OM305
    switches everything on.""",
    before="""
    from tensorflow.keras.layers import *

    seed = random.randint(0, 9)
    """,
    after="""
    import random
    from tensorflow.keras.layers import *

    seed = random.randint(0, 9)
    """,
    check=check,
    needs_keras=True,
    collect=collect,
    edits=False,
    after_porting=True,
)
