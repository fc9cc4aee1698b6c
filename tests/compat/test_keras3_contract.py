"""Keras 3's uses of an optimizer. Each gives the same with the stock Adam and with ours."""

import copy
import dataclasses
import warnings

import keras
import numpy as np
import pytest
import tensorflow as tf

import optcompat
from tests.compat.toy import assert_same

X = np.random.RandomState(0).randn(8, 4).astype("float32")
USES = []
pytestmark = pytest.mark.filterwarnings("ignore:Setting `.*` takes effect")


def use(function):
    USES.append(function)
    return function


def compiled(optimizer, outputs=1):
    layers = [keras.layers.Dense(4, name="hidden"), keras.layers.Dense(outputs, name="head")]
    model = keras.Sequential([keras.Input((4,)), *layers], name="net")
    rng = np.random.RandomState(1)
    model.set_weights([rng.uniform(-0.5, 0.5, w.shape) for w in model.get_weights()])
    model.compile(optimizer, keras.losses.MeanSquaredError(), run_eagerly=True)
    return model


def train(model, steps=2):
    for _ in range(steps):
        model.train_on_batch(X, X[:, : model.output_shape[1]])
    return model.get_weights()


def trained(optimizer):
    train(model := compiled(optimizer))
    return model


@use
def options_set_after_construction(adam, folder):
    optimizer = adam(0.1)
    optimizer.weight_decay, optimizer.use_ema, optimizer.ema_momentum = 0.5, True, 0.5
    optimizer.gradient_accumulation_steps, optimizer.clipnorm = 2, 0.1
    optimizer.loss_scale_factor = 64.0
    return [*train(compiled(optimizer), 4), optimizer.get_config()["weight_decay"]]


@use
def a_loss_scale_from_multi_optimizer(adam, folder):
    if not hasattr(keras.optimizers, "MultiOptimizer"):
        pytest.skip("This Keras has no MultiOptimizer.")
    parts = keras.optimizers.OptimizerMap(adam(0.1, epsilon=1.0), {".*bias": adam(0.2)})
    return train(compiled(keras.optimizers.MultiOptimizer(parts, loss_scale_factor=128.0)))


@use
def keras_s_own_loss_scale(adam, folder):
    return train(compiled(keras.optimizers.LossScaleOptimizer(adam(0.1, epsilon=1.0))))


@use
def float8_scales_with_clipping(adam, folder):
    kernel, scale = keras.Variable(np.ones(2, "float32")), keras.Variable(1.0)
    scale.overwrite_with_gradient, ends = True, []
    for options in ({}, {"gradient_accumulation_steps": 2}):
        optimizer = adam(0.1, epsilon=1.0, global_clipnorm=0.1, weight_decay=0.5, **options)
        for value in (7.0, 3.0, 5.0):
            optimizer.apply([tf.ones(2), tf.constant(value)], [kernel, scale])
            ends += [kernel.numpy(), scale.numpy()]
    return ends


@use
def a_plateau_on_a_schedule(adam, folder):
    model = compiled(adam(keras.optimizers.schedules.ExponentialDecay(0.1, 1, 0.5)))
    cut = keras.callbacks.ReduceLROnPlateau("loss", patience=1, min_delta=9)
    with pytest.raises(TypeError, match="LearningRateSchedule"):
        model.fit(X, X[:, :1], epochs=3, callbacks=[cut], verbose=0)
    return model.get_weights()


@use
def a_frozen_schedule(adam, folder):
    @dataclasses.dataclass(frozen=True)
    class Constant(keras.optimizers.schedules.LearningRateSchedule):
        rate: float

        def __call__(self, step):
            return tf.constant(self.rate)

    schedule = Constant(0.25)
    model = trained(adam(schedule))
    assert vars(schedule) == {"rate": 0.25}
    return [*model.get_weights(), keras.ops.convert_to_numpy(model.optimizer.learning_rate)]


@use
def state_copied_through_set_weights(adam, folder):
    first, second = trained(adam(0.1)), compiled(adam(0.5))
    second.set_weights(first.get_weights())
    second.optimizer.build(second.trainable_variables)
    second.optimizer.set_weights(first.optimizer.variables)
    return train(second)


@use
def state_copied_through_a_state_tree(adam, folder):
    ends = []
    for form in ("backend_tensor", "numpy_array"):
        first, second = trained(adam(0.1, name="adam")), compiled(adam(0.5, name="adam"))
        second.optimizer.build(second.trainable_variables)
        tree = first.get_state_tree(form)
        second.set_state_tree({part: tree[part] for part in tree if part != "metrics_variables"})
        ends += train(second)
    return ends


@use
def a_new_head_after_skip_mismatch(adam, folder):
    trained(adam(0.1)).save_weights(folder / "old.weights.h5")
    model = compiled(adam(0.1), outputs=2)
    with warnings.catch_warnings(record=True):
        model.load_weights(folder / "old.weights.h5", skip_mismatch=True)
        loaded = model.get_weights()
        assert not np.allclose(train(model)[-1], loaded[-1])
    return loaded


@use
def a_copy_of_the_model(adam, folder):
    return train(copy.deepcopy(trained(adam(0.1))))


@use
def slices_made_by_hand(adam, folder):
    table, optimizer = keras.Variable(np.ones((4, 2), "float32")), adam(0.1)
    for step, kind in enumerate(["int32"] * 4 + ["int64"] * 4):
        rows = tf.constant([step % 4], kind) if adam is STOCK else np.array([step % 4], kind)
        optimizer.apply([tf.IndexedSlices(tf.ones((1, 2)), rows, (4, 2))], [table])
    return [table.numpy()]


@use
def the_nan_checker(adam, folder):
    table, optimizer = keras.Variable(np.ones((2048, 2), "float32")), adam(0.1)
    gradient = tf.IndexedSlices(tf.ones((1, 2)), tf.constant([0]), (2048, 2))
    tf.debugging.enable_check_numerics()
    try:
        for _ in range(4):
            optimizer.apply([gradient], [table])
    finally:
        tf.debugging.disable_check_numerics()
    return [table.numpy()]


STOCK = keras.optimizers.Adam


@pytest.mark.parametrize(
    ("work", "adam"),
    [
        *((work, optcompat.Adam) for work in USES),
        # The 2.11 base has its own code for options and for the rate.
        (options_set_after_construction, optcompat.experimental.Adam),
        (a_plateau_on_a_schedule, optcompat.experimental.Adam),
    ],
)
def test_it_gives_what_the_stock_class_gives(work, adam, tmp_path):
    assert_same(work(adam, tmp_path), work(STOCK, tmp_path), 1e-5)


@pytest.mark.parametrize("wrap", [lambda o: o, optcompat.LossScaleOptimizer])
def test_variables_and_weights_are_both_taken_by_set_weights(wrap):
    first, second = trained(wrap(optcompat.Adam(0.1))), trained(wrap(optcompat.Adam(0.2)))
    second.optimizer.set_weights(first.optimizer.get_weights())
    assert float(second.optimizer.lr) == pytest.approx(0.2)
    second.optimizer.set_weights([v.numpy() for v in first.optimizer.variables])
    assert_same(second.optimizer.variables, first.optimizer.variables, 0)


def test_keras_s_own_h5_file_resumes_with_its_slots(tmp_path):
    first = trained(optcompat.Nadam(0.1))
    first.save(tmp_path / "model.h5")
    keras.saving.load_model(tmp_path / "model.h5").save(tmp_path / "model.keras")
    want = train(first)
    for name in ("model.h5", "model.keras"):
        again = keras.saving.load_model(tmp_path / name)
        again.run_eagerly = True
        assert_same(train(again), want, 1e-7)


def test_an_attribute_that_a_legacy_subclass_uses_is_its_own():
    class Decaying(optcompat.SGD):
        def set_decay(self, value):
            self.weight_decay = value

    w, optimizer = tf.Variable(1.0), Decaying(1.0)
    optimizer.set_decay(0.5)
    optimizer.apply_gradients([(0.25, w)])
    assert (float(w), optimizer.weight_decay) == (0.75, 0.5)


def test_an_option_that_keras_2_ignored_is_not_switched_on_in_silence():
    with pytest.warns(UserWarning, match="Keras 2's SGD ignored it"):
        optcompat.SGD().weight_decay = 0.1
