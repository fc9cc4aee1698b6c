import ast
from collections.abc import Iterator
from functools import cache

from optcatalog.api import paths
from optcatalog.api.releases import interface
from optcatalog.api.rows import NotCovered, Replaced
from optcatalog.eras import EVERY_ERA, Era
from optmigrate._codemod.api.arguments import Translation, translate
from optmigrate._codemod.api.callees import callee_of
from optmigrate._codemod.api.needs import Needs, Shim
from optmigrate._codemod.api.ports import supplied_by_behaviours
from optmigrate._codemod.api.receivers import LAYER, Receiver, receiver_of
from optmigrate._codemod.optimizers.signs.era import EraSign
from optmigrate._codemod.resolve.roles import may_fail
from optmigrate._codemod.resolve.signs import Found, Seen
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.rule import Context, RewriteRule
from optmigrate._codemod.source.calls import CallEdit, edit_call
from optmigrate._codemod.source.syntax import argument, has_stars, is_super, string

Row = Replaced | NotCovered
# Keras 3 still has these. They are private or set on the instance, so its listing lacks them.
_KEPT = ("_layers", "_losses", "_metrics", "_trainable", "_dtype_policy", "history", "states")


@cache
def _names_with_rows() -> set[str]:
    return {name for era in EVERY_ERA for name in paths.members(era)}


def _rows_for(values: Values, node: ast.Attribute, era: Era) -> tuple[list[Row], bool]:
    """The rows that can be about this use of a member, and whether it is sure to be Keras's."""
    rows, receiver = paths.members(era).get(node.attr, []), receiver_of(values, node)
    if receiver.is_foreign or values.stores(node):
        return [], False
    is_common = any(isinstance(row, Replaced) and row.is_common for row in rows)
    is_only_in_keras = not is_common and node.attr not in values.names.layout.members
    owners = {row: interface("keras3").preferred(row.old.rpartition(".")[0]) for row in rows}
    nearest = [row for cls in receiver.classes for row in rows if owners[row] == cls][:1]
    is_its_own = nearest and owners[nearest[0]] == receiver.classes[0]
    if _exists(receiver, node.attr) and not is_its_own:
        return [], False
    if nearest:
        return nearest, receiver.is_sure or is_only_in_keras
    if receiver.classes:  # A model may turn out to be a `Sequential`, and a layer to be a model.
        rows = [r for r in rows if receiver.classes[0] in interface("keras3").bases(owners[r])]
        return rows, len(rows) == 1 and is_only_in_keras
    # Nothing tells what the object is. A new name is still safe if only Keras had the old one.
    rows = [row for row in rows if _can_be(values, node, row)]
    is_safe = (
        len(rows) == 1 and not _is_in_keras3(node.attr) and is_only_in_keras and "_" in node.attr
    )
    return rows, is_safe and _needs_no_class(values, node, rows[0])


def _needs_no_class(values: Values, node: ast.Attribute, row: Row) -> bool:
    if isinstance(row, NotCovered):
        return values.module.call_of(node) is not None
    return row.plain is not None


def _can_be(values: Values, node: ast.Attribute, row: Row) -> bool:
    """Whether a member of an unknown object can be the row's. Names such as `next` are common."""
    owner = interface("keras3").preferred(row.old.rpartition(".")[0])
    if isinstance(row, Replaced) and row.is_attribute:
        return node.attr not in values.names.layout.members or "layers" in values.module.attributes
    if isinstance(row, Replaced) and not values.module.call_of(node):
        return False
    package = paths.canonical(owner)[0].rpartition(".")[0]
    is_common = package in ("keras.models", "keras.layers", "keras.metrics")
    return is_common or any(package in path for _, path in values.names.chains)


def _exists(receiver: Receiver, name: str) -> bool:
    return any(f"{cls}.{name}" in interface("keras3") for cls in receiver.classes[:1])


def _is_in_keras3(name: str) -> bool:
    return name in interface("keras3").member_names


def _uses(values: Values) -> Iterator[ast.Attribute]:
    for name in sorted(values.module.attributes.keys() & _names_with_rows()):
        yield from (n for n in values.module.attributes[name] if type(n.ctx) is ast.Load)


def _can_be_edited(values: Values, node: ast.Attribute, row: Row) -> bool:
    is_used = isinstance(row, NotCovered) or row.is_attribute or values.module.call_of(node)
    return bool(is_used) and not is_super(node.value)


def collect(values: Values) -> Found:
    """The members that have to be put back at run time, since their objects cannot be told."""
    module = values.module
    for node in _uses(values):
        for era in EVERY_ERA:
            rows, is_sure = _rows_for(values, node, era)
            is_edited = is_sure and _can_be_edited(values, node, rows[0])
            if not is_edited and any(isinstance(row, Replaced) for row in rows):
                yield Seen(Needs.SHIM, node, f"`{module.brief(node)}`", Shim("old_members", era))
    for call in module.calls("hasattr", "getattr"):
        name = string(argument(call, 1, "name"))
        for era in EVERY_ERA if name not in values.names.layout.members else ():
            if name in paths.members(era):
                yield Seen(Needs.SHIM, call, f"`{module.brief(call)}`", Shim("old_members", era))


def check(ctx: Context) -> None:
    for node in ctx.each(_uses(ctx.values)):
        rows, is_sure = _rows_for(ctx.values, node, ctx.era)
        if is_sure and _can_be_edited(ctx.values, node, row := rows[0]):
            if isinstance(row, NotCovered):
                ctx.report("manual", node, f"Keras 3 has no `.{node.attr}`", row.way_out)
            else:
                _replace(ctx, node, row)
    for node in ctx.each(_without_a_row(ctx)):
        remedy = "Look up what it did in Keras 2's source, and get that in another way."
        ctx.report("manual", node, f"Keras 3 has no `.{node.attr}` that can be relied on", remedy)


def _replace(ctx: Context, node: ast.Attribute, row: Replaced) -> None:
    call = None if row.is_attribute else ctx.module.call_of(node)
    plain = Translation()
    if row.plain and call:
        new_path = f"{row.old.rpartition('.')[0]}.{row.plain}"
        plain = translate(ctx.values, call, callee_of(row.old, new_path, ctx.era), ctx.era)
    if row.plain and not (plain.problems or plain.at_run_time or (call and has_stars(call))):
        ctx.editor.rename_attribute(node, row.plain)
        if call:
            edit_call(ctx.editor, call, plain.edit)
            ctx.imports.release_all(plain.unused)
        ctx.report("edit", node, f"`.{node.attr}` becomes `.{row.plain}`", *plain.remarks)
        return
    helper, holder = ctx.imports.spell(row.helper, node), ctx.editor.keep(node.value)
    if call:
        edit_call(ctx.editor, call, CallEdit(callee=helper, first=holder))
    else:
        ctx.editor.replace(node, f"{helper}({holder})")
    ctx.report("edit", node, f"`.{node.attr}` becomes `{row.helper}`")


@cache
def _lost(era: Era) -> set[str]:
    """The public members of Keras 2's layers, models and callbacks that Keras 3's may lack."""
    old, new = interface(era.name), interface("keras3")
    classes = ("Sequential", "Model", "layers.Layer", "layers.LSTM", "callbacks.Callback")
    return {
        name
        for cls in classes
        for name in old.members(f"keras.{cls}") - new.members(f"keras.{cls}")
    }


def _without_a_row(ctx: Context) -> Iterator[ast.Attribute]:
    """The uses of members that are gone or private, and that the catalog knows nothing of."""
    known = (
        ctx.names.layout.members,
        supplied_by_behaviours(ctx.era, "attributes"),
        _names_with_rows(),
        _KEPT,
    )
    # Code that was written for Keras 3 may use that release's private members.
    is_ported = ctx.names.imports("optcompat") or ctx.evidence.find(EraSign.NAMED_ERA)
    lost, checks_private = _lost(ctx.era), is_ported or not ctx.on_keras3
    for name, nodes in ctx.module.attributes.items():
        is_private = checks_private and name[0] == "_" and not name.startswith("__")
        if (is_private or name in lost) and not any(name in some for some in known):
            for node in nodes:
                receiver = receiver_of(ctx.values, node)
                is_gone = LAYER in receiver.classes and not _exists(receiver, name)
                if is_gone and not may_fail(ctx.module, node):
                    yield node


RULE = RewriteRule(
    "OM105",
    "Methods and attributes that are gone",
    """A method or attribute that Keras 3's classes lack gets its new name, or becomes a helper from
    optcompat. If it cannot be told what kind of object it is taken from, the code stays, and
    `old_members` on the line of OM305 puts the member back. One that has no port is reported.""",
    before="""
    from tensorflow import keras

    model.fit_generator(batches, 100, epochs=5, workers=1)
    labels = model.predict_classes(x)
    """,
    after="""
    from tensorflow import keras
    from optcompat.legacy.models import predict_classes

    model.fit(batches, steps_per_epoch=100, epochs=5)
    labels = predict_classes(model, x)
    """,
    check=check,
    needs_keras=True,
    collect=collect,
    after_porting=True,
)
