import functools

import pytest

pytest.register_assert_rewrite("tests.migrate.codemod.rewriting")

from tests.migrate.codemod import rewriting  # noqa: E402


@pytest.fixture
def project(tmp_path):
    """An empty project. Nothing above it counts as part of it."""
    (tmp_path / ".git").mkdir()
    return tmp_path.resolve()


@pytest.fixture
def rewrite(project):
    """Without the switch of OM305, which nearly every program gets."""
    return functools.partial(rewriting.rewrite, project, ignore=("OM305",))


@pytest.fixture
def rewrite_whole(project):
    return functools.partial(rewriting.rewrite, project)
