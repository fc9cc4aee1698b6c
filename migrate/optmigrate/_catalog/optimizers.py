"""The eight legacy classes: their settings, their slots, and when stock Keras 3 is exact."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Slot:
    name: str
    """What OptimizerV2 calls it."""
    keras3: str
    """The suffix of the slot variable's name in the stock Keras 3 class."""
    needs: str | None = None
    """The setting that must be non-zero for the slot to exist."""


@dataclass(frozen=True)
class LegacyClass:
    name: str
    defaults: Mapping[str, Any]
    """The class's own settings, with OptimizerV2's defaults."""
    slots: tuple[Slot, ...]

    def slots_for(self, settings: Mapping[str, Any]) -> tuple[Slot, ...]:
        return tuple(s for s in self.slots if s.needs is None or settings.get(s.needs))


_MOMENTS = {"learning_rate": 0.001, "beta_1": 0.9, "beta_2": 0.999, "epsilon": 1e-7}

CLASSES = {
    row.name: row
    for row in (
        LegacyClass(
            "SGD",
            {"learning_rate": 0.01, "momentum": 0.0, "nesterov": False},
            (Slot("momentum", "momentum", needs="momentum"),),
        ),
        LegacyClass(
            "RMSprop",
            {
                "learning_rate": 0.001,
                "rho": 0.9,
                "momentum": 0.0,
                "epsilon": 1e-7,
                "centered": False,
            },
            (
                Slot("rms", "velocity"),
                Slot("momentum", "momentum", needs="momentum"),
                Slot("mg", "average_gradient", needs="centered"),
            ),
        ),
        LegacyClass(
            "Adam",
            {**_MOMENTS, "amsgrad": False},
            (Slot("m", "momentum"), Slot("v", "velocity"), Slot("vhat", "velocity_hat", "amsgrad")),
        ),
        LegacyClass("Adamax", _MOMENTS, (Slot("m", "momentum"), Slot("v", "norm"))),
        LegacyClass(
            "Nadam",
            {**_MOMENTS, "schedule_decay": 0.004},
            (Slot("m", "momentum"), Slot("v", "velocity")),
        ),
        LegacyClass(
            "Adagrad",
            {"learning_rate": 0.001, "initial_accumulator_value": 0.1, "epsilon": 1e-7},
            (Slot("accumulator", "accumulator"),),
        ),
        LegacyClass(
            "Adadelta",
            {"learning_rate": 0.001, "rho": 0.95, "epsilon": 1e-7},
            (Slot("accum_grad", "accumulated_grad"), Slot("accum_var", "accumulated_delta_var")),
        ),
        LegacyClass(
            "Ftrl",
            {
                "learning_rate": 0.001,
                "learning_rate_power": -0.5,
                "initial_accumulator_value": 0.1,
                "l1_regularization_strength": 0.0,
                "l2_regularization_strength": 0.0,
                "l2_shrinkage_regularization_strength": 0.0,
                "beta": 0.0,
            },
            (Slot("accumulator", "accumulator"), Slot("linear", "linear")),
        ),
    )
}

# Adagrad's two placements of epsilon differ by about epsilon / (2 * accumulator) of a step.
_ROUNDING = 1e-6


def stock_differences(class_name: str, settings: Mapping[str, Any], *, sparse: bool) -> list[str]:
    """Why the stock Keras 3 class would not continue an OptimizerV2's updates; empty if it would.

    `settings` holds plain values under their OptimizerV2 names; missing ones take the defaults.
    `sparse` says whether a gradient can be sparse, as that of an Embedding is. `decay` is no
    difference, since an `InverseTimeDecay` schedule stands in for it.
    """
    values = {**CLASSES[class_name].defaults, **settings}
    found = []
    if class_name == "Nadam" and values["schedule_decay"] != 1:
        found.append("Keras 3's Nadam has no schedule_decay and warms its momentum up sooner")
    if class_name == "RMSprop" and not values["momentum"]:
        found.append("Keras 3's RMSprop adds epsilon inside the root, which shortens small steps")
    if class_name == "Adagrad":
        epsilon = values["epsilon"] or 1e-7
        if epsilon > 2 * _ROUNDING * values["initial_accumulator_value"]:
            found.append("Keras 3's Adagrad adds epsilon inside the root")
    if values.get("clipvalue") is not None and any(
        values.get(name) is not None for name in ("clipnorm", "global_clipnorm")
    ):
        found.append("Keras 3 cannot clip by value and by norm together")
    if any(values.get(name) == 0 for name in ("clipvalue", "clipnorm", "global_clipnorm")):
        found.append("Keras 3 reads a clipping limit of 0 as no limit")
    if sparse and (class_name != "SGD" or values["momentum"]):
        found.append("Keras 3 treats repeated and absent rows of a sparse gradient differently")
    return found
