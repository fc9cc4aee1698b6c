import ast
import textwrap
from pathlib import Path

from optcatalog.api import rows_of
from optcatalog.api.rows import Behaviour
from optcatalog.eras import ERAS, era_named
from optcatalog.traits import Part
from optmigrate._codemod.api.needs import LOGS, Needs, implied, needed, switched_on
from optmigrate._codemod.optimizers.signs.legacy import Legacy
from optmigrate._codemod.optimizers.signs.training import Training
from optmigrate._codemod.resolve.layout import reachable
from optmigrate._codemod.resolve.names import imported_path
from optmigrate._codemod.resolve.signs import Sign, cite
from optmigrate._codemod.rule import Caveat, Context, RewriteRule
from optmigrate._codemod.source.syntax import keyword, start_of, string

_IMPORTS_KERAS = ("keras", "tensorflow", "optcompat", "optmigrate")
_KINDS_OF_ROWS = {
    "old_names": "Keras 2's names are put back",
    "old_members": "Keras 2's methods and attributes are put back",
    "old_arguments": "Keras 2's arguments are translated at run time",
}


def check(ctx: Context) -> None:
    program = ctx.evidence.program
    if not any(sign.kind is Training.KERAS for sign in program) or _calls(ctx, "install"):
        return
    wanted = _wanted(ctx)
    line = next(iter(_calls(ctx, "enable")), None)
    present = {name for name in map(string, line.args if line else ()) if name}
    present.update(needed(ctx.evidence.packages, ctx.era))
    names = sorted(wanted.keys() - present - implied([*wanted, *present]))
    if line:
        _restate_era(ctx, line)
    release = None if line else _need_of_the_release(ctx)
    if not (names or release):
        return
    place = line or _first_use_of_keras(ctx)
    if ctx.suppressions.silences(place or ctx.module.tree, ctx.code):
        return
    arguments = [ctx.editor.quoted(name, ctx.module.tree) for name in names]
    spelling = ctx.era.spelling
    if line:
        start = ctx.module.span(line.args[0])[0] if line.args else ctx.module.span(line.func)[1] + 1
        ctx.editor.replace_span(start, start, "".join(f"{code}, " for code in arguments))
    else:
        _insert(ctx, place, [*arguments, f"era={ctx.editor.quoted(spelling, ctx.module.tree)}"])
    meanings = _KINDS_OF_ROWS | {r.name: r.description for r in rows_of(Behaviour, ctx.era)}
    details = [f"{name}, for {cite(wanted[name])}: {meanings[name]}" for name in names]
    if release:
        details.append(f"{spelling}, for {cite(release)}: its optimizers had their own defaults")
    effect = f"switches on {', '.join(names)}" if names else f"follows {spelling}"
    ctx.report("edit", place or ctx.module.tree, f"`optcompat.enable` {effect}", *details)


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
    if any(sign.kind in kinds for sign in ctx.evidence.packages):
        return None  # The package gets the line.
    return next((sign for sign in ctx.evidence.program if sign.kind in kinds), None)


def _wanted(ctx: Context) -> dict[str, Sign]:
    program = ctx.evidence.program
    wanted = needed(program, ctx.era)
    if ctx.target == "keras":
        wanted.pop("optimizer_names", None)
    # If any program of the project gets Keras 2's logs, OM306 leaves keys such as "val_acc" as they
    # are everywhere. Then each program that reads such a key needs those logs.
    logs = needed(program, ctx.era, (Needs.SIGNS, Needs.PORTED)).get(LOGS)
    if logs and LOGS not in wanted and LOGS in switched_on(ctx.evidence, ctx.era):
        wanted[LOGS] = logs
    return wanted


def _calls(ctx: Context, name: str) -> list[ast.Call]:
    return [c for c in ctx.module.calls(name) if f"optcompat.{name}" in ctx.names.paths(c.func)]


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


def _insert(ctx: Context, place: ast.AST | None, arguments: list[str]) -> None:
    lines = [f"optcompat.enable({', '.join(arguments)})"]
    if len(lines[0]) > 88:
        indent = " " * 4
        filled = textwrap.wrap(f"{', '.join(arguments)},", 88 - len(indent))
        lines = ["optcompat.enable(", *(indent + line for line in filled), ")"]
    ctx.imports.needs.add("optcompat")
    scope = ctx.module.scope_of(place) if place else ctx.module.tree
    imports = [
        alias
        for alias in ctx.module.all(ast.alias)
        if ast.unparse(alias) == "optcompat" and ctx.module.scope_of(alias) is scope
    ]
    for alias in imports:
        ctx.imports.redirect(alias, None)
    if isinstance(place, ast.stmt):
        ctx.imports.insert_before(place, "import optcompat", "\n".join(lines))
    else:
        end = ctx.module.source.segments[-1].end
        text = ctx.module.source.text[:end]
        lead = "\n" if text.strip() and not text.endswith("\n") else ""
        ctx.editor.replace_span(end, end, "\n".join([f"{lead}import optcompat", *lines, ""]))


RULE = RewriteRule(
    "OM305",
    "Behaviours that Keras 3 changed",
    """Some code runs on both releases and does something else on Keras 3: a model frozen after
    `compile` no longer trains, for one. One line at the program's entry switches on just the
    behaviours of Keras 2 that the program shows signs of, in any file that it imports. A program
    without such signs gets no line. An installed package gets it in its `__init__.py`.""",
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
