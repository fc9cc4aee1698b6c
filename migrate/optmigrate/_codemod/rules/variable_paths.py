import ast
import re
from collections.abc import Iterator

from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.rule import Context, RewriteRule
from optmigrate._codemod.source.syntax import last_name, string

_VARIABLE_LISTS = re.compile(r"(?:(?:non_)?trainable_)?(?:weights|variables)")


def _is_variable(values: Values, node: ast.AST) -> bool:
    """Whether this is surely one of a model's variables."""

    def is_listed(origin: ast.AST) -> bool:
        while isinstance(origin, ast.Subscript):
            origin = origin.value
        return isinstance(origin, ast.Attribute) and bool(_VARIABLE_LISTS.fullmatch(origin.attr))

    is_item = isinstance(node, ast.Subscript) or not is_listed(node)
    return is_item and all(map(is_listed, values.origins(node)))


def ports(values: Values) -> Iterator[ast.Attribute]:
    """The reads of a variable's name for which its `path` does as well."""
    module = values.module
    if module.calls("Variable") or "Module" in module.attributes:  # A `tf.Variable` has no path.
        return
    for node in module.attributes.get("name", ()):
        match module.parents[node]:
            case ast.Compare(ops=[ast.In() | ast.NotIn()], left=part) if part is not node:
                # The old name ended in `:0`, and did not start with that of a Sequential.
                texts = [string(origin) for origin in values.origins(part)]
                is_same = all(t and ":" not in t and t not in "sequential" for t in texts)
            case outer:
                is_same = isinstance(outer, ast.Call) and last_name(outer.func) == "print"
        if is_same and _is_variable(values, node.value):
            yield node


def check(ctx: Context) -> None:
    for node in ctx.each(ports(ctx.values)):
        ctx.editor.rename_attribute(node, "path")
        ctx.report(
            "edit", node, f"`{ctx.module.brief(node)}` becomes `.path`, which names the layer"
        )


RULE = RewriteRule(
    "OM307",
    "A variable's name",
    """A variable's `name` is now only `kernel`, so a test for a layer's name in it selects nothing.
    Its `path` has the layer's name. Where the whole old name matters, such as its `:0`, the line of
    OM305 brings that back.""",
    before="""
    from tensorflow import keras

    tuned = [v for v in model.trainable_variables if "head" in v.name]
    """,
    after="""
    from tensorflow import keras

    tuned = [v for v in model.trainable_variables if "head" in v.path]
    """,
    check=check,
    needs_keras=True,
    ports=ports,
)
