"""The runs that TensorFlow 2.10 recorded in fixtures/tf210."""

from pathlib import Path

import numpy as np

from fixtures.scripts import zoo
from tests.compat.toy import assert_same

FIXTURES = Path(__file__).parents[2] / "fixtures"
CONVERTED = ("nadam_words", "ftrl_words", "adam", "loss_scale")


def assert_resumes(built, name):
    """Further training ends on the weights that TensorFlow 2.10 reached."""
    x, y = zip(
        *(zoo.batch(zoo.SAVED_AT + step, ids="words" in name) for step in range(zoo.FURTHER)),
        strict=True,
    )
    built.fit(np.concatenate(x), np.concatenate(y), batch_size=len(x[0]), shuffle=False, verbose=0)
    record = np.load(FIXTURES / "tf210" / f"{name}.expected.npz")
    assert_same(built.get_weights(), [record[key] for key in record if key.startswith("weight_")])
