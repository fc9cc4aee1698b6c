import ast

from optmigrate._codemod.optimizers.signs.training import Training
from optmigrate._codemod.rule import Context, Rule
from optmigrate._codemod.source.module import last_name, start_of

_WHY = "Keras 2 went on training what was trainable at `compile`, and Keras 3 does not"
_HARMLESS = ("compile", "summary", "trainable")


def check(ctx: Context) -> None:
    if not ctx.evidence.find(Training.KERAS):
        return
    switches: dict[str, list[ast.Assign]] = {}
    for node in ctx.module.attributes.get("trainable", ()):
        statement = ctx.module.parents[node]
        if isinstance(statement, ast.Assign) and node in statement.targets:
            switches.setdefault(ast.unparse(node.value), []).append(statement)
    for model, found in switches.items():
        compiled = [start_of(call) for call in _calls_on(ctx, model, "compile")]
        frozen = min(map(start_of, found))
        if not compiled or max(compiled) > frozen:
            continue
        if all(ctx.values.constant(switch.value) == (True, False) for switch in found):
            steps = _calls_on(ctx, model, "train_on_batch", "fit")
            for step in ctx.each(step for step in steps if _can_follow(ctx, step, found[0])):
                others = (s for name in switches.keys() - {model} for s in switches[name])
                alone = not any(_may_reach(ctx, switch, max(compiled)) for switch in others)
                _thaw(ctx, step, model, alone=alone)


def _may_reach(ctx: Context, switch: ast.Assign, compiled: tuple[int, int]) -> bool:
    """Whether another switch can freeze a part of the model that is compiled at that place."""
    for target in switch.targets:
        other = getattr(target, "value", target)
        if not _calls_on(ctx, ast.unparse(other), "compile"):
            return True
        name = last_name(other)
        for use in (*ctx.module.loads(name), *ctx.module.attributes.get(name, ())):
            nearby = ctx.module.scope_of(use) is ctx.module.scope_of(switch)
            is_read = nearby and isinstance(use.ctx, ast.Load) and start_of(use) < compiled
            if is_read and last_name(ctx.module.parents[use]) not in _HARMLESS:
                return True
    return False


def _calls_on(ctx: Context, model: str, *methods: str) -> list[ast.Call]:
    return [
        call
        for call in ctx.module.calls(*methods)
        if isinstance(call.func, ast.Attribute) and ast.unparse(call.func.value) == model
    ]


def _can_follow(ctx: Context, step: ast.Call, switch: ast.Assign) -> bool:
    scope = ctx.module.scope_of
    return start_of(step) > start_of(switch) or scope(step) is not scope(switch)


def _thaw(ctx: Context, step: ast.Call, model: str, *, alone: bool) -> None:
    """Setting `trainable` reaches every layer, so it is safe only if none is frozen by itself."""
    statement = ctx.module.enclosing(step, ast.stmt)
    simple = isinstance(statement, ast.Expr | ast.Assign | ast.AugAssign)
    by_argument = any(item.arg == "trainable" for item in ctx.module.all(ast.keyword))
    steps = [
        call
        for call in ctx.module.calls("train_on_batch", "fit")
        if ctx.module.enclosing(call, ast.stmt) is statement
    ]
    one_model = {*steps} <= {*_calls_on(ctx, model, "train_on_batch", "fit")}
    if statement and simple and alone and one_model and not by_argument:
        ctx.imports.insert_before(statement, f"{model}.trainable = True")
        ctx.imports.insert_after(statement, f"{model}.trainable = False")
        ctx.report("edit", step, f"`{model}` is made trainable for its own step", _WHY)
    else:
        remedy = (
            f"Make its layers trainable for this step, and set `{model}.trainable = False` after."
        )
        ctx.report("manual", step, f"`{model}` is frozen after `compile`; {_WHY}", remedy)


RULE = Rule(
    "OM305",
    "A model frozen after `compile`",
    """Keras 2 trained the variables that were trainable at `compile`; Keras 3 looks at the first
    step. In the usual GAN script the discriminator's optimizer then gets no variables, with only a
    warning. The model is made trainable around its own steps. Where single layers are frozen too,
    that would undo it, so the step is reported.""",
    before="""
    from tensorflow import keras

    critic.compile("adam", "mse")
    critic.trainable = False
    for x, y in batches:
        critic.train_on_batch(x, y)
    """,
    after="""
    from tensorflow import keras

    critic.compile("adam", "mse")
    critic.trainable = False
    for x, y in batches:
        critic.trainable = True
        critic.train_on_batch(x, y)
        critic.trainable = False
    """,
    check=check,
)
