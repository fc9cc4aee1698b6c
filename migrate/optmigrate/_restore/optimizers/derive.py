"""State that a file lacks, but that follows from what it holds."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

_SMALLEST_NORMAL = float(np.finfo("float32").tiny)
_STEPS_UNTIL_THE_PRODUCT_VANISHES = 200_000


def nadam_product(steps: int, beta_1: float, schedule_decay: float, turns: int = 1) -> float:
    """mu(1) * ... * mu(steps), where mu(t) = beta_1 * (1 - 0.96^(schedule_decay * t) / 2).

    `turns` is the number of variables for `optcompat.experimental.Nadam`, which takes each factor
    that often, and once less in the steps from `turns` to `2 * turns - 1`.
    """
    t = np.arange(1, min(steps, _STEPS_UNTIL_THE_PRODUCT_VANISHES) + 1)
    times = turns - ((turns > 1) & (turns <= t) & (t < 2 * turns))
    with np.errstate(all="ignore"):
        mu = beta_1 * (1 - 0.5 * 0.96 ** (schedule_decay * t))
        return float(np.float32(np.prod(mu**times)))


def _usable(power: float | None) -> bool:
    return power is not None and _SMALLEST_NORMAL < power < 1


def _steps(power: float, beta: float) -> float:
    """After t steps, tf.train's Adam has multiplied t + 1 float32 factors."""
    return math.log(power) / math.log(float(np.float32(beta))) - 1


def _round_beta(power: float | None, steps: int) -> float | None:
    """The beta that gives `power` after `steps`, if it is a number that someone would type."""
    if power is None or not _usable(power):
        return None
    beta = power ** (1 / (steps + 1))
    return round(beta, 4) if abs(beta - round(beta, 4)) < 2e-7 and round(beta, 4) < 1 else None


def certain_steps(powers: Mapping[str, float]) -> int | None:
    """The step count, if `beta2_power` is a whole power of a beta that someone would type."""
    steps, betas = from_powers(powers, {}, None)
    return steps if "beta_2" in betas else None


def from_powers(
    powers: Mapping[str, float], settings: Mapping[str, Any], global_step: int | None
) -> tuple[int | None, dict[str, float]]:
    """The step count and the betas that `beta1_power` and `beta2_power` imply.

    `global_step` may count something else, so it is believed only where the powers agree with it
    or have underflowed.
    """
    first, second = powers.get("beta1_power"), powers.get("beta2_power")
    betas = {"beta_2": (second, 0.999), "beta_1": (first, 0.9)}
    counts = [
        (round(count), abs(count - round(count)) < 0.02 + 1e-5 * count, name in settings)
        for name, (power, default) in betas.items()
        if power is not None and _usable(power) and 0 < settings.get(name, default) < 1
        if (count := _steps(power, settings.get(name, default))) > -0.5
    ]
    given = [count for count, is_whole, known in counts if known and is_whole]
    whole = [count for count, is_whole, _ in counts if is_whole]
    steps: int | None
    if given:
        steps = given[0]
    elif global_step is not None and (not _usable(second) or _round_beta(second, global_step)):
        steps = global_step
    elif whole:
        steps = whole[0]
    elif counts and _usable(second):
        return counts[0][0], {}  # The usual beta_2 is a guess, and is listed as one.
    elif second is not None and second <= _SMALLEST_NORMAL:
        # The count only drives the bias correction, so any count past its end will do.
        return math.ceil(_steps(_SMALLEST_NORMAL, settings.get("beta_2", 0.999))), {}
    else:
        return global_step, {}
    found = {name: _round_beta(power, steps) for name, (power, _) in betas.items()}
    return steps, {name: beta for name, beta in found.items() if beta}
