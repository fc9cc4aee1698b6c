"""Whether a stock Keras 3 class makes an old optimizer's updates, and what comes closest if not.

Settings are plain values under their OptimizerV2 names; missing ones take the defaults.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any

from optcatalog.eras import Family
from optcatalog.optimizers import CLASSES, CLIPPING, KNOWN_CLASSES, STANDALONE_FLAGS

# Adagrad's two placements of epsilon differ by about epsilon / (2 * accumulator) of a step.
_ROUNDING = 1e-6
_NOT_IN_STOCK = ("schedule_decay", *STANDALONE_FLAGS)


class Difference(Enum):
    WARM_UP = "{}'s Nadam has no schedule_decay and warms its momentum up sooner"
    PRODUCT_ONCE = "{}'s Nadam advances its momentum product once a step, not once a variable"
    RMSPROP_EPSILON = "{}'s RMSprop adds epsilon inside the root, which shortens small steps"
    ADAGRAD_EPSILON = "{}'s Adagrad adds epsilon inside the root"
    TWO_CLIPS = "{} cannot clip by value and by norm together"
    ZERO_CLIP = "{} reads a clipping limit of 0 as no limit"
    SPARSE_ROWS = "{} treats repeated and absent rows of a sparse gradient differently"
    REPEATED_ROWS = "{} does not sum the repeated rows of a sparse gradient first"
    SPARSE_CLIP = "{} clips a sparse gradient differently"
    CLIP_PER_REPLICA = "{} clips on each replica, before the gradients are summed"
    DECAY_ON_SCHEDULE = "{} cannot apply `decay` on top of a schedule"
    INTEGER_STEP = "{} would pass your schedule an integer step instead of a float"
    SKIPPED_STEPS = "{}'s LossScaleOptimizer does not count the steps that it skips"
    FROZEN_SLOTS = "{} cannot keep the slots of a frozen layer"

    def text(self, successor: str = "Keras 3") -> str:
        return self.value.format(successor)


@dataclass(frozen=True)
class Use:
    """What the optimizer meets in training, as far as it bears on the maths."""

    sparse: bool = False
    """A gradient can be sparse, as that of an Embedding is."""
    replicas: bool = False
    schedule: bool = False
    own_schedule: bool = False
    """The schedule is the user's own code."""
    dynamic_loss_scale: bool = False
    frozen_slots: bool = False
    momentum_product: float = 1.0
    """Nadam's, which starts at 1 and only shrinks."""


def stock_differences(
    class_name: str, family: Family, settings: Mapping[str, Any], use: Use | None = None
) -> list[Difference]:
    """Why the stock class would not make the same updates; empty if it would.

    A plain `decay` is no difference, since an `InverseTimeDecay` schedule stands in for it.
    """
    if family is Family.KERAS3:
        return []
    use, values = use or Use(), {**KNOWN_CLASSES[class_name].defaults, **settings}
    old = family is not Family.NEW and class_name in CLASSES
    clips = [name for name in CLIPPING if values.get(name) is not None]
    outside = old and family is not Family.TF1  # tf.train had epsilon inside the root too.
    rows_differ = use.sparse and (class_name != "SGD" or bool(old and values["momentum"]))
    clips_whole = family is Family.STANDALONE or "global_clipnorm" in clips
    holds = {
        Difference.WARM_UP: old and values.get("schedule_decay", 1) != 1,
        Difference.PRODUCT_ONCE: family is Family.NEW
        and KNOWN_CLASSES[class_name].has_momentum_product
        and use.momentum_product > _ROUNDING,
        Difference.RMSPROP_EPSILON: outside and class_name == "RMSprop" and not values["momentum"],
        Difference.ADAGRAD_EPSILON: outside
        and class_name == "Adagrad"
        and (values["epsilon"] or 1e-7) > 2 * _ROUNDING * values["initial_accumulator_value"],
        Difference.TWO_CLIPS: len(clips) > 1,
        Difference.ZERO_CLIP: old and any(values[name] == 0 for name in clips),
        Difference.SPARSE_ROWS: old and rows_differ,
        Difference.REPEATED_ROWS: not old and rows_differ,
        Difference.SPARSE_CLIP: use.sparse and not rows_differ and clips and clips_whole,
        Difference.CLIP_PER_REPLICA: use.replicas and clips,
        Difference.SKIPPED_STEPS: use.dynamic_loss_scale,
        Difference.DECAY_ON_SCHEDULE: use.schedule and values.get("decay"),
        Difference.FROZEN_SLOTS: use.frozen_slots,
        Difference.INTEGER_STEP: use.own_schedule and family is not Family.NEW,
    }
    return [difference for difference, found in holds.items() if found]


@dataclass(frozen=True)
class Closest:
    """The changes that bring a stock class, of Keras 3 or of tf.keras 2.11+, closest."""

    dropped: tuple[str, ...]
    """The given settings that it cannot take."""
    square_epsilon: bool
    """Epsilon moves inside the root."""
    decay_as_schedule: bool
    """`decay` becomes `InverseTimeDecay(rate, decay_steps=1, decay_rate=decay)`."""

    def applied(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """The new settings. The schedule for `decay` is given as its config."""
        new = {name: value for name, value in settings.items() if name not in self.dropped}
        if self.square_epsilon:
            new["epsilon"] **= 2
        if self.decay_as_schedule:
            rate, decay = new["learning_rate"], new.pop("decay")
            config = {"initial_learning_rate": rate, "decay_steps": 1, "decay_rate": decay}
            new["learning_rate"] = {"class_name": "InverseTimeDecay", "config": config}
        return new


def closest_stock(
    class_name: str, family: Family, settings: Mapping[str, Any], use: Use | None = None
) -> Closest:
    found = stock_differences(class_name, family, settings, use)
    kept_clip = next((name for name in CLIPPING if settings.get(name)), None)
    decays = bool(settings.get("decay")) and Difference.DECAY_ON_SCHEDULE not in found
    lacking = {*_NOT_IN_STOCK, *CLIPPING, "decay"} - {kept_clip, "decay" if decays else None}
    return Closest(
        tuple(name for name in settings if name in lacking),
        Difference.RMSPROP_EPSILON in found or Difference.ADAGRAD_EPSILON in found,
        decays,
    )
