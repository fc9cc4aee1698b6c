"""A saved training config becomes the arguments of `compile()`, less the optimizer."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import keras

from optcatalog.api.layer_names import keras3_name
from optcatalog.eras import Release
from optcatalog.traits import Trait
from optmigrate._errors import ModelError
from optmigrate._models import installed_keras
from optmigrate._models.context import Context, Purpose, reported, unknown
from optmigrate._models.decoding import UNNAMED, class_name, decode, is_object
from optmigrate._models.losses import (
    ModelOutput,
    as_it_was,
    instance,
    lookup,
    stock_function,
    stock_name,
)
from optmigrate._models.nodes import leaves
from optmigrate._models.notes import note_training
from optmigrate._models.objects import stock_class
from optmigrate._models.stock_names import had_loss


def _stock_metric(name: str, context: Context) -> Any:
    """Keras 2's own metric functions were its losses and its accuracies."""
    own = had_loss(context.release, name) or name.endswith(("accuracy", "matches"))
    return stock_function(name, keras.metrics, keras.losses) if own else None


def _metric(saved: Any, loss: Any, context: Context) -> Any:
    name = class_name(saved) if is_object(saved) else saved
    config = dict(saved.get("config") or {}) if is_object(saved) else {}
    if name in ("crossentropy", "ce"):
        kind = stock_name(loss) or ""
        if not kind.endswith("crossentropy"):  # Only such a loss tells which one was meant.
            raise unknown("a metric", [name])
        return _wrapped_metric(kind, {"name": name}, context)
    if name in ("accuracy", "acc"):
        if context.has(Trait.ACCURACY_BY_LOSS) and stock_name(loss) == "binary_crossentropy":
            return keras.metrics.BinaryAccuracy(name=name)
        return name
    if custom := context.custom(name):
        return instance(custom, config)
    wrapped = config.pop("fn", None)
    if name == "MeanMetricWrapper":
        return _wrapped_metric(wrapped, config, context)
    if cls := stock_class(keras.metrics, name, keras.metrics.Metric):
        return cls(**config)
    if function := _stock_metric(name, context):
        return _wrapped_metric(function.__name__, {"name": name}, context)
    raise unknown("a metric", [name])


def _wrapped_metric(function: str, config: dict[str, Any], context: Context) -> Any:
    """The mean of a function, under the name that the user's callbacks watch."""
    found = context.custom(function) or _stock_metric(function, context)
    if found is None:
        raise unknown("a metric", [function])
    if not context.custom(function) and len(config.keys() - {"name", "dtype"}) == 0:
        # Prefer the class: it tells EarlyStopping whether higher or lower is better.
        camel = found.__name__.title().replace("_", "")
        if cls := stock_class(keras.metrics, camel, keras.metrics.MeanMetricWrapper):
            return cls(**config)
    return keras.metrics.MeanMetricWrapper(found, **config)


def _metrics(saved: Any, loss: Any, context: Context, prefix: str = "") -> list[Any]:
    kept = []
    for metric in _flat(saved):
        name = metric
        if is_object(metric):
            config = dict(metric.get("config") or {})
            name = config.get("fn") or metric["class_name"]
            if "name" in config:  # Keras 2 saved it with the output's name, which Keras 3 adds too.
                config["name"] = keras3_name(config["name"]).removeprefix(prefix)
            metric = {**metric, "config": config}
        try:
            with reported("a metric"):
                kept.append(_metric(metric, loss, context))
        except ModelError:
            context.note(
                f"The metric `{name}` was dropped, as Keras 3 does not have it. Training is not "
                "affected; --custom-objects can supply it."
            )
    return kept


def _flat(saved: Any) -> list[Any]:
    if isinstance(saved, list | tuple):
        return [metric for item in saved for metric in _flat(item)]
    return [] if saved is None else [saved]


class _Outputs:
    """The model's outputs under the names that Keras 2 gave them."""

    def __init__(self, model: keras.Model) -> None:
        self.structure = None
        names = getattr(model, "output_names", None)
        if isinstance(model, keras.Sequential) and model.layers:
            names = [model.layers[-1].name]
        elif names is not None:
            self.structure = model.output
        self.kinds = ModelOutput.each_of(model)
        seen: Counter[str] = Counter()
        self.names = []
        for name in names or ():
            self.names.append(f"{name}_{seen[name]}" if seen[name] else name)
            seen[name] += 1

    def spread(self, saved: Any, missing: Any = None) -> list[Any]:
        """One entry for each output, from a dict, a list or a value for all."""
        if isinstance(saved, dict) and not is_object(saved):
            saved = {keras3_name(key): value for key, value in saved.items()}
            keys = sorted(self.structure) if isinstance(self.structure, dict) else self.names
            if strays := saved.keys() - {*map(keras3_name, keys), *self.names}:
                raise ValueError(f"the model has no output named {', '.join(sorted(strays))}")
            return [
                saved.get(keras3_name(key), saved.get(name.rpartition("_")[0], missing))
                if name not in saved
                else saved[name]
                for key, name in zip(keys, self.names, strict=True)
            ]
        if isinstance(saved, list | tuple):
            if len(saved) != len(self.names):
                saved = _flat(saved)
            if len(saved) != len(self.names):
                raise ValueError(f"{len(saved)} entries do not fit {len(self.names)} outputs")
            return list(saved)
        return [saved] * len(self.names)

    def pack(self, values: list[Any]) -> Any:
        if isinstance(self.structure, dict):
            return dict(zip(sorted(self.structure), values, strict=True))
        return values[0] if len(values) == 1 else values


def compile_arguments(
    training_config: Mapping[str, Any],
    model: keras.Model,
    *,
    keras_version: str | None = None,
    custom_objects: Mapping[str, Any] | None = None,
    purpose: Purpose = Purpose.FILE,
) -> tuple[dict[str, Any], tuple[str, ...]]:
    """The loss, loss weights and metrics for `model.compile()`, and notes on what was dropped."""
    context = Context(Release.parse(keras_version), custom_objects, purpose=purpose)
    remedy = "Convert with --weights-only and compile the model yourself."
    with reported("the saved loss", remedy):
        arguments = _arguments(decode(training_config), _Outputs(model), context)
    note_training(model, context)
    return arguments, tuple(context.notes)


def _arguments(saved: dict[str, Any], outputs: _Outputs, context: Context) -> dict[str, Any]:
    loss = saved.get("loss") or None
    if UNNAMED in leaves(loss) and not context.custom(UNNAMED):
        context.note(
            "The loss was a lambda, which the file does not hold. Before fit(), call "
            "model.compile(model.optimizer, loss)."
        )
        return {}
    if not outputs.names:  # A subclassed model: infer its outputs from the saved loss.
        several = isinstance(loss, list | tuple | dict) and not is_object(loss)
        outputs.structure = loss if several else None
        outputs.names = sorted(loss) if several and isinstance(loss, dict) else []
        outputs.names = outputs.names or [f"output_{i + 1}" for i in range(len(_flat(loss)) or 1)]
    losses = [lookup(entry, context) for entry in outputs.spread(loss)]
    weighted = bool(saved.get("sample_weight_mode") or saved.get("weighted_metrics"))
    carried = [
        one and as_it_was(one, kind, context, weighted=weighted)
        for one, kind in zip(losses, outputs.kinds or [ModelOutput()] * len(losses), strict=True)
    ]
    arguments = {"loss": outputs.pack(carried) if any(losses) else None}
    if not any(losses):
        context.note("The file names no loss; any that the model's layers add still count.")
    if saved.get("loss_weights"):
        weights = outputs.spread(saved["loss_weights"], missing=1.0)
        arguments["loss_weights"] = outputs.pack([float(weight) for weight in leaves(weights)])
    for key in ("metrics", "weighted_metrics"):
        entries = saved.get(key)
        if not entries:
            continue
        keyed = isinstance(outputs.structure, dict) and sorted(outputs.structure) != outputs.names
        if keyed and not installed_keras.measures_dict_outputs():
            context.note(
                f"The metrics were dropped: Keras {keras.__version__} takes none for these "
                "outputs. Training is not affected; a newer Keras takes them."
            )
            continue
        nested = isinstance(entries, list | tuple) and len(entries) == len(outputs.names)
        nested = nested and any(isinstance(entry, list | tuple) for entry in entries)
        if nested or (isinstance(entries, dict) and not is_object(entries)):
            entries = outputs.spread(entries)
        else:  # A flat list was for every output.
            entries = [entries] * len(outputs.names)
        several = len(outputs.names) > 1
        metrics = [
            _metrics(entry, loss, context, f"{name}_" if several else "")
            for entry, loss, name in zip(entries, losses, outputs.names, strict=True)
        ]
        if any(metrics):
            arguments[key] = outputs.pack(metrics)
    return arguments
