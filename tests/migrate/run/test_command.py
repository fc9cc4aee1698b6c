import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_a_legacy_script_runs_until_it_needs_tf1(tmp_path):
    script = shutil.copy(Path(__file__).with_name("legacy_script.py"), tmp_path)
    done = subprocess.run(
        [sys.executable, "-m", "optmigrate", "run", script], capture_output=True, text=True
    )
    assert done.stdout.split() == [str(8 - 0.5 - 2 / 2)] * 2
    assert done.returncode == 1
    assert done.stderr.startswith("optmigrate: running as code for tf2.10: assumed")
    assert f'Traceback (most recent call last):\n  File "{script}"' in done.stderr
    assert "`tensorflow.layers` is gone" in done.stderr and "in TF1 graph mode" in done.stderr
