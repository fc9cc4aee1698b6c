"""What standalone Keras told its callbacks: each batch's own loss, its size, and the data."""

from typing import Any

import keras
import numpy as np
from keras import tree

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import default, is_default
from optcompat._model.calls import Fit, current_call
from optcompat._model.feeds import ArrayFeed, Feed
from optcompat._model.values import BatchMean

_BATCH_HOOKS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")


class _Params(keras.callbacks.Callback):
    """Comes before the program's callbacks, which share `params` and `logs` with it."""

    def __init__(self, fit: Fit, callbacks: list[Any]) -> None:
        super().__init__()
        self.fit = fit
        self.callbacks = callbacks

    def set_params(self, params: dict[str, Any]) -> None:
        names, validates = self.model.metrics_names, self.fit.validation_data is not None
        validated = [f"val_{name}" for name in names if validates]
        params.update(metrics=names + validated, do_validation=validates)
        if isinstance(feed := self.fit.training, ArrayFeed):
            params.update(samples=feed.samples, batch_size=feed.size)
        if arrays := _validation_arrays(self.fit):
            for callback in self.callbacks:
                callback.validation_data = list(arrays)


class _ParamsAndBatches(_Params):
    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if isinstance(self.fit.training, Feed):
            logs.update(batch=batch, size=self.fit.training.batch_size)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.on_train_batch_begin(batch, logs)
        # From Keras 2.3 on, all but the total loss were running means.
        metrics = self.model.metrics
        for metric in metrics if self.fit.sources.era.has(Trait.METRICS_PER_BATCH) else metrics[:1]:
            if isinstance(metric, BatchMean):
                logs[metric.name] = float(metric.latest.numpy())


def _validation_arrays(fit: Fit) -> list[Any]:
    """The inputs, then the targets, then the sample weights. Empty unless they are arrays."""
    parts = fit.sources.standardized(*keras.utils.unpack_x_y_sample_weight(fit.validation_data))
    feed = None if fit.sources.is_stream(parts[0]) else fit.sources.feed(parts, None, None)[0]
    if not isinstance(feed, ArrayFeed):
        return []
    x, y, weights = keras.utils.unpack_x_y_sample_weight(feed.data)
    targets = [one if one.ndim > 1 else one[:, None] for one in tree.flatten(y) if one is not None]
    ones = [np.ones(feed.samples, keras.config.floatx()) for _ in targets]
    return [*tree.flatten(x), *targets, *(ones if weights is None else tree.flatten(weights))]


def install(patches: Patches, era: Era) -> None:
    if not era.has(Trait.BATCH_LOSS_IN_LOGS):
        return

    @patches.wrap(keras.Model, "fit")
    def fit(stock: Stock, model: keras.Model, /, *args: Any, **given: Any) -> Any:
        """`fit_inputs` is around this, so the arguments come by keyword."""
        callbacks, call = given.get("callbacks"), current_call.get()
        if not callbacks or isinstance(callbacks, keras.callbacks.CallbackList):
            return stock(model, *args, **given)
        assert isinstance(call, Fit)
        callbacks = tree.flatten(callbacks)
        hooks = [getattr(callback, name) for callback in callbacks for name in _BATCH_HOOKS]
        first = [(_Params if all(map(is_default, hooks)) else _ParamsAndBatches)(call, callbacks)]
        has_bar = any(isinstance(one, keras.callbacks.ProgbarLogger) for one in callbacks)
        if given.get("verbose", 1) and not has_bar:  # It shows the running means.
            first.insert(0, keras.callbacks.ProgbarLogger())
        return stock(model, *args, **given | {"callbacks": first + callbacks})

    @patches.wrap(keras.callbacks.CallbackList, "on_epoch_end")
    def validation_first(stock: Stock, callbacks: Any, epoch: int, logs: Any = None) -> None:
        keys = sorted(logs or (), key=lambda key: not key.startswith("val_"))
        stock(callbacks, epoch, {key: logs[key] for key in keys})

    # The second parameter could have any name, and Keras 3 passes it as `logs=`.
    patches.replace(
        keras.callbacks.Callback,
        on_train_batch_begin=default(lambda one, batch, logs=None: one.on_batch_begin(batch, logs)),
        on_train_batch_end=default(lambda one, batch, logs=None: one.on_batch_end(batch, logs)),
    )
