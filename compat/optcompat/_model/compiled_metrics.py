"""`model.compiled_metrics`: the metrics of all outputs, under Keras 2's names."""

import functools
from collections.abc import Callable
from typing import Any

import keras
from keras import ops, tree

from optcatalog.traits import Trait
from optcompat._hooks.patches import Patches
from optcompat._keras import metrics_package, naming
from optcompat._keras.scopes import training_scope
from optcompat._model import running, values
from optcompat._model.compiled_loss import CompiledLoss, Output
from optcompat._model.outputs import per_output
from optcompat._phase import state

# The names that stand for one of three metrics, with that metric's stem and Keras 2.2's name.
_BY_OUTPUT = {
    "accuracy": ("accuracy", "acc"),
    "acc": ("accuracy", "acc"),
    "crossentropy": ("crossentropy", "ce"),
    "ce": ("crossentropy", "ce"),
}
_UPPER_CASE_FUNCTIONS = ("MSE", "MAE", "MAPE", "MSLE", "KLD")


class Keras22Metric(values.BatchMean):
    """Up to Keras 2.2, a metric was a function of one batch, and the batches were averaged."""

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        super().__init__(name)
        self._function = function

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:  # type: ignore[override]
        mean = values.keras22_mean(self._function(y_true, y_pred), y_pred, sample_weight)
        super().update_state(mean, values.batch_size(y_pred))


class StatefulMetric(Keras22Metric):
    """Up to Keras 2.2, a layer with `stateful = True` kept its own counts, and logs had its last
    value."""

    def __init__(self, layer: keras.Layer) -> None:
        super().__init__(functools.partial(_read_and_then_update, layer), layer.name)
        self._reset_counts = layer.reset_states

    def result(self) -> Any:
        return ops.copy(self.latest)

    def reset_state(self) -> None:
        self._reset_counts()


def _read_and_then_update(layer: keras.Layer, y_true: Any, y_pred: Any) -> Any:
    """In a graph, the layer's result came from its counts before this batch's updates."""
    from optcompat._graph.updates import Update, listed

    updates: list[Any] = []
    with Patches() as patches, training_scope(None):
        patches.set(state, graph_mode=True)
        for part in layer._flatten_layers():
            patches.set_item(vars(part), "add_update", lambda new, inputs=None: updates.append(new))
        result = ops.convert_to_tensor(layer(y_true, y_pred))
    for update in listed(updates):
        if isinstance(update, Update):
            update.run()
    return result


def rounded_binary_accuracy(y_true: Any, y_pred: Any) -> Any:
    """Standalone Keras rounded, so a linear output of -0.7 or 1.6 matched neither 0 nor 1."""
    return ops.mean(ops.cast(ops.equal(y_true, ops.round(y_pred)), y_pred.dtype), axis=-1)


class CompiledMetrics:
    """Until its first update, it stands in `model.metrics` for the metrics that it will make.

    Code written for Keras 3 updates them through that list.
    """

    name = "compile_metrics"
    variables = ()

    def __init__(self, loss: CompiledLoss, metrics: Any, weighted_metrics: Any) -> None:
        self._loss = loss
        self._era = loss.era
        self._given = {False: metrics, True: weighted_metrics}
        self._made: list[tuple[int, bool, Any]] = []
        """Each metric, after its output's index and whether it takes the sample weights."""
        self.built = not (metrics or weighted_metrics)

    @property
    def metrics(self) -> list[Any]:
        return [metric for _, _, metric in self._made]

    def result(self) -> dict[str, Any]:
        return {metric.name: metric.result() for metric in self.metrics}

    def reset_state(self) -> None:
        for metric in self.metrics:
            metric.reset_state()

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        self.build(y_pred, y_true)
        pairs = self._loss.paired(y_true, y_pred, sample_weight) if self._made else []
        for index, is_weighted, metric in self._made:
            target, prediction, weights = pairs[index]
            if target is None:
                continue
            weights = weights if is_weighted else None
            if not isinstance(metric, Keras22Metric):
                weights = values.with_mask(weights, prediction)
            with running.model(self._loss.model):
                metric.update_state(target, prediction, sample_weight=weights)

    def build(self, y_pred: Any, y_true: Any = None) -> None:
        if self.built:
            return
        pairs = self._loss.paired(y_true, y_pred, None)
        outputs = self._loss.outputs
        wanted = {kind: self._per_output(given, y_pred) for kind, given in self._given.items()}
        for index, (output, (target, prediction, _)) in enumerate(zip(outputs, pairs, strict=True)):
            if self._era.has(Trait.ONLY_TRAINED_OUTPUTS) and output.loss is None:
                continue
            for is_weighted, identifiers in wanted.items():
                for identifier in identifiers[index]:
                    if identifier is not None:
                        metric = self._metric(identifier, output, target, prediction)
                        metric.name = self._logged_name(metric.name, output, is_weighted)
                        self._made.append((index, is_weighted, metric))
        self.built = True

    def _per_output(self, given: Any, y_pred: Any) -> list[list[Any]]:
        """A flat list counts for every output, even if it has one entry for each."""
        names = [output.name for output in self._loss.outputs]
        if isinstance(given, dict) or any(map(tree.is_nested, given or ())):
            return per_output(given, y_pred, names)
        return [[_copy(one) if len(names) > 1 else one for one in given or ()] for _ in names]

    def _metric(self, identifier: Any, output: Output, target: Any, prediction: Any) -> Any:
        if isinstance(identifier, keras.metrics.Metric):
            return identifier
        is_stateful = isinstance(identifier, keras.Layer) and getattr(identifier, "stateful", False)
        if is_stateful and self._era.has(Trait.METRICS_PER_BATCH):
            return StatefulMetric(identifier)
        name = identifier if isinstance(identifier, str) else None
        short_name = None
        if name and name.lower() in _BY_OUTPUT:
            stem, short_name = _BY_OUTPUT[name.lower()]
            identifier = getattr(keras.metrics, f"{self._kind(output, target, prediction)}_{stem}")
        function: Callable[..., Any]
        found = metrics_package.get(identifier)
        if isinstance(found, keras.metrics.Metric):
            # Keras 3 gives an object for every name. In Keras 2, only a class's name did.
            if name is None or not (name.islower() or name in _UPPER_CASE_FUNCTIONS):
                return found
            if not isinstance(found, keras.metrics.MeanMetricWrapper):
                return found
            own_name, function = found.name, functools.partial(found._fn, **found._fn_kwargs)
        else:
            own_name, function = _name_of(found), found
        if self._era.has(Trait.BINARY_ACCURACY_ROUNDS) and own_name == "binary_accuracy":
            function = rounded_binary_accuracy
        logged_as = (short_name if self._era.has(Trait.SHORT_METRIC_NAMES) else name) or own_name
        if self._era.has(Trait.METRICS_PER_BATCH):
            return Keras22Metric(function, logged_as)
        metric = keras.metrics.MeanMetricWrapper(function)
        metric.name = logged_as
        return metric

    def _kind(self, output: Output, target: Any, prediction: Any) -> str:
        """Standalone Keras chose the accuracy by the loss, and tf.keras by the target's shape."""
        if prediction.shape[-1] == 1:
            return "binary"
        if self._era.has(Trait.ACCURACY_BY_LOSS):
            loss = getattr(output.loss, "fn", output.loss)
            if loss is keras.losses.get("binary_crossentropy"):
                return "binary"
            is_sparse = loss is keras.losses.get("sparse_categorical_crossentropy")
        else:
            is_sparse = target is not None and (
                values.rank(target) < values.rank(prediction) or target.shape[-1] == 1
            )
        return "sparse_categorical" if is_sparse else "categorical"

    def _logged_name(self, name: str, output: Output, is_weighted: bool) -> str:
        prefix = f"{output.name}_" if len(self._loss.outputs) > 1 else ""
        name = name.removeprefix(prefix)  # An object keeps its name from an earlier `compile`.
        taken = {metric.name for metric in self.metrics}
        clashes = prefix + name in taken and not self._era.has(Trait.METRIC_NAMES_AT_COMPILE)
        if is_weighted and (self._era.has(Trait.SHORT_METRIC_NAMES) or clashes):
            prefix += "weighted_"
        numbered = (f"{prefix}{name}_{n}" if n else prefix + name for n in range(len(taken) + 1))
        return next(name for name in numbered if name not in taken)


def _name_of(function: Any) -> str:
    name = getattr(function, "name", None) or getattr(function, "__name__", None)
    return str(name or naming.to_snake_case(type(function).__name__))


def _copy(identifier: Any) -> Any:
    if isinstance(identifier, keras.metrics.Metric):
        return type(identifier).from_config(identifier.get_config())
    return identifier
