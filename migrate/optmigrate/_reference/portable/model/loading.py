"""One measurement of the old model, from the plain data that describes it.

A job has the checked `config` (None where `build` makes the model), the checked `loss` and
`loss_weights` (`compiled` says whether there are any), the `layout` of the arrays, the `limit` on
weights, and in `first_equal`, for each array, the number of the first with the same values.
"""

import functools
from typing import Any, Callable, Dict, Optional

import numpy as np

from . import building
from .subject import NOISE_OPTIONS, Subject
from .trials import NotMeasured, describe

LAMBDA = "the function of "
"""Starts the name under which a checked config has the function of a Lambda layer."""


def load(
    keras: Any,
    job: Dict[str, Any],
    read: Callable[[int], np.ndarray],
    own: Dict[str, Any],
    build: Optional[Callable[[], Any]] = None,
) -> Subject:
    """The model with its weights, compiled if it can be. `own` has the user's objects."""
    # tf-keras would put a plain function into the Lambda's config, and then fail to parse it.
    own = {k: functools.partial(v) if k.startswith(LAMBDA) else v for k, v in own.items()}
    try:
        if job["config"] is None and build is not None:
            model = build()
        else:
            model = building.build(keras, _without_noise(job["config"]), own, job["limit"])
        pairs = building.pair(model, job["layout"])
        for variable, number in pairs:
            building.assign(keras, variable, read(number))
        building.finalize(model)
    except building.TooManyWeights:
        raise
    except Exception as error:
        raise NotMeasured("the old model cannot be loaded ({})".format(describe(error))) from None
    return Subject(keras, model, [(v, job["first_equal"][number]) for v, number in pairs])


def compile_as_saved(subject: Subject, job: Dict[str, Any], own: Dict[str, Any]) -> Optional[str]:
    """Returns why there can be no training step, if so."""
    loss, weights = getattr(subject.model, "loss", None), None
    try:
        if job["compiled"]:
            loss, weights = deserialized_loss(subject.keras, job["loss"], own), job["loss_weights"]
        elif not loss:
            return "the source names no loss"
        if not (loss or subject.model.losses):
            return "the source names no loss"
        subject.compile(loss, weights)
    except Exception as error:
        return "the old model cannot be compiled ({})".format(describe(error))
    return None


def deserialized_loss(keras: Any, saved: Any, own: Dict[str, Any]) -> Any:
    if isinstance(saved, list):
        return [deserialized_loss(keras, item, own) for item in saved]
    if isinstance(saved, dict) and "class_name" not in saved:
        return {name: deserialized_loss(keras, item, own) for name, item in saved.items()}
    if isinstance(saved, dict):
        return keras.losses.deserialize(saved, own)
    return own.get(saved, saved)


def _without_noise(config: Any) -> Any:
    """A release that builds a graph does so at once, so dropout has to be off by then."""
    if isinstance(config, list):
        return [_without_noise(item) for item in config]
    if not isinstance(config, dict):
        return config
    is_layer = "trainable" in config
    return {
        key: 0.0
        if is_layer and key in NOISE_OPTIONS and isinstance(value, float)
        else _without_noise(value)
        for key, value in config.items()
    }


def objects_of(members: Dict[str, Any]) -> Dict[str, Any]:
    """A module's classes and functions by name, and the entries of its `custom_objects` dict."""
    found = {k: v for k, v in members.items() if callable(v) and not k.startswith("__")}
    for name in ("custom_objects", "CUSTOM_OBJECTS"):
        if isinstance(members.get(name), dict):
            found.update(members[name])
    return found


def wanted(names: Dict[str, str], found: Dict[str, Any]) -> Dict[str, Any]:
    """The user's objects under the names that the config has. `names` maps those to the user's."""
    missing = sorted(name for name, users in names.items() if users not in found)
    if missing:
        raise NotMeasured("the old release has no definition of `{}`".format(missing[0]))
    return {name: found[users] for name, users in names.items()}
