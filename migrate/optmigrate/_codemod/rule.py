"""What a rule is, and what it is given to work on.

Rules may run in any order. Each reads the original code and the project's signs, and none can see
what another has reported or edited.
"""

import ast
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

from optcatalog.eras import TF215, Era
from optmigrate._codemod.resolve.imports import Imports
from optmigrate._codemod.resolve.names import Names
from optmigrate._codemod.resolve.signs import Evidence, Found
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.source.editor import Editor
from optmigrate._codemod.source.module import Module
from optmigrate._codemod.source.suppressions import Suppressions
from optmigrate._project.era import Basis, Chosen
from optmigrate._project.settings import Proof

if TYPE_CHECKING:
    from optmigrate._codemod.switches import Switches

N = TypeVar("N", bound=ast.AST)
Action = Literal["edit", "manual", "note"]


class Caveat(str):
    """A finding's detail that bears on the results, so that even the short report shows it."""


class Removal(str):
    """A finding's detail that names a deleted argument, which the short report also shows."""


class Finding(NamedTuple):
    code: str
    action: Action
    message: str
    details: tuple[str, ...] = ()
    cell: int | None = None
    line: int = 1
    column: int = 1


@dataclass(frozen=True)
class RewriteRule:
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
    after_porting: bool = False
    """Whether it runs on files that are on Keras 3 already, too."""
    needs_keras: bool = False
    """Whether it is passed over in a project that does not use Keras."""
    collect: Callable[[Values], Found] | None = None
    """Finds, in every file of the project, the signs that only this rule needs."""
    claims: Callable[["Context"], Iterable[ast.AST]] | None = None
    """The nodes that it deals with, and that the rules for the catalog's rows must leave to it."""
    ports: Callable[[Values], Iterable[ast.AST]] | None = None
    """The places that it turns into plain Keras 3, so that they are no sign of a behaviour."""
    holds_back: Callable[["Context"], tuple[str, str] | None] | None = None
    """The reason and the remedy, if no rule may edit this file."""


class Context(NamedTuple):
    """One file under one rule."""

    values: Values
    names: Names
    module: Module
    evidence: Evidence
    chosen_era: Chosen
    target: str
    switches: "Switches"
    proof: Proof | None
    """Set under `port`, for a file that its commands reach."""
    editor: Editor
    imports: Imports
    suppressions: Suppressions
    on_keras3: bool
    claimed: Set[ast.AST]
    code: str
    findings: list[Finding]

    def under(self, code: str, claimed: Set[ast.AST]) -> "Context":
        """The same file under another rule."""
        return Context(*self[:-3], claimed, code, [])

    @property
    def era(self) -> Era:
        return self.chosen_era.era

    @property
    def era_survives_edits(self) -> bool:
        """False if the edits can remove what showed the era, so a later run would assume one."""
        return self.era != TF215 or self.chosen_era.basis is not Basis.CODE

    def is_silenced(self, node: ast.AST) -> bool:
        return self.suppressions.silences(node, self.code)

    def each(self, nodes: Iterable[N]) -> Iterator[N]:
        """The nodes for which no comment switches this rule off."""
        return (node for node in nodes if not self.suppressions.silences(node, self.code))

    def report(self, action: Action, node: ast.AST, message: str, *details: str) -> None:
        self.findings.append(
            Finding(self.code, action, message, details, *self.module.place_of(node))
        )

    def move(self, node: ast.expr, path: str, *details: str, is_module: bool = False) -> None:
        """Point a reference elsewhere, and report that."""
        self.imports.point(node, path, is_module=is_module)
        self.report("edit", node, f"`{self.module.brief(node)}` becomes `{path}`", *details)

    def report_import(self, alias: ast.alias, is_mended: bool) -> None:
        """What to give to `Imports.retire`, which knows only at the end whether it could."""
        statement = self.module.parents[alias]
        name = getattr(statement, "module", None) if alias.name == "*" else alias.name
        if is_mended:
            self.report("edit", alias, f"the import of `{name}` is brought up to date")
        else:
            message = f"`{name}` is gone in Keras 3, and the name is still needed"
            self.report("manual", alias, message, "Import what you use of it from where it is now.")
