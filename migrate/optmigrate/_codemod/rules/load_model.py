import ast
from collections.abc import Iterator
from enum import auto

from optcatalog.traits import Trait
from optmigrate._codemod.api.receivers import LAYER, keras_classes
from optmigrate._codemod.optimizers.held_files import need_of_legacy_class, stays_stock
from optmigrate._codemod.optimizers.loaded_models import LOADERS
from optmigrate._codemod.optimizers.saving_calls import suffix_of
from optmigrate._codemod.resolve.signs import Found, Kind, Seen, cite
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.rule import Caveat, Context, RewriteRule
from optmigrate._codemod.source.calls import CallEdit, edit_call
from optmigrate._codemod.source.syntax import argument, has_stars
from optmigrate._saved.names import MODEL_SUFFIXES


class Loaded(Kind):
    LAMBDA = auto()
    OWN_CLASS = auto()
    """The project has a layer or a model of its own."""


def collect(values: Values) -> Found:
    for node, _ in values.names.chains_to("Lambda")[:1]:
        yield Seen(Loaded.LAMBDA, node, "the project has Lambda layers")
    for owner in values.module.all(ast.ClassDef):
        if LAYER in keras_classes(values.names.lineage(owner).external):
            yield Seen(Loaded.OWN_CLASS, owner, f"`{owner.name}`")


def claims(ctx: Context) -> Iterator[ast.AST]:
    for node in _loaders(ctx):
        yield from filter(None, (node, ctx.module.call_of(node)))


def _loaders(ctx: Context) -> Iterator[ast.expr]:
    for node, _ in ctx.names.chains_to("load_model"):
        if ctx.names.in_keras(node) in LOADERS:
            call = ctx.module.call_of(node)
            if not (call and stays_stock(ctx, call)):
                yield node


def check(ctx: Context) -> None:
    _report_missing_classes(ctx)
    for node in ctx.each(_loaders(ctx)):
        call = ctx.module.call_of(node)
        compiled = argument(call, 2, "compile") if call else None
        trains = not compiled or ctx.values.constant(compiled) != (True, False)
        loss = ", and drops the optimizer's state" if trains else ""
        details = [f"Keras 3 refuses many old models{loss}"]
        if call and trains and not has_stars(call):
            sign = need_of_legacy_class(ctx)
            target = "compat" if sign and ctx.target == "auto" else ctx.target
            if target != "auto":
                edit_call(
                    ctx.editor, call, CallEdit(added=[f"target={ctx.editor.quoted(target, call)}"])
                )
            if sign and ctx.target == "auto":
                details.append(f"{cite(sign)}, so the optimizer is loaded as a legacy class")
        if layer := ctx.evidence.find(Loaded.LAMBDA):
            details.append(Caveat(f"{cite(layer)}: loading one may need `allow_code=True`"))
        ctx.move(node, "optmigrate.load_model", *details)


def _report_missing_classes(ctx: Context) -> None:
    """Keras 2 loaded a SavedModel from its traced graphs, without the model's classes."""
    program = ctx.evidence.program if ctx.module.calls("load_model") else ()
    if not program or any(sign.kind is Loaded.OWN_CLASS for sign in program):
        return
    elsewhere = next((s for s in ctx.evidence.project if s.kind is Loaded.OWN_CLASS), None)
    if not elsewhere:
        return
    for call in ctx.module.calls("load_model"):
        path = argument(call, 0, "filepath")
        is_ours = ctx.names.in_keras(call.func) or "optmigrate" in ctx.names.packages(call.func)
        if (
            is_ours
            and path
            and not argument(call, 1, "custom_objects")
            and not ctx.is_silenced(call)
        ):
            ending = suffix_of(ctx.values, path)
            is_a_file = ending.endswith(MODEL_SUFFIXES) or ctx.era.has(Trait.MODELS_ALWAYS_AS_HDF5)
            if ending and not is_a_file:
                message = f"if the folder holds a class such as {cite(elsewhere)}, loading needs it"
                ctx.report("manual", call, message, "Import the file that defines the class.")


RULE = RewriteRule(
    "OM501",
    "`load_model`",
    """Keras 3 cannot open a SavedModel, refuses many old .h5 models, and drops or misplaces the
    optimizer state of the rest. `optmigrate.load_model` takes the same arguments, and reads old and
    new files. A file that the project holds is converted once instead (OM506). A folder is
    loaded from its classes and not from traced graphs, so a program that imports none of the
    project's own is reported.""",
    before="""
    from tensorflow.keras.models import Sequential, load_model

    model = load_model("old.h5")
    """,
    after="""
    from tensorflow.keras.models import Sequential
    from optmigrate import load_model

    model = load_model("old.h5")
    """,
    check=check,
    claims=claims,
    collect=collect,
)
