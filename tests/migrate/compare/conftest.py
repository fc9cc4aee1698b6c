"""`compare(...)` is the real command, but its sides are forks of one process."""

import functools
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
    def run(*arguments, verb="compare"):
        monkeypatch.setattr(sys, "argv", ["optmigrate", verb, *arguments])
        with pytest.raises(SystemExit) as end:
            main()
        return Outcome(end.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def compare(command, fork_server, monkeypatch):
    def run_side(argv, log, env, plan):
        asked = {"argv": argv, "log": str(log), "env": env, "cwd": os.getcwd(), "plan": plan}
        print(json.dumps(asked), file=fork_server.stdin)
        return int(fork_server.stdout.readline())

    @contextmanager
    def started(python, script, args, *, log, env, through):
        if env["KERAS_BACKEND"] != "tensorflow":  # The server has imported Keras on TensorFlow.
            with really_started(python, script, args, log=log, env=env, through=through) as process:
                yield process
            return
        argv = [str(script), *args]
        yield SimpleNamespace(
            stdin=io.BytesIO(), wait=lambda: run_side(argv, log, env, through[-1])
        )

    really_started = _interpreter.started
    monkeypatch.setattr(_interpreter, "started", started)
    return command


@pytest.fixture
def port(compare, tmp_path, monkeypatch):
    """`optmigrate port`, in a copy of the example project."""
    monkeypatch.chdir(shutil.copytree(HERE.parents[2] / "examples/digits", tmp_path / "digits"))
    return functools.partial(compare, verb="port")
