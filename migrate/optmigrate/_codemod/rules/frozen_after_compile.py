import ast

from optmigrate._codemod.facts.module import start_of
from optmigrate._codemod.facts.signs import Kind
from optmigrate._codemod.rule import Context, Rule


def check(ctx: Context) -> None:
    module = ctx.module
    switches: dict[str, list[tuple[ast.Attribute, object]]] = {}
    for node in module.attributes.get("trainable", ()):
        statement = module.parents[node]
        if isinstance(statement, ast.Assign) and node in statement.targets:
            switches.setdefault(ast.dump(node.value), []).append(
                (node, ctx.values.constant(statement.value)[1])
            )
    if not ctx.evidence.find(Kind.KERAS):
        return

    def calls_on(model: str, *methods: str) -> list[tuple[int, int]]:
        calls = module.calls(*methods)
        return [
            start_of(c)
            for c in calls
            if isinstance(c.func, ast.Attribute) and ast.dump(c.func.value) == model
        ]

    for model, found in switches.items():
        node, at = found[0][0], start_of(found[0][0])
        compiled = calls_on(model, "compile")
        trained_later = any(place > at for place in calls_on(model, "train_on_batch", "fit"))
        if (
            all(value is False for _, value in found)
            and compiled
            and max(compiled) < at
            and trained_later
        ):
            if not ctx.is_silenced(node):
                name = module.brief(node.value)
                ctx.report(
                    "manual",
                    node,
                    f"`{name}` is frozen after `compile`; Keras 2 went on training it, and Keras 3 does not",
                    f"Set `{name}.trainable = True` before each of its own steps, and False after.",
                )


RULE = Rule(
    "OM904",
    "A model frozen after `compile`",
    """Keras 2 trained the variables that were trainable at `compile`; Keras 3 looks at the first step. In
    the usual GAN script the discriminator's optimizer then gets no variables, with only a warning.""",
    before="""
    from tensorflow import keras

    critic.compile("adam", "mse")
    critic.trainable = False
    critic.train_on_batch(x, y)
    """,
    after="""
    from tensorflow import keras

    critic.compile("adam", "mse")
    critic.trainable = True
    critic.train_on_batch(x, y)
    critic.trainable = False
    """,
    check=check,
    edits=False,
)
