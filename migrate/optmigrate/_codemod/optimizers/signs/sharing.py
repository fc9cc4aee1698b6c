"""Signs that an optimizer which arrives from elsewhere meets more than one set of variables.

Each new optimizer is followed from its constructor when its class is chosen.
"""

import ast

from optmigrate._codemod.optimizers.holders import (
    Certainty,
    compiled_optimizer,
    holds_optimizer,
    is_optimizer_name,
    makes_optimizer,
)
from optmigrate._codemod.optimizers.reuse import STEPS, Reuse, Usage
from optmigrate._codemod.optimizers.signs.legacy import Legacy
from optmigrate._codemod.resolve.signs import Found, Seen
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.source.syntax import last_name, start_of


def collect(values: Values) -> Found:
    yield from _received(values)
    yield from _compiled(values)


def _received(values: Values) -> Found:
    module = values.module
    users: list[ast.AST | None] = [compiled_optimizer(values, c) for c in module.calls("compile")]
    users += [c.func.value for c in module.calls(*STEPS) if isinstance(c.func, ast.Attribute)]
    users += [
        node for name in filter(is_optimizer_name, module.names) for node in module.names[name]
    ]
    holders: set[ast.AST] = set()
    for node in users:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            holders.update(module.reaching(node))
        elif isinstance(node, ast.Attribute):
            holders.update(values.stores(node))
    for holder in sorted(holders, key=start_of):
        if _receives_one(values, holder) and (doubt := Reuse(values).usage(holder).doubt):
            yield Seen(Legacy.REUSED, *doubt)


def _receives_one(values: Values, holder: ast.AST) -> bool:
    statement = values.module.parents[holder]
    return (
        isinstance(holder, ast.Name | ast.Attribute | ast.arg)
        and not (isinstance(statement, ast.Assign) and makes_optimizer(values, statement.value))
        and not values.is_settings(holder)
        and holds_optimizer(values, holder) is not Certainty.NO
        and not all(isinstance(origin, ast.Constant) for origin in values.origins(holder))
    )


def _compiled(values: Values) -> Found:
    """What is done with `model.optimizer`, which can be any optimizer of the project."""
    module, reuse = values.module, Reuse(values)
    steps: dict[ast.AST | None, list[ast.Call]] = {}
    for node in module.attributes.get("optimizer", ()):
        if isinstance(node.ctx, ast.Store) or values.stores(node) or values.is_settings(node):
            continue
        parent, call = module.parents[node], module.passed_to(node)
        if last_name(parent) in STEPS and (step := module.call_of(parent)):
            steps.setdefault(module.enclosing(step, ast.ClassDef), []).append(step)
        elif (call and compiled_optimizer(values, call) is node) or (
            isinstance(parent, ast.Assign) and reuse.usage(node).hand_overs
        ):
            yield Seen(Legacy.API, node, "one model's optimizer is given to another")
        elif call and (usage := reuse.usage(node)).escapes:
            steps_there = values.functions(call.func) and module.calls("apply_gradients")
            if steps_there or usage.doubt:
                yield Seen(Legacy.API, node, "a model's optimizer is handed to other code")
    for calls in steps.values():
        usage = Usage(steps=calls)
        reuse.judge(usage, module.tree)
        if usage.doubt:
            yield Seen(Legacy.API, *usage.doubt)
