"""Losses and metrics as Keras 2 paired, masked, weighted, named and ordered them.

This is one behaviour because the mask moves: Keras 2's `compile` turned it into sample weights,
while in Keras 3 each loss and metric reads it from the prediction.
"""

import inspect
import sys
from typing import Any

import keras
from keras import ops, tree
from keras.src.backend.common.masking import get_keras_mask
from keras.src.losses import losses as stock_losses
from keras.src.losses.loss import reduce_weighted_values
from keras.src.models.model import Trainer
from keras.src.utils import python_utils

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._backend import ON_TENSORFLOW
from optcompat._hooks.patches import Patches
from optcompat._layers.losses import Keras2Loss
from optcompat._layers.masking import MeanOverAllSteps
from optcompat._model import values
from optcompat._model.compiled_loss import CompiledLoss
from optcompat._model.compiled_metrics import CompiledMetrics
from optcompat._model.outputs import graph_of

_COMPILE = inspect.signature(Trainer.compile)


def install(patches: Patches, era: Era) -> None:
    _install_compile(patches, era)
    _install_results(patches, era)
    _install_objects(patches, era)


def _is_ours(model: Any) -> bool:
    """False for a model that is not compiled, or was compiled before this was switched on."""
    return isinstance(getattr(model, "_compile_loss", None), CompiledLoss)


class _StepsOwnTracker:
    """Keras 3's steps log the loss themselves, which in Keras 2 `compiled_loss` has done.

    The exception is a `compute_loss` written for Keras 3, which counts on the step to log it.
    """

    name = "loss"
    variables = ()

    def __init__(self, model: Any) -> None:
        self._model = model
        self.metrics: list[Any] = []
        is_overridden = type(model).compute_loss is not keras.Model.compute_loss
        if is_overridden and model._compute_loss_has_training_arg:
            self.metrics.append(keras.metrics.Mean(name="loss"))

    def update_state(self, *args: Any, **kwargs: Any) -> None:
        for metric in self.metrics:
            metric.update_state(*args, **kwargs)


class _Metrics(list[Any]):
    """`model.metrics`. In standalone Keras it could be passed to another `compile()`."""

    as_given: Any = None


def _install_compile(patches: Patches, era: Era) -> None:
    @patches.wrap(keras.Model, "compile")
    def compile(stock: Any, model: Any, *args: Any, **kwargs: Any) -> None:
        given = _COMPILE.bind(model, *args, **kwargs).arguments
        del given["self"]
        if isinstance(given.get("metrics"), _Metrics):
            given["metrics"] = given["metrics"].as_given
        for key in ("metrics", "weighted_metrics"):
            if given.get(key) is not None and not tree.is_nested(given[key]):
                given[key] = [given[key]]
        if isinstance(given.get("loss_weights"), int):
            given["loss_weights"] = float(given["loss_weights"])
        stock(model, **given)
        loss = CompiledLoss(model, given.get("loss"), given.get("loss_weights"), era)
        metrics = CompiledMetrics(loss, given.get("metrics"), given.get("weighted_metrics"))
        vars(model).update(  # Not by assignment, which would track them as parts of the model.
            compiled_loss=loss,
            compiled_metrics=metrics,
            _compile_loss=loss,
            _compile_metrics=metrics,
            _loss_tracker=_StepsOwnTracker(model),
        )

    # In place of Keras 3's stand-ins, which cannot be assigned to.
    patches.set(keras.Model, compiled_loss=None, compiled_metrics=None)

    @patches.wrap(keras.Model, "compute_loss")
    def compute_loss(
        stock: Any,
        model: Any,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        if not _is_ours(model):
            return stock(model, x, y, y_pred, sample_weight, training)
        loss = model.compiled_loss(y, y_pred, sample_weight, regularization_losses=model.losses)
        if loss is None and training:
            raise ValueError(
                "There is no loss to minimize. Give compile() a loss, and fit() its targets."
            )
        if loss is None:
            return ops.zeros(())
        return loss if ON_TENSORFLOW else ops.sum(loss)  # A tape sums by itself.


def _install_results(patches: Patches, era: Era) -> None:
    stock_metrics, stock_names = keras.Model.metrics.fget, keras.Model.metrics_names.fget

    def metrics(model: Any) -> list[Any]:
        if not _is_ours(model):
            return list(stock_metrics(model))
        compiled = model._compile_metrics  # Keras 3 has None for no metrics.
        given = [] if compiled is None else compiled.metrics if compiled.built else [compiled]
        losses = model._compile_loss.metrics
        if model._loss_tracker.metrics:
            losses = model._loss_tracker.metrics + losses[1:]
        own = [metric for layer in model._flatten_layers() for metric in layer._metrics]
        listed = _Metrics([*losses, *given, *own])
        listed.as_given = model._compile_config.config["metrics"]
        return listed

    def metrics_names(model: Any) -> list[str]:
        if not _is_ours(model):
            return list(stock_names(model))
        if era.has(Trait.METRIC_NAMES_AT_COMPILE) and (graph := graph_of(model)) is not None:
            # It knew them from `compile` on, and tf.keras only after the first batch.
            model._compile_loss.build(graph.outputs)
            model._compile_metrics.build(graph.outputs)
        return [metric.name for metric in model.metrics if metric is not model._compile_metrics]

    patches.set(keras.Model, metrics=property(metrics), metrics_names=property(metrics_names))

    @patches.wrap(keras.Model, "_flatten_metrics_in_order")
    def results(stock: Any, model: Any, logs: dict[str, Any]) -> Any:
        if not _is_ours(model):
            return stock(model, logs)
        names = [name for name in dict.fromkeys(model.metrics_names) if name in logs]
        found = [logs[name] for name in (*names, *sorted(logs.keys() - names))]
        return found[0] if len(found) == 1 else found

    if era.has(Trait.EPOCH_LOGS_FROM_LAST_STEP):
        patches.wrap(keras.Model, "_get_metrics_result_or_logs")(lambda stock, model, logs: logs)

    def unsorted(stock: Any, logs: dict[str, Any] | None) -> dict[str, Any]:
        converted = stock(logs)
        return {**{key: None for key in logs or () if key in converted}, **converted}

    trainer = sys.modules[Trainer.__module__]
    for module in (python_utils, trainer):
        if hasattr(module, "pythonify_logs"):
            patches.wrap(module, "pythonify_logs")(unsorted)


def _install_objects(patches: Patches, era: Era) -> None:
    @patches.wrap(keras.losses.Loss, "__call__")
    def reduce(stock: Any, loss: Any, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        if isinstance(loss, Keras2Loss | MeanOverAllSteps) or isinstance(y_pred, keras.KerasTensor):
            return stock(loss, y_true, y_pred, sample_weight)
        # Keras 3 would cast the targets to floats, though a loss may use them as indices.
        result = values.call_with_autograph(loss.call, y_true, y_pred)
        mask = get_keras_mask(result)
        result = values.as_floats(result)
        if era.has(Trait.LOSS_READS_MASK) and (given := get_keras_mask(y_pred)) is not None:
            mask = given if mask is None else mask & given
        if sample_weight is not None:
            sample_weight = values.aligned(sample_weight, result)
        return reduce_weighted_values(result, sample_weight, mask, loss.reduction, result.dtype)

    def call(loss: Any, y_true: Any, y_pred: Any) -> Any:
        pair = (
            (y_true, y_pred)
            if era.has(Trait.TARGETS_LIKE_OUTPUTS)
            else values.squeezed(y_true, y_pred)
        )
        return values.call_with_autograph(loss.fn, *pair, **loss._fn_kwargs)

    def update_state(metric: Any, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        pair = values.squeezed(ops.cast(y_true, metric.dtype), ops.cast(y_pred, metric.dtype))
        result = values.call_with_autograph(metric._fn, *pair, **metric._fn_kwargs)
        sample_weight = values.with_mask(sample_weight, result)
        result = ops.cast(result, metric.dtype)
        # Each element counts once. Keras 3 counts samples, whose lengths may vary by batch.
        if sample_weight is not None:
            sample_weight = values.aligned(sample_weight, result) * ops.ones_like(result)
            result = ops.broadcast_to(result, ops.shape(sample_weight))
            sample_weight = ops.reshape(sample_weight, (-1,))
        keras.metrics.Mean.update_state(metric, ops.reshape(result, (-1,)), sample_weight)

    patches.set(stock_losses.LossFunctionWrapper, call=call)
    patches.set(keras.metrics.MeanMetricWrapper, update_state=update_state)
    # The functions broadcast shapes (n,) and (n, 1) to (n, n). Only the objects matched them.
    patches.set(stock_losses, squeeze_or_expand_to_same_rank=lambda a, b, **_: (a, b))
