"""`model.compiled_loss`: the losses of all outputs, added up and logged."""

import functools
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import keras
from keras import ops, tree

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._keras import LossFunctionWrapper
from optcompat._layers.losses import Keras2Loss
from optcompat._model import running, values
from optcompat._model.outputs import one_per_output, output_names


@dataclass(frozen=True)
class Output:
    name: str
    loss: Any
    """None for an output that is not trained on."""
    loss_weight: Any
    tracker: Any
    """Logs this output's loss, if the model has several."""


class CompiledLoss:
    """Calling it gives the loss to differentiate, and updates the metrics that log it."""

    def __init__(self, model: Any, loss: Any, loss_weights: Any, era: Era) -> None:
        self.model = model
        self._loss = loss
        self._loss_weights = loss_weights
        self.era = era
        self.outputs: list[Output] = []
        self.total = self._tracker("loss")
        self.built = False
        """Whether it logs anything. A model's own `train_step` may never call it."""

    @property
    def metrics(self) -> list[Any]:
        own = [output.tracker for output in self.outputs if output.tracker is not None]
        return [self.total, *own] if self.built else []

    def reset_state(self) -> None:
        for metric in self.metrics:
            metric.reset_state()

    def build(self, y_pred: Any) -> None:
        self._find_outputs(y_pred)
        self.built = True

    def _find_outputs(self, y_pred: Any) -> None:
        if self.outputs:
            return
        names = output_names(self.model, y_pred)
        losses = map(_loss_named, one_per_output(self._loss, y_pred, names))
        weights = one_per_output(self._loss_weights, y_pred, names)
        for name, loss, weight in zip(names, losses, weights, strict=True):
            is_logged = loss is not None and len(names) > 1
            tracker = self._tracker(f"{name}_loss") if is_logged else None
            self.outputs.append(Output(name, loss, weight, tracker))

    def _tracker(self, name: str) -> Any:
        return (values.BatchMean if self.era.has(Trait.BATCH_LOSS_IN_LOGS) else keras.metrics.Mean)(
            name=name
        )

    def paired(self, y_true: Any, y_pred: Any, sample_weight: Any) -> list[tuple[Any, Any, Any]]:
        """The target, prediction and sample weights of each output."""
        self._find_outputs(y_pred)
        targets, weights = (self._per_output(given, y_pred) for given in (y_true, sample_weight))
        pairs = []
        for target, prediction, weight in zip(targets, tree.flatten(y_pred), weights, strict=True):
            if target is not None:
                target = values.as_target(
                    target, prediction, like_output=self.era.has(Trait.TARGETS_LIKE_OUTPUTS)
                )
            pairs.append((target, prediction, weight))
        return pairs

    def _per_output(self, given: Any, y_pred: Any) -> list[Any]:
        names = [output.name for output in self.outputs]
        if self.era.has(Trait.ONLY_TRAINED_OUTPUTS):
            # It took data only for the outputs that have a loss, and ignored other keys.
            trained = [output.name for output in self.outputs if output.loss is not None]
            if isinstance(given, list | tuple) and len(given) == len(trained):
                given = dict(zip(trained, given, strict=True))
            if isinstance(given, Mapping) and not given.keys().isdisjoint(trained):
                return [given.get(name) if name in trained else None for name in names]
        return one_per_output(given, y_pred, names)

    def __call__(
        self,
        y_true: Any,
        y_pred: Any,
        sample_weight: Any = None,
        regularization_losses: Sequence[Any] | None = None,
    ) -> Any:
        """None if there is nothing to minimize."""
        self.build(y_pred)
        terms, samples, replicas = [], None, values.replicas()
        pairs = self.paired(y_true, y_pred, sample_weight)
        for output, (target, prediction, weights) in zip(self.outputs, pairs, strict=True):
            if samples is None and (target is not None or self.era.has(Trait.ONLY_TRAINED_OUTPUTS)):
                samples = values.batch_size(prediction if target is None else target)
            if target is None or output.loss is None:
                continue
            with running.model(self.model):
                term = self._value(output.loss, target, prediction, weights)
            if output.tracker is not None:
                # Keras 2.3 gave each batch the same weight here, though not in the total.
                share = None if self.era.has(Trait.OUTPUT_LOSSES_BY_BATCH) else samples
                output.tracker.update_state(ops.mean(term) * replicas, share)
            if output.loss_weight is not None:
                term = term * ops.cast(output.loss_weight, term.dtype)
            terms.append(term)
        terms += [values.as_floats(term) / replicas for term in regularization_losses or ()]
        if not terms:
            return None
        dtype = keras.backend.result_type(*(term.dtype for term in terms))
        total = functools.reduce(operator.add, (ops.cast(term, dtype) for term in terms))
        # Keras 2 weighed an unreduced loss by the batch's size once for each of its elements.
        is_unreduced = values.rank(total) and samples is not None
        self.total.update_state(
            ops.mean(total) * replicas, samples * ops.size(total) if is_unreduced else samples
        )
        return ops.mean(total) if self.era.has(Trait.LOSS_REDUCED_TO_MEAN) else total

    def _value(self, loss: Any, target: Any, prediction: Any, weights: Any) -> Any:
        """One output's part of this replica's loss."""
        if not isinstance(loss, keras.losses.Loss):
            if self.era.has(Trait.ZERO_WEIGHTS_LEFT_OUT):
                mean = values.keras22_mean(loss(target, prediction), prediction, weights)
                return mean / values.replicas()
            loss = LossFunctionWrapper(loss, name="loss")
        return loss(target, prediction, sample_weight=values.with_mask(weights, prediction))


def _loss_named(identifier: Any) -> Any:
    # The converter wraps a file's loss in its era's habits, which this class has by itself.
    while isinstance(identifier, Keras2Loss):
        identifier = identifier.loss
    return keras.losses.get(identifier)
