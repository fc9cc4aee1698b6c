"""The converted optimizer's slots, counters and settings beside the source's."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from optcatalog.optimizers import KNOWN_CLASSES
from optmigrate._reference.optimizers.interface import (
    ConvertedHandle,
)
from optmigrate._reference.optimizers.schedules import rate_for_tf_keras
from optmigrate._restore.optimizers.overrides import SHARED_SETTINGS
from optmigrate._saved.notes import some
from optmigrate._saved.state import Family, SavedOptimizer, Tensor
from optmigrate._verify.contents import HeldWeight
from optmigrate._verify.report import Check, Finding, judged
from optmigrate._verify.weights import digest, unless_nan

_LATER = 0, 1, 100, 10_000, 1_000_000
"""The steps from now at which two schedules are compared."""


def compare_slots(
    saved: SavedOptimizer, handle: ConvertedHandle, pairs: Mapping[Tensor, HeldWeight]
) -> Check:
    if not saved.slots:
        return Check("slots", Finding.NOT_CHECKED, "the source holds none")
    changed, missing, with_nan, owners = [], [], [], set()
    for name, column in saved.slots.items():
        for owner in filter(column.__contains__, pairs):
            owners.add(owner)
            slot = handle.slot(pairs[owner].variable, name)
            if slot is None:
                missing.append(f"{pairs[owner].name}/{name}")
            elif (held := digest(np.asarray(slot.numpy()))) != digest(column[owner].read()):
                changed.append(f"{pairs[owner].name}/{name}")
            elif held.has_nan:
                with_nan.append(f"{pairs[owner].name}/{name}")
    if not owners:
        return Check("slots", Finding.NOT_CHECKED, "none of their variables was found")
    differences = [f"other values in {some(changed)}"] if changed else []
    if missing:
        differences.append(f"the converted optimizer lacks {some(missing)}")
    check = judged("slots", differences, f"{', '.join(saved.slots)} of {len(owners)} variables")
    return unless_nan(check, with_nan)


def compare_counters(saved: SavedOptimizer, handle: ConvertedHandle) -> list[Check]:
    checks = []
    if "iterations" in saved.assumed:
        checks.append(Check("step count", Finding.NOT_CHECKED, "the source holds none"))
    else:
        checks.append(_number("step count", value_of(handle, "iterations"), saved.iterations))
    for name, value in saved.scalars.items():
        checks.append(_number(name.replace("_", " "), value_of(handle, name), value))
    if (scale := saved.loss_scale) and scale.dynamic and scale.current_scale is not None:
        now = handle.loss_scale
        checks.append(_number("loss scale", now and now.current_scale, scale.current_scale))
        checks.append(_number("good steps", now and now.good_steps, scale.good_steps or 0))
    return checks


def value_of(handle: ConvertedHandle, name: str) -> Any:
    variable = handle.scalar(name)
    return None if variable is None else np.asarray(variable.numpy()).item()


def _number(name: str, got: Any, wanted: Any) -> Check:
    equal = got == wanted if isinstance(wanted, int) else got is not None and close(got, wanted)
    difference = f"{'absent' if got is None else _shown(got)}, but was {_shown(wanted)}"
    return judged(name, [] if equal else [difference], _shown(wanted))


def _shown(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float | np.floating) else str(value)


def close(got: Any, wanted: Any) -> bool:
    """Settings pass through float32. None, False and 0 all mean that an option is off."""
    got, wanted = (0 if value is None else value for value in (got, wanted))
    if not all(isinstance(value, int | float | np.number) for value in (got, wanted)):
        return bool(got == wanted)
    return bool(np.isclose(got, wanted, rtol=1e-6, atol=1e-29))


def compare_settings(
    saved: SavedOptimizer, handle: ConvertedHandle, custom_objects: Mapping[str, Any]
) -> Check:
    name = str(saved.class_name).rpartition(">")[2]
    if name != handle.class_name:
        return judged("settings", [f"the class is {handle.class_name}, but was {name}"], "")
    got, wanted = handle.settings(), {**saved.settings}
    if saved.class_name in KNOWN_CLASSES:
        wanted = {**SHARED_SETTINGS, **wanted}
    differences = _rate_differences(got, wanted, saved.iterations or 0, custom_objects)
    compared = ["learning_rate"]
    epsilon_moved = handle.epsilon_inside_root and saved.family is not Family.NEW
    epsilon_moved &= name in ("RMSprop", "Adagrad")
    for key, value in wanted.items():
        is_plain = value is None or isinstance(value, int | float)
        if key in ("learning_rate", "decay") or key not in got or not is_plain:
            continue
        if key.startswith("ema_") and not wanted.get("use_ema"):
            continue
        if key == "epsilon" and epsilon_moved and close(got[key], value**2):
            continue  # The nearest that the class has. The replay shows how near.
        if key == "epsilon" and not value and close(got[key], 1e-7):
            continue  # tf.train's Adagrad had none, and the legacy class reads 0 as its default.
        if not close(got[key], value):
            differences.append(f"{key} is {_shown(got[key])}, but was {_shown(value)}")
        if value:
            compared.append(key)
    return judged("settings", differences, ", ".join(k for k in compared if k not in saved.assumed))


def _rate_differences(
    got: Mapping[str, Any], wanted: Mapping[str, Any], now: int, custom: Mapping[str, Any]
) -> list[str]:
    """The rate in effect, now and later, since a schedule can stand in for `decay`."""

    def rate_at(settings: Mapping[str, Any], step: int) -> float:
        rate = rate_for_tf_keras(settings.get("learning_rate", settings.get("lr", 0)), custom)
        rate = rate(np.float32(step)) if callable(rate) else rate
        return float(rate) / (1 + (settings.get("decay") or 0) * step)

    for step in (now + ahead for ahead in _LATER):
        new, old = rate_at(got, step), rate_at(wanted, step)
        if not np.isclose(new, old, rtol=1e-5, atol=1e-12):
            return [f"the learning rate at step {step} is {new:.6g}, but was {old:.6g}"]
    return []
