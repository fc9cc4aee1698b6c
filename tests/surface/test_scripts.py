"""Rewritten scripts end on the numbers that the real old releases reached (scripts/record.py)."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.migrate.codemod.rewriting import rewrite
from tests.migrate.codemod.scripts.record import numbers

SCRIPTS = Path(__file__).with_name("scripts")
# These have to run on Keras 3 alone.
STOCK = ("decay_as_a_schedule", "stock_classes", "rate_under_callbacks")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "script", sorted(SCRIPTS.glob("*/*.py")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_rewritten_script_ends_on_the_numbers_of_its_release(script, project, monkeypatch):
    shutil.copy(SCRIPTS / "problem.py", project)
    result = rewrite(project, script.read_bytes(), era=script.parent.name)
    assert not result.manual
    assert script.stem not in STOCK or "import opt" not in result.text

    monkeypatch.syspath_prepend(project)
    monkeypatch.delitem(sys.modules, "problem", raising=False)
    expected = json.loads(script.with_name("expected.json").read_text())[script.stem]
    np.testing.assert_allclose(numbers(project / "train.py"), expected, rtol=0, atol=1e-5)
