"""Edit the arguments of one call, keeping its layout and comments."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import libcst as cst

from optmigrate._codemod.editing.commas import CommaList
from optmigrate._codemod.editing.editor import Editor
from optmigrate._codemod.facts.module import start_of

_TIGHT_EQUAL = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))


@dataclass
class CallEdit:
    """Arguments go by the nodes of their values."""

    keywords: dict[ast.AST, str] = field(default_factory=dict)
    templates: dict[ast.AST, str] = field(default_factory=dict)
    """New code for a value, with `{}` for the old."""
    dropped: set[ast.AST] = field(default_factory=set)
    added: list[str] = field(default_factory=list)
    callee: str | None = None

    def __bool__(self) -> bool:
        return bool(self.keywords or self.templates or self.dropped or self.added or self.callee)


def named_arguments(call: ast.Call, positional: Sequence[str]) -> Mapping[str, ast.expr]:
    """The arguments whose names are certain: no starred one, and none that follows it."""
    found = {}
    for name, value in zip(positional, call.args, strict=False):
        if isinstance(value, ast.Starred):
            break
        found[name] = value
    return found | {item.arg: item.value for item in call.keywords if item.arg}


def edit_call(editor: Editor, call: ast.Call, edit: CallEdit) -> None:
    if not edit:
        return
    # libcst gets the call with a name in place of each value, so its depth never matters.
    values = [a.value if isinstance(a, ast.Starred) else a for a in call.args]
    values = sorted([*values, *(item.value for item in call.keywords)], key=start_of)
    text, (at, end) = editor.module.source.text, editor.module.span(call)
    skeleton = ""
    for node in (call.func, *values):
        start, stop = editor.module.span(node)
        name = editor.keep(node)
        skeleton += text[at:start] + (f"({name})" if stop == end else name)  # `f(x for ...)`
        at = stop
    tree = cst.parse_module(skeleton + text[at:end])
    parsed = cst.ensure_type(
        cst.ensure_type(tree.body[0], cst.SimpleStatementLine).body[0], cst.Expr
    )
    old = cst.ensure_type(parsed.value, cst.Call)

    arguments = [_changed(tree, a, value, edit) for a, value in zip(old.args, values, strict=True)]
    listed = CommaList.split(tree, arguments, tree.code_for_node(old.whitespace_before_args))
    for item in edit.added:
        listed.append(item)
    for index in reversed(range(len(values))):
        if values[index] in edit.dropped:
            listed.remove(index)
    callee = edit.callee or tree.code_for_node(old.func)
    editor.replace(call, f"{callee}{tree.code_for_node(old.whitespace_after_func)}({listed})")


def _changed(tree: cst.Module, argument: cst.Arg, value: ast.AST, edit: CallEdit) -> cst.Arg:
    template = edit.templates.get(value)
    if value in edit.keywords:
        equal = argument.equal if argument.keyword else _TIGHT_EQUAL
        argument = argument.with_changes(keyword=cst.Name(edit.keywords[value]), equal=equal)
        if isinstance(value, ast.NamedExpr) and not argument.value.lpar:
            template = template or "({})"
    if template:
        bare = argument.value.with_changes(lpar=(), rpar=())
        new = cst.parse_expression(template.replace("{}", tree.code_for_node(bare)))
        if argument.value.lpar:
            new = new.with_changes(lpar=argument.value.lpar, rpar=argument.value.rpar)
        argument = argument.with_changes(value=new)
    return argument
