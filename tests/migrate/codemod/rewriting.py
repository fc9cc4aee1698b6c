"""Run the codemod on files in a scratch folder, and check what holds for every run."""

import textwrap
from dataclasses import dataclass
from pathlib import Path

from optmigrate._codemod import engine
from optmigrate._codemod.one_file import FileOutcome
from optmigrate._codemod.rule import Finding
from optmigrate._project.files import find_targets
from optmigrate._project.settings import Settings

TF = "import tensorflow as tf  # noqa: F401\n"
"""The comment keeps the import when its last use is edited away."""
WITH_COMPAT = TF + "import optcompat\n"
WITH_TOOLS = TF + "import optmigrate\n"


def code(text: str) -> str:
    return textwrap.dedent(text).lstrip("\n")


def rewrite_in_place(folder: Path, **options) -> list[FileOutcome]:
    outcomes = engine.rewrite(find_targets([folder], ()), Settings(**options))
    for outcome in outcomes:
        if outcome.after is not None:
            outcome.path.write_bytes(outcome.after)
    return outcomes


def create(folder: Path, files: dict[str, str | bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


@dataclass
class Result:
    folder: Path
    outcomes: list[FileOutcome]

    def __getitem__(self, name: str) -> str:
        return (self.folder / name).read_bytes().decode()

    @property
    def text(self) -> str:
        return self["train.py"]

    @property
    def findings(self) -> list[Finding]:
        return [finding for outcome in self.outcomes for finding in outcome.findings]

    @property
    def manual(self) -> list[tuple[str, int]]:
        return [(f.code, f.line) for f in self.findings if f.action == "manual"]

    @property
    def said(self) -> str:
        return "\n".join(line for f in self.findings for line in (f.message, *f.details))

    @property
    def changed(self) -> list[str]:
        return [o.path.relative_to(self.folder).as_posix() for o in self.outcomes if o.after]


def rewrite(folder: Path, files: str | bytes | dict[str, str | bytes], **options) -> Result:
    """A single text goes to `train.py`. What is written compiles, and a second run leaves it."""
    create(folder, files if isinstance(files, dict) else {"train.py": files})
    result = Result(folder, rewrite_in_place(folder, **options))
    assert "optmigrate failed" not in result.said and "would not be valid" not in result.said
    assert all(o.has_edits == (o.after is not None) for o in result.outcomes), result.said
    for name in result.changed:
        if name.endswith(".py"):
            compile((folder / name).read_bytes(), name, "exec", dont_inherit=True)
    again = Result(folder, rewrite_in_place(folder, **options))
    assert not any(outcome.has_edits for outcome in again.outcomes), again.said
    return result
