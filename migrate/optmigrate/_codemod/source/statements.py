"""Replace, add and remove whole statements, whatever shares their lines."""

import ast
import re
from collections.abc import Mapping, Sequence

from optmigrate._codemod.source.editor import Editor

_REST_OF_LINE = re.compile(r"[ \t\f]*;?[ \t\f]*(#[^\r\n]*)?(\r\n|\r|\n|\Z)")


class _Lines:
    """What surrounds a statement on its first and last lines."""

    def __init__(self, editor: Editor, statement: ast.stmt) -> None:
        source = editor.module.source
        self.text = text = source.text
        self.start, self.end = editor.module.span(statement)
        self.segment = source.segment_at(self.start)
        if decorators := getattr(statement, "decorator_list", None):
            self.start = text.rindex("@", 0, editor.module.span(decorators[0])[0])
        self.line_start = self.start - editor.module.place(self.start)[2] + 1
        self.indent = text[self.line_start : self.start]
        self.rest = _REST_OF_LINE.match(text, self.end, self.segment.end)
        continued = text.endswith(("\\\n", "\\\r\n", "\\\r"), 0, self.line_start)
        self.leads = not self.indent.strip() and not continued
        ending = re.compile(r"\r\n|\r|\n").search(text, self.end, self.segment.end)
        ending = ending or re.search(r"\r\n|\r|\n", text)
        self.newline = ending.group() if ending else "\n"


def rewrite_statements(
    editor: Editor, replacements: Mapping[ast.stmt, Sequence[str | None]]
) -> None:
    """Each statement becomes those listed for it, where None stands for itself."""
    for statement, new in _without_empty_tries(editor, replacements).items():
        lines = _Lines(editor, statement)
        alone = lines.leads and lines.rest is not None
        between = lines.newline + lines.indent if alone else "; "
        if not new:
            block = editor.module.block_of(statement)
            emptied = all(other is statement or replacements.get(other) == [] for other in block)
            needed = emptied and statement is block[0] and block is not editor.module.tree.body
            _remove(editor, lines, needed=needed)
            continue
        own = new.index(None) if None in new else 0
        if own:
            texts = (
                str(code).replace("\n", lines.newline + (lines.indent if alone else ""))
                for code in new[:own]
            )
            before = "".join(f"{code}{between}" for code in texts)
            editor.replace_span(lines.start, lines.start, before)
        if (code := new[own]) is not None:
            comments = [c for c in _comments(lines) if c not in code] if alone else []
            editor.replace(statement, "".join(c + between for c in comments) + code)
        if after := "".join(f"{between}{code}" for code in new[own + 1 :]):
            at = lines.rest.start(2) if alone and lines.rest else lines.end
            editor.replace_span(at, at, after)


def _without_empty_tries(
    editor: Editor, replacements: Mapping[ast.stmt, Sequence[str | None]]
) -> dict[ast.stmt, Sequence[str | None]]:
    """A `try` with nothing left to try would never get to its handlers, so it goes whole."""
    result = dict(replacements)
    for attempt in editor.module.all(ast.Try):
        is_emptied = all(replacements.get(statement) == [] for statement in attempt.body)
        fallbacks = (statement for handler in attempt.handlers for statement in handler.body)
        only_imports = all(isinstance(s, ast.Import | ast.ImportFrom | ast.Pass) for s in fallbacks)
        if is_emptied and only_imports and not (attempt.orelse or attempt.finalbody):
            inner = set(ast.walk(attempt))
            result = {s: new for s, new in result.items() if s not in inner} | {attempt: []}
    return result


def _comments(lines: _Lines) -> list[str]:
    """Those inside an import statement, which holds no strings."""
    return re.findall(r"#[^\r\n]*", lines.text[lines.start : lines.end])


def _remove(editor: Editor, lines: _Lines, *, needed: bool) -> None:
    start, end, rest = lines.start, lines.end, lines.rest
    comments = _comments(lines)
    following = re.compile(r"[ \t]*;[ \t]*").match(lines.text, end)
    if not needed and rest is None and following:
        editor.replace_span(start, following.end(), "")
    elif needed or not lines.leads or rest is None:
        editor.replace_span(start, end, "pass")
    elif comments or rest[1]:
        kept = (lines.newline + lines.indent).join([*comments, *filter(None, [rest[1]])])
        editor.replace_span(start, rest.start(2), kept)
    elif rest[2]:
        editor.replace_span(lines.line_start, rest.end(), "")
    else:  # The last line has no line end, and the one before it must not gain one.
        earlier = lines.text[lines.segment.start : lines.line_start]
        editor.replace_span(
            lines.segment.start + len(re.sub(r"(?:\r\n|\r|\n)\Z", "", earlier)), rest.end(), ""
        )
