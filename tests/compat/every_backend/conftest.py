"""These tests run on the backend that KERAS_BACKEND names.

`test_backends.py` runs them again on JAX and on torch, in processes that cannot import TensorFlow.
"""

import os
import sys

import numpy as np
import pytest

if os.environ["KERAS_BACKEND"] != "tensorflow":
    sys.modules["tensorflow"] = sys.modules["tf_keras"] = None


@pytest.fixture(scope="session")
def reference():
    """What tf-keras's legacy classes gave, as `test_backends.py` has saved it."""
    if "LEGACY_REFERENCE" not in os.environ:
        pytest.skip("Run by test_backends.py.")
    return np.load(os.environ["LEGACY_REFERENCE"])
