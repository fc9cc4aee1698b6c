"""Our own versions of Addons' optimizers, against what Addons 0.23 did on TensorFlow 2.15."""

import importlib.util
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

import optcompat
from optcompat import addons
from tests.compat.addons_cases import CASES, STEPS
from tests.compat.old_runs import FIXTURES
from tests.compat.running import run, worst_gap
from tests.compat.test_saving import step, trained
from tests.compat.toy import assert_same
from tests.compat.trajectories import NAMES


def last_weights(optimizer, mode):
    names = iter(NAMES)

    def variable(value, dtype):
        return tf.Variable(value, name=next(names))

    return run(optimizer, STEPS, mode=mode, variable=variable)[:, -1]


@pytest.mark.parametrize(
    ("label", "mode"), [*((label, "eager") for label in CASES), ("Ranger", "function")]
)
def test_dense_and_sparse_steps_are_those_of_addons(label, mode):
    made = CASES[label](addons, optcompat, keras)
    again = type(made).from_config(made.get_config())
    want = np.load(FIXTURES / "addons/steps.npz")[label]
    assert worst_gap(last_weights(again, mode), want) < 2e-5


def test_a_large_variable_takes_the_same_steps_as_its_small_copy():
    ends = []
    for rows in (1, 1024):
        w, optimizer = tf.Variable([[1.0, -2.0, 3.0, 0.5]] * rows), addons.LAMB(0.1, weight_decay=1)
        for _ in range(2):
            optimizer.apply_gradients([(tf.sin(w), w)])
        ends.append(w.numpy()[0])
    assert_same(*ends, 1e-5)


def test_the_list_of_variables_to_decay_can_change_after_tracing():
    a, b, optimizer = tf.Variable(1.0), tf.Variable(1.0), addons.SGDW(0.5, 0.0)
    for decayed in [a] * 4 + [b]:
        optimizer.apply_gradients([(0.0, a), (0.0, b)], decay_var_list=[decayed])
    assert (float(a), float(b)) == (1 / 16, 1 / 2)
    with pytest.warns(UserWarning, match="ignores `decay_var_list`"):
        optimizer.minimize(lambda: a + b, [a, b], decay_var_list=[a])


@pytest.mark.parametrize("label", ["AdamW-schedule", "Ranger"])
def test_saved_state_resumes(label, tmp_path):
    built = trained(CASES[label](addons, optcompat, keras), steps=1)
    built.save(tmp_path / "model.keras")
    built.save_weights(tmp_path / "model.weights.h5")
    unbuilt = trained(CASES[label](addons, optcompat, keras), seed=1, steps=0)
    unbuilt.load_weights(tmp_path / "model.weights.h5")
    want = step(built)
    for again in (keras.saving.load_model(tmp_path / "model.keras"), unbuilt):
        assert_same(step(again), want, 1e-7)
        assert_same(again.optimizer.get_weights(), built.optimizer.get_weights(), 1e-7)


def test_lookahead_refuses_a_stock_optimizer():
    with pytest.raises(TypeError, match="Use the optcompat class"):
        addons.Lookahead(keras.optimizers.Adam())


@pytest.mark.skipif(bool(importlib.util.find_spec("tensorflow_addons")), reason="It is installed.")
def test_they_stand_in_for_addons_where_that_is_not_installed():
    with optcompat.install():
        import tensorflow_addons as tfa
        from tensorflow_addons.optimizers.lamb import LAMB

        assert (LAMB, tfa.optimizers.AdamW) == (addons.LAMB, addons.AdamW)
        made = keras.optimizers.deserialize({"class_name": "Addons>LAMB", "config": {}})
        assert type(made) is addons.LAMB
        for missing in (lambda: tfa.layers, lambda: tfa.optimizers.Yogi):
            with pytest.raises(ImportError, match="pip install"):
                missing()
    assert "tensorflow_addons" not in sys.modules
