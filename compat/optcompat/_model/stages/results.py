"""The names and the order of a model's metrics, logs and results."""

import sys
from typing import Any

import keras

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import Trainer, python_utils
from optcompat._model.outputs import graph_of
from optcompat._model.stages.compiling import MetricList, has_keras2_loss


def install(patches: Patches, era: Era) -> None:
    @patches.wrap(keras.Model, "metrics")
    def metrics(stock: Stock, model: keras.Model) -> list[Any]:
        if not has_keras2_loss(model):
            return list(stock(model))
        compiled = model._compile_metrics  # Keras 3 has None for no metrics.
        given = [] if compiled is None else compiled.metrics if compiled.built else [compiled]
        losses = model._compile_loss.metrics
        if model._loss_tracker.metrics:
            losses = model._loss_tracker.metrics + losses[1:]
        own = [metric for layer in model._flatten_layers() for metric in layer._metrics]
        listed = MetricList([*losses, *given, *own])
        listed.as_given = model._compile_config.config["metrics"]
        return listed

    @patches.wrap(keras.Model, "metrics_names")
    def metrics_names(stock: Stock, model: keras.Model) -> list[str]:
        if not has_keras2_loss(model):
            return list(stock(model))
        if era.has(Trait.METRIC_NAMES_AT_COMPILE) and (graph := graph_of(model)) is not None:
            # It knew them from `compile` on, and tf.keras only after the first batch.
            model._compile_loss.build(graph.outputs)
            model._compile_metrics.build(graph.outputs)
        return [metric.name for metric in model.metrics if metric is not model._compile_metrics]

    @patches.wrap(keras.Model, "_flatten_metrics_in_order")
    def results(stock: Stock, model: keras.Model, logs: dict[str, Any]) -> Any:
        if not has_keras2_loss(model):
            return stock(model, logs)
        names = [name for name in dict.fromkeys(model.metrics_names) if name in logs]
        found = [logs[name] for name in (*names, *sorted(logs.keys() - names))]
        return found[0] if len(found) == 1 else found

    if era.has(Trait.EPOCH_LOGS_FROM_LAST_STEP):
        patches.wrap(keras.Model, "_get_metrics_result_or_logs")(lambda stock, model, logs: logs)

    def unsorted(stock: Stock, logs: dict[str, Any] | None) -> dict[str, Any]:
        converted = stock(logs)
        return {**{key: None for key in logs or () if key in converted}, **converted}

    trainer = sys.modules[Trainer.__module__]
    for module in (python_utils, trainer):
        if hasattr(module, "pythonify_logs"):
            patches.wrap(module, "pythonify_logs")(unsorted)
