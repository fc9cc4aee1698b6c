import ast

from optcatalog.portable_ops import DTYPES, MODULES, OPS
from optmigrate._codemod.resolve.layout import reachable
from optmigrate._codemod.resolve.roots import below_keras
from optmigrate._codemod.rule import Context, RewriteRule
from optmigrate._codemod.source.calls import CallEdit, edit_call
from optmigrate._codemod.source.syntax import has_stars, last_name

_TAKE_A_FUNCTION = ("map", "filter", "flat_map", "interleave", "from_generator")
_ON_ANY_BACKEND = ("data", "io", "strings", "__version__", "config", "random.set_seed")
"""The parts of TensorFlow that feed a model, and do not compute in it."""


def check(ctx: Context) -> None:
    if not ctx.proof or ctx.proof.backend == "tensorflow":
        return
    feeding, moved = _in_pipelines(ctx), set[ast.AST]()
    calls_first = sorted(ctx.names.chains, key=lambda pair: not ctx.module.call_of(pair[0]))
    for node, path in calls_first:
        is_tensorflows = path.startswith("tensorflow.") and below_keras(path) is None
        is_tied = is_tensorflows or path.startswith("tensorflow.keras.backend.")
        if not is_tied or node in feeding or ctx.is_silenced(node) or node in moved:
            continue
        if not (is_tensorflows and _move(ctx, node, path, moved)):
            _report(ctx, node, path)


def _move(ctx: Context, node: ast.expr, path: str, moved: set[ast.AST]) -> bool:
    module, _, name = path.rpartition(".")
    call, op = ctx.module.call_of(node), OPS.get(name)
    if not (call and op and module in MODULES) or has_stars(call) or len(call.args) > op.positional:
        return False
    is_other_use = name == "where" and len(call.args) != op.positional
    if is_other_use or any(item.arg not in op.keywords for item in call.keywords):
        return False
    renamed = {
        k.value: op.keywords[k.arg] for k in call.keywords if k.arg and op.keywords[k.arg] != k.arg
    }
    edit_call(ctx.editor, call, CallEdit(keywords=renamed))
    ctx.move(node, f"keras.ops.{op.name}")
    for given in (*call.args, *(item.value for item in call.keywords)):
        if last_name(given) in DTYPES and ctx.names.packages(given) == {"tensorflow"}:
            ctx.editor.replace(given, ctx.editor.quoted(last_name(given), given))
            ctx.imports.release(given)
            moved.add(given)
    return True


def _report(ctx: Context, node: ast.expr, path: str) -> None:
    rest = path.removeprefix("tensorflow.")
    is_ported = rest.startswith("keras.backend.") and not ctx.module.call_of(node)
    if not (rest.startswith(_ON_ANY_BACKEND) or rest in DTYPES or is_ported):
        ctx.report("note", node, f"`{ctx.module.brief(node)}` is TensorFlow's alone")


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
    needs_keras=True,
    after_porting=True,
)
