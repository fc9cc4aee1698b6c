from tests.migrate.api.conftest import quiet  # noqa: F401
