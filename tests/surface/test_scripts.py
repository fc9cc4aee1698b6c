"""Every old script ends on its own release's numbers, both under `run` and after `rewrite`.

A script is `<era>/<name>.py`. It leaves numbers, arrays or strings in `result`: a list of them, or
a dict of such lists. `record.py` stores what the real release left there. A script may open with:

    # rewrite: plain Keras 3     the rewritten script must not import this project
    # tolerance: 1e-4            in place of 1e-5
    # fails: run, rewrite        a known failure, which must fail until the line is removed
"""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.surface import forks

HERE = Path(__file__).parent


def header(script):
    return dict(re.findall(r"^# (rewrite|tolerance|fails): (.+)$", script.read_text(), re.M))


def scripts(command):
    known = pytest.mark.xfail(strict=True, raises=AssertionError)
    return [
        pytest.param(
            script,
            id=f"{script.parent.name}-{script.stem}",
            marks=[known] if command in header(script).get("fails", "") else [],
        )
        for script in sorted(HERE.glob("*/*.py"))
    ]


@pytest.fixture
def project(tmp_path, script):
    folder = tmp_path / "project"
    (folder / ".git").mkdir(parents=True)  # Nothing above it counts as part of the project.
    shutil.copy(HERE / "problem.py", folder)
    shutil.copy(script, folder / "train.py")
    return folder


def assert_ends_as_recorded(outcome, script, context=""):
    assert outcome.status == 0, context + outcome.output
    recorded = json.loads(script.with_suffix(".json").read_text())
    tolerance = float(header(script).get("tolerance", 1e-5))
    assert list(outcome.result) == list(recorded)
    for name, want in recorded.items():
        close = pytest.approx(want, abs=tolerance, nan_ok=True)
        assert outcome.result[name] == close, f"{name}\n{context}{outcome.output}"


@pytest.mark.parametrize("script", scripts("run"))
def test_under_run(script, project):
    outcome = forks.optmigrate(project, "run", "--from", script.parent.name, "train.py")
    assert_ends_as_recorded(outcome, script)


@pytest.mark.parametrize("script", scripts("rewrite"))
@pytest.mark.slow
def test_after_rewrite(script, project):
    command = ("rewrite", "--from", script.parent.name, ".")
    rewriting = forks.optmigrate(project, *command, "--write")
    assert rewriting.status == 0, rewriting.output
    again = forks.optmigrate(project, *command)
    assert again.status == 0, "A second run has more to do:\n" + again.output

    text = (project / "train.py").read_text()
    if "rewrite" in header(script):
        assert not re.search(r"(import|from) opt(compat|migrate)", text), text
    assert_ends_as_recorded(forks.python(project, "train.py"), script, text)
