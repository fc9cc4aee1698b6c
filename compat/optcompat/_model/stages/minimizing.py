"""A training step goes through the optimizer's `minimize`, if its class has its own."""

from typing import Any

import keras

from optcatalog.eras import Era
from optcompat._backend import ON_TENSORFLOW
from optcompat._core import subclasses
from optcompat._core.optimizer import Optimizer
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches


def install(patches: Patches, era: Era) -> None:
    if ON_TENSORFLOW:
        patches.wrap(keras.Model, "train_step")(_train_step)


def _train_step(stock: Stock, model: keras.Model, data: Any) -> Any:
    optimizer = getattr(model.optimizer, "inner_optimizer", model.optimizer)
    if isinstance(optimizer, Optimizer) and subclasses.skipped_by_fit(type(optimizer)):
        return _step_through_minimize(model, data)
    return stock(model, data)


def _step_through_minimize(model: keras.Model, data: Any) -> Any:
    import tensorflow as tf

    x, y, sample_weight = keras.utils.unpack_x_y_sample_weight(data)
    with tf.GradientTape() as tape:
        predicted = model(x, training=True)
        loss = model.compute_loss(x, y, predicted, sample_weight)
    model.optimizer.minimize(loss, model.trainable_variables, tape=tape)
    replicas = tf.distribute.get_strategy().num_replicas_in_sync
    model._loss_tracker.update_state(loss * replicas, tf.shape(tf.nest.flatten(x)[0])[0])
    return model.compute_metrics(x, y, predicted, sample_weight)
