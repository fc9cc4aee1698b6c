"""Ports a plain subclass on the `update_step` of tf.keras 2.11 to 2.15 to Keras 3's own base.

A class is plain if it uses only what is listed here. Any other keeps its body, and gets
`optcompat.experimental.Optimizer` as its base.
"""

import ast
from enum import auto

from optcatalog.optimizers import CLIPPING
from optmigrate._codemod.optimizers.rates import Rate, rate_kinds
from optmigrate._codemod.optimizers.signs.legacy import Legacy, legacy_uses
from optmigrate._codemod.optimizers.signs.sparse import Gradients
from optmigrate._codemod.optimizers.signs.training import Training
from optmigrate._codemod.resolve.names import methods_of, root_of
from optmigrate._codemod.resolve.signs import Found, Kind, Seen, cite
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.rule import Context
from optmigrate._codemod.source.calls import CallEdit, edit_call, named_arguments
from optmigrate._codemod.source.syntax import argument, defaults_of, has_stars, last_name

_METHODS = {"__init__", "build", "update_step", "get_config"}
_OF_THE_BASE = {
    "learning_rate",
    "iterations",
    "_var_key",
    "_index_dict",
}
_OF_VALUES = {"assign", "assign_add", "assign_sub", "dtype", "shape", "append", "update", *_METHODS}
_TAKEN_BY_KERAS3 = {
    "built",
    "name",
    "variables",
    "_variables",
    "_iterations",
    "_trainable_variables",
}
_READ_DIFFERENTLY = {"lr", "jit_compile", "use_ema", "mesh"}
_NEW_KEYWORDS = {"model_variable": "reference_variable", "variable_name": "name"}


class Callers(Kind):
    NEED_THE_OLD_BASE = auto()


def collect(values: Values) -> Found:
    def is_such_a_class(node: ast.expr) -> bool:
        return (
            bool(values.names.local(node)) and "update_step" in values.names.lineage(node).methods
        )

    for child in values.module.all(ast.ClassDef):
        if any(map(is_such_a_class, child.bases)):
            yield Seen(
                Callers.NEED_THE_OLD_BASE, child, f"`{child.name}` derives from such a class"
            )
    capitalized = (name for name in values.module.called_names if name[:1].isupper())
    made = [call for call in values.module.calls(*capitalized) if is_such_a_class(call.func)]
    for call in made:
        if not _has_plain_arguments(values, call):
            text = f"`{last_name(call.func)}` is given arguments that Keras 3 may read differently"
            yield Seen(Callers.NEED_THE_OLD_BASE, call, text)
    for node, text in legacy_uses(values) if made else ():
        yield Seen(Callers.NEED_THE_OLD_BASE, node, text)


def _has_plain_arguments(values: Values, call: ast.Call) -> bool:
    rate, given = argument(call, 0, "learning_rate"), {item.arg for item in call.keywords}
    return (
        not has_stars(call)
        and len(call.args) < 2
        and not given & _READ_DIFFERENTLY
        and len(given & set(CLIPPING)) < 2
        and (rate is None or rate_kinds(values, rate) <= {Rate.FLOAT, Rate.SCHEDULE})
    )


_DOUBTS = (
    *(Callers.NEED_THE_OLD_BASE, Legacy.API, Legacy.LOSS_SCALE_WRAPPER),
    *(Gradients.SPARSE, Training.STRATEGY, Training.RESTORE),
)


class SubclassPort:
    def __init__(self, ctx: Context, owner: ast.ClassDef) -> None:
        self.ctx, self.owner, self.methods = ctx, owner, methods_of(owner)
        self.members = [node for node in ast.walk(owner) if isinstance(node, ast.Attribute)]

    def obstacle(self) -> str | None:
        """Why the class cannot be ported by rule."""
        if other := self.methods.keys() - _METHODS:
            return f"it defines `{min(other)}`"
        if len(self.owner.bases) > 1 or not self._constructor():
            return "its constructor is not of the usual form"
        step = self.methods["update_step"]
        if step.args.kwonlyargs or step.args.defaults or step.args.kwarg:
            return "its `update_step` has further parameters"
        if unknown := next((node for node in self.members if not self._is_plain(node)), None):
            return f"it uses `{self.ctx.module.brief(unknown)}`, which Keras 3 lacks or changed"
        sign = next(filter(None, map(self.ctx.evidence.find, _DOUBTS)), None)
        return cite(sign) if sign else None

    def _calls(self, name: str) -> list[ast.Call]:
        calls = (self.ctx.module.call_of(node) for node in self.members if node.attr == name)
        return [call for call in calls if call]

    def _constructor(self) -> tuple[ast.Call, ast.stmt] | None:
        """The call of the base's constructor, and `self._learning_rate = ...`."""
        module, init = self.ctx.module, self.methods.get("__init__")
        match init, self._calls("__init__"), self._calls("_build_learning_rate"):
            case (
                ast.FunctionDef(args=ast.arguments(kwarg=ast.arg(arg=rest))) as init,
                [ast.Call(func=ast.Attribute(value=ast.Call(func=ast.Name("super")))) as base],
                [ast.Call(args=[ast.Name("learning_rate")]) as made],
            ):
                statement = module.parents[made]
                passed = {item.arg: ast.unparse(item.value) for item in base.keywords}
                usual = {name: ast.unparse(value) for name, value in defaults_of(init.args).items()}
                if (
                    isinstance(statement, ast.Assign)
                    and statement in init.body
                    and ast.unparse(statement.targets[0]) == "self._learning_rate"
                    and [parameter.arg for parameter in init.args.args[1:2]] == ["learning_rate"]
                    and len(module.bindings("learning_rate")[init]) == 1
                    and not usual.get("learning_rate", "").isdigit()
                    and len(base.args) < 2
                    and passed.get(None) == rest
                    and usual.get(passed.get("use_ema", ""), passed.get("use_ema", "False"))
                    == "False"
                ):
                    return base, statement
        return None

    def _is_plain(self, node: ast.Attribute) -> bool:
        ctx, call = self.ctx, self.ctx.module.call_of(node)
        if ctx.names.packages(root_of(node)):
            return node.attr != "Variable"  # Keras 3 would not save it.
        if ast.unparse(node.value) != "self":
            return node.attr in _OF_VALUES and not (
                call and call.keywords and "assign" in node.attr
            )
        if call and node.attr == "add_variable_from_reference":
            return len(call.args) <= 2 and all(item.arg in _NEW_KEYWORDS for item in call.keywords)
        if call and node.attr == "_serialize_hyperparameter":
            return ast.unparse(call) == f"self.{node.attr}(self._learning_rate)"
        if node.attr == "_learning_rate":
            passed_to = ctx.module.passed_to(node)
            return isinstance(node.ctx, ast.Store) or (
                passed_to in self._calls("_serialize_hyperparameter")
            )
        own = {m.attr for m in self.members if isinstance(m.ctx, ast.Store)} - _TAKEN_BY_KERAS3
        if node.attr in _OF_THE_BASE:
            return node.attr not in own
        return node.attr in own or node.attr == "_build_learning_rate"

    def apply(self) -> None:
        ctx, found = self.ctx, self._constructor()
        assert found
        base, statement = found
        edit = CallEdit(
            keywords=dict.fromkeys(base.args, "name"), added=["learning_rate=learning_rate"]
        )
        edit.dropped = {v for k, v in named_arguments(base, ()).items() if k == "jit_compile"}
        edit_call(ctx.editor, base, edit)
        ctx.imports.remove(statement)
        step = self.methods["update_step"]
        reads_one = any(n in ast.walk(step) for n in ctx.module.loads("learning_rate"))
        end = ctx.module.span(step.args.args[-1])[1]
        ctx.editor.replace_span(end, end, ", _rate" if reads_one else ", learning_rate")
        for call in self._calls("add_variable_from_reference"):
            renamed: dict[ast.AST, str] = {
                item.value: _NEW_KEYWORDS[str(item.arg)] for item in call.keywords
            }
            edit_call(ctx.editor, call, CallEdit(keywords=renamed))
        for call in self._calls("_serialize_hyperparameter"):
            key = ctx.editor.quoted("learning_rate", call)
            ctx.editor.replace(call, f"super().get_config()[{key}]")
        for node in (node for node in self.members if node.attr == "_index_dict"):
            match ctx.module.parents[node]:
                case (
                    ast.Subscript(slice=ast.Call(ast.Attribute(attr="_var_key"), [variable])) as it
                ):
                    ctx.editor.replace(it, f"self._get_variable_index({ctx.editor.keep(variable)})")
                case _:
                    ctx.editor.rename_attribute(node, "_trainable_variables_indices")
