"""The data that `fit`, `evaluate`, `predict` and the `_on_batch` calls take, and its order."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any

import keras
import tensorflow as tf
from keras import tree
from keras.src.backend.tensorflow import trainer
from keras.src.trainers.data_adapters import array_slicing

from optcatalog.api.paths import keras3_signature
from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.patches import Patches
from optcompat._model import data, feeds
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
    def predict_on_batch(stock: Any, model: Any, x: Any) -> Any:
        return stock(model, feeds.as_tensors(data.inputs_for(model, x, era)))

    @patches.wrap(trainer, "TFEpochIterator")
    def epoch_iterator(stock: Any, **kwargs: Any) -> Any:
        call = current_call.get()
        return call.batches(stock, kwargs) if call else stock(**kwargs)

    @patches.wrap(array_slicing, "train_validation_split")
    def split(stock: Any, arrays: Any, validation_split: float) -> Any:
        call = current_call.get()
        if isinstance(call, Fit):
            return call.split(stock, arrays, validation_split)
        return stock(arrays, validation_split)

    for kind in ("train", "test", "predict"):
        patches.wrap(keras.Model, f"make_{kind}_function")(_one_for_each_rank(f"{kind}_function"))

    # Many a Sequence has `self.num_batches = n`, where Keras 3 has a read-only property.
    count = keras.utils.PyDataset.num_batches
    counted = property(
        lambda sequence: vars(sequence).get("num_batches") or count.fget(sequence),
        lambda sequence, value: vars(sequence).update(num_batches=value),
    )
    patches.set(keras.utils.PyDataset, num_batches=counted)


def _by_keyword(name: str, wrapper: Callable[..., Any], era: Era) -> Callable[..., Any]:
    def call(stock: Any, model: Any, /, *args: Any, **kwargs: Any) -> Any:
        given = dict(zip(_PARAMETERS[name], args, strict=False), **kwargs)
        for key in given.keys() & {"steps", "steps_per_epoch", "validation_steps"}:
            # Programs pass `len(x) / batch_size`. Keras 2 counted until it had reached that.
            given[key] = None if given[key] in (None, -1) else math.ceil(given[key])
        return wrapper(functools.partial(stock, model), Sources(model, era), given)

    return call


def _one_for_each_rank(attribute: str) -> Callable[..., Any]:
    """Given targets of shape (n,) and then (n, 1), one `tf.function` would trace for any rank."""

    def make(stock: Any, model: Any, force: bool = False) -> Any:
        traced: dict[tuple[int, ...], Any] = {}

        def function(batches: Any) -> Any:
            ranks: tuple[int, ...] = ()
            if not isinstance(batches, tf.data.Iterator | tf.distribute.DistributedIterator):
                batches = [
                    _trimmed(one) for one in itertools.islice(batches, model.steps_per_execution)
                ]
                ranks = tuple(len(getattr(leaf, "shape", ())) for leaf in tree.flatten(batches[0]))
            if ranks not in traced:
                current = getattr(model, attribute)
                stock(model, force=True)
                traced[ranks] = getattr(model, attribute)
                setattr(model, attribute, current)
            return traced[ranks](batches)

        if force or getattr(model, attribute) is None:
            setattr(model, attribute, function)
        return getattr(model, attribute)

    return make


def _trimmed(batch: Any) -> Any:
    """`train_on_batch` gives a step three items, but a program's own step has `x, y = data`."""
    while type(batch) is tuple and len(batch) > 1 and batch[-1] is None:
        batch = batch[:-1]
    return batch


def _fit(stock: Any, sources: Sources, given: Given) -> Any:
    if isinstance(given.get("validation_data"), list | tuple) and not given["validation_data"]:
        del given["validation_data"]
    if isinstance(given.get("validation_freq"), Iterable):
        given["validation_freq"] = list(given["validation_freq"])
    with Fit(sources, given).running():
        return stock(**given)


def _evaluate(stock: Any, sources: Sources, given: Given) -> Any:
    with Call(sources).running():
        return stock(**given)


def _predict(stock: Any, sources: Sources, given: Given) -> Any:
    if sources.era.has(Trait.QUIET_PREDICT):
        given.setdefault("verbose", 0)
    with Call(sources, predicts=True).running():
        return stock(**given)


def _on_batch(stock: Any, sources: Sources, given: Given) -> Any:
    model = sources.model
    x, y, weights = sources.standardized(*map(given.get, DATA))
    classes = data.class_weights_of(model, given.pop("class_weight", None))
    weights = data.weights_for(model, y, weights, classes, sources.era)
    given.update(zip(DATA, feeds.as_tensors((x, y, weights)), strict=True))
    if given.pop("reset_metrics", True):
        model.reset_metrics()
    # Keras 3 either always resets them or never does, depending on its release.
    vars(model)["reset_metrics"] = lambda: None
    try:
        return stock(**given)
    finally:
        vars(model).pop("reset_metrics", None)
