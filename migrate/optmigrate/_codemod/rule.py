"""What a rule is, and what it is given to work on."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeVar

from optcatalog.eras import ERAS, Era
from optmigrate._codemod.project import Dating, Evidence
from optmigrate._codemod.resolve.imports import Imports
from optmigrate._codemod.resolve.names import Reference
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.source.editor import Editor

N = TypeVar("N", bound=ast.AST)
Action = Literal["edit", "manual", "note"]
_SUPPRESSION = re.compile(
    r"#\s*optmigrate:\s*ignore(?P<file>-file)?(?:\s*\[(?P<codes>[^\]]*)\])?", re.I
)
_HOMES = {
    "keras2.2": "optcompat.keras22",
    "keras2.3": "optcompat.keras23",
    "tf2.10": "optcompat",
    "tf2.15": "optcompat.experimental",
}


def home(era: Era) -> str:
    """The namespace whose classes read their arguments as that era did."""
    return _HOMES[era.name]


@dataclass(frozen=True)
class Finding:
    code: str
    action: Action
    message: str
    details: tuple[str, ...] = ()
    cell: int | None = None
    line: int = 1
    column: int = 1


@dataclass(frozen=True)
class Rule:
    code: str
    title: str
    why: str
    before: str
    after: str
    """What `before` is rewritten to; for a rule that only reports, what a person could write."""
    check: Callable[["Context"], None]
    edits: bool = True
    guard: bool = False
    """Whether it runs even when `--select` names only other rules."""


class Context:
    """One file under the rules."""

    def __init__(self, values: Values, evidence: Evidence, dating: Dating, target: str) -> None:
        assert dating.era is not None
        self.values = values
        self.names = values.names
        self.module = values.module
        self.evidence = evidence
        self.era = dating.era
        self.era_is_lasting = dating.lasting
        self.target = target
        self.code = ""
        """The rule that is running."""
        self.withdraw()
        self._suppressions = [
            (found.start(), bool(found["file"]), re.findall(r"\w+", (found["codes"] or "").upper()))
            for found in _SUPPRESSION.finditer(self.module.source.text)
            if not self._is_in_a_string(found.start())
        ]

    def withdraw(self) -> None:
        """Forget all findings and edits."""
        self.findings: list[Finding] = []
        self.editor = Editor(self.module)
        self.imports = Imports(
            self.editor, self.names, lambda node: self.is_silenced(node, "OM101")
        )

    def _is_in_a_string(self, offset: int) -> bool:
        strings = [
            c for c in self.module.all(ast.Constant) if isinstance(c.value, str) and "#" in c.value
        ]
        return any(start <= offset < end for start, end in map(self.module.stated_span, strings))

    def is_silenced(self, node: ast.AST, code: str = "") -> bool:
        """Whether a comment on a line of the node's statement switches a rule off."""
        if not self._suppressions:
            return False
        statement = self.module.enclosing(node, ast.stmt)
        assert statement is not None
        first, last = statement.lineno, statement.end_lineno or statement.lineno
        if body := getattr(statement, "body", None):
            first, last = min(first, getattr(node, "lineno", first)), max(first, body[0].lineno - 1)
        return any(
            (whole_file or first <= self.module.line_of(offset) <= last)
            and (not codes or (code or self.code).startswith(tuple(codes)))
            for offset, whole_file, codes in self._suppressions
        )

    def each(self, nodes: Iterable[N]) -> Iterator[N]:
        return (node for node in nodes if not self.is_silenced(node))

    def references(self, *kinds: str) -> Iterator[Reference]:
        for reference in self.names.references:
            if reference.api.kind in kinds and not self.is_silenced(reference.node):
                yield reference

    def era_of(self, reference: Reference) -> Era:
        api = reference.api
        if api.trait == "lower_case" and not self.era.sparse_as_dense:
            return ERAS["keras2.2"]
        if api.era:
            return ERAS[api.era]
        return (
            ERAS["tf2.10"] if api.kind == "class" and api.name not in self.era.classes else self.era
        )

    def successor(self, reference: Reference) -> str:
        """The path of what does the same as the reference did, however it is called."""
        api, era = reference.api, self.era_of(reference)
        if api.kind == "moved":
            return f"keras.{api.name}"
        if api.kind == "module":
            return "keras.optimizers" if self.target == "keras" else home(era)
        if self.target == "keras":
            return f"keras.optimizers.{api.name}"
        shared = api.kind in ("base", "loss_scale") or api.name == "serialize"
        return f"{'optcompat' if shared else home(era)}.{api.name}"

    def report(self, action: Action, node: ast.AST, message: str, *details: str) -> None:
        self.findings.append(
            Finding(self.code, action, message, details, *self.module.place_of(node))
        )

    def conclude(self) -> list[Finding]:
        """The findings in the order of the text, once all rules have run."""
        for alias in self.imports.settle():
            place = self.module.place_of(alias)
            self.findings = [f for f in self.findings if (f.cell, f.line, f.column) != place]
            message = f"`{alias.name}` is gone in Keras 3, and the name is still needed"
            remedy = "Import what you use of it from `keras` or `optcompat`."
            self.findings.append(Finding("OM101", "manual", message, (remedy,), *place))
        return sorted(
            set(self.findings), key=lambda f: (f.cell or 0, f.line, f.column, f.code, f.message)
        )

    def move(self, node: ast.expr, path: str, *details: str) -> None:
        """Point a reference elsewhere, and report that."""
        self.imports.point(node, path)
        self.report("edit", node, f"`{self.module.brief(node)}` becomes `{path}`", *details)
