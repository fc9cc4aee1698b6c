"""Keras 3's options. The right answers come from stock Adam, whose dense maths is the legacy one,
from arithmetic, and from steps without the option."""

import contextlib

import keras
import numpy as np
import pytest

import optcompat
from tests.compat.toy import FIT, assert_same, data, model

ON_TENSORFLOW = keras.backend.backend() == "tensorflow"
MIRRORED = pytest.param("mirrored", marks=pytest.mark.slow)


@pytest.fixture(params=["alone", MIRRORED] if ON_TENSORFLOW else ["alone"])
def scope(request):
    if request.param == "alone":
        return contextlib.nullcontext
    return request.getfixturevalue("strategy").scope


def regression(make, scope=contextlib.nullcontext, callbacks=()):
    x = np.random.RandomState(0).randn(24, 3).astype("float32")
    with scope():
        dense = keras.layers.Dense(2, kernel_initializer="ones", bias_initializer="ones")
        built = keras.Sequential([keras.Input((3,)), dense])
        # Small enough for float16 to hold it at the first loss scale, 32768.
        built.compile(make(), "mse", loss_weights=0.1)
    built.fit(x, x[:, :2], epochs=2, callbacks=list(callbacks), **FIT)
    return built


@pytest.mark.parametrize(
    "options",
    [
        {"weight_decay": 0.3, "use_ema": True, "ema_momentum": 0.6},
        {"use_ema": True, "ema_momentum": 0.6, "ema_overwrite_frequency": 4},
    ],
)
def test_decay_and_averaging_do_what_they_do_in_stock_keras(options, scope):
    def make(home):
        optimizer = home.Adam(0.1, **options)
        optimizer.exclude_from_weight_decay(var_names=["bias"])
        return optimizer

    ours = regression(lambda: make(optcompat), scope)
    assert_same(ours.get_weights(), regression(lambda: make(keras.optimizers)).get_weights(), 1e-5)


def test_accumulation_equals_larger_batches_and_counts_real_updates(scope):
    ends = []
    for batch_size, options in ((4, {"gradient_accumulation_steps": 2}), (8, {})):
        with scope():
            built = model(keras)
            optimizer = optcompat.Nadam(0.05, weight_decay=0.1, use_ema=True, **options)
            built.compile(optimizer, "mse")
        built.fit(*data(), epochs=2, **{**FIT, "batch_size": batch_size})
        ends.append([*built.get_weights(), *optimizer.get_weights()[:2]])
    assert_same(*ends)
    assert ends[0][-2] == 6


def test_decay_counts_real_updates():
    w, optimizer = keras.Variable(0.0), optcompat.SGD(1.0, decay=1, gradient_accumulation_steps=2)
    seen = []
    for gradient in (1.0, 3.0, 5.0, 7.0):
        optimizer.apply([np.float32(gradient)], [w])
        seen.append(float(w.numpy()))
    assert seen == [0, -2, -2, -2 - 6 / 2]


def test_a_half_filled_accumulator_is_saved(tmp_path):
    built = model(keras)
    built.compile(optcompat.Adam(0.05, gradient_accumulation_steps=2), "mse")
    built.fit(*data(), **FIT)
    built.save(tmp_path / "model.keras")
    again = keras.saving.load_model(tmp_path / "model.keras")
    for each in (built, again):
        each.fit(*data(), **FIT)
    assert_same(again.get_weights(), built.get_weights())


def test_averages_can_be_swapped_in_for_evaluation():
    def run(home):
        seen = []
        look = keras.callbacks.LambdaCallback(
            on_epoch_end=lambda *_: seen.extend(look.model.get_weights())
        )
        swap = keras.callbacks.SwapEMAWeights(swap_on_epoch=True)
        regression(lambda: home.Adam(0.1, use_ema=True, ema_momentum=0.5), callbacks=[swap, look])
        return seen

    assert_same(run(optcompat), run(keras.optimizers), 1e-5)


@pytest.mark.parametrize("installed", [False, True])
def test_mixed_float16_stays_close_to_float32(scope, installed, tmp_path):
    want = regression(lambda: optcompat.Nadam(0.01)).get_weights()
    keras.mixed_precision.set_global_policy("mixed_float16")
    try:
        with optcompat.install() if installed else contextlib.nullcontext():
            built = regression(lambda: optcompat.Nadam(0.01), scope)
            built.save(tmp_path / "model.keras")
            again = keras.saving.load_model(tmp_path / "model.keras").optimizer.inner_optimizer
    finally:
        keras.mixed_precision.set_global_policy("float32")
    assert isinstance(built.optimizer, keras.optimizers.LossScaleOptimizer)
    assert_same(built.get_weights(), want, 1e-4)
    assert_same(again.get_weights(), built.optimizer.inner_optimizer.get_weights())
