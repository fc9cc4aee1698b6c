"""Every old script ends on its own release's numbers, both under `run` and after `rewrite`.

A script is `<era>/<name>.py`. It leaves numbers, arrays or strings in `result`: a list of them, or
a dict of such lists. `record.py` stores what the real release left there. A script may open with:

    # rewrite: plain Keras 3     it must do without the switch, and not import this project
    # tolerance: 1e-4            in place of 1e-5
    # fails: run, rewrite        a known failure, which must fail until the line is removed
"""

import json
from pathlib import Path

import pytest

from tests.surface import checks, forks
from tests.surface.record import header


def scripts(command):
    known = pytest.mark.xfail(strict=True, raises=AssertionError)
    return [
        pytest.param(
            script,
            id=f"{script.parent.name}-{script.stem}",
            marks=[known] if command in header(script).get("fails", "") else [],
        )
        for script in sorted(Path(__file__).parent.glob("*/*.py"))
    ]


def recorded(script):
    return json.loads(script.with_suffix(".json").read_text())


@pytest.mark.parametrize("script", scripts("run"))
def test_under_run(script, tmp_path):
    project = checks.project(tmp_path, script)
    outcome = forks.optmigrate(project, "run", "--from", script.parent.name, "train.py")
    checks.assert_ends_on(recorded(script), outcome, script)


@pytest.mark.parametrize("script", scripts("rewrite"))
@pytest.mark.slow
def test_after_rewrite(script, tmp_path):
    checks.assert_rewritten_ends_on(recorded(script), script.parent.name, script, tmp_path)
