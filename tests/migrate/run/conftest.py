import pytest

import optmigrate


@pytest.fixture
def as_under_run(tmp_path, monkeypatch):
    """`with as_under_run(era):` has what `run` sets up, in an empty working folder."""
    monkeypatch.chdir(tmp_path)
    return lambda era="tf2.10": optmigrate.install(era)
