"""Every class against tf-keras's legacy class of the same name."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from hypothesis import given, settings
from hypothesis import strategies as st
from tf_keras.optimizers import legacy

import optcompat
from optcompat._algorithms import CLASSES
from tests.compat.running import run, worst_gap
from tests.compat.toy import assert_same, fitted
from tests.compat.trajectories import CONFIGURATIONS, configured, gap

pytestmark = pytest.mark.filterwarnings("ignore:Nadam ignores")

REGIMES = {
    "plain": {"decay": 0},
    "decay-value-norm": {"decay": 0.02, "clipvalue": 1.2, "clipnorm": 2.0},
    "global-norm": {"clipvalue": 1.5, "global_clipnorm": 4.0},
}
FLOAT32_ROUNDING = 1e-5


def both(label, **more):
    return [configured(home, label, **more) for home in (optcompat, legacy)]


def test_the_matrix_covers_every_class():
    assert {name for name, _ in CONFIGURATIONS.values()} == set(CLASSES)


@pytest.mark.parametrize(
    ("dtype", "regime"),
    [*(("float64", regime) for regime in REGIMES), ("float32", "decay-value-norm")],
)
@pytest.mark.parametrize("label", CONFIGURATIONS)
@pytest.mark.slow
def test_200_steps_follow_the_legacy_class(label, dtype, regime):
    ours, theirs = both(label, **REGIMES[regime])
    limit = 1e-6 if dtype == "float64" else FLOAT32_ROUNDING
    assert worst_gap(run(ours, 200, dtype), run(theirs, 200, dtype)) < limit
    assert_same(ours.get_weights(), theirs.get_weights(), limit)


@pytest.mark.parametrize("mode", ["eager", "xla"])
@pytest.mark.parametrize("label", CONFIGURATIONS)
@pytest.mark.slow
def test_every_mode_gives_the_same_steps(label, mode):
    ours, theirs = both(label)
    assert worst_gap(run(ours, 8, "float64", mode), run(theirs, 8, "float64", "eager")) < 1e-6


@pytest.mark.parametrize("name", CLASSES)
@pytest.mark.slow
def test_fit_ends_on_the_legacy_weights(name):
    ours = fitted(keras, getattr(optcompat, name)(0.05), jit_compile=name in ("Nadam", "Ftrl"))
    assert_same(ours.get_weights(), fitted(tf_keras, getattr(legacy, name)(0.05)).get_weights())


def share(low, high):
    return st.floats(low, high)


EPSILONS = st.just(0.0) | share(1e-12, 0.1)  # One that underflows gives NaN on both sides.
MOMENTS = {"beta_1": share(0, 0.99), "beta_2": share(0.5, 0.9999), "epsilon": EPSILONS}
MOMENTUM = st.just(0.0) | share(0.1, 0.99)
SETTINGS = {
    "SGD": {"momentum": MOMENTUM, "nesterov": st.booleans()},
    "RMSprop": {"rho": share(0.5, 0.99), "momentum": MOMENTUM, "centered": st.booleans()},
    "Adam": {**MOMENTS, "amsgrad": st.booleans()},
    "Adamax": MOMENTS,
    "Nadam": {**MOMENTS, "schedule_decay": share(0, 1)},
    "Adagrad": {"initial_accumulator_value": share(0, 1), "epsilon": st.none() | EPSILONS},
    "Adadelta": {"rho": share(0.1, 0.99), "epsilon": share(1e-8, 0.1)},
    "Ftrl": {
        "learning_rate_power": share(-1, 0),
        "l1_regularization_strength": EPSILONS,
        "l2_shrinkage_regularization_strength": EPSILONS,
        "beta": share(0, 1),
    },
}


@pytest.mark.parametrize("name", CLASSES)
@settings(max_examples=12)
@given(data=st.data())
def test_any_settings_and_index_patterns_follow_the_legacy_class(name, data):
    options = data.draw(st.fixed_dictionaries({"decay": share(0, 0.5), **SETTINGS[name]}))
    rate = data.draw(share(1e-3, 1))
    first = data.draw(st.lists(st.integers(0, 4), min_size=1, max_size=8))
    later = data.draw(st.lists(st.lists(st.integers(0, 4), max_size=8), max_size=3))
    ends = []
    for home in (optcompat, legacy):
        rng = np.random.RandomState(0)
        origin = rng.randn(5, 2)
        table, optimizer = tf.Variable(origin), getattr(home, name)(rate, **options)
        for rows in (first, *later):
            values = tf.constant(rng.randn(len(rows), 2))
            gradient = tf.IndexedSlices(values, tf.constant(rows, tf.int32))
            optimizer.apply_gradients([(gradient, table)])
        ends.append(table.numpy())
    assert gap(*ends, origin) < 1e-6


def test_a_schedule_gets_a_float_step_and_then_decay():
    def rate(home):
        class Root(home.optimizers.schedules.LearningRateSchedule):
            def __call__(self, step):
                return 0.1 * tf.math.rsqrt(step + 1)

        return Root()

    ours, theirs = optcompat.Adam(rate(keras), decay=0.1), legacy.Adam(rate(tf_keras), decay=0.1)
    assert worst_gap(run(ours, 10, "float64"), run(theirs, 10, "float64")) < 1e-6


@pytest.mark.parametrize("label", [k for k in CONFIGURATIONS if k != "Nadam-schedule_decay"])
def test_the_experimental_classes_follow_those_of_keras_2_15(label):
    name, options = CONFIGURATIONS[label]
    options = {**options, "weight_decay": 0.1, "clipnorm": 2.0, "clipvalue": 0.1}
    ours = getattr(optcompat.experimental, name)(0.01, **options)
    theirs = getattr(tf_keras.optimizers, name)(0.01, **options, jit_compile=False)
    got, want = run(ours, 6, "float64", "eager"), run(theirs, 6, "float64", "eager")
    assert worst_gap(got, want) < 2e-5  # They round some hyperparameters to float32, we all.


@pytest.mark.parametrize("count", [2, 3])
def test_a_traced_nadam_of_2_15_advances_its_product_for_each_variable(count):
    kinds = ("dense", "sparse", "dense")[:count]
    ours, theirs = optcompat.experimental.Nadam(0.01), tf_keras.optimizers.Nadam(0.01)
    got, want = (run(one, 7, "float64", kinds=kinds) for one in (ours, theirs))
    assert worst_gap(got, want) < 2e-5
    assert float(ours._m_cache) == pytest.approx(float(theirs._u_product), rel=1e-5)
