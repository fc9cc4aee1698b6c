"""Holding a script to its record, for the tests here and in tests/behaviours."""

import re
import shutil
from pathlib import Path

import pytest

from tests.surface import forks
from tests.surface.record import header, tolerance


def project(parent, script):
    """A new folder that holds the script as `train.py`."""
    folder = parent / "project"
    (folder / ".git").mkdir(parents=True)  # Nothing above it counts as part of the project.
    shutil.copy(Path(__file__).with_name("problem.py"), folder)
    shutil.copy(script, folder / "train.py")
    return folder


def assert_ends_on(recorded, outcome, script, context=""):
    assert outcome.status == 0, context + outcome.output
    assert list(outcome.result) == list(recorded)
    for name, want in recorded.items():
        got = outcome.result[name]
        assert got == pytest.approx(want, abs=tolerance(script), nan_ok=True), (
            f"{name}\n     got: {got}\nrecorded: {want}\n{context}{outcome.output}"
        )


def assert_rewritten_ends_on(recorded, era, script, parent):
    folder = project(parent, script)
    is_plain = header(script).get("rewrite") == "plain Keras 3"
    command = ("rewrite", "--from", era, *(["--ignore", "OM305"] if is_plain else []), ".")
    rewriting = forks.optmigrate(folder, *command, "--write")
    assert rewriting.status == 0, rewriting.output
    again = forks.optmigrate(folder, *command)
    assert again.status == 0, "A second run has more to do:\n" + again.output

    text = (folder / "train.py").read_text()
    if is_plain:
        assert not re.search(r"(import|from) opt(compat|migrate)", text), text
    assert_ends_on(recorded, forks.python(folder, "train.py"), script, text)
