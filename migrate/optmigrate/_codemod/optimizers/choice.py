"""Whether the stock Keras 3 class can stand in for an old optimizer, and if not, why."""

import ast
from collections.abc import Mapping
from typing import Any

from optcatalog.equivalence import Difference, Use, closest_stock, stock_differences
from optcatalog.eras import TF210, Era, Family
from optcatalog.optimizers import CLASSES
from optmigrate._codemod.optimizers.rates import Rate, rate_kinds
from optmigrate._codemod.optimizers.reuse import Reuse, Usage
from optmigrate._codemod.optimizers.signs.legacy import ONLY_SINCE_2_11, Legacy
from optmigrate._codemod.optimizers.signs.sparse import Gradients
from optmigrate._codemod.optimizers.signs.training import Training
from optmigrate._codemod.resolve.signs import Sign, cite
from optmigrate._codemod.rule import Context
from optmigrate._codemod.source.syntax import start_of

_OF_SPARSE = (Difference.SPARSE_ROWS, Difference.REPEATED_ROWS, Difference.SPARSE_CLIP)
ASKED_FOR = "--target compat asks for it"
EXACT = "stock Keras 3 makes the same updates, and nothing in the project needs the legacy class"


def reasons(
    ctx: Context, name: str, era: Era, given: Mapping[str, ast.expr], at: ast.AST | None
) -> list[str]:
    """`given` holds the arguments that take effect, under OptimizerV2's names. `at` is the call of
    the class, or the string that names it."""
    call, site = at if isinstance(at, ast.Call) else None, start_of(at) if at else None
    sparse = ctx.evidence.find(Gradients.SPARSE, site)
    has_run = ctx.proof and ctx.proof.stock_optimizers
    if has_run and ctx.proof and not ctx.proof.has_sparse_gradients:
        sparse = None
    settings = worst_case(ctx, name, era, given)
    found = _maths(ctx, name, era, settings, sparse)
    if not found and _would_be_misread(ctx, name, era, settings, sparse):
        found.append("a later run of `rewrite` would take the stock class for unported code")
    if era.family is not Family.NEW and (option := ctx.evidence.find(Legacy.NEW_OPTION_SET, site)):
        found.append(cite(option))
    return found + _arguments(ctx, given, call) + ([] if has_run else _uses(ctx, call))


def _would_be_misread(
    ctx: Context, name: str, era: Era, settings: Mapping[str, Any], sparse: Sign | None
) -> bool:
    """Whether a later run would take the stock class for an old one that was never migrated."""
    if ctx.era.standalone and not era.standalone:
        return True
    shows_its_era = era.family is Family.NEW and (
        (ctx.era == era and ctx.era_survives_edits) or settings.keys() & ONLY_SINCE_2_11
    )
    # The rewritten call loses the settings that the stock class lacks, such as `decay=`, so a
    # second run of `rewrite` judges the call without them.
    left = closest_stock(name, era.family, settings).dropped
    kept = {setting: value for setting, value in settings.items() if setting not in left}
    return name in CLASSES and not shows_its_era and bool(_maths(ctx, name, TF210, kept, sparse))


def may_be_an_int(ctx: Context, setting: str, node: ast.expr) -> bool:
    """Whether the value can be a number that is not a Python float, which Keras 3 refuses."""
    kinds = rate_kinds(ctx.values, node)
    elsewhere = setting in ctx.evidence.subjects(Training.NOT_FLOAT)
    return Rate.NUMBER in kinds or (Rate.UNKNOWN in kinds and elsewhere)


def worst_case(ctx: Context, name: str, era: Era, given: Mapping[str, ast.expr]) -> dict[str, Any]:
    """Each setting's value or, where only running would tell, one at which Keras 3 differs."""
    unknown = {"momentum": 0.0 if name == "RMSprop" else 0.9, "initial_accumulator_value": 0.0}
    settings: dict[str, Any] = dict(era.classes[name].defaults)
    for setting, node in given.items():
        known, value = ctx.values.constant(node)
        usable = known and (value is None or isinstance(value, int | float))
        settings[setting] = value if usable else unknown.get(setting, 0.5)
    return {setting: value for setting, value in settings.items() if value is not None}


def _maths(
    ctx: Context, name: str, era: Era, settings: Mapping[str, Any], sparse: Sign | None
) -> list[str]:
    strategy = ctx.evidence.find(Training.STRATEGY)
    causes = {**dict.fromkeys(_OF_SPARSE, sparse), Difference.CLIP_PER_REPLICA: strategy}
    use = Use(sparse=bool(sparse), replicas=bool(strategy))
    return [
        f"{cite(cause)}, and {found.text()}" if (cause := causes.get(found)) else found.text()
        for found in stock_differences(name, era.family, settings, use)
    ]


def _arguments(ctx: Context, given: Mapping[str, ast.expr], call: ast.Call | None) -> list[str]:
    found = []
    for setting, node in given.items():
        if setting != "name" and Rate.LIVE in rate_kinds(ctx.values, node):
            found.append(
                f"`{setting}` is a variable, a function or a schedule of the project's own, "
                "which Keras 3 refuses or calls with an integer step"
            )
    epsilon = ctx.values.origins(given["epsilon"]) if "epsilon" in given else []
    if any(isinstance(origin, ast.Constant) and origin.value is None for origin in epsilon):
        found.append("`epsilon` can be None, which Keras 3 does not take")
    if found or call is None:
        return found

    kinds = rate_kinds(ctx.values, given["learning_rate"]) if "learning_rate" in given else set()
    unknown = Rate.UNKNOWN in kinds
    if unknown and (live := ctx.evidence.find(Training.LIVE_RATE)):
        return [f"{cite(live)}, and Keras 3 refuses variables and passes schedules an integer step"]
    scheduled = Rate.SCHEDULE in kinds or (unknown and ctx.evidence.find(Training.SCHEDULE))
    if scheduled and may_be_an_int(ctx, "learning_rate", given["learning_rate"]):
        return ["the rate can be a schedule or an int, and Keras 3 refuses an int"]
    used = ctx.evidence.find(Legacy.RATE_USED, start_of(call))
    if "decay" in given:
        used = (
            used or ctx.evidence.find(Training.RATE_CALLBACK) or ctx.evidence.find(Training.RESTORE)
        )
        if scheduled:
            return ["`decay` may act on top of a schedule"]
        if used:
            return [f"{cite(used)}, so a schedule cannot stand in for `decay`"]
    elif scheduled and used:
        return [f"{cite(used)}, and in Keras 3 that gives a schedule's value, not the schedule"]
    return []


def _uses(ctx: Context, call: ast.Call | None) -> list[str]:
    signs = [ctx.evidence.find(Legacy.API, start_of(call) if call else None)]
    usage = Reuse(ctx.values).usage(call) if call else Usage()
    if usage.escapes:
        signs.append(ctx.evidence.find(Legacy.REUSED))
    if usage.steps or (usage.escapes and ctx.evidence.find(Training.OWN_STEP)):
        signs.append(ctx.evidence.find(Training.UNFREEZING))
    found = [cite(sign) for sign in signs if sign]
    if usage.doubt:
        node, text = usage.doubt
        found.append(f"{text} (line {ctx.module.place_of(node)[1]})")
    return found
