import warnings

import pytest

from optmigrate import MigrationWarning


@pytest.fixture(autouse=True)
def quiet():
    """Tests that are about a warning ask for it with `pytest.warns`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MigrationWarning)
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.filterwarnings("ignore", "Do not pass an `input_shape`")
        yield
