import ast
from collections.abc import Iterator

from optmigrate._codemod.api.receivers import LAYER, keras_classes
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.rule import Context, RewriteRule
from optmigrate._codemod.source.calls import CallEdit, edit_call, named_arguments

_FILLED = ("tensorflow.zeros", "tensorflow.ones")
_SAME_IN_KERAS3 = ("assign", "assign_add", "assign_sub", "numpy", "shape")


def _weights(values: Values) -> Iterator[tuple[ast.Call, ast.expr]]:
    """Each `self.x = tf.Variable(...)` that `add_weight` can make, with its initial value."""
    module, names = values.module, values.names
    for call in module.calls("Variable") if "mixed_precision" not in module.attributes else ():
        owner, method = module.enclosing(call, ast.ClassDef), module.scope_of(call)
        given = named_arguments(call, ("initial_value",))
        match module.parents[call]:
            case ast.Assign(targets=[ast.Attribute(value=ast.Name(id="self"), attr=name)]) if (
                owner
                and getattr(method, "name", "") in ("__init__", "build")
                and "tensorflow.Variable" in names.paths(call.func)
                and LAYER in keras_classes(names.lineage(owner).external)
                and all(_works_on_a_weight(values, use) for use in module.attributes[name])
                and len(given) == len(call.args) + len(call.keywords)
                and given.keys() <= {"initial_value", "trainable", "name"}
                and _is_simple(values, start := given.get("initial_value", call))
            ):
                yield call, start


def _works_on_a_weight(values: Values, use: ast.Attribute) -> bool:
    outer = values.module.parents[use]
    return not isinstance(outer, ast.Attribute) or outer.attr in _SAME_IN_KERAS3


def _is_simple(values: Values, start: ast.expr) -> bool:
    """Whether it is a float, or a shape's float32 values from an initializer or `tf.ones`."""
    if not isinstance(start, ast.Call):
        return isinstance(start, ast.Constant) and isinstance(start.value, float)
    given = named_arguments(start, ("shape", "dtype"))
    makers = (ast.unparse(getattr(o, "func", o)) for o in values.origins(start.func))
    is_initializer = isinstance(start.func, ast.Name) and all("initializer" in m for m in makers)
    return (
        (is_initializer or not values.names.paths(start.func).isdisjoint(_FILLED))
        and isinstance(given.get("shape"), ast.Tuple | ast.List)
        and given.keys() <= {"shape", "dtype"}
        and "float32" in ast.unparse(given.get("dtype", ast.Name("float32")))
    )


def _arguments(ctx: Context, start: ast.expr) -> str:
    keep = ctx.editor.keep
    if not isinstance(start, ast.Call):
        constant = ctx.imports.spell("keras.initializers.Constant", start)
        return f"shape=(), initializer={constant}({keep(start)})"
    is_filled = not ctx.names.paths(start.func).isdisjoint(_FILLED)
    name = min(ctx.names.paths(start.func)).rpartition(".")[2] if is_filled else ""
    initializer = ctx.editor.quoted(name, start) if is_filled else keep(start.func)
    return f"shape={keep(named_arguments(start, ['shape'])['shape'])}, initializer={initializer}"


def ports(values: Values) -> Iterator[ast.AST]:
    return (node for call, _ in _weights(values) for node in (call, call.func))


def check(ctx: Context) -> None:
    for call, start in _weights(ctx.values):
        if ctx.is_silenced(call):
            continue
        edit = CallEdit(callee="self.add_weight", dropped={start}, first=_arguments(ctx, start))
        edit_call(ctx.editor, call, edit)
        ctx.imports.release(call.func)
        ctx.report(
            "edit", call, "`tf.Variable` becomes `add_weight`, so that it is trained and saved"
        )


RULE = RewriteRule(
    "OM308",
    "A layer's `tf.Variable`",
    """Keras 3 neither trains nor saves a `tf.Variable` that a layer holds. One that starts from a
    number, from zeros or ones, or from an initializer becomes a weight. For any other, the line of
    OM305 makes layers track it.""",
    before="""
    import tensorflow as tf


    class Gain(tf.keras.layers.Layer):
        def __init__(self):
            super().__init__()
            self.gain = tf.Variable(tf.ones((4,)), name="gain")
    """,
    after="""
    import tensorflow as tf


    class Gain(tf.keras.layers.Layer):
        def __init__(self):
            super().__init__()
            self.gain = self.add_weight(shape=(4,), initializer="ones", name="gain")
    """,
    check=check,
    ports=ports,
)
