"""From a blueprint to the old model, with its weights and its loss."""

from __future__ import annotations

import functools
from typing import Any, Callable

import numpy as np
import tensorflow as tf

from . import building, trials
from .messages import LAMBDA, Blueprint, Json, Measurement, NotMeasured, TooManyWeights, describe
from .subject import NOISE_OPTIONS, Subject, config_of, shape_of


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
            # Only a release that builds a graph fixes the rate of its dropout at once.
            is_eager = tf.executing_eagerly() and hasattr(keras.models.Model, "train_step")
            config = blueprint.config if is_eager else _without_noise(blueprint.config)
            model = building.build(keras, config, own, blueprint.limit)
        if not isinstance(model, keras.layers.Layer):
            raise TypeError("your code gives a model of another Keras")
        pairs = building.pair(model, blueprint.arrangement)
        plain = _relaid(blueprint, pairs)
        for variable, number in pairs:
            building.assign(keras, variable, plain[number] if number in plain else read(number))
        building.finalize(model)
    except TooManyWeights:
        raise
    except Exception as error:
        why = f"the old model cannot be loaded ({describe(error)})"
        raise NotMeasured(why) from None
    # Before `Subject` switches the dropout off.
    config = config_of(model) if blueprint.wants_config else None
    subject = Subject(keras, model, [(v, blueprint.first_equal[number]) for v, number in pairs])
    subject.config = config
    return subject


def _relaid(blueprint: Blueprint, pairs: building.Numbered) -> dict[int, np.ndarray]:
    """The arrays in cuDNN's layout whose layer takes the plain one, as its bias's shape shows."""
    shapes = {number: tuple(shape_of(variable)) for variable, number in pairs}
    found = {}
    for arrays in blueprint.in_plain_layout:
        if all(shapes.get(number) == array.shape for number, array in arrays.items()):
            found.update(arrays)
    return found


def measured(
    subject: Subject, data: dict[str, np.ndarray] | None, no_step: str | None
) -> Measurement:
    observations = trials.run(subject, data)
    return Measurement(observations, no_step, subject.trainable(), subject.config, subject.form)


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
        raise NotMeasured(
            f"the old release has no definition of `{missing[0]}`",
            "Give the file that defines it with `optmigrate verify --custom-objects FILE.py`.",
        )
    return {name: found[users] for name, users in names.items()}
