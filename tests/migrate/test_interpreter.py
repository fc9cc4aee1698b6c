"""Another Python never outlives the command that started it."""

import signal
import subprocess
import sys

import pytest

from optmigrate._interpreter import started


def test_ctrl_c_at_the_moment_of_starting_ends_the_new_process(tmp_path, monkeypatch):
    popen, made = subprocess.Popen, []

    def interrupted(*args, **options):
        made.append(popen(*args, **options))
        signal.raise_signal(signal.SIGINT)
        return made[0]

    monkeypatch.setattr(subprocess, "Popen", interrupted)
    script = tmp_path / "wait.py"
    script.write_text("import time\ntime.sleep(60)")
    with (
        pytest.raises(KeyboardInterrupt),
        started(sys.executable, script, [], log=tmp_path / "log", env={}),
    ):
        pytest.fail("The interrupt was lost.")
    assert made[0].returncode == -signal.SIGKILL
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_another_python_does_not_inherit_the_switch_that_tensorflow_2_sets(tmp_path, monkeypatch):
    monkeypatch.setenv("TF2_BEHAVIOR", "1")
    (python := tmp_path / "python").symlink_to(sys.executable)
    (script := tmp_path / "show.py").write_text("import os\nprint(os.getenv('TF2_BEHAVIOR'))")
    with started(str(python), script, [], log=tmp_path / "log", env={}) as process:
        process.wait()
    assert (tmp_path / "log").read_text() == "None\n"
