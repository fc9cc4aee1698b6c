import ast
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from optcatalog.api import rows_of
from optcatalog.api.paths import preferred
from optcatalog.api.rows import Arguments
from optcatalog.eras import EVERY_ERA, KERAS22, TF210, Era
from optmigrate._codemod.api.arguments import Translation, is_unchanged, translate
from optmigrate._codemod.api.callees import Callee, callee_of, callees, keras_calls
from optmigrate._codemod.api.needs import Needs, Shim
from optmigrate._codemod.api.ports import port
from optmigrate._codemod.api.receivers import Receiver, keras_classes, receiver_of
from optmigrate._codemod.resolve.roles import role_of
from optmigrate._codemod.resolve.roots import below_keras
from optmigrate._codemod.resolve.signs import Found, Kind, Seen
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.rule import Context, RewriteRule
from optmigrate._codemod.source.calls import edit_call
from optmigrate._codemod.source.syntax import has_stars, last_name, start_of


def check(ctx: Context) -> None:
    for call in ctx.each(keras_calls(ctx.values)):
        if call in ctx.claimed:
            continue
        result = _translation(ctx.values, call, callees(ctx.values, call, ctx.era), ctx.era)
        if result is None:
            continue
        for problem, way_out in result.problems:
            ctx.report("manual", call, problem, way_out)
        # Code on Keras 3 has the new order and defaults, but an old keyword may be left in it.
        edited = {*result.edit.keywords, *result.edit.dropped}
        is_old = not ctx.on_keras3 or any(item.value in edited for item in call.keywords)
        if result.edit and is_old and not result.at_run_time:
            edit_call(ctx.editor, call, result.edit)
            ctx.imports.release_all(result.unused)
            message = f"`{ctx.module.brief(call.func)}` gets Keras 3's arguments"
            ctx.report("edit", call, message, *result.remarks)


def _translation(
    values: Values, call: ast.Call, found: Sequence[Callee], era: Era
) -> Translation | None:
    """If the call can be of several things that need different edits, none is made."""
    if all(is_unchanged(call, callee) for callee in found):
        return None
    first, *others = [translate(values, call, callee, era) for callee in found]
    if any(other != first for other in others):
        return Translation(at_run_time="it can call several things, with different arguments")
    return first


@cache
def _every_old_keyword() -> set[str]:
    return {name for row in rows_of(Arguments) for name in row.old_keywords}


@cache
def _respelled() -> set[str]:
    return {name for row in rows_of(Arguments) for name in row.values} - {"name", "trainable"}


@cache
def _rows_by_name() -> dict[str, list[Arguments]]:
    found = defaultdict(list)
    for row in rows_of(Arguments):
        found[row.path.rpartition(".")[2]].append(row)
    return found


def collect(values: Values) -> Found:
    """The calls whose arguments can be translated only at run time."""
    module, old = values.module, _every_old_keyword()
    undecided = list(EVERY_ERA)  # One call that needs the shim settles it for the file.
    for call in sorted(keras_calls(values), key=start_of):
        given = {item.arg for item in call.keywords}
        is_suspect = (
            has_stars(call) or given & old or given & _respelled() or _may_need_code(values, call)
        )
        if (
            undecided
            and is_suspect
            and any(
                callees(values, call, era) or _unseen_rows(values, call, era)
                for era in (TF210, KERAS22)
            )
        ):
            for era in list(undecided):
                shims = list(_shims(values, call, era))
                yield from shims
                if any(seen.subject == Shim("old_arguments", era) for seen in shims):
                    undecided.remove(era)
    for node, path in values.names.chains:
        if below_keras(path) and not module.call_of(node):
            yield from _passed_on(values, node, path)
    for name in old & module.keywords.keys():
        for item in module.keywords[name]:
            if _travels(values, item):
                yield Seen(Needs.KEYWORD, item, subject=name)
    for name in old & module.strings.keys():
        yield Seen(Needs.KEYWORD, module.strings[name][0], subject=name)


def _may_need_code(values: Values, call: ast.Call) -> bool:
    paths = values.names.paths(call.func)
    names = {last_name(call.func), *(preferred(path).rpartition(".")[2] for path in paths)}
    rows = (row for name in names for row in _rows_by_name().get(name, ()))
    return len(paths) > 1 or any(
        row.as_tuple or (row.for_helper and call.args) or (row.positional and len(call.args) > 2)
        for row in rows
    )


def _shims(values: Values, call: ast.Call, era: Era) -> Found:
    shim, given = Shim("old_arguments", era), {item.arg for item in call.keywords}
    found = callees(values, call, era)
    if (result := _translation(values, call, found, era)) and result.at_run_time:
        yield Seen(Needs.SHIM, call, result.at_run_time, shim)
    unseen = _unseen_rows(values, call, era) if not found else []
    for row in unseen:
        reordered = row.positional and len(call.args) > 2 and not values.names.local(call.func)
        if reordered or given & row.old_keywords - values.names.parameters_near(call.func):
            yield Seen(Needs.SHIM, call, f"`{values.module.brief(call.func)}` may be Keras's", shim)
    # What a constructor hands to its base is looked at where that constructor is called.
    if None in given and last_name(call.func) != "__init__":
        rows = [*unseen, *(row for callee in found for row in callee.rows)]
        for name in {name for row in rows for name in row.old_keywords}:
            yield Seen(
                Needs.SHIM,
                call,
                f"`**` may hold `{name}`",
                shim._replace(only_with=(Needs.KEYWORD, name)),
            )


def _unseen_rows(values: Values, call: ast.Call, era: Era) -> Sequence[Arguments]:
    """The rows that the call may come to, by way of the project's class or an unknown object."""
    function = call.func
    if classes := keras_classes(values.names.lineage(function).external):
        return callee_of(classes[0], classes[0], era).rows if values.names.local(function) else ()
    if isinstance(function, ast.Attribute) and receiver_of(values, function) == Receiver():
        return [row for row in _rows_by_name().get(function.attr, ()) if era in row.eras]
    return ()


def _passed_on(values: Values, node: ast.expr, path: str) -> Found:
    """A class that is handed to other code, or put in a table, is called where it is not seen."""
    is_alias = isinstance(values.module.parents[node], ast.Assign) and isinstance(
        getattr(values.module.parents[node], "targets", [node])[0], ast.Name
    )
    if is_alias or not _for_unseen_calls(path) or role_of(values.module, node) != "value":
        return
    text = f"`{values.module.brief(node)}` is called elsewhere"
    yield from (Seen(Needs.SHIM, node, text, shim) for shim in _for_unseen_calls(path))


@cache
def _for_unseen_calls(path: str) -> list[Shim]:
    return [
        Shim("old_arguments", era, condition)
        for era in EVERY_ERA
        if (new := port(path, era)).new and not new.row
        for row in callee_of(new.new, new.new, era).rows
        for condition in ([None] if row.defaults else _conditions(row))
    ]


def _conditions(row: Arguments) -> list[tuple[Kind, str]]:
    return [(Needs.KEYWORD, name) for name in sorted(row.old_keywords)]


def _travels(values: Values, item: ast.keyword) -> bool:
    """Whether the keyword goes into a dict or into `**kwargs`, as far as can be told."""
    call = values.module.parents[item]
    if not isinstance(call, ast.Call) or values.names.packages(call.func) - {"functools"}:
        return False
    if isinstance(call.func, ast.Attribute) and receiver_of(values, call.func).classes:
        return False
    return item.arg not in values.names.parameters_near(call.func)


RULE = RewriteRule(
    "OM104",
    "Arguments that have changed",
    """Every call of Keras is checked against Keras 3's signature. Keywords are renamed, arguments
    whose position has changed are named, old defaults are written out, and what had no effect is
    removed. A keyword that is gone and did matter is reported. Where the arguments cannot be seen
    or need code, they are translated at run time, by `old_arguments` on the line of OM305.""",
    before="""
    from tensorflow.keras import layers

    model.add(layers.LeakyReLU(alpha=0.2))
    model.compile("sgd", "mse", ["mae"])
    """,
    after="""
    from tensorflow.keras import layers

    model.add(layers.LeakyReLU(negative_slope=0.2))
    model.compile("sgd", "mse", metrics=["mae"])
    """,
    check=check,
    needs_keras=True,
    collect=collect,
    after_porting=True,
)
