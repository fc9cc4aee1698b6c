"""The data that `fit`, `evaluate`, `predict` and the `_on_batch` calls take, and its order."""

import functools
import inspect
import itertools
import math
import sys
from collections.abc import Callable, Iterable
from typing import Any

import keras
import tensorflow as tf
from keras import tree
from keras.src.trainers.data_adapters import array_slicing

from optcatalog.eras import Era
from optcompat._shims.patches import Patches
from optcompat._training import data, feeds
from optcompat._training.sources import Sources

_PARAMETERS = {
    name: list(inspect.signature(getattr(keras.Model, name)).parameters)[1:]
    for name in ("fit", "evaluate", "predict", "train_on_batch", "test_on_batch")
}
_DATA = ("x", "y", "sample_weight")

Given = dict[str, Any]


def install(patches: Patches, era: Era) -> None:
    wrappers = {"fit": _fit, "evaluate": _evaluate, "predict": _predict}
    for name in _PARAMETERS:
        patches.wrap(keras.Model, name)(_by_keyword(name, wrappers.get(name, _on_batch), era))

    @patches.wrap(keras.Model, "predict_on_batch")
    def predict_on_batch(stock: Any, model: Any, x: Any) -> Any:
        return stock(model, feeds.as_tensors(data.inputs_for(model, x, era)))

    @patches.wrap(sys.modules[keras.Model.fit.__module__], "TFEpochIterator")
    def epoch_iterator(stock: Any, **kwargs: Any) -> Any:
        return kwargs["x"] if isinstance(kwargs["x"], feeds.Feed) else stock(**kwargs)

    for kind in ("train", "test", "predict"):
        patches.wrap(keras.Model, f"make_{kind}_function")(_one_for_each_rank(f"{kind}_function"))

    # Many a Sequence keeps its length in an attribute of this name.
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
    training = sources.standardized(*map(given.get, _DATA))
    classes = data.class_weights_of(sources.model, given.pop("class_weight", None))
    validation = given.pop("validation_data", None)
    split = given.pop("validation_split", 0)
    if isinstance(validation, list | tuple) and not validation:
        validation = None
    if validation is not None:
        validation = sources.standardized(*keras.utils.unpack_x_y_sample_weight(validation))
    elif split:
        if sources.era.standalone:  # It weighted the classes first, so in validation too.
            weights = data.weights_for(sources.model, *training[1:], classes, sources.era)
            training, classes = (*training[:2], weights), None
        training, validation = array_slicing.train_validation_split(training, split)

    if isinstance(given.get("validation_freq"), Iterable):
        given["validation_freq"] = list(given["validation_freq"])
    size, shuffle = given.get("batch_size"), given.get("shuffle", True)
    if training[1] is None and not sources.is_stream(training[0]):  # A `tf.data.Dataset`, say.
        given["class_weight"], classes = classes, None
    training = sources.feed(training, size, given.get("steps_per_epoch"), shuffle, classes)
    feed = training[0]
    if isinstance(feed, feeds.Feed):
        feed.epochs_left = given.get("epochs", 1) - given.get("initial_epoch", 0)
        if sources.era.standalone and not isinstance(feed, feeds.ArrayFeed):
            size = feed  # `fit_generator` validated in batches as large as its last one.
    elif training[1] is None and not isinstance(feed, keras.utils.PyDataset):
        given["shuffle"] = shuffle and hasattr(tree.flatten(feed)[0], "shape")  # Else it warns.
    if validation is not None:
        size = given.get("validation_batch_size") or size
        validation = sources.feed(validation, size, given.get("validation_steps"))
    return stock(**given | dict(zip(_DATA, training, strict=True)), validation_data=validation)


def _evaluate(stock: Any, sources: Sources, given: Given) -> Any:
    if not given.get("_use_cached_eval_dataset"):  # That is `fit`, which has done this.
        parts = sources.standardized(*map(given.get, _DATA))
        parts = sources.feed(parts, given.get("batch_size"), given.get("steps"))
        given.update(zip(_DATA, parts, strict=True))
    return stock(**given)


def _predict(stock: Any, sources: Sources, given: Given) -> Any:
    if sources.era.standalone:
        given.setdefault("verbose", 0)
    parts = sources.standardized(given.get("x"), None, None)
    size, steps = given.get("batch_size"), given.get("steps")
    given["x"] = sources.feed(parts, size, steps, for_predict=True)[0]
    return stock(**given)


def _on_batch(stock: Any, sources: Sources, given: Given) -> Any:
    model = sources.model
    x, y, weights = sources.standardized(*map(given.get, _DATA))
    classes = data.class_weights_of(model, given.pop("class_weight", None))
    weights = data.weights_for(model, y, weights, classes, sources.era)
    given.update(zip(_DATA, feeds.as_tensors((x, y, weights)), strict=True))
    if given.pop("reset_metrics", True):
        model.reset_metrics()
    # Keras 3 either always resets them or never does, depending on its release.
    vars(model)["reset_metrics"] = lambda: None
    try:
        return stock(**given)
    finally:
        vars(model).pop("reset_metrics", None)
