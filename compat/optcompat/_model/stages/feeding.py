"""`fit`, `evaluate`, `predict` and the `_on_batch` calls get their batches from a feed."""

import functools
import math
import sys
from collections.abc import Callable, Iterable
from typing import Any

import keras

from optcatalog.api.paths import keras3_signature
from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import Trainer, array_slicing
from optcompat._model import data
from optcompat._model.backend_batches import EPOCH_ITERATOR, as_tensors
from optcompat._model.calls import DATA, Call, Fit, Given, current_call
from optcompat._model.sources import Sources

_PARAMETERS = {
    name: keras3_signature(f"keras.Model.{name}").positional
    for name in ("fit", "evaluate", "predict", "train_on_batch", "test_on_batch")
}


def install(patches: Patches, era: Era) -> None:
    wrappers = {"fit": _fit, "evaluate": _evaluate, "predict": _predict}
    for name in _PARAMETERS:
        patches.wrap(keras.Model, name)(_by_keyword(name, wrappers.get(name, _on_batch), era))

    @patches.wrap(keras.Model, "predict_on_batch")
    def predict_on_batch(stock: Stock, model: keras.Model, x: Any) -> Any:
        return stock(model, as_tensors(data.inputs_for(model, x, era)))

    @patches.wrap(sys.modules[Trainer.__module__], EPOCH_ITERATOR)
    def epoch_iterator(stock: Stock, **kwargs: Any) -> Any:
        call = current_call.get()
        return call.batches(stock, kwargs) if call else stock(**kwargs)

    @patches.wrap(array_slicing, "train_validation_split")
    def split(stock: Stock, arrays: Any, validation_split: float) -> Any:
        call = current_call.get()
        if isinstance(call, Fit):
            return call.split(stock, arrays, validation_split)
        return stock(arrays, validation_split)

    patches.wrap(array_slicing, "to_tensorflow_sparse_wrapper")(_with_all_rows)


def _with_all_rows(stock: Stock, sparse: Any) -> Any:
    """Before 3.16, Keras loses the last rows of a sparse matrix if they are empty."""
    wrapper, rows = stock(sparse), sparse.dense_shape[0]
    parts = (type(p).from_value_rowids(p.values, p.value_rowids(), rows) for p in wrapper[1:])
    return type(wrapper)(sparse, *parts)


def _by_keyword(name: str, wrapper: Callable[..., Any], era: Era) -> Callable[..., Any]:
    def call(stock: Stock, model: keras.Model, /, *args: Any, **kwargs: Any) -> Any:
        given = dict(zip(_PARAMETERS[name], args, strict=False), **kwargs)
        for key in given.keys() & {"steps", "steps_per_epoch", "validation_steps"}:
            # Programs pass `len(x) / batch_size`. Keras 2 counted until it had reached that.
            given[key] = None if given[key] in (None, -1) else math.ceil(given[key])
        return wrapper(functools.partial(stock, model), Sources(model, era), given)

    return call


def _fit(stock: Stock, sources: Sources, given: Given) -> Any:
    if isinstance(given.get("validation_data"), list | tuple) and not given["validation_data"]:
        del given["validation_data"]
    if isinstance(given.get("validation_freq"), Iterable):
        given["validation_freq"] = list(given["validation_freq"])
    with Fit(sources, given).running():
        return stock(**given)


def _evaluate(stock: Stock, sources: Sources, given: Given) -> Any:
    with Call(sources).running():
        return stock(**given)


def _predict(stock: Stock, sources: Sources, given: Given) -> Any:
    if sources.era.has(Trait.QUIET_PREDICT):
        given.setdefault("verbose", 0)
    with Call(sources, predicts=True).running():
        return stock(**given)


def _on_batch(stock: Stock, sources: Sources, given: Given) -> Any:
    model = sources.model
    x, y, weights = sources.standardized(*map(given.get, DATA))
    classes = data.class_weights_of(model, given.pop("class_weight", None))
    weights = data.weights_for(model, y, weights, classes, sources.era)
    given.update(zip(DATA, as_tensors((x, y, weights)), strict=True))
    if given.pop("reset_metrics", True):
        model.reset_metrics()
    # Keras 3 either always resets them or never does, depending on its release.
    vars(model)["reset_metrics"] = lambda: None
    try:
        return stock(**given)
    finally:
        vars(model).pop("reset_metrics", None)
