"""`compile` makes Keras 2's loss and metrics, and `compute_loss` uses them."""

import inspect
from typing import Any

import keras
from keras import ops, tree

from optcatalog.eras import Era
from optcompat._backend import ON_TENSORFLOW
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import (
    Trainer,
)
from optcompat._model.compiled_loss import CompiledLoss
from optcompat._model.compiled_metrics import CompiledMetrics

_COMPILE = inspect.signature(Trainer.compile)


def has_keras2_loss(model: keras.Model) -> bool:
    """False for a model that is not compiled, or was compiled before this was switched on."""
    return isinstance(getattr(model, "_compile_loss", None), CompiledLoss)


class _StepsOwnTracker:
    """Keras 3's steps log the loss themselves, which in Keras 2 `compiled_loss` has done.

    The exception is a `compute_loss` written for Keras 3, which counts on the step to log it.
    """

    name = "loss"
    variables = ()

    def __init__(self, model: keras.Model) -> None:
        self._model = model
        self.metrics: list[Any] = []
        cls = getattr(type(model), "keras3_class", type(model))  # As before `keras2_model`.
        is_overridden = cls.compute_loss is not keras.Model.compute_loss
        if is_overridden and model._compute_loss_has_training_arg:
            self.metrics.append(keras.metrics.Mean(name="loss"))

    def update_state(self, *args: Any, **kwargs: Any) -> None:
        for metric in self.metrics:
            metric.update_state(*args, **kwargs)


class MetricList(list[Any]):
    """`model.metrics`. In standalone Keras it could be passed to another `compile()`."""

    as_given: Any = None


def install(patches: Patches, era: Era) -> None:
    @patches.wrap(keras.Model, "compile")
    def compile(stock: Stock, model: keras.Model, *args: Any, **kwargs: Any) -> None:
        given = _COMPILE.bind(model, *args, **kwargs).arguments
        del given["self"]
        if isinstance(given.get("metrics"), MetricList):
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
        stock: Stock,
        model: keras.Model,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        if not has_keras2_loss(model):
            return stock(model, x, y, y_pred, sample_weight, training)
        loss = model.compiled_loss(y, y_pred, sample_weight, regularization_losses=model.losses)
        if loss is None and training:
            raise ValueError(
                "There is no loss to minimize. Give compile() a loss, and fit() its targets."
            )
        if loss is None:
            return ops.zeros(())
        return loss if ON_TENSORFLOW else ops.sum(loss)  # A tape sums by itself.
