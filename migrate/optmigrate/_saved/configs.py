"""The JSON configs of old files, and the optimizer's settings in them."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from optcatalog import addons
from optcatalog.eras import Release
from optcatalog.optimizers import CLASSES, CLIPPING, KNOWN_CLASSES, class_named
from optcatalog.stored_format import why_unreadable
from optmigrate._errors import SourceError
from optmigrate._saved.limits import CONFIG_DEPTH, EXPANSION
from optmigrate._saved.state import Family, LossScale, SavedOptimizer

_OUR_ADDONS = re.compile(r"^(optcompat>)?addons\.")
_BUILT_IN_PREFIX = re.compile(r"^(Custom|experimentalOptimizer|optcompat)>(experimental\.)?")
_SHARED_NUMBERS = ("decay", "weight_decay", *CLIPPING)
_NO_EFFECT_ON_THE_MATHS = ("jit_compile", "is_legacy_optimizer")


def parse(path: Path, what: str, text: str | bytes) -> dict[str, Any]:
    remedy = "Get a fresh copy, or give the architecture with --model and use --weights-only."
    too_deep = SourceError(
        f"The {what} of {path} is nested past the limit of {CONFIG_DEPTH} levels.", remedy
    )
    try:
        config = json.loads(text, object_hook=_untagged)
    except RecursionError:
        raise too_deep from None
    except (ValueError, TypeError) as error:
        raise SourceError(f"The {what} of {path} is not JSON ({error}).", remedy) from None
    if not isinstance(config, dict):
        raise SourceError(f"The {what} of {path} is not a JSON object.", remedy)
    level: list[Any] = [config]
    for _ in range(CONFIG_DEPTH):
        level = [
            item
            for holder in level
            for item in (holder.values() if isinstance(holder, dict) else holder)
            if isinstance(item, dict | list)
        ]
        if not level:
            return config
    raise too_deep


def as_json(path: Path, config: Any, default: Callable[[Any], Any] | None = None) -> str:
    """For a config from YAML or a pickle, where references can repeat a part without end."""
    parts, length, size = [], 0, path.stat().st_size
    for part in json.JSONEncoder(default=default).iterencode(config):
        parts.append(part)
        if (length := length + len(part)) > EXPANSION * size:
            raise SourceError(
                f"The config in {path} is past the limit of {EXPANSION} times its size.",
                "It was not written by Keras; get a fresh copy.",
            )
    return "".join(parts)


def _untagged(entry: dict[str, Any]) -> Any:
    """A SavedModel's metadata tags its tuples and shapes, which an .h5 file has as lists."""
    if entry.get("class_name") in ("__tuple__", "TensorShape") and "items" in entry:
        return entry["items"]
    return entry


def objects_in(config: Any) -> Iterator[Mapping[str, Any]]:
    """Each `{"class_name", "config"}` in a config, however deep it lies."""
    queue = [config]
    for value in queue:
        if isinstance(value, dict):
            if "class_name" in value and isinstance(value.get("config"), dict):
                yield value
            queue += value.values()
        elif isinstance(value, list):
            queue += value


def check_version(path: Path, version: object) -> None:
    """The version of optcompat's saved form."""
    if why := why_unreadable(version):
        raise SourceError(f"The optimizer state in {path} {why}", "Upgrade optmigrate.")


def optimizer_in(
    training_config: Mapping[str, Any] | None, keras_version: str | None
) -> SavedOptimizer | None:
    """The optimizer that a `training_config` or a `compile_config` describes, without state."""
    config = training_config or {}
    entry = config.get("optimizer_config") or config.get("optimizer")
    if isinstance(entry, str):
        family = Family.NEW if Release.parse(keras_version).era else Family.KERAS3
        return SavedOptimizer("optimizer", family, class_named(entry))
    return described(entry, keras_version) if entry else None


def described(entry: Mapping[str, Any], keras_version: str | None) -> SavedOptimizer:
    class_name, settings = str(entry["class_name"]), dict(entry["config"])
    full_name = str(entry.get("registered_name") or class_name)
    if (bare := _BUILT_IN_PREFIX.sub("", class_name)) in KNOWN_CLASSES:
        class_name = bare
    if _OUR_ADDONS.match(full_name):
        class_name = _OUR_ADDONS.sub(addons.PREFIX, full_name)
    if bare.startswith("LossScaleOptimizer"):
        inner = described(settings.get("inner_optimizer") or settings["optimizer"], keras_version)
        return _in_loss_scale(inner, settings)

    release = Release.parse(keras_version)
    family = _family(settings, release)
    # Only optcompat's classes have `decay` under Keras 3. Inside its wrapper they have no prefix.
    has_our_prefix = full_name.startswith("optcompat>") or "experimental." in full_name
    ours = family is Family.KERAS3 and (has_our_prefix or "decay" in settings)
    if ours:
        family = Family.NEW if "experimental." in full_name else Family.V2
        class_name = class_name.removeprefix("experimental.")
    if class_name in KNOWN_CLASSES.keys() - CLASSES and family in (Family.V2, Family.STANDALONE):
        # Keras had no such class yet, so its maths are unknown.
        class_name = f"Custom>{class_name}"
    if "lr" in settings and class_name in KNOWN_CLASSES:
        settings["learning_rate"] = settings.pop("lr")
    if class_name in KNOWN_CLASSES:
        for name in _NO_EFFECT_ON_THE_MATHS:
            settings.pop(name, None)
        for name in settings.keys() & {*KNOWN_CLASSES[class_name].defaults, *_SHARED_NUMBERS}:
            settings[name] = _number(name, settings[name])
    if class_name in CLASSES and family is Family.V2 and "decay" in settings:
        settings[CLASSES[class_name].decay_means] = settings.pop("decay") or 0.0
    if family is Family.STANDALONE:
        # Standalone Keras reads a limit of 0 as none, and its `clipnorm` is over all gradients.
        for old, new in (("clipnorm", "global_clipnorm"), ("clipvalue", "clipvalue")):
            if limit := settings.pop(old, None):
                settings[old if release.marked_tf else new] = limit
    by_norm = settings.get("clipnorm") or settings.get("global_clipnorm")
    if by_norm and settings.get("clipvalue") and class_name in KNOWN_CLASSES:
        if family is Family.NEW:
            settings["clipvalue"] = None  # These classes stop at the first limit that is set.
        elif family is Family.STANDALONE or release.marked_tf:
            settings["clip_norm_first"] = True
    return SavedOptimizer(
        "optimizer", family, class_name, settings=settings, has_config=True, by_optcompat=ours
    )


def _number(name: str, value: Any) -> Any:
    """A setting of a built-in class: a number, or a schedule for the rate."""
    if isinstance(value, dict) and value.get("class_name") in ("__tensor__", "__numpy__"):
        value = value["config"]["value"]
    is_schedule = name == "learning_rate" and isinstance(value, dict) and "class_name" in value
    unset = value is None and name in ("epsilon", *_SHARED_NUMBERS)
    if not (isinstance(value, int | float) or is_schedule or unset):
        raise ValueError(f"its optimizer's {name} is {value!r}")
    return value


def _family(settings: Mapping[str, Any], release: Release) -> Family:
    if release.era is None:
        return Family.KERAS3
    if "use_ema" in settings or settings.get("is_legacy_optimizer") is False:
        return Family.NEW
    # Up to 1.13 tf.keras had standalone Keras's optimizers, which say `lr`.
    if "name" not in settings and ("lr" in settings or release.standalone):
        return Family.STANDALONE
    return Family.V2


def _in_loss_scale(inner: SavedOptimizer, settings: Mapping[str, Any]) -> SavedOptimizer:
    if "loss_scale" not in settings:
        scale = LossScale(
            bool(settings.get("dynamic", True)),
            settings.get("initial_scale"),
            settings.get("dynamic_growth_steps"),
        )
        return replace(inner, loss_scale=scale)
    old = settings["loss_scale"]["config"]  # The experimental wrapper, up to TensorFlow 2.3.
    if "loss_scale_value" in old:
        return replace(inner, loss_scale=LossScale(False, old["loss_scale_value"]))
    if (factor := old.get("multiplier", 2)) != 2:
        note = f"The loss scale moved by a factor of {factor}. From now on it doubles and halves."
        inner = replace(inner, notes=(*inner.notes, note))
    scale = LossScale(True, old["initial_loss_scale"], old["increment_period"])
    return replace(inner, loss_scale=scale)
