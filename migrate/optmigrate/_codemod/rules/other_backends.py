import ast
from collections.abc import Iterator

from optcatalog.api.releases import interface
from optcatalog.portable_ops import BACKEND_OPS, DTYPES, LAST_AXIS_BY_DEFAULT, MODULES, OPS, Op
from optmigrate._codemod.resolve.layout import reachable
from optmigrate._codemod.resolve.roots import below_keras
from optmigrate._codemod.rule import Context, RewriteRule
from optmigrate._codemod.rules import backend_functions
from optmigrate._codemod.source.calls import CallEdit, edit_call
from optmigrate._codemod.source.syntax import has_stars, last_name

_TAKE_A_FUNCTION = ("map", "filter", "flat_map", "interleave", "from_generator")
_ON_ANY_BACKEND = ("data", "io", "strings", "__version__", "config", "random.set_seed")
"""The parts of TensorFlow that feed a model, and do not compute in it."""


def _tied(ctx: Context) -> Iterator[tuple[ast.expr, str]]:
    """The uses of TensorFlow in a model, and of the backend's functions that are written on it."""
    if not ctx.proof or ctx.proof.backend == "tensorflow":
        return
    feeding, plain = _in_pipelines(ctx), set(backend_functions.ports(ctx.values))
    for node, path in ctx.names.chains:
        rest = below_keras(path)
        is_backends = (rest or "").startswith("backend.") and node not in plain
        is_tied = path.startswith("tensorflow.") if rest is None else is_backends
        is_in_keras3 = f"keras.{rest}" in interface("keras3")
        if is_tied and not (is_in_keras3 or node in feeding or ctx.is_silenced(node)):
            yield node, path


def _op_for(ctx: Context, node: ast.expr, path: str) -> Op | None:
    module, _, name = path.rpartition(".")
    call = ctx.module.call_of(node)
    op = (OPS if module in MODULES else BACKEND_OPS if below_keras(path) else {}).get(name)
    if not (call and op) or has_stars(call) or len(call.args) > op.positional:
        return None
    has_no_axis = len(call.args) == 1 and not call.keywords
    if (name == "where" and len(call.args) < op.positional) or (
        name == "l2_normalize" and has_no_axis
    ):
        return None
    return op if all(item.arg in op.keywords for item in call.keywords) else None


def claims(ctx: Context) -> Iterator[ast.AST]:
    for node, path in _tied(ctx):
        yield from (node, ctx.module.parents[node]) if _op_for(ctx, node, path) else ()


def check(ctx: Context) -> None:
    for node, path in _tied(ctx):
        rest = path.removeprefix("tensorflow.")
        if op := _op_for(ctx, node, path):
            _move(ctx, node, path, op)
        elif not (rest.startswith(_ON_ANY_BACKEND) or rest in DTYPES):
            ctx.report("note", node, f"`{ctx.module.brief(node)}` is TensorFlow's alone")


def _move(ctx: Context, node: ast.expr, path: str, op: Op) -> None:
    call, name = ctx.module.call_of(node), path.rpartition(".")[2]
    assert call
    edit = CallEdit()
    for item in call.keywords:
        if item.arg and op.keywords[item.arg] != item.arg:
            edit.keywords[item.value] = op.keywords[item.arg]
    if (
        below_keras(path)
        and name in LAST_AXIS_BY_DEFAULT
        and len(call.args) + len(call.keywords) == 1
    ):
        edit.added.append("axis=-1")
    if below_keras(path) and name == "sqrt":  # The backend's took a negative number for 0.
        edit.templates[call.args[0]] = ctx.imports.spell("keras.ops.relu", call) + "({})"
    edit_call(ctx.editor, call, edit)
    ctx.move(node, f"keras.ops.{op.name}")
    for given in (*call.args, *(item.value for item in call.keywords)):
        if last_name(given) in DTYPES and ctx.names.packages(given) == {"tensorflow"}:
            ctx.editor.replace(given, ctx.editor.quoted(last_name(given), given))
            ctx.imports.release(given)


def _in_pipelines(ctx: Context) -> set[ast.AST]:
    """The code that tf.data runs, which stays TensorFlow's on every backend."""
    functions = {function.name: function for function in ctx.module.all(ast.FunctionDef)}

    def named_in(node: ast.AST) -> set[ast.AST]:
        return {functions[name] for name in map(last_name, ast.walk(node)) if name in functions}

    given: list[ast.AST] = [
        a for call in ctx.module.calls(*_TAKE_A_FUNCTION) for a in call.args[:1]
    ]
    graph = {node: named_in(node) for node in (*given, *functions.values())}
    return {part for node in reachable(given, graph) for part in ast.walk(node)}


RULE = RewriteRule(
    "OM405",
    "TensorFlow's functions, for another backend",
    """Only `port --backend` makes this edit. A function that `keras.ops` has with the same results
    is taken from there, except in the code that tf.data runs. The others are listed.""",
    before="""
    import tensorflow as tf

    layer = tf.keras.layers.Lambda(lambda x: tf.reduce_sum(tf.cast(x, tf.float32), axis=1))
    """,
    after="""
    import tensorflow as tf
    from tensorflow.keras import ops

    layer = tf.keras.layers.Lambda(lambda x: ops.sum(ops.cast(x, "float32"), axis=1))
    """,
    check=check,
    claims=claims,
    needs_keras=True,
    after_porting=True,
)
