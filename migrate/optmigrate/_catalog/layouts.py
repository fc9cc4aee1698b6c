"""How the optimizers before and after OptimizerV2 name and order their slots.

Slots go by their OptimizerV2 names throughout.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from optmigrate._catalog.optimizers import CLASSES, LegacyClass, Slot

EMA_SLOT = "average"
EMA_LIST = "_model_variables_moving_average"

_ADAM = CLASSES["Adam"]
KNOWN_CLASSES = {
    **CLASSES,
    "AdamW": LegacyClass("AdamW", {**_ADAM.defaults, "weight_decay": 0.004}, _ADAM.slots),
    "Lion": LegacyClass(
        "Lion",
        {"learning_rate": 0.0001, "beta_1": 0.9, "beta_2": 0.99},
        (Slot("momentum", "momentum"),),
    ),
    "Adafactor": LegacyClass(
        "Adafactor",
        {
            "learning_rate": 0.001,
            "beta_2_decay": -0.8,
            "epsilon_1": 1e-30,
            "epsilon_2": 1e-3,
            "clip_threshold": 1.0,
            "relative_step": True,
        },
        (Slot("r", "r"), Slot("c", "c"), Slot("v", "velocity")),
    ),
}
"""The eight legacy classes, and those that came with tf.keras 2.11 and later."""

FACTORED_SLOTS = frozenset({"r", "c"})
"""Adafactor's slots, which do not have their variable's shape."""

NEVER_NEGATIVE = frozenset({"v", "vhat", "rms", "accumulator", "accum_grad", "accum_var"})


@dataclass(frozen=True)
class NewLayout:
    """A class of tf.keras 2.11+. Keras 3 keeps its lists under the same attributes."""

    lists: Mapping[str, str]
    """Slot -> the attribute that lists it for each variable, in the order of creation."""
    alternating: int = 1
    """How many of the first slots are made variable by variable. The others come in blocks."""
    names: Mapping[str, str] = field(default_factory=dict)
    """Slot -> what tf.keras calls it in a variable's name, where that differs."""


_MOMENTS = {"m": "_momentums", "v": "_velocities"}
NEW_LAYOUTS = {
    "SGD": NewLayout({"momentum": "momentums"}, names={"momentum": "m"}),
    "RMSprop": NewLayout(
        {"rms": "_velocities", "momentum": "_momentums", "mg": "_average_gradients"},
        names={"rms": "velocity", "mg": "average_gradient"},
    ),
    "Adam": NewLayout({**_MOMENTS, "vhat": "_velocity_hats"}, 2),
    "AdamW": NewLayout({**_MOMENTS, "vhat": "_velocity_hats"}, 2),
    "Adamax": NewLayout({"m": "_m", "v": "_u"}, 2, {"v": "u"}),
    "Nadam": NewLayout(_MOMENTS, 2),
    "Adagrad": NewLayout({"accumulator": "_accumulators"}),
    "Adadelta": NewLayout(
        {"accum_grad": "_accumulated_grads", "accum_var": "_accumulated_delta_vars"},
        2,
        {"accum_grad": "accumulated_grad", "accum_var": "accumulated_delta_var"},
    ),
    "Ftrl": NewLayout({"accumulator": "_accumulators", "linear": "_linears"}, 2),
    "Lion": NewLayout({"momentum": "_momentums"}, names={"momentum": "m"}),
    "Adafactor": NewLayout({"r": "_r", "c": "_c", "v": "_v"}, 3),
}


@dataclass(frozen=True)
class TrainClass:
    """An optimizer of `tf.train`. Its slots are called `w/Adam`, `w/Adam_1` and so on."""

    class_name: str
    slots: tuple[tuple[str, ...], ...]
    """The slots in the order of their numbers, for each count that there can be."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Where they differ from OptimizerV2's."""


TRAIN_CLASSES = {
    "Adam": TrainClass("Adam", (("m", "v"),), {"epsilon": 1e-8}),
    "Momentum": TrainClass("SGD", (("momentum",),)),
    "RMSProp": TrainClass(
        "RMSprop", (("rms", "momentum"), ("rms", "mg", "momentum")), {"epsilon": 1e-10}
    ),
    "Adagrad": TrainClass("Adagrad", (("accumulator",),), {"epsilon": 0.0}),
    "Adadelta": TrainClass("Adadelta", (("accum_grad", "accum_var"),), {"epsilon": 1e-8}),
    "Ftrl": TrainClass("Ftrl", (("accumulator", "linear"),)),
}
