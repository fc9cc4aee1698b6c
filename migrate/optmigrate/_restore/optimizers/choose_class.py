"""Which class continues the saved optimizer: stock Keras 3 where that is exact, else optcompat."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import keras

import optcompat
from optcatalog.equivalence import Use, closest_stock, stock_differences
from optcatalog.optimizers import CLASSES, KNOWN_CLASSES
from optcompat._keras import stock_optimizers
from optcompat._layers.traced import TracedLayer
from optmigrate._errors import WEIGHTS_ONLY, OptmigrateError, UsageError
from optmigrate._models.context import is_built_in
from optmigrate._restore.optimizers.deserialize import class_for, from_config, revived
from optmigrate._saved.notes import drift_note
from optmigrate._saved.state import Family, LossScale, SavedOptimizer

_SAVED = "it is the class that was saved"
_NO_STOCK_ADDONS = (
    "Keras 3 has no class with these maths, so the file needs optcompat. Name a stock class that "
    "is to take the state with --optimizer CLASS."
)
_NO_MOMENTUM = 1e-30
"""Selects the legacy RMSprop's momentum kernel, which is the one that tf.train always used."""


@dataclass(frozen=True)
class Choice:
    optimizer: Any
    name: str
    """How a user would write the class."""
    reason: str
    notes: tuple[str, ...] = ()


def differences(saved: SavedOptimizer, use: Use) -> list[str]:
    """Why the stock Keras 3 class would not continue `saved`; empty if it would."""
    use = replace(
        use,
        schedule=saved.has_schedule,
        momentum_product=saved.scalars.get("momentum_cache", 1.0),
        dynamic_loss_scale=bool(saved.loss_scale and saved.loss_scale.dynamic),
    )
    found = stock_differences(str(saved.class_name), saved.family, saved.settings, use)
    return [difference.text() for difference in found]


def can_be_sparse(model: keras.Model) -> bool:
    """Embeddings have sparse gradients, and so may a table in the user's layer or in its trace."""
    return any(
        isinstance(layer, keras.layers.Embedding | TracedLayer) or not is_built_in(type(layer))
        for layer in model._flatten_layers()
        if any(
            len(variable.shape) > 1 and variable.trainable
            for variable in layer._trainable_variables
        )
    )


def choose(
    saved: SavedOptimizer,
    target: str,
    *,
    sparse: bool,
    frozen_slots: bool,
    custom_objects: Mapping[str, Any],
) -> Choice:
    try:
        choice = _choose(saved, target, sparse, frozen_slots, custom_objects)
        if saved.loss_scale is None:
            return choice
        return _with_loss_scale(choice, saved.loss_scale)
    except OptmigrateError:
        raise
    except (TypeError, ValueError, KeyError, AttributeError, OverflowError) as error:
        raise UsageError(
            f"{saved.class_name} does not accept its settings ({error}).",
            f"Correct them with --set NAME=VALUE; {WEIGHTS_ONLY}",
        ) from error


def _choose(
    saved: SavedOptimizer, target: str, sparse: bool, frozen_slots: bool, custom: Mapping[str, Any]
) -> Choice:
    name = str(saved.class_name)
    # As in Keras 2, a class of the user's own comes before the built-in one of the same name.
    own = inspect.isclass(custom.get(name)) and not is_built_in(custom[name])
    if own or name not in KNOWN_CLASSES:
        cls = class_for(name, keras.optimizers, custom)
        made, shown = from_config(cls, saved.settings, custom), cls.__name__
        if cls is getattr(optcompat.addons, shown, None):
            said = (_NO_STOCK_ADDONS,) if target == "keras" else ()
            return Choice(made, f"optcompat.addons.{shown}", "it has the maths of Addons", said)
        return Choice(made, shown, _SAVED)
    settings = {key: revived(value, custom) for key, value in saved.settings.items()}
    if saved.family is Family.KERAS3:
        settings.pop("schedule_decay", None)
        return Choice(stock_class(name)(**settings), f"keras.optimizers.{name}", _SAVED)
    rate = settings["learning_rate"]
    own_schedule = callable(rate) and not type(rate).__module__.startswith("keras.")
    found = differences(saved, Use(sparse, own_schedule=own_schedule, frozen_slots=frozen_slots))
    newer = saved.family is Family.NEW or name not in CLASSES
    if saved.by_optcompat and target == "auto":
        found = [_SAVED]
    module = optcompat.experimental if newer else optcompat
    reason = "; ".join(found)
    if hasattr(module, name) and (target == "compat" or (target == "auto" and found)):
        settings, notes = _compat_settings(saved, settings, newer)
        made = getattr(module, name)(**settings)
        return Choice(made, f"{module.__name__}.{name}", reason or "it was asked for", notes)
    settings, notes = _stock_settings(saved, settings)
    if found:
        notes += (drift_note(found),)
        reason = "it was asked for" if target == "keras" else "optcompat has no such class"
    made = stock_class(name)(**settings)
    return Choice(
        made, f"keras.optimizers.{name}", reason or "it continues within float32 rounding", notes
    )


def stock_class(name: str) -> type:
    """Keras 3's own class, even while `optcompat.install` has taken over its public name."""
    return {cls.__name__: cls for cls in stock_optimizers.ALL_OBJECTS}[name]


def _compat_settings(
    saved: SavedOptimizer, settings: dict[str, Any], newer: bool
) -> tuple[dict[str, Any], tuple[str, ...]]:
    if newer:
        return {k: v for k, v in settings.items() if k not in ("schedule_decay", "decay")}, ()
    if saved.family is Family.STANDALONE:
        settings["sparse_as_dense"] = True
    if saved.family is Family.TF1 and saved.class_name == "RMSprop" and not settings["momentum"]:
        note = f"A momentum of {_NO_MOMENTUM} keeps epsilon inside the root, as tf.train had it."
        return {**settings, "momentum": _NO_MOMENTUM}, (note,)
    return settings, ()


def _stock_settings(
    saved: SavedOptimizer, settings: dict[str, Any]
) -> tuple[dict[str, Any], tuple[str, ...]]:
    name, notes = str(saved.class_name), []
    for key, default in KNOWN_CLASSES[name].defaults.items():
        if isinstance(default, float) and isinstance(settings.get(key), int):
            settings[key] = float(settings[key])
    closest = closest_stock(name, saved.family, settings, Use(schedule=saved.has_schedule))
    settings = revived(closest.applied(settings), {})
    settings.pop("name", None)
    if closest.decay_as_schedule:
        notes.append(
            f"decay={saved.settings['decay']:g} became an InverseTimeDecay schedule. If a callback "
            "sets the learning rate, convert with --target compat."
        )
    if closest.square_epsilon:
        notes.append(f"epsilon was squared, to {settings['epsilon']:g}, to go inside the root.")
    return settings, tuple(notes)


def _with_loss_scale(choice: Choice, scale: LossScale) -> Choice:
    inner, notes = choice.optimizer, list(choice.notes)
    initial = scale.initial_scale or scale.current_scale or 2.0**15
    if not scale.dynamic:
        initial = scale.current_scale or initial  # Only --set gives a fixed scale a current value.
    if scale.current_scale is None and (scale.dynamic or scale.initial_scale is None):
        notes.append(
            f"The file lacks the current loss scale: assumed {initial:g}. "
            "Override with --set loss_scale=VALUE."
        )
    if scale.dynamic and scale.growth_steps is None:
        notes.append(
            "The file lacks the loss scale's growth steps: assumed 2000. "
            "Override with --set dynamic_growth_steps=VALUE."
        )
    if isinstance(inner, optcompat.Optimizer):
        made = optcompat.LossScaleOptimizer(inner, scale.dynamic, initial, scale.growth_steps)
    elif scale.dynamic:
        made = stock_class("LossScaleOptimizer")(inner, float(initial), scale.growth_steps or 2000)
    else:
        inner.loss_scale_factor = initial
        return Choice(inner, choice.name, choice.reason, tuple(notes))
    return Choice(made, f"{choice.name} in a LossScaleOptimizer", choice.reason, tuple(notes))
