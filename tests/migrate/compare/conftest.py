"""`compare(...)` is the real command, but its sides are forks of one process."""

import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

from optmigrate import _interpreter
from optmigrate._cli import main

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Outcome:
    status: int
    output: str
    messages: str

    @property
    def report(self):
        return json.loads(self.output)

    @property
    def first(self):
        """The step and cause of the first difference."""
        difference = self.report["differences"][0]
        return difference["step"], difference["cause"]


@pytest.fixture(scope="session")
def fork_server():
    command = [sys.executable, str(HERE / "fork_server.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, bufsize=1, **pipes) as server:
        yield server


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = shutil.copytree(HERE / "programs", tmp_path / "project")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def command(project, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["optmigrate", "compare", *arguments])
        with pytest.raises(SystemExit) as end:
            main()
        return Outcome(end.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def compare(command, fork_server, monkeypatch, tmp_path_factory):
    def run_side(argv, log, env):
        asked = {"argv": argv, "log": str(log), "env": env, "cwd": os.getcwd()}
        print(json.dumps(asked), file=fork_server.stdin)
        return int(fork_server.stdout.readline())

    def run_or_recall(argv, log, env):
        """Many ports are held against two programs, whose reference runs are always the same."""
        job = json.loads(Path(argv[2], "job.json").read_text())
        if not (job["old_release"] and job["target"] in ("fit.py", "descent.py")):
            return run_side(argv, log, env)
        kept = tmp_path_factory.getbasetemp() / "{target}-{steps}-{nudge}".format(**job)
        if not kept.exists():
            run_side(argv, log, env)
            shutil.copytree(log.parent, kept)
        shutil.copytree(kept, log.parent, dirs_exist_ok=True)
        return 0

    @contextmanager
    def started(python, script, args, *, log, env):
        argv = [str(script), *args]
        yield SimpleNamespace(stdin=io.BytesIO(), wait=lambda: run_or_recall(argv, log, env))

    monkeypatch.setattr(_interpreter, "started", started)
    return command
