"""From a blueprint to the old model, with its weights and its loss."""

from __future__ import annotations

import functools
from typing import Any, Callable

import numpy as np

from . import building
from .messages import LAMBDA, Blueprint, Json, NotMeasured, TooManyWeights, describe
from .subject import NOISE_OPTIONS, Subject


def load(
    keras: Any,
    blueprint: Blueprint,
    read: Callable[[int], np.ndarray],
    own: dict[str, Any],
    build: Callable[[], Any] | None = None,
) -> Subject:
    """The model with its weights. `own` has the user's objects."""
    # tf-keras would put a plain function into the Lambda's config, and then fail to parse it.
    own = {k: functools.partial(v) if k.startswith(LAMBDA) else v for k, v in own.items()}
    try:
        if blueprint.config is None and build is not None:
            model = build()
        else:
            model = building.build(keras, _without_noise(blueprint.config), own, blueprint.limit)
        pairs = building.pair(model, blueprint.arrangement)
        for variable, number in pairs:
            building.assign(keras, variable, read(number))
        building.finalize(model)
    except TooManyWeights:
        raise
    except Exception as error:
        raise NotMeasured(f"the old model cannot be loaded ({describe(error)})") from None
    return Subject(keras, model, [(v, blueprint.first_equal[number]) for v, number in pairs])


def compile_as_saved(subject: Subject, blueprint: Blueprint, own: dict[str, Any]) -> str | None:
    """Returns why there can be no training step, if so."""
    if blueprint.no_step:
        return blueprint.no_step
    loss, weights = getattr(subject.model, "loss", None), None
    try:
        if blueprint.is_compiled:
            loss = deserialized_loss(subject.keras, blueprint.loss, own)
            weights = blueprint.loss_weights
        elif not loss:
            return "the source names no loss"
        if not (loss or subject.model.losses):
            return "the source names no loss"
        subject.compile(loss, weights)
    except Exception as error:
        return f"the old model cannot be compiled ({describe(error)})"
    return None


def deserialized_loss(keras: Any, saved: Json, own: dict[str, Any]) -> Any:
    if isinstance(saved, list):
        return [deserialized_loss(keras, item, own) for item in saved]
    if isinstance(saved, dict) and "class_name" not in saved:
        return {name: deserialized_loss(keras, item, own) for name, item in saved.items()}
    if isinstance(saved, dict):
        return keras.losses.deserialize(saved, own)
    return own.get(saved, saved)


def _without_noise(config: Json) -> Json:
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


def objects_of(members: dict[str, Any]) -> dict[str, Any]:
    """A module's classes and functions by name, and the entries of its `custom_objects` dict."""
    found = {k: v for k, v in members.items() if callable(v) and not k.startswith("__")}
    for name in ("custom_objects", "CUSTOM_OBJECTS"):
        if isinstance(members.get(name), dict):
            found.update(members[name])
    return found


def wanted(names: dict[str, str], found: dict[str, Any]) -> dict[str, Any]:
    """The user's objects under the names that the config has. `names` maps those to the user's."""
    missing = sorted(name for name, users in names.items() if users not in found)
    if missing:
        raise NotMeasured(f"the old release has no definition of `{missing[0]}`")
    return {name: found[users] for name, users in names.items()}
