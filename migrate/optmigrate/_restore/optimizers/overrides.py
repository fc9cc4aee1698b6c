"""Check the values of `--set`, and put them into a saved optimizer."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from optcatalog.eras import ERAS
from optcatalog.optimizers import SHARED_SETTINGS
from optmigrate._errors import UsageError
from optmigrate._saved.state import LossScale, SavedOptimizer

_LOSS_SCALE = {"loss_scale": "current_scale", "dynamic_growth_steps": "growth_steps"}
_STATE = ("iterations", "momentum_cache", "era", *_LOSS_SCALE)
_COUNTS = ("iterations", "dynamic_growth_steps", "ema_overwrite_frequency")


def overridden(optimizer: SavedOptimizer, overrides: Mapping[str, Any]) -> SavedOptimizer:
    values = {"learning_rate" if name == "lr" else name: v for name, v in overrides.items()}
    row = optimizer.built_in
    defaults = {**SHARED_SETTINGS, **(row.defaults if row else {})}
    if row and row.decay_means != "decay":
        del defaults["decay"]
    for name, value in values.items():
        if name in _STATE or name in defaults:
            _check(name, value, defaults.get(name, 0.0))
        elif row is not None:  # A custom class's constructor is the judge of its own names.
            names = [*row.defaults, *sorted(defaults.keys() - row.defaults), *_STATE]
            raise UsageError(
                f"{optimizer.class_name} has no setting `{name}`.",
                f"--set takes {', '.join(names)}.",
            )
    scale = {field: values[name] for name, field in _LOSS_SCALE.items() if name in values}
    cache = {name: value for name, value in values.items() if name == "momentum_cache"}
    return replace(
        optimizer,
        family=ERAS[values["era"]].family if "era" in values else optimizer.family,
        overridden=tuple("iter" if name == "iterations" else name for name in values),
        iterations=values.get("iterations", optimizer.iterations),
        scalars={**optimizer.scalars, **cache},
        loss_scale=replace(optimizer.loss_scale or LossScale(), **scale)
        if scale
        else optimizer.loss_scale,
        settings={**optimizer.settings, **{n: v for n, v in values.items() if n not in _STATE}},
    )


def _check(name: str, value: Any, default: Any) -> None:
    number = isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
    if name == "era":
        wanted, fine = f"one of {', '.join(ERAS)}", isinstance(value, str) and value in ERAS
    elif isinstance(default, bool):
        wanted, fine = "true or false", isinstance(value, bool)
    elif name in _COUNTS:
        wanted, fine = "a whole number", number and isinstance(value, int) and 0 <= value < 2**63
    elif name == "learning_rate":
        wanted = 'a number, or a schedule as {"class_name": ..., "config": ...}'
        is_config = isinstance(value, dict) and value.keys() >= {"class_name", "config"}
        fine = (number and value >= 0) or is_config or callable(value)
    else:
        wanted, fine = "a number", number or (value is None and default is None)
    if not fine:
        raise UsageError(f"`{name}` cannot be {value!r}.", f"Give {wanted}.")
