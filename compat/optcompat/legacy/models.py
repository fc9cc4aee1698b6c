"""The methods and attributes of models that Keras 3 removed."""

from collections.abc import Iterator
from typing import Any

import keras

from optcatalog.api.models import GENERATOR_KEYWORDS, WORKERS
from optcompat._arguments import bind_arguments
from optcompat._shims.one_model import keras2_model as keras2_model

_FIT_ORDER = (
    "steps_per_epoch",
    "epochs",
    "verbose",
    "callbacks",
    "validation_data",
    "validation_steps",
)


def fit_generator(model: Any, generator: Any, *args: Any, **kwargs: Any) -> Any:
    if "samples_per_epoch" in kwargs:
        size = getattr(generator, "batch_size", 1)
        kwargs["steps_per_epoch"] = kwargs.pop("samples_per_epoch") // size
    return _feed(model.fit, generator, bind_arguments("fit_generator", _FIT_ORDER, args, kwargs))


def evaluate_generator(model: Any, generator: Any, steps: Any = None, **kwargs: Any) -> Any:
    return _feed(model.evaluate, generator, {"steps": steps, "verbose": 0, **kwargs})


def predict_generator(model: Any, generator: Any, steps: Any = None, **kwargs: Any) -> Any:
    return _feed(model.predict, generator, {"steps": steps, "verbose": 0, **kwargs})


def _feed(method: Any, generator: Any, given: dict[str, Any]) -> Any:
    given = {GENERATOR_KEYWORDS.get(name, name): value for name, value in given.items()}
    _hand_over_workers(generator, given)
    return method(generator, **{name: v for name, v in given.items() if name not in WORKERS})


def _with_workers(stock: Any, model: Any, **kwargs: Any) -> Any:
    _hand_over_workers(kwargs.get("x"), kwargs)
    return stock(model, **kwargs)


def _hand_over_workers(batches: Any, given: dict[str, Any]) -> None:
    """They were options of the call, and are now a Sequence's own."""
    if isinstance(batches, keras.utils.PyDataset) and given.get("workers", 1) > 1:
        for name in given.keys() & WORKERS:
            setattr(batches, name, given[name])


def predict_proba(model: Any, x: Any, batch_size: int = 32, verbose: int = 0) -> Any:
    return model.predict(x, batch_size=batch_size, verbose=verbose)


def predict_classes(model: Any, x: Any, batch_size: int = 32, verbose: int = 0) -> Any:
    return _classes_of(predict_proba(model, x, batch_size, verbose))


def _classes_of(scores: Any) -> Any:
    return scores.argmax(axis=-1) if scores.shape[-1] > 1 else (scores > 0.5).astype("int32")


def reset_states(model: Any) -> None:
    for layer in _stateful_layers(model):
        layer.reset_states()


def _stateful_layers(model: Any) -> Iterator[Any]:
    for layer in model.layers:
        if isinstance(layer, keras.Model):
            yield from _stateful_layers(layer)
        elif getattr(layer, "stateful", False) and hasattr(layer, "reset_states"):
            yield layer


def input_names(model: Any) -> list[str]:
    return [x._keras_history.operation.name for x in model.inputs]


def output_names(model: Any) -> list[str]:
    return [x._keras_history.operation.name for x in model.outputs]


def uses_learning_phase(model: Any) -> bool:
    """Programs ask in order to feed the phase, which does no harm where it is not used."""
    return True


def do_nothing(model: Any) -> None:
    """Standalone Keras made its graph functions in advance, for use from several threads."""
