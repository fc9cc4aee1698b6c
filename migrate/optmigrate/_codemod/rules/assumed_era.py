import ast
from collections.abc import Collection, Iterator

from optcatalog.api import rows_of
from optcatalog.api.rows import Behaviour
from optcatalog.eras import KERAS22, TF210, Era
from optcatalog.optimizers import CLASSES
from optcatalog.traits import Trait
from optmigrate._codemod.api.needs import needed
from optmigrate._codemod.optimizers.holders import compiled_optimizer
from optmigrate._codemod.optimizers.references import references
from optmigrate._codemod.resolve.signs import cite
from optmigrate._codemod.rule import Caveat, Context, RewriteRule
from optmigrate._codemod.source.calls import named_arguments
from optmigrate._codemod.source.syntax import string
from optmigrate._project.era import Basis


def check(ctx: Context) -> None:
    if ctx.chosen_era.basis is not Basis.ASSUMED or not ctx.chosen_era.can_be_standalone:
        return
    for node, name, given in _optimizers(ctx):
        found = [
            Caveat(f"with --from {other.name}, {text}")
            for other in (KERAS22, TF210)
            if other != ctx.era and name in other.classes
            for text in _differences(name, given, ctx.era, other)
        ]
        if found:
            ctx.report(
                "note", node, f"{ctx.era.spelling} is assumed, and that matters here", *found
            )
    other = TF210 if ctx.era == KERAS22 else KERAS22
    here, there = (needed(ctx.evidence.program, era) for era in (ctx.era, other))
    meanings = {row.name: row.description for row in rows_of(Behaviour, other)}
    found = [
        Caveat(f"with --from {other.name}, for {cite(sign)}: {meanings[name]}")
        for name, sign in there.items()
        if name in meanings and name not in here
    ]
    if found and not ctx.is_silenced(ctx.module.tree):
        ctx.report(
            "note", ctx.module.tree, f"{ctx.era.spelling} is assumed, and that matters here", *found
        )


def _optimizers(ctx: Context) -> Iterator[tuple[ast.AST, str, Collection[str]]]:
    """Each optimizer whose meaning depends on the era, with the settings that it is given."""
    for node, api in references(ctx, "class"):
        call = ctx.module.call_of(node)
        if call and api.era is None and api.name in ctx.era.classes:
            yield node, api.name, named_arguments(call, ctx.era.classes[api.name].positional)
    by_string = {name.lower(): name for name in ctx.era.classes}
    for call in ctx.each(ctx.module.calls("compile")):
        optimizer = compiled_optimizer(ctx.values, call)
        for origin in ctx.values.origins(optimizer) if optimizer else ():
            if name := by_string.get((string(origin) or "").lower()):
                yield origin, name, ()


def _differences(name: str, given: Collection[str], era: Era, other: Era) -> Iterator[str]:
    own = CLASSES[name].defaults
    ours, theirs = ({**own, **one.classes[name].defaults} for one in (era, other))
    named = {"learning_rate" if setting == "lr" else setting for setting in given}
    for setting in own:
        if setting not in named and ours[setting] != theirs[setting]:
            yield f"{name}'s `{setting}` is {theirs[setting]}, not {ours[setting]}"
    if "clipnorm" in given and era.has(Trait.GLOBAL_CLIPNORM) != other.has(Trait.GLOBAL_CLIPNORM):
        scope = "all gradients together" if other.has(Trait.GLOBAL_CLIPNORM) else "each gradient"
        yield f"`clipnorm` is the norm of {scope}"


RULE = RewriteRule(
    "OM910",
    "An assumed era that changes the result",
    """Nothing in the project tells which release it was written for, and the same line meant
    something else in another. This is a note, and does not change the exit status. Name the era
    with `--from`, or with `from` in `[tool.optmigrate]`.""",
    before="""
    import keras

    keras.Sequential().compile("adadelta", "mse")
    """,
    after="""
    import keras

    keras.Sequential().compile(keras.optimizers.Adadelta(1.0), "mse")
    """,
    check=check,
    edits=False,
)
