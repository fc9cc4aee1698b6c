import ast
import os
from pathlib import Path

from optcatalog.api import rows_of
from optcatalog.api.rows import Behaviour
from optcatalog.eras import ERAS, era_named
from optcatalog.traits import Part
from optmigrate._codemod.api.needs import EVERYTHING, Needs, implied
from optmigrate._codemod.optimizers.signs.legacy import Legacy
from optmigrate._codemod.optimizers.signs.training import Training
from optmigrate._codemod.resolve.layout import reachable
from optmigrate._codemod.resolve.names import imported_path
from optmigrate._codemod.resolve.signs import Sign, cite
from optmigrate._codemod.rule import Caveat, Context, RewriteRule
from optmigrate._codemod.source.syntax import keyword, start_of, string
from optmigrate._codemod.switches import MODULE, code_of
from optmigrate._project.files import is_notebook

_IMPORTS_KERAS = ("keras", "tensorflow", "optcompat", "optmigrate")
_OUR_IMPORTS = {"import optcompat", "import optmigrate"}
_KINDS_OF_ROWS = {
    EVERYTHING: "the code that runs cannot be seen, so all of Keras 2 is put back",
    "old_names": "Keras 2's names are put back",
    "old_members": "Keras 2's methods and attributes are put back",
    "old_arguments": "Keras 2's arguments are translated at run time",
}


def check(ctx: Context) -> None:
    switch = ctx.switches.of(ctx.names.path)
    if _calls(ctx, "install") or MODULE in ctx.module.source.text:
        return
    line = next(iter(_calls(ctx, "enable")), None)
    present = {name for name in map(string, line.args if line else ()) if name}
    names = sorted(switch.names.keys() - present - implied([*switch.names, *present]))
    names = [EVERYTHING] if EVERYTHING in names else names
    if line:
        _restate_era(ctx, line)
    release = None if line else _need_of_the_release(ctx)
    if not (names or release):
        return
    place = line or _first_use_of_keras(ctx)
    if ctx.suppressions.silences(place or ctx.module.tree, ctx.code):
        return
    code = code_of(set(names), ctx.era, ctx.editor.quoted("", ctx.module.tree)[0])
    if line and names != [EVERYTHING]:
        start = ctx.module.span(line.args[0])[0] if line.args else ctx.module.span(line.func)[1] + 1
        listed = (ctx.editor.quoted(name, ctx.module.tree) for name in names)
        ctx.editor.replace_span(start, start, "".join(f"{name}, " for name in listed))
    elif line:
        _insert(ctx, ctx.module.enclosing(line, ast.stmt), code)
    else:
        _insert(ctx, place, _import_of(ctx, switch.file) if switch.file else code)
    meanings = _KINDS_OF_ROWS | {r.name: r.description for r in rows_of(Behaviour, ctx.era)}
    details = [
        f"{name}, for {cite(sign)}: {meanings[name]}"
        for name in names
        if (sign := switch.names[name])
    ]
    if release:
        details.append(
            f"{ctx.era.spelling}, for {cite(release)}: its optimizers had their own defaults"
        )
    effect = f"switches on {', '.join(names)}" if names else f"follows {ctx.era.spelling}"
    ctx.report("edit", place or ctx.module.tree, f"a line {effect}", *details)


def _import_of(ctx: Context, file: Path) -> list[str]:
    """A script can import only what lies beside it."""
    here = ctx.names.path
    if here.parent == file.parent and here.name == "__init__.py":
        return [f"from . import {MODULE}  # noqa: F401"]
    if here.parent == file.parent and not (here.parent / "__init__.py").exists():
        return [f"import {MODULE}  # noqa: F401"]
    way = ctx.editor.quoted(Path(os.path.relpath(file, here.parent)).as_posix(), ctx.module.tree)
    path = way if is_notebook(here) else f"os.path.join(os.path.dirname(__file__), {way})"
    return [*(["import os"] if path != way else []), "import runpy", f"runpy.run_path({path})"]


def _restate_era(ctx: Context, line: ast.Call) -> None:
    stated, spelling = keyword(line, "era"), ctx.era.spelling
    try:
        earlier = era_named(string(stated) or "").spelling
    except ValueError:
        return
    if stated and earlier != spelling and not ctx.is_silenced(stated):
        ctx.editor.replace(stated, ctx.editor.quoted(spelling, stated))
        caveat = f"edits that were made for {earlier} stay; start from the old code to redo them"
        ctx.report("edit", stated, f"the era becomes {spelling}", Caveat(caveat))


def _need_of_the_release(ctx: Context) -> Sign | None:
    """A sign that optimizers must be told the release, even if no behaviour is wanted."""
    own_traits = ctx.era.traits ^ ERAS[ctx.era.name].traits
    if ctx.target == "keras" or not any(trait.part is Part.OPTIMIZER for trait in own_traits):
        return None
    kinds = (Needs.RELEASE, Legacy.GRAPH_STEP)
    return next((sign for sign in ctx.evidence.program if sign.kind in kinds), None)


def _calls(ctx: Context, name: str) -> list[ast.Call]:
    return [
        c
        for c in ctx.module.calls(name)
        if ctx.names.packages(c.func) & {"optcompat", "optmigrate"}
    ]


def _first_use_of_keras(ctx: Context) -> ast.stmt | None:
    """The line goes here: before Keras is imported, but after code that sets its environment."""
    module, layout = ctx.module, ctx.names.layout
    users = {sign.path for sign in ctx.evidence.program if sign.kind is Training.KERAS}

    def leads_to_keras(file: Path) -> bool:
        return file in users or not users.isdisjoint(reachable([file], layout.imported))

    statements = []
    for alias in sorted(module.all(ast.alias), key=start_of):
        written = (imported_path(module, alias), alias.name)
        files = (layout.file_of(ctx.names.path, path) for path in written)
        is_keras = any(path.startswith(_IMPORTS_KERAS) for path in ctx.names.paths(alias))
        if is_keras or any(map(leads_to_keras, filter(None, files))):
            statements.append([n for n in module.above(alias) if isinstance(n, ast.stmt)])
    # The innermost block that holds all those imports, such as the body of `main`.
    for statement in statements[0] if statements else ():
        block = module.block_of(statement)
        is_optional = isinstance(module.parents[statement], ast.Try | ast.ExceptHandler)
        holds_all = all(any(module.block_of(s) is block for s in path) for path in statements)
        if holds_all and not is_optional:
            return statement
    # Keras comes in by some way that cannot be seen, so any code may be the first to need it.
    is_heading = (ast.Import, ast.ImportFrom, ast.Constant)
    body = module.tree.body
    return next((s for s in body if not isinstance(getattr(s, "value", s), is_heading)), None)


def _insert(ctx: Context, place: ast.AST | None, code: list[str]) -> None:
    ctx.imports.needs.add("optmigrate" if "import optmigrate" in code else "optcompat")
    scope = ctx.module.scope_of(place) if place else ctx.module.tree
    imports = [
        alias
        for alias in ctx.module.all(ast.alias)
        if f"import {ast.unparse(alias)}" in set(code) & _OUR_IMPORTS
        and ctx.module.scope_of(alias) is scope
    ]
    for alias in imports:
        ctx.imports.redirect(alias, None)
    if isinstance(place, ast.stmt):
        ctx.imports.insert_before(place, *code)
    else:
        end = ctx.module.source.segments[-1].end
        text = ctx.module.source.text[:end]
        lead = "\n" if text.strip() and not text.endswith("\n") else ""
        ctx.editor.replace_span(end, end, lead + "\n".join([*code, ""]))


RULE = RewriteRule(
    "OM305",
    "Behaviours that Keras 3 changed",
    """Some code runs on both releases and does something else on Keras 3: a model frozen after
    `compile` no longer trains, for one. One line at the program's entry switches on each
    behaviour of Keras 2 whose names occur anywhere in the project. Several entries share it, in the
    file `keras2_behaviours.py`. An installed package gets it in its `__init__.py`. Where the code
    that runs cannot be seen, `optmigrate.install` switches everything on.""",
    before="""
    from tensorflow import keras

    tuned = [v for v in model.trainable_variables if v.name.endswith("/kernel:0")]
    """,
    after="""
    import optcompat
    optcompat.enable("variable_names", era="tf2.10")
    from tensorflow import keras

    tuned = [v for v in model.trainable_variables if v.name.endswith("/kernel:0")]
    """,
    check=check,
)
