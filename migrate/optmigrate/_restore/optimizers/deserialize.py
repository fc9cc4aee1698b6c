"""Make the optimizers and schedules that a config names, from the user's classes or Keras's."""

import inspect
from collections.abc import Mapping
from typing import Any

import keras

import optcompat
from optcatalog import addons
from optcatalog.optimizers import CLASSES, KNOWN_CLASSES
from optcompat._keras import BaseOptimizer
from optmigrate._errors import WEIGHTS_ONLY, ModelError
from optmigrate._models.context import is_built_in
from optmigrate._saved.configs import objects_in
from optmigrate._saved.options import Options
from optmigrate._saved.state import SavedOptimizer

_SCHEDULES = keras.optimizers.schedules


def class_for(name: str, module: Any, custom: Mapping[str, Any]) -> Any:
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
            class_for(name, module, options.custom_objects)
        except ModelError:
            missing[name] = kind
    return {
        n: kind for n, kind in missing.items() if n not in KNOWN_CLASSES and not n.startswith("__")
    }


def from_config(cls: Any, config: Mapping[str, Any], custom: Mapping[str, Any]) -> Any:
    """A wrapper with a `from_config` of its own makes the optimizer inside it from a config."""
    its_own = not is_built_in(cls.from_config)
    settings = {key: revived(value, custom, keep=its_own) for key, value in config.items()}
    if settings.get("name", "") is None:
        del settings["name"]  # Keras 2's default for a schedule, which Keras 3 fails on.
    with keras.saving.custom_object_scope(dict(custom)):
        return cls.from_config(settings)


def revived(value: Any, custom: Mapping[str, Any], *, keep: bool = False) -> Any:
    """A schedule made from its config, and an optimizer too unless `keep`; all else as it is."""
    if isinstance(value, list):
        return [revived(item, custom, keep=keep) for item in value]
    if not isinstance(value, dict):
        return value
    if "class_name" not in value:
        return {key: revived(item, custom, keep=keep) for key, item in value.items()}
    name, config = str(value.get("registered_name") or value["class_name"]), value["config"]
    if name in ("__tensor__", "__numpy__"):
        return config["value"]
    cls = getattr(optcompat, name) if name in CLASSES else class_for(name, _SCHEDULES, custom)
    if keep and issubclass(cls, BaseOptimizer):
        return {"class_name": name, "config": revived(config, custom, keep=True)}
    return from_config(cls, config, custom)
