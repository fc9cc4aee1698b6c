"""One attempt at a port: the project rewritten on certain terms, run, and judged."""

import json
import shlex
import subprocess
import sys
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from optmigrate._codemod import engine
from optmigrate._codemod.one_file import FileOutcome
from optmigrate._codemod.rules import convert_once
from optmigrate._compare.comparing import Reference
from optmigrate._compare.report import Comparison, Verdict
from optmigrate._project.settings import Proof, Settings
from optmigrate._trial.programs import Program
from optmigrate._trial.running import Trials


@dataclass(frozen=True)
class Command:
    program: Program
    runs: Trials
    reference: Reference


@dataclass(frozen=True)
class Attempt:
    proof: Proof | None
    """None for what `rewrite` alone makes."""
    outcomes: Sequence[FileOutcome]
    comparisons: Sequence[Comparison]
    """One for each command, up to the first that is not the same."""

    @property
    def ok(self) -> bool:
        return all(comparison.ok for comparison in self.comparisons)

    @property
    def last(self) -> Comparison:
        return self.comparisons[-1]

    @property
    def differs(self) -> bool:
        return self.last.verdict is Verdict.DIFFERENT


class Attempts:
    def __init__(
        self,
        files: Sequence[Path],
        settings: Settings,
        commands: Sequence[Command],
        scratch: Path,
        tell: Callable[[str], None],
    ) -> None:
        self._files, self._settings, self._commands = files, settings, commands
        self._scratch, self._tell = scratch, tell
        self._judged: dict[object, list[Comparison]] = {}
        self.runs = len(commands)
        self.converted: dict[Path, Path] = {}
        """Each new model file, with the scratch file that has its content."""

    def rewritten(self, proof: Proof | None, target: str | None = None) -> list[FileOutcome]:
        settings = replace(self._settings, proof=proof, target=target or self._settings.target)
        return engine.rewrite(self._files, settings)

    def convert_held_files(self, proof: Proof) -> Proof:
        """Convert the old models that the reached code loads by name, and say what they became."""
        reached = (one for one in self.rewritten(proof) if one.path in proof.reached)
        findings = (f for one in reached for f in one.findings if f.code == convert_once.RULE.code)
        for line in dict.fromkeys(d for f in findings if f.action == "manual" for d in f.details):
            _, _, source, destination, *options = shlex.split(line)
            self._tell(f"converting {source}")
            new = self._scratch / f"{len(self.converted)}.keras"
            words = [sys.executable, "-m", "optmigrate", "convert", source, str(new), *options]
            if subprocess.run(words, capture_output=True, check=False).returncode:
                self.converted.clear()
                return replace(proof, held_files="unconverted")
            self.converted[Path(destination).resolve()] = new
            with zipfile.ZipFile(new) as archive:
                if "optcompat>" in json.dumps(json.loads(archive.read("config.json"))):
                    proof = replace(proof, held_files="ours")
        return proof

    def attempt(
        self, proof: Proof | None, what: str, backend: str = "tensorflow", target: str | None = None
    ) -> Attempt:
        """Code that has been run before is not run again."""
        outcomes = self.rewritten(proof, target)
        key = backend, *((one.path, one.after) for one in outcomes if one.after is not None)
        if key not in self._judged:
            self._judged[key] = self._run(outcomes, what, backend)
        return Attempt(proof, outcomes, self._judged[key])

    def _run(self, outcomes: Sequence[FileOutcome], what: str, backend: str) -> list[Comparison]:
        edited = {str(path): str(content) for path, content in self.converted.items()}
        for number, outcome in enumerate(outcomes):
            if outcome.after is not None:
                content = self._scratch / f"{number}{outcome.path.suffix}"
                content.write_bytes(outcome.after)
                edited[str(outcome.path)] = str(content)
        comparisons: list[Comparison] = []
        for command in self._commands:
            self.runs += 1
            self._tell(f"run {self.runs}: {command.program} {what}")
            port = replace(command.program, edited=edited)
            with command.runs.waiting(port, sys.executable, backend=backend) as side:
                comparisons.append(command.reference.judge(side, port, searching=True))
            if not comparisons[-1].ok:
                break
        return comparisons
