"""What runs in the user's old Python needs nothing else of ours, and reads what we write."""

import ast
import sys
from pathlib import Path

import numpy as np
import pytest

from optmigrate._reference import portable
from optmigrate._reference.portable import exchange, start
from optmigrate._reference.portable.model.messages import TYPES, Response

FOLDER = Path(portable.__file__).parent


@pytest.mark.parametrize("file", sorted(FOLDER.rglob("*.py")), ids=lambda file: file.name)
def test_it_needs_only_the_oldest_python_numpy_and_tensorflow(file):
    allowed = {*sys.stdlib_module_names, "numpy", "tensorflow"}
    allowed |= {"optcatalog"} if file.name == "keras2.py" else set()  # Only where it is installed.
    for node in ast.walk(ast.parse(file.read_text(), feature_version=start.OLDEST_PYTHON)):
        if isinstance(node, ast.Import):
            assert {alias.name.partition(".")[0] for alias in node.names} <= allowed
        elif isinstance(node, ast.ImportFrom) and not node.level:
            assert node.module.partition(".")[0] in allowed


def test_dataclasses_arrays_and_any_keys_come_back(tmp_path):
    config = {"__array__": "a0", "__class__": ["Response", {}]}
    sent = {"config": config, "response": Response([np.arange(3.0)], 0.5, {4: [np.ones(2)]})}
    exchange.save(str(tmp_path / "answer"), sent)
    got = exchange.load(str(tmp_path / "answer"), TYPES)
    assert (got["config"], got["response"].loss) == (config, 0.5)
    assert got["response"].outputs[0].tolist() == [0, 1, 2]
    assert got["response"].gradients[4][0].tolist() == [1, 1]
