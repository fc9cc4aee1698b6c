import contextlib

import pytest

import optcompat
from optcatalog.eras import era_named
from optmigrate._run.environment import Environment


@pytest.fixture
def as_under_run(tmp_path, monkeypatch):
    """`with as_under_run(era):` has what `run` sets up, in an empty working folder."""
    monkeypatch.chdir(tmp_path)

    @contextlib.contextmanager
    def entered(era="tf2.10"):
        patches = Environment(era_named(era), allow_code=False).enter()
        try:
            yield
        finally:
            patches.undo()
            optcompat.uninstall()

    return entered
