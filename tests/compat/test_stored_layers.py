"""Files that name optcompat's layers and losses keep the numbers that they were stored with."""

import keras
import numpy as np
import pytest

from fixtures.stored.write_layers import numbers
from tests.compat.old_runs import FIXTURES


@pytest.mark.filterwarnings("ignore:.*does not support masking")
@pytest.mark.parametrize(
    "file", sorted(FIXTURES.glob("stored/layers*/*.keras")), ids=lambda f: f.stem
)
def test_a_stored_model_predicts_and_trains_as_it_did(file):
    model = keras.saving.load_model(file)
    np.testing.assert_allclose(
        numbers(file.stem, model), np.load(file.with_suffix(".npy")), atol=2e-5
    )
