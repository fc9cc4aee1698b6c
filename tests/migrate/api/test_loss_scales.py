"""The loss scales of TensorFlow 2.3 and before, and fixed ones."""

import tensorflow as tf
import tf_keras

from fixtures.scripts import zoo
from tests.migrate.support import converted, edited, mlp, said


def with_early_scale(folder, **scale):
    def wrap(config):
        inner = config["optimizer_config"]
        early = {"optimizer": inner, "loss_scale": {"class_name": "LossScale", "config": scale}}
        config["optimizer_config"] = {"class_name": "LossScaleOptimizer", "config": early}

    return edited("tf210/adam.h5", folder, training_config=wrap)


def test_a_multiplier_other_than_two_is_named(tmp_path):
    source = with_early_scale(tmp_path, initial_loss_scale=8, increment_period=3, multiplier=4.0)
    assert said(converted(source, tmp_path)[1], "by a factor of 4.0")


def test_the_user_can_override_a_fixed_scale(tmp_path):
    source = with_early_scale(tmp_path, loss_scale_value=8.0)
    model, report = converted(source, tmp_path, target="compat")
    assert float(model.optimizer.loss_scale) == 8 and not said(report, "loss scale")
    model, _ = converted(source, tmp_path, target="compat", settings={"loss_scale": 32})
    assert float(model.optimizer.loss_scale) == 32


def test_a_fixed_scale_that_a_checkpoint_lacks_is_named(tmp_path):
    """TensorFlow 2.3 saved it as an object without variables."""
    old = zoo.mlp(tf_keras)
    old.compile(tf_keras.optimizers.legacy.Adam(), "mse", run_eagerly=True)
    old.optimizer._track_trackable(tf.Module(), "loss_scale")
    zoo.train(old, 0, 1)
    old.save_weights(str(tmp_path / "ckpt"))
    _, report = converted(tmp_path / "ckpt", tmp_path, build=mlp)
    assert said(report, "lacks the current loss scale")
