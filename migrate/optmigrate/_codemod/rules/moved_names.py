import ast
from functools import cache, partial

from optcatalog.api import paths
from optcatalog.eras import EVERY_ERA, Era
from optmigrate._codemod.api.needs import Needs, Shim
from optmigrate._codemod.api.ports import is_package, needs_old_names
from optmigrate._codemod.api.renaming import failing_imports, port_names
from optmigrate._codemod.optimizers.signs.era import EraSign
from optmigrate._codemod.optimizers.spellings import classify
from optmigrate._codemod.resolve.names import KERAS_PARAMETER
from optmigrate._codemod.resolve.roots import below_keras
from optmigrate._codemod.resolve.signs import Found, Seen
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.rule import Context, RewriteRule
from optmigrate._codemod.source.syntax import argument, string


def collect(values: Values) -> Found:
    module = values.module
    yield from (Seen(EraSign.OUTDATED, alias) for alias in failing_imports(values))
    for used, path in (*values.names.aliases, *values.names.chains):
        for era in EVERY_ERA if below_keras(path) is not None else ():
            if needs_old_names(path, era):
                yield Seen(Needs.SHIM, used, f"`{path}`", Shim("old_names", era))
    # The members of a module that is passed on are looked up where that cannot be seen.
    for node, path in values.names.chains:
        holder = module.parents[node]
        is_alias = isinstance(holder, ast.Assign) and isinstance(holder.targets[0], ast.Name)
        is_followed = is_alias or (below_keras(path) == "" and _goes_to_a_parameter(values, node))
        if (
            not (is_followed or module.call_of(node))
            and below_keras(path) is not None
            and not classify(path)
        ):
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


def check(ctx: Context) -> None:
    port_names(ctx, of_backend=False)


RULE = RewriteRule(
    "OM103",
    "Names that have moved or are gone",
    """Every Keras name is checked against Keras 3's. One that has moved is taken from where it is
    now. One that is gone becomes plain Keras 3 where that is sure to do the same, or else a helper
    from optcompat. If there is neither, it is reported with what to do.""",
    before="""
    from keras.layers import Dense
    from keras.layers.advanced_activations import PReLU
    from keras.utils import np_utils

    layers = [Dense(4), PReLU()]
    targets = np_utils.to_categorical(y)
    """,
    after="""
    from keras.layers import Dense, PReLU
    from keras import utils

    layers = [Dense(4), PReLU()]
    targets = utils.to_categorical(y)
    """,
    check=check,
    collect=collect,
    after_porting=True,
)
