"""The comments that switch rules off, such as `# optmigrate: ignore[OM201]`."""

import ast
import re

from optmigrate._codemod.source.module import Module

_COMMENT = re.compile(
    r"#\s*optmigrate:\s*ignore(?P<file>-file)?(?:\s*\[(?P<codes>[^\]]*)\])?", re.I
)
_WHOLE_FILE = 0


class Suppressions:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._codes: dict[int, tuple[str, ...]] = {}
        """By line, the beginnings of the codes that are switched off. "" begins every code."""
        comments = list(_COMMENT.finditer(module.source.text))
        texts = [text for text in module.strings if _COMMENT.search(text)] if comments else []
        quoted = [module.stated_span(node) for text in texts for node in module.strings[text]]
        for found in comments:
            if not any(start <= found.start() < end for start, end in quoted):
                line = _WHOLE_FILE if found["file"] else module.line_of(found.start())
                codes = re.findall(r"\w+", (found["codes"] or "").upper()) or [""]
                self._codes[line] = (*self._codes.get(line, ()), *codes)

    def silences(self, node: ast.AST, code: str) -> bool:
        """Whether a rule is switched off for the file, or on a line of the node's statement."""
        return bool(self._codes) and any(
            code.startswith(self._codes.get(line, ())) for line in (_WHOLE_FILE, *self._lines(node))
        )

    def has_comment(self, node: ast.AST) -> bool:
        """Whether the node's statement has such a comment, for whichever rules."""
        return bool(self._codes) and not self._codes.keys().isdisjoint(self._lines(node))

    def _lines(self, node: ast.AST) -> range:
        statement = self._module.enclosing(node, ast.stmt)
        if statement is None:
            return range(0)
        first, last = statement.lineno, statement.end_lineno or statement.lineno
        if body := getattr(statement, "body", None):
            first, last = min(first, getattr(node, "lineno", first)), max(first, body[0].lineno - 1)
        return range(first, last + 1)
