"""`compile()` and `fit()`, where Keras 2 treated the optimizer differently."""

import functools
from typing import Any

import keras

from optcompat._arguments import bind_arguments
from optcompat._backend import ON_TENSORFLOW
from optcompat._core import subclasses
from optcompat._core.optimizer import Optimizer
from optcompat._lookup import Lookup
from optcompat._loss_scale import LossScaleOptimizer
from optcompat._shims.patches import Patches

# Keras 3 swapped `metrics` and `loss_weights`.
_COMPILE_ORDER = ("optimizer", "loss", "metrics", "loss_weights", "weighted_metrics")


def install(patches: Patches, lookup: Lookup) -> None:
    stock_compile, stock_train_step = keras.Model.compile, keras.Model.train_step

    @functools.wraps(stock_compile)
    def compile(model: Any, *args: Any, **kwargs: Any) -> None:
        given = bind_arguments("compile", _COMPILE_ORDER, args, kwargs)
        optimizer = lookup.get(given.pop("optimizer", "rmsprop"))
        if _needs_loss_scale(model, optimizer) and given.get("auto_scale_loss", True):
            optimizer = LossScaleOptimizer(optimizer)
        stock_compile(model, optimizer, **given)

    def train_step(model: Any, data: Any) -> Any:
        optimizer = getattr(model.optimizer, "inner_optimizer", model.optimizer)
        if isinstance(optimizer, Optimizer) and subclasses.skipped_by_fit(type(optimizer)):
            return _step_through_minimize(model, data)
        return stock_train_step(model, data)

    # Where it is defined: Keras does not compile a loaded model whose class overrides `compile`.
    trainer = next(cls for cls in keras.Model.__mro__ if "compile" in vars(cls))
    patches.set(trainer, compile=compile)
    if ON_TENSORFLOW:
        patches.set(keras.Model, train_step=train_step)
    for callback in (keras.callbacks.LearningRateScheduler, keras.callbacks.ReduceLROnPlateau):
        patches.set(callback, on_epoch_end=_also_logging_lr(callback.on_epoch_end))


def _needs_loss_scale(model: Any, optimizer: Any) -> bool:
    bare = isinstance(optimizer, Optimizer) and not isinstance(optimizer, LossScaleOptimizer)
    return bare and model.dtype_policy.name == "mixed_float16"


def _step_through_minimize(model: Any, data: Any) -> Any:
    import tensorflow as tf

    x, y, sample_weight = keras.utils.unpack_x_y_sample_weight(data)
    with tf.GradientTape() as tape:
        predicted = model(x, training=True)
        loss = model.compute_loss(x, y, predicted, sample_weight)
    model.optimizer.minimize(loss, model.trainable_variables, tape=tape)
    replicas = tf.distribute.get_strategy().num_replicas_in_sync
    for metric in model.metrics:
        if metric.name == "loss":
            metric.update_state(loss * replicas, tf.shape(tf.nest.flatten(x)[0])[0])
    return model.compute_metrics(x, y, predicted, sample_weight)


def _also_logging_lr(on_epoch_end: Any) -> Any:
    """Keras 2's callbacks logged the rate as `lr`, which scripts read from the history."""

    @functools.wraps(on_epoch_end)
    def wrapper(callback: Any, epoch: int, logs: dict[str, Any] | None = None) -> None:
        on_epoch_end(callback, epoch, logs)
        if logs and "learning_rate" in logs:
            logs["lr"] = logs["learning_rate"]

    return wrapper
