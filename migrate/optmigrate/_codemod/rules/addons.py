import ast
from collections.abc import Mapping

from optcatalog.addons import PACKAGE
from optcatalog.eras import TF210
from optcatalog.optimizers import CLIPPING
from optmigrate._codemod.optimizers.addons import our_name
from optmigrate._codemod.optimizers.choice import ASKED_FOR, EXACT, reasons
from optmigrate._codemod.optimizers.signs.legacy import Legacy
from optmigrate._codemod.optimizers.signs.training import Training
from optmigrate._codemod.resolve.signs import Kind, cite
from optmigrate._codemod.rule import Context, RewriteRule
from optmigrate._codemod.source.calls import CallEdit, edit_call, named_arguments
from optmigrate._codemod.source.syntax import has_stars

# For the two that Keras 3 has too: its name for the class, and the order of Addons' arguments.
_STOCK = {
    "AdamW": ("AdamW", ("weight_decay", "learning_rate", "beta_1", "beta_2", "epsilon", "amsgrad")),
    "LAMB": ("Lamb", ("learning_rate", "beta_1", "beta_2", "epsilon")),
}
_DEFAULT_RATE, _LAMB_EPSILON = 0.001, "1e-6"


def check(ctx: Context) -> None:
    for top, path in dict(ctx.names.chains).items():
        if not path.startswith(PACKAGE) or not (name := our_name(path)):
            continue
        node = top
        while isinstance(node, ast.Attribute) and any(map(our_name, ctx.names.paths(node.value))):
            node = node.value  # From `AdamW.from_config` to `AdamW`.
        if not all(map(our_name, ctx.names.paths(node))) or ctx.is_silenced(node):
            continue
        call = ctx.module.call_of(node)
        why = _why_not_stock(ctx, name, call)
        if why or call is None:
            ctx.move(node, f"optcompat.addons.{name}", *why)
            if ctx.target == "keras":
                way_out = "It keeps its maths through optcompat; port it by hand to do without."
                ctx.report("manual", node, f"no stock class is exact for Addons' {name}", way_out)
        else:
            _to_stock(ctx, name, node, call)


def _why_not_stock(ctx: Context, name: str, call: ast.Call | None) -> list[str]:
    if name not in _STOCK:
        return [f"Keras 3 has no {name}"]
    if ctx.target == "compat":
        return [ASKED_FOR]
    order = _STOCK[name][1]
    if call is None or has_stars(call) or len(call.args) > len(order):
        return ["Keras 3's class reads its arguments differently, and not all of them can be seen"]
    given = named_arguments(call, order)
    if other := given.keys() - {*order, *CLIPPING}:
        return [f"Keras 3's class has no `{min(other)}` that does the same"]
    numbers = _numbers(ctx, given)
    if numbers.keys() != given.keys() or not numbers.get("learning_rate", _DEFAULT_RATE):
        return ["only with plain floats as settings is Keras 3's class sure to do the same"]
    doubts: list[Kind] = [Training.RESTORE]
    if name == "AdamW":  # Keras 3 multiplies the decay by the rate, so that must stay as it is.
        doubts += [Training.RATE_CALLBACK, Legacy.RATE_USED]
    found = [cite(sign) for kind in doubts if (sign := ctx.evidence.find(kind))]
    as_adam = {setting: node for setting, node in given.items() if setting != "weight_decay"}
    return found + reasons(ctx, "Adam", TF210, as_adam, call)


def _numbers(ctx: Context, given: Mapping[str, ast.expr]) -> dict[str, object]:
    known = {setting: ctx.values.constant(node) for setting, node in given.items()}
    return {s: value for s, (sure, value) in known.items() if sure and type(value) in (float, bool)}


def _to_stock(ctx: Context, name: str, node: ast.expr, call: ast.Call) -> None:
    stock, order = _STOCK[name]
    given, details = named_arguments(call, order), [EXACT]
    edit = CallEdit(keywords=dict(zip(call.args, order, strict=False)))
    if name == "LAMB" and "epsilon" not in given:
        edit.added.append(f"epsilon={_LAMB_EPSILON}")
    if decay := given.get("weight_decay"):
        rate = (
            ctx.module.text(given["learning_rate"]) if "learning_rate" in given else _DEFAULT_RATE
        )
        simple = (ast.Name, ast.Constant)
        divisor = (
            rate if isinstance(given.get("learning_rate"), (*simple, type(None))) else f"({rate})"
        )
        edit.templates[decay] = ("{}" if isinstance(decay, simple) else "({})") + f" / {divisor}"
        details.append("`weight_decay` is divided by the rate, by which Keras 3 multiplies it")
    edit_call(ctx.editor, call, edit)
    ctx.move(node, f"keras.optimizers.{stock}", *details)


RULE = RewriteRule(
    "OM404",
    "The optimizers of TensorFlow Addons",
    """Addons has ended. Its AdamW, SGDW, LAMB, RectifiedAdam and Lookahead move to
    `optcompat.addons`, which has the same arguments and maths. AdamW and LAMB get the stock class
    where that is exact. For AdamW that needs a constant rate, since Addons did not multiply the
    weight decay by it.""",
    before="""
    import tensorflow_addons as tfa

    optimizer = tfa.optimizers.RectifiedAdam(0.01, total_steps=1000)
    """,
    after="""
    import optcompat

    optimizer = optcompat.addons.RectifiedAdam(0.01, total_steps=1000)
    """,
    check=check,
)
