import ast

from optcatalog.addons import FILES, PACKAGE
from optcatalog.eras import DEFAULT_ERA
from optmigrate._codemod.optimizers.addons import our_name, reached_through
from optmigrate._codemod.optimizers.holders import OPTIMIZER_LIBRARY
from optmigrate._codemod.optimizers.signs.legacy import library_imports, uses_library
from optmigrate._codemod.resolve.names import imported_path
from optmigrate._codemod.rule import Context, RewriteRule
from optmigrate._codemod.source.syntax import bound_name, string

_ON_KERAS2 = ("callbacks.", "layers.", "losses.", "metrics.", "rnn.", "seq2seq.")
_LOADERS = ("import_module", "__import__", "run_module", "run_path", "spec_from_file_location")


def check(ctx: Context) -> None:
    module = ctx.module
    _report_other_parts(ctx)
    installs = ("optcompat" in ctx.names.packages(call.func) for call in module.calls("install"))
    if ctx.on_keras3 or any(installs):
        return
    aliases = [alias for alias in library_imports(ctx.values) if _still_needs_library(ctx, alias)]
    direct = [a for a in aliases if not _is_local(ctx, a)]
    covered = False
    for alias in ctx.each(direct):
        statement = module.parents[alias]
        assert isinstance(statement, ast.stmt)
        if covered:
            continue
        covered = module.parents[statement] is module.tree
        # The library has to find the old classes the first time that any part of it is imported.
        package = ctx.names.packages(alias)
        siblings = [
            s for s in module.block_of(statement) if isinstance(s, ast.Import | ast.ImportFrom)
        ]
        first = next(s for s in siblings if any(ctx.names.packages(a) == package for a in s.names))
        _install_before(ctx, first, alias, min(package))
    for call in ctx.each(() if covered else module.calls(*_LOADERS)):
        texts = filter(None, map(string, ast.walk(call)))
        named = next((t for t in texts if OPTIMIZER_LIBRARY.match(t) or "optimization_tf" in t), "")
        if named and (loader := module.enclosing(call, ast.stmt)):
            _install_before(ctx, loader, call, named.strip("/"))


def _still_needs_library(ctx: Context, alias: ast.alias) -> bool:
    """Addons' `__init__` fails on Keras 3, so any import of it that stays needs the call."""
    if not imported_path(ctx.module, alias).startswith(PACKAGE):
        return uses_library(ctx.values, alias, FILES)
    unused = not ctx.module.loads(bound_name(alias))
    return unused or not all(map(our_name, reached_through(ctx.values, alias)))


def _report_other_parts(ctx: Context) -> None:
    for node, path in dict(ctx.names.chains).items():
        package, _, rest = path.partition(".")
        if package == PACKAGE and rest.startswith(_ON_KERAS2) and not ctx.is_silenced(node):
            ctx.report(
                "manual",
                node,
                f"`{ctx.module.brief(node)}` is a part of Addons that is written on Keras 2",
                "Replace it, with Keras 3's class of that name if there is one.",
            )


def _install_before(ctx: Context, statement: ast.stmt, node: ast.AST, library: str) -> None:
    is_default = ctx.era.spelling == DEFAULT_ERA
    era = "" if is_default else ctx.editor.quoted(ctx.era.spelling, statement)
    ctx.imports.insert_before(statement, "import optcompat", f"optcompat.install({era})")
    ctx.imports.needs.add("optcompat")
    ctx.report(
        "edit",
        node,
        f"`optcompat.install()` is called before {library} is imported",
        "it is written on Keras 2, and looks for OptimizerV2 under the old paths",
    )


def _is_local(ctx: Context, alias: ast.alias) -> bool:
    """Whether the library comes through another file of the project, which then has the call."""
    return imported_path(ctx.module, alias).partition(".")[0] not in ctx.names.packages(alias)


RULE = RewriteRule(
    "OM403",
    "Libraries of OptimizerV2 classes",
    """TensorFlow Addons, adabelief-tf, gradient-accumulator and the TensorFlow optimizers of
    transformers are written on OptimizerV2, and are not yours to edit. `optcompat.install()` puts
    the legacy classes under the old paths before they are imported. Addons' layers, losses and
    metrics are reported.""",
    before="""
    import tensorflow_addons as tfa

    optimizer = tfa.optimizers.Yogi()
    """,
    after="""
    import optcompat
    optcompat.install()
    import tensorflow_addons as tfa

    optimizer = tfa.optimizers.Yogi()
    """,
    check=check,
    after_porting=True,
)
