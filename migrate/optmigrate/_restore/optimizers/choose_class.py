"""Which class continues the saved optimizer: stock Keras 3 where that is exact, else optcompat."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import keras
from keras.src.optimizers.base_optimizer import BaseOptimizer

import optcompat
from optcatalog import addons
from optcatalog.equivalence import Use, caveats, closest_stock, stock_differences
from optcatalog.optimizers import CLASSES, KNOWN_CLASSES
from optmigrate._errors import WEIGHTS_ONLY, ModelError, OptmigrateError, UsageError
from optmigrate._models.context import is_built_in
from optmigrate._saved.configs import objects_in
from optmigrate._saved.notes import drift_note
from optmigrate._saved.options import Options
from optmigrate._saved.state import Family, LossScale, SavedOptimizer

_SAVED = "it is the class that was saved"
_NO_STOCK_ADDONS = (
    "Keras 3 has no class with these maths, so the file needs optcompat. Name a stock class that "
    "is to take the state with --optimizer CLASS."
)
_SCHEDULES = keras.optimizers.schedules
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
        dynamic_loss_scale=bool(saved.loss_scale and saved.loss_scale.dynamic),
    )
    found = stock_differences(str(saved.class_name), saved.family, saved.settings, use)
    return [difference.text() for difference in found]


def can_be_sparse(model: Any) -> bool:
    """Embeddings have sparse gradients, and so may any table in a layer of the user's own."""
    return any(
        isinstance(layer, keras.layers.Embedding) or not is_built_in(type(layer))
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
        cls = _class_for(name, keras.optimizers, custom)
        made, shown = _made(cls, saved.settings, custom), cls.__name__
        if cls is getattr(optcompat.addons, shown, None):
            said = (_NO_STOCK_ADDONS,) if target == "keras" else ()
            return Choice(made, f"optcompat.addons.{shown}", "it has the maths of Addons", said)
        return Choice(made, shown, _SAVED)
    settings = {key: _revived(value, custom) for key, value in saved.settings.items()}
    if saved.family is Family.KERAS3:
        settings.pop("schedule_decay", None)
        return Choice(stock_class(name)(**settings), f"keras.optimizers.{name}", _SAVED)
    rate = settings["learning_rate"]
    own_schedule = callable(rate) and not type(rate).__module__.startswith("keras.")
    found = differences(saved, Use(sparse, own_schedule=own_schedule, frozen_slots=frozen_slots))
    faults = tuple(caveats(name, saved.family))
    newer = saved.family is Family.NEW or name not in CLASSES
    if saved.by_optcompat and target == "auto":
        found = [_SAVED]
    module = optcompat.experimental if newer else optcompat
    reason = "; ".join(found)
    if hasattr(module, name) and (target == "compat" or (target == "auto" and found)):
        settings, notes = _compat_settings(saved, settings, newer)
        made = getattr(module, name)(**settings)
        return Choice(
            made, f"{module.__name__}.{name}", reason or "it was asked for", notes + faults
        )
    settings, notes = _stock_settings(saved, settings)
    notes += faults
    if found:
        notes += (drift_note(found),)
        reason = "it was asked for" if target == "keras" else "optcompat has no such class"
    made = stock_class(name)(**settings)
    return Choice(
        made, f"keras.optimizers.{name}", reason or "it continues within float32 rounding", notes
    )


def stock_class(name: str) -> type:
    """Keras 3's own class, even while `optcompat.install` has taken over its public name."""
    from keras.src import optimizers

    return {cls.__name__: cls for cls in optimizers.ALL_OBJECTS}[name]


def _class_for(name: str, module: Any, custom: Mapping[str, Any]) -> Any:
    """Only the user's objects and Keras's own classes: a file cannot name a module to import."""
    bare = name.rpartition(">")[2]
    found = custom.get(name) or keras.saving.get_registered_object(name)
    if not found and bare in custom and not is_built_in(custom[bare]):
        found = custom[bare]  # Not Keras's class of that name, which the module may have imported.
    if not found and name.startswith(addons.PREFIX):
        found = getattr(optcompat.addons, bare, None)
    found = found or getattr(module, name, None)
    if not (inspect.isclass(found) and hasattr(found, "from_config")):
        kind, option = "optimizer", "--optimizer CLASS"
        if module is _SCHEDULES:
            kind, option = "schedule", "--set learning_rate=VALUE"
        raise ModelError(
            f"The {kind} `{name}` is not part of Keras 3.",
            "Give its definition with --custom-objects MODULE, or name a stand-in with "
            f"{option}; {WEIGHTS_ONLY}",
        )
    return found


def undefined(saved: SavedOptimizer, options: Options) -> dict[str, str]:
    """The optimizers and schedules in a config that have no class, each with its kind."""
    kept = {key: value for key, value in saved.settings.items() if key not in options.settings}
    names = [] if options.optimizer or not saved.class_name else [(saved.class_name, "optimizer")]
    for entry in objects_in(kept):
        kind = "schedule" if "learning_rate" not in entry["config"] else "optimizer"
        names.append((str(entry.get("registered_name") or entry["class_name"]), kind))
    missing = {}
    for name, kind in names:
        module = _SCHEDULES if kind == "schedule" else keras.optimizers
        try:
            _class_for(name, module, options.custom_objects)
        except ModelError:
            missing[name] = kind
    return {n: kind for n, kind in missing.items() if n not in KNOWN_CLASSES and n[:2] != "__"}


def _made(cls: Any, config: Mapping[str, Any], custom: Mapping[str, Any]) -> Any:
    """A wrapper with a `from_config` of its own makes the optimizer inside it from a config."""
    its_own = not is_built_in(cls.from_config)
    settings = {key: _revived(value, custom, keep=its_own) for key, value in config.items()}
    if settings.get("name", "") is None:
        del settings["name"]  # Keras 2's default for a schedule, which Keras 3 fails on.
    with keras.saving.custom_object_scope(dict(custom)):
        return cls.from_config(settings)


def _revived(value: Any, custom: Mapping[str, Any], *, keep: bool = False) -> Any:
    """A schedule made from its config, and an optimizer too unless `keep`; all else as it is."""
    if isinstance(value, list):
        return [_revived(item, custom, keep=keep) for item in value]
    if not isinstance(value, dict):
        return value
    if "class_name" not in value:
        return {key: _revived(item, custom, keep=keep) for key, item in value.items()}
    name, config = str(value.get("registered_name") or value["class_name"]), value["config"]
    if name in ("__tensor__", "__numpy__"):
        return config["value"]
    cls = getattr(optcompat, name) if name in CLASSES else _class_for(name, _SCHEDULES, custom)
    if keep and issubclass(cls, BaseOptimizer):
        return {"class_name": name, "config": _revived(config, custom, keep=True)}
    return _made(cls, config, custom)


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
    settings = _revived(closest.applied(settings), {})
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
