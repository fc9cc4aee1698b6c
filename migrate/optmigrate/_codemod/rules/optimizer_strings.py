import ast
from collections.abc import Iterable, Iterator

from optcatalog.eras import EVERY_ERA, TF215
from optcatalog.optimizers import CLIPPING
from optcatalog.traits import Trait
from optmigrate._codemod.api.needs import Needs, Shim
from optmigrate._codemod.optimizers.construction import Construction, differences_from_era
from optmigrate._codemod.optimizers.holders import (
    compiled_optimizer,
    is_compile,
    makes_optimizer,
    uses_default_optimizer,
)
from optmigrate._codemod.optimizers.references import (
    Reference,
    all_references,
    era_of,
    references,
    successor,
)
from optmigrate._codemod.optimizers.signs.sparse import Gradients
from optmigrate._codemod.optimizers.signs.training import Training
from optmigrate._codemod.optimizers.spellings import CLASS_NAMES
from optmigrate._codemod.resolve.signs import Found, Seen
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.rule import Caveat, Context, RewriteRule
from optmigrate._codemod.source.calls import CallEdit, edit_call
from optmigrate._codemod.source.syntax import has_stars, keyword, last_name, string


def check(ctx: Context) -> None:
    for reference in references(ctx, "lookup"):
        _move_lookup_function(ctx, reference)
        if reference.api.name == "get":
            _note_release(ctx, reference.node)
    for reference in references(ctx, "class"):
        if not ctx.module.call_of(reference.node):
            _note_release(ctx, reference.node)
    for call in ctx.each(ctx.module.calls("compile")):
        node = compiled_optimizer(ctx.values, call)
        if node is None and uses_default_optimizer(ctx.values, call):
            if code := _construct(ctx, call, "RMSprop", "the default optimizer"):
                edit_call(ctx.editor, call, CallEdit(added=[f"optimizer={code}"]))
        elif node is None:
            if has_stars(call) and is_compile(ctx.values, call):
                _note_release(ctx, call)
        elif name := _class_named(ctx, node):
            if code := _construct(ctx, node, name, f"`{ctx.module.brief(node)}`"):
                ctx.editor.replace(node, code)
        else:
            _wrap_in_get(ctx, node, _why_looked_up(ctx, ctx.values.origins(node)))


def _note_release(ctx: Context, node: ast.AST) -> None:
    """With `--target keras`, a release's own defaults can stand only in a constructor's call."""
    if caveats := differences_from_era(ctx, ctx.era):
        ctx.report("note", node, "the optimizer is made at run time", *caveats)


def _class_named(ctx: Context, node: ast.AST | None) -> str | None:
    name = CLASS_NAMES.get((string(node) or "").lower())
    return name if name in ctx.era.classes else None


def _construct(ctx: Context, at: ast.AST, name: str, what: str) -> str | None:
    """The code to put in a name's place, unless the name can stay."""
    new = Construction(ctx, name, ctx.era, at if string(at) else None)
    path = new.plan()
    if new.is_stock and not new.edit:
        ctx.report("note", at, f"{what} stays `{path}`", *new.why, *new.remarks)
        return None
    ctx.report("edit", at, f"{what} becomes `{path}`", *new.why, *new.remarks)
    return f"{ctx.imports.spell(path, at)}({', '.join(new.edit.added)})"


def _difference(ctx: Context, names: set[str]) -> str | None:
    for name in sorted(names & ctx.era.classes.keys()):
        if reasons := Construction(ctx, name, ctx.era).reasons:
            return f"it can be {name}: {reasons[0]}"
        if ctx.era.classes[name].defaults or ctx.target == "compat":
            return f"it can be {name}, with the defaults of {ctx.era.title}"
    return None


def _why_looked_up(ctx: Context, origins: Iterable[ast.AST]) -> str | None:
    """Why a value that may be a name or a config cannot be left to `compile`."""
    names: set[str] = set()
    for origin in origins:
        if _is_an_instance(ctx.values, origin):
            continue
        if name := _class_named(ctx, origin):
            names.add(name)
        elif "class_name" in dict(ctx.values.entries(origin) or ()):
            return "Keras 3 would refuse or drop some keys of an old config"
        elif (
            ctx.values.is_settings(origin) or isinstance(origin, ast.Subscript) or _is_read(origin)
        ):
            names.update(ctx.era.classes)
        elif not isinstance(origin, ast.Constant):
            names.update(map(str, ctx.evidence.subjects(Training.NAME)))
    return _difference(ctx, names)


def _wrap_in_get(ctx: Context, node: ast.expr, why: str | None) -> None:
    if why is None:
        return
    _note_release(ctx, node)
    code = ctx.module.brief(node)
    if ctx.target == "keras":
        ctx.report("note", node, f"`{code}` is left to Keras 3", Caveat(f"will differ: {why}"))
        return
    getter = f"{ctx.era.home}.get"
    get = ctx.imports.spell(getter, node)
    ctx.editor.replace(node, f"{get}({ctx.editor.keep(node)})")
    ctx.report("edit", node, f"the optimizer in `{code}` is looked up by `{getter}`", why)


def collect(values: Values) -> Found:
    yield from _named_in_options(values)
    for node in _made_at_run_time(values):
        yield Seen(Needs.RELEASE, node, f"`{values.module.brief(node)}`")


def _made_at_run_time(values: Values) -> Iterator[ast.AST]:
    """The places that may get a class of the era's own namespace, such as `optcompat.keras22`."""
    for node, api in all_references(values):
        call = values.module.call_of(node)
        if api.kind != "class" or call is None or has_stars(call):
            yield node
        else:
            limits = (item.value for item in call.keywords if item.arg in CLIPPING)
            yield from (limit for limit in limits if not values.constant(limit)[0])
    for call in values.module.calls("compile"):
        given = compiled_optimizer(values, call)
        if given and not string(given):
            origins = values.origins(given)
            yield from (given for origin in origins if not _is_an_instance(values, origin))


def _named_in_options(values: Values) -> Found:
    """`model.compile(**options)`. The dict may serve other models, so the name in it stays."""
    for call in values.module.calls("compile"):
        starred = [item.value for item in call.keywords if item.arg is None]
        forwards = isinstance(getattr(call.func, "value", None), ast.Call)  # `super().compile`
        if call.args or keyword(call, "optimizer") or forwards or not is_compile(values, call):
            continue
        for options in (origin for node in starred for origin in values.origins(node)):
            entries: dict[str | None, ast.AST] = dict(values.entries(options) or ())
            entries = entries or {None: options}
            value = entries.get("optimizer") or entries.get(None) or ast.Constant("rmsprop")
            for origin in values.origins(value):
                name = (string(origin) or "").lower()
                if name != "sgd" and not _is_an_instance(values, origin):
                    condition = (Gradients.SPARSE, None) if name == "adam" else None
                    for era in EVERY_ERA:
                        for shim in (
                            Shim("optimizer_names", era, condition),
                            Shim("optimizer_names", era, trait=Trait.SMALL_EPSILON),
                        ):
                            yield Seen(Needs.SHIM, call, "`**` may name the optimizer", shim)


def _is_an_instance(values: Values, origin: ast.AST) -> bool:
    if isinstance(origin, ast.Call):
        return makes_optimizer(values, origin) or last_name(origin.func)[:1].isupper()
    if isinstance(origin, ast.List | ast.Tuple):  # For a `compile` of the project's own.
        return True
    of_a_model = isinstance(origin, ast.Attribute) and last_name(origin.value) != "self"
    return of_a_model and last_name(origin) == "optimizer" and not values.is_settings(origin)


def _is_read(origin: ast.AST) -> bool:
    """Whether the value comes from outside the program, and can therefore be any name."""
    readers = ("get", "getenv", "input", "load", "loads", "safe_load", "lower", "strip", "str")
    return isinstance(origin, ast.Call) and last_name(origin.func) in readers


def _move_lookup_function(ctx: Context, reference: Reference) -> None:
    api = reference.api
    if ctx.target == "keras" or (api.name == "serialize" and era_of(ctx, api) == TF215):
        if not api.alive:
            ctx.move(reference.node, f"keras.optimizers.{api.name}")
        elif api.name != "serialize":
            ctx.report(
                "note",
                reference.node,
                f"`{api.name}` is left to Keras 3",
                Caveat("will differ: it gives the stock classes, and refuses `lr` in a config"),
            )
        return
    ctx.move(
        reference.node,
        successor(ctx, reference.api),
        "names and configs keep the meaning that they had",
    )


RULE = RewriteRule(
    "OM202",
    "Optimizers named by a string or a config",
    """`"rmsprop"`, which is also the default of `compile`, now means a class with other maths, and
    Keras 3 cannot read an old config. A literal name gets the same choice as a constructor call. A
    name or config that is known only at run time goes through `optcompat.get`.""",
    before="""
    from tensorflow import keras

    first.compile(optimizer="rmsprop", loss="mse")
    second.compile(optimizer=args.optimizer, loss="mse")
    """,
    after="""
    from tensorflow import keras
    import optcompat

    first.compile(optimizer=optcompat.RMSprop(), loss="mse")
    second.compile(optimizer=optcompat.get(args.optimizer), loss="mse")
    """,
    check=check,
    needs_keras=True,
    collect=collect,
)
