"""The calls and imports that libcst takes apart. Importing it is slow, so a report does not."""

import ast
from collections.abc import Sequence

import libcst as cst

from optmigrate._codemod.source.calls import CallEdit
from optmigrate._codemod.source.commas import CommaList
from optmigrate._codemod.source.editor import Editor
from optmigrate._codemod.source.syntax import start_of

_TIGHT_EQUAL = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))


def edited_call(editor: Editor, call: ast.Call, edit: CallEdit) -> str:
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
    if edit.first:
        listed.prepend(edit.first)
    callee = edit.callee or tree.code_for_node(old.func)
    return f"{callee}{tree.code_for_node(old.whitespace_after_func)}({listed})"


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


def edited_import(
    editor: Editor,
    statement: ast.Import | ast.ImportFrom,
    gone: Sequence[ast.alias],
    added: Sequence[str],
) -> str:
    tree = cst.parse_module(editor.module.text(statement))
    node = cst.ensure_type(tree.body[0], cst.SimpleStatementLine).body[0]
    assert isinstance(node, cst.Import | cst.ImportFrom) and not isinstance(
        node.names, cst.ImportStar
    )
    first = last = closing = ""
    if isinstance(node, cst.ImportFrom) and node.lpar and node.rpar:
        first, closing = tree.code_for_node(node.lpar.whitespace_after), ")"
        last = tree.code_for_node(node.rpar.whitespace_before)
    listed = CommaList.split(tree, node.names, first, last)
    head = editor.module.text(statement).removesuffix(f"{listed}{closing}")
    for item in added:
        listed.append(item)
    for index in reversed(range(len(statement.names))):
        if statement.names[index] in gone:
            listed.remove(index)
    return f"{head}{listed}{closing}"
