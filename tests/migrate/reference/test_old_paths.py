"""A program finds in the stand-in whatever it imported from its old release."""

import subprocess
import sys

import pytest
import tf_keras
from tf_keras.src import losses

from optcatalog.eras import KERAS22, TF210
from optmigrate._reference.stand_in import paths


@pytest.mark.parametrize(
    ("path", "era", "wanted"),
    [
        ("keras.engine.topology.Layer", KERAS22, tf_keras.layers.Layer),
        ("keras.engine.InputSpec", KERAS22, tf_keras.layers.InputSpec),
        ("keras.layers.recurrent.LSTM", KERAS22, tf_keras.layers.LSTM),
        ("keras.objectives.mse", KERAS22, losses.mean_squared_error),
        ("keras.optimizer_v2.adam.Adam", TF210, tf_keras.optimizers.legacy.Adam),
        ("tensorflow.python.keras.losses.LossFunctionWrapper", TF210, losses.LossFunctionWrapper),
        ("tensorflow.compat.v1.keras.layers.Dense", TF210, tf_keras.layers.Dense),
    ],
)
def test_an_old_path_leads_to_the_same_thing_in_tf_keras(path, era, wanted):
    assert paths.find(path, era) is wanted


def test_a_path_that_tf_keras_lacks_is_an_error():
    with pytest.raises(AttributeError, match=r"keras\.layers\.Absent"):
        paths.find("keras.layers.Absent", TF210)


PROGRAM = """
import importlib, os, pkgutil
os.environ["TF_USE_LEGACY_KERAS"] = "1"
import tensorflow as tf
import tensorflow.python.keras as frozen

# All that a program can take from TensorFlow's own copy, with TF_USE_LEGACY_KERAS=1 alone.
names = {}
for found in pkgutil.walk_packages(frozen.__path__, "tensorflow.python.keras."):
    try:
        module = importlib.import_module(found.name)
    except ImportError:
        continue
    names[found.name] = [name for name in vars(module) if not name.startswith("__")]
assert len(names) > 100

from optmigrate._reference.portable import keras2
keras2.make_importable("tf2.10")

for path, members in names.items():
    module = importlib.import_module(path)
    missing = [name for name in members if not hasattr(module, name)]
    assert not missing, (path, missing)

import numpy as np, tf_keras
from keras.utils import np_utils
from keras.api._v2.keras import layers
from tensorflow.python import keras
from tensorflow.python.keras.layers import Dense
from tensorflow.compat.v1.keras.layers import CuDNNLSTM
from optcatalog.api import numpy_aliases

assert Dense is keras.layers.Dense is layers.Dense is tf.keras.layers.Dense is tf_keras.layers.Dense
assert tf.optimizers.Adam is tf.keras.optimizers.Adam is tf_keras.optimizers.legacy.Adam
assert all(hasattr(np, row.old.removeprefix("numpy.")) for row in numpy_aliases.ROWS)
assert np.NINF < 0 and np.asscalar(np.ones(1)) == 1
"""


@pytest.mark.slow
def test_a_whole_process_has_every_name_of_the_workaround_and_numpy_s_old_ones():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
