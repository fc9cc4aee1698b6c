import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from tf_keras.optimizers import legacy

import optcompat
from tests.compat.toy import assert_same, fitted

BOTH = [
    (optcompat, optcompat.LossScaleOptimizer),
    (legacy, tf_keras.mixed_precision.LossScaleOptimizer),
]


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize(
    "options", [{"dynamic_growth_steps": 2}, {"dynamic": False, "initial_scale": 64}]
)
def test_a_custom_loop_scales_and_skips_as_in_keras_2(options, traced):
    dynamic = options.get("dynamic", True)
    runs = []
    for home, wrapper in BOTH:
        optimizer = wrapper(home.Nadam(0.1, clipnorm=1.0), **options)
        table, unused = tf.Variable([[1.0], [2.0], [3.0]]), tf.Variable(1.0)

        def step(factor, optimizer=optimizer, table=table, unused=unused):
            with tf.GradientTape() as tape:
                loss = optimizer.get_scaled_loss(factor * tf.gather(table, [0, 0, 2]) ** 2)
            grads = optimizer.get_unscaled_gradients(tape.gradient(loss, [table, unused]))
            optimizer.apply_gradients(zip(grads[:1], [table], strict=True))

        step, seen = tf.function(step) if traced else step, []
        for factor in (1, 1, 1, np.inf if dynamic else 1, 1, np.nan if dynamic else 1, 1):
            step(tf.constant(factor, tf.float32))
            optimizer.lr = optimizer.lr * 0.9
            seen += [table.numpy(), optimizer.loss_scale.numpy(), optimizer.iterations.numpy()]
        runs.append(seen + optimizer.get_weights())
    assert_same(*runs)


def test_fit_and_minimize_scale_by_themselves():
    ends = []
    for package, (home, wrapper) in zip((keras, tf_keras), BOTH, strict=True):
        optimizer = wrapper(home.SGD(0.1, momentum=0.5), dynamic_growth_steps=4)
        built = fitted(package, optimizer)
        assert built.optimizer is optimizer
        extra = tf.Variable(2.0)
        optimizer.minimize(lambda extra=extra: extra**2, [extra])
        ends.append([*built.get_weights(), extra.numpy(), optimizer.loss_scale.numpy()])
    assert_same(*ends)


def test_the_scale_is_restored_from_a_keras_2_checkpoint(tmp_path):
    roots = [
        tf.train.Checkpoint(w=tf.Variable(1.0), optimizer=wrapper(home.Adam(), initial_scale=scale))
        for (home, wrapper), scale in zip(BOTH, (2, 512), strict=True)
    ]
    ours, theirs = roots
    theirs.optimizer.minimize(lambda: theirs.w**2, [theirs.w])
    ours.restore(theirs.save(str(tmp_path / "ckpt"))).assert_consumed()
    assert (float(ours.optimizer.loss_scale), int(ours.optimizer.dynamic_counter)) == (512, 1)
    assert float(ours.optimizer.get_slot(ours.w, "m")) == pytest.approx(0.2)


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match="not yet wrapped"):
        optcompat.LossScaleOptimizer(optcompat.LossScaleOptimizer(optcompat.SGD()))
    with pytest.raises(TypeError, match="must be a bool"):
        optcompat.LossScaleOptimizer(optcompat.SGD(), "dynamic")
    with pytest.raises(ValueError, match="needs `initial_scale`"):
        optcompat.LossScaleOptimizer(optcompat.SGD(), dynamic=False)


@pytest.mark.parametrize(
    ("scale", "want"),
    [
        ({"loss_scale_value": 8.0}, (False, 8, None)),
        ({"initial_loss_scale": 4.0, "increment_period": 3.0, "multiplier": 2.0}, (True, 4, 3)),
    ],
)
def test_a_config_of_tensorflow_2_3_is_read(scale, want):
    inner = {"class_name": "SGD", "config": {"learning_rate": 0.5}}
    config = {"optimizer": inner, "loss_scale": {"class_name": "LossScale", "config": scale}}
    made = optcompat.deserialize({"class_name": "LossScaleOptimizerV1", "config": config})
    assert (made.dynamic, made.initial_scale, made.dynamic_growth_steps) == want
    w = tf.Variable(1.0)
    assert tf.function(lambda: made.minimize(lambda: w * 1, [w]), autograph=False)() == 1
    assert float(w) == 0.5


def test_gradients_that_were_never_scaled_are_reported():
    with pytest.warns(UserWarning, match="get_scaled_loss"):
        optcompat.LossScaleOptimizer(optcompat.SGD()).apply_gradients([(1.0, tf.Variable(1.0))])
