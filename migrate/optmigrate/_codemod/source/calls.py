"""Edit the arguments of one call, keeping its layout and comments."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from optmigrate._codemod.source.editor import Editor, in_order


@dataclass
class CallEdit:
    """Arguments go by the nodes of their values."""

    keywords: dict[ast.AST, str] = field(default_factory=dict)
    templates: dict[ast.AST, str] = field(default_factory=dict)
    """New code for a value, with `{}` for the old."""
    dropped: set[ast.AST] = field(default_factory=set)
    added: list[str] = field(default_factory=list)
    callee: str | None = None
    first: str | None = None
    """A new positional argument, before all others. It needs a `callee`."""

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
    """Several rules may edit one call, each its own arguments."""

    def code() -> str:
        from optmigrate._codemod.source.fragments import edited_call

        whole = CallEdit()
        for part in sorted(editor.call_edits[call], key=lambda part: in_order(*part.added)):
            whole.keywords |= part.keywords
            whole.templates |= part.templates
            whole.dropped |= part.dropped
            whole.added += part.added
            whole.callee, whole.first = whole.callee or part.callee, whole.first or part.first
        return edited_call(editor, call, whole)

    if edit:
        if call not in editor.call_edits:
            editor.replace(call, code)
        editor.call_edits.setdefault(call, []).append(edit)
