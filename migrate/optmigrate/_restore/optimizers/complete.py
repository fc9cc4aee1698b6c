"""Settle everything about a saved optimizer, and say what was derived and what was assumed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from optcatalog import addons
from optcatalog.eras import KERAS22, era_of_family
from optcatalog.optimizers import (
    CLIPPING,
    EMA_SLOT,
    KNOWN_CLASSES,
    SHARED_SETTINGS,
    STANDALONE_FLAGS,
    TRAIN_CLASSES,
    class_named,
)
from optcatalog.stored_format import ACCUMULATOR, AVERAGE
from optmigrate._errors import WEIGHTS_ONLY, MismatchError, UsageError
from optmigrate._restore.optimizers import derive
from optmigrate._restore.optimizers.overrides import overridden
from optmigrate._saved.slots_by_position import tie_slots
from optmigrate._saved.state import Family, Format, SavedOptimizer, SavedState, Tensor

_USUAL_MOMENTUM = 0.9
_ALWAYS_WITH_MOMENTUM_SLOT = {
    *(("SGD", family) for family in (Family.STANDALONE, Family.NEW, Family.KERAS3)),
    ("RMSprop", Family.TF1),
}
_LOOK_ALIKE = ("Adam", "Adamax", "AdamW")


def complete(
    saved: SavedState,
    optimizer: SavedOptimizer,
    class_name: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    known: Mapping[str, Any] | None = None,
    orders: Sequence[Sequence[Sequence[Tensor]]] = (),
) -> SavedOptimizer:
    """The optimizer with its class, all its settings and its step count.

    `overrides` win over the file, and `known`, the settings of the user's own optimizer, fill its
    gaps. `orders` are for `tie_slots`; without them, what is in `unbound` stays there.
    """
    overrides, known = overrides or {}, known or {}
    optimizer = overridden(_with_class(saved, optimizer, class_name), overrides)
    # A user's subclass of a 2.11 optimizer orders its own state, so only `build` can place it.
    own_layout = optimizer.family is Family.NEW and optimizer.class_name not in KNOWN_CLASSES
    by_position = optimizer.family is not Family.KERAS3 and not own_layout
    if optimizer.unbound and not optimizer.ambiguity and by_position:
        optimizer = _tied(saved, optimizer, known, orders, "era" in overrides)
    # A class of the user's own may take the list as it is. `OptimizerReceiver` finds out.
    if optimizer.ambiguity and (optimizer.class_name in KNOWN_CLASSES or not optimizer.listed):
        raise MismatchError(
            f"The optimizer state in {saved.name} cannot be placed: {optimizer.ambiguity}.",
            WEIGHTS_ONLY,
        )
    if {"beta1_power", "beta2_power"} & optimizer.scalars.keys():
        optimizer = _from_powers(optimizer, known, "iterations" in overrides)
    if optimizer.class_name in KNOWN_CLASSES:
        optimizer = _with_all_settings(optimizer, known)
        optimizer = _with_needed_slots(saved, optimizer)
    elif not optimizer.has_config and not known:
        optimizer = _as_addons(optimizer)
    if optimizer.iterations is None:
        if optimizer.slots or optimizer.unbound:
            optimizer = _assuming(optimizer, iterations=0)
        else:
            note = "The file holds no state for its optimizer, which therefore starts afresh."
            optimizer = _noting(optimizer, note)
        optimizer = replace(optimizer, iterations=0)
    if optimizer.has_momentum_product and "momentum_cache" not in optimizer.scalars:
        optimizer = _with_product(optimizer)
    if optimizer.class_name == "SGD" and optimizer.family is Family.TF1:
        optimizer = _with_rate_in_momentum(optimizer)
    return optimizer


def _noting(optimizer: SavedOptimizer, *notes: str) -> SavedOptimizer:
    return replace(optimizer, notes=(*optimizer.notes, *notes))


def _assuming(optimizer: SavedOptimizer, **values: Any) -> SavedOptimizer:
    notes = []
    for name, value in values.items():
        what = {"iterations": "the step count"}.get(name, name)
        if name == "learning_rate" and optimizer.family is not Family.TF1:
            what = "the learning rate (a schedule is never saved with the variables)"
        shown = str(value).lower() if isinstance(value, bool) else value
        notes.append(f"The file lacks {what}: assumed {shown}. Override with --set {name}=VALUE.")
    return _noting(replace(optimizer, assumed={**optimizer.assumed, **values}), *notes)


def _with_class(saved: SavedState, optimizer: SavedOptimizer, given: str | None) -> SavedOptimizer:
    if given is None:
        from_names = not optimizer.has_config and optimizer.family in (Family.V2, Family.NEW)
        if optimizer.class_name in _LOOK_ALIKE and from_names:
            note = (
                f"The file lacks the class: assumed {optimizer.class_name}, after the name of its "
                "variables. Override with --optimizer CLASS."
            )
            return _noting(optimizer, note)
        if optimizer.class_name is not None:
            return optimizer
        slots = " and ".join(f"`{name}`" for name in optimizer.slots)
        could_be = " or ".join(optimizer.candidates)
        example = next(iter(optimizer.candidates), "CLASS")
        raise MismatchError(
            f"{saved.name} holds {f'slots {slots}' if slots else 'optimizer state'} but no "
            f"optimizer name{f', so it could be {could_be}' if could_be else ''}.",
            f"Say which with --optimizer {example}; {WEIGHTS_ONLY}",
        )
    name, before = class_named(given), optimizer.class_name
    settings = dict(optimizer.settings)
    if name in KNOWN_CLASSES and before is None and "decay" in settings:
        settings[KNOWN_CLASSES[name].decay_means] = settings.pop("decay")
    if before is not None and before.rpartition(">")[2] != name.rpartition(">")[2]:
        optimizer = _noting(optimizer, f"The file says {before}; its state goes to {name} instead.")
    rate, decay = settings.get("learning_rate"), settings.get("weight_decay")
    if (before, name) == ("Addons>AdamW", "AdamW") and decay:
        note = "Addons' AdamW does not multiply weight_decay by the learning rate, and Keras's does"
        if isinstance(rate, float) and isinstance(decay, float) and rate > 0:
            settings["weight_decay"] = decay / rate
            note += f", so it became {decay / rate:.6g}, which is right until the rate changes"
        optimizer = _noting(optimizer, f"{note}.")
    if name in KNOWN_CLASSES and name != before:
        if "lr" in settings:
            settings["learning_rate"] = settings.pop("lr")
        own = {*KNOWN_CLASSES[name].defaults, *SHARED_SETTINGS, *STANDALONE_FLAGS}
        if dropped := {key: value for key, value in settings.items() if key not in {*own, "name"}}:
            listed = ", ".join(f"{key}={value}" for key, value in dropped.items())
            optimizer = _noting(optimizer, f"{name} has no use for {listed}.")
        settings = {key: value for key, value in settings.items() if key in own}
    return replace(optimizer, class_name=name, candidates=(), settings=settings)


def _as_addons(optimizer: SavedOptimizer) -> SavedOptimizer:
    """A checkpoint shows one of Addons' classes by the names of its variables."""
    name = str(optimizer.class_name).removeprefix(addons.PREFIX)
    if name not in addons.NOT_IN_VARIABLES:
        return optimizer
    settings = {**optimizer.settings, **({"amsgrad": True} if "vhat" in optimizer.slots else {})}
    lacking = [one for one in (*addons.NOT_IN_VARIABLES[name], "clipnorm") if one not in settings]
    note = (
        f"The file lacks {', '.join(lacking)}: assumed the defaults of Addons' {name}. "
        "Override with --set NAME=VALUE, or compile the model in --model."
    )
    return _noting(replace(optimizer, class_name=addons.PREFIX + name, settings=settings), note)


def _tied(
    saved: SavedState,
    optimizer: SavedOptimizer,
    known: Mapping[str, Any],
    orders: Sequence[Sequence[Sequence[Tensor]]],
    era_given: bool,
) -> SavedOptimizer:
    if not orders:
        return optimizer
    # A saved `get_weights()` list names no release, so the order of its arrays has to tell.
    is_bare = saved.format is Format.WEIGHT_LIST
    any_era = is_bare and optimizer.family is Family.V2 and not era_given
    families = [Family.V2, Family.NEW, Family.STANDALONE] if any_era else None
    informed = replace(optimizer, settings={**known, **optimizer.settings})
    tied = replace(tie_slots(informed, *orders, families=families), settings=optimizer.settings)
    if optimizer.has_config:
        return replace(tied, family=optimizer.family)
    if any_era and not known and not tied.ambiguity:
        tied = _assuming(tied, era=era_of_family(tied.family).name)
    return tied


def _from_powers(
    optimizer: SavedOptimizer, known: Mapping[str, Any], steps_given: bool
) -> SavedOptimizer:
    settings = {**known, **optimizer.settings}
    steps, betas = derive.from_powers(optimizer.scalars, settings, optimizer.iterations)
    betas = {n: b for n, b in betas.items() if n not in optimizer.settings}
    found: dict[str, float] = dict(betas)
    if not steps_given and steps is not None and steps != optimizer.iterations:
        optimizer, found = replace(optimizer, iterations=steps), {"iterations": steps, **betas}
    if found:
        listed = ", ".join(f"{name}={value}" for name, value in found.items())
        optimizer = _noting(optimizer, f"Derived {listed} from beta1_power and beta2_power.")
    return replace(optimizer, settings={**optimizer.settings, **betas}, scalars={})


def _defaults(optimizer: SavedOptimizer) -> dict[str, Any]:
    name = str(optimizer.class_name)
    defaults = dict(KNOWN_CLASSES[name].defaults)
    if optimizer.family is Family.TF1:
        defaults.update(*(r.defaults for r in TRAIN_CLASSES.values() if r.class_name == name))
    elif optimizer.family is Family.STANDALONE and name in KERAS22.classes:
        defaults.update(KERAS22.classes[name].defaults)
    elif "schedule_decay" in defaults and optimizer.family is not Family.V2:
        defaults["schedule_decay"] = 1.0
    return defaults


def _with_all_settings(optimizer: SavedOptimizer, known: Mapping[str, Any]) -> SavedOptimizer:
    row, defaults = KNOWN_CLASSES[str(optimizer.class_name)], _defaults(optimizer)
    settings = dict(optimizer.settings)
    if not optimizer.has_config:
        own = {*defaults, *SHARED_SETTINGS}
        settings = {**{name: value for name, value in known.items() if name in own}, **settings}
    # Infer settings from the slots: a `vhat` slot means amsgrad=True, and a `momentum` slot some
    # momentum, except in the families below, whose SGD has that slot even without momentum.
    makes_it_anyway = (row.name, optimizer.family) in _ALWAYS_WITH_MOMENTUM_SLOT
    for slot in row.slots:
        if slot.needs is None or slot.needs in settings or not optimizer.slots:
            continue
        if slot.name not in optimizer.slots or isinstance(defaults[slot.needs], bool):
            settings[slot.needs] = slot.name in optimizer.slots or defaults[slot.needs]
        elif not makes_it_anyway:
            defaults[slot.needs] = _USUAL_MOMENTUM
    missing = {name: value for name, value in defaults.items() if name not in settings}
    if not optimizer.has_config:
        # These settings need no note: each had only one value, or no longer affects training.
        fixed = {"schedule_decay"} if optimizer.family in (Family.NEW, Family.KERAS3) else set()
        if optimizer.slots or optimizer.family is Family.STANDALONE:
            fixed |= {"initial_accumulator_value"}
        if (row.name, optimizer.family) == ("Adagrad", Family.TF1):
            fixed |= {"epsilon"}
        optimizer = _assuming(optimizer, **{n: v for n, v in missing.items() if n not in fixed})
        if not known and not settings.keys() & CLIPPING and optimizer.family is not Family.TF1:
            note = "The file lacks the clipping: assumed none. Override with --set clipnorm=VALUE."
            optimizer = _noting(optimizer, note)
    settings = {**missing, **settings}
    is_old = optimizer.family in (Family.V2, Family.STANDALONE)
    if is_old and settings.get("epsilon", 1) in (None, 0):
        settings["epsilon"] = 1e-7  # Keras 2 read an epsilon of None or 0 as this.
    if settings.get("weight_decay") and not known:
        note = "Exclusions from weight decay are never saved; call exclude_from_weight_decay again."
        optimizer = _noting(optimizer, note)
    return replace(optimizer, settings=settings)


def _with_needed_slots(saved: SavedState, optimizer: SavedOptimizer) -> SavedOptimizer:
    row = KNOWN_CLASSES[str(optimizer.class_name)]
    needed = {slot.name for slot in row.slots_for(optimizer.settings)}
    idle = {slot.name for slot in row.slots} - needed
    foreign = optimizer.slots.keys() - needed - idle - {EMA_SLOT, AVERAGE, ACCUMULATOR}
    if optimizer.slots and (foreign or needed - optimizer.slots.keys()):
        raise MismatchError(
            f"{saved.name} holds the slots {', '.join(optimizer.slots)}, but this {row.name} "
            f"keeps {', '.join(sorted(needed)) or 'none'}.",
            f"Use the class and the settings that it was trained with; {WEIGHTS_ONLY}",
        )
    for name in sorted(idle & optimizer.slots.keys()):
        note = (
            f"The `{name}` slots are left behind: with these settings {row.name} never reads them."
        )
        optimizer = _noting(optimizer, note)
    return replace(optimizer, slots={n: s for n, s in optimizer.slots.items() if n not in idle})


def _with_product(optimizer: SavedOptimizer) -> SavedOptimizer:
    steps, settings = optimizer.iterations or 0, optimizer.settings
    variables = len(optimizer.weights_with_slots()) or len(optimizer.unbound) // 2
    turns = max(variables, 1) if optimizer.family is Family.NEW else 1
    product = derive.nadam_product(steps, settings["beta_1"], settings["schedule_decay"], turns)
    optimizer = replace(optimizer, scalars={**optimizer.scalars, "momentum_cache": product})
    note = f"Derived Nadam's momentum product, {product:.6g}, from the step count."
    return (
        _noting(optimizer, note) if steps and optimizer.family is not Family.KERAS3 else optimizer
    )


def _scaled(tensor: Tensor, factor: float) -> np.ndarray:
    return np.asarray(tensor.read() * tensor.dtype.type(factor))


def _with_rate_in_momentum(optimizer: SavedOptimizer) -> SavedOptimizer:
    """tf.train sums gradients where Keras sums steps, so the slot is multiplied by -rate."""
    rate = optimizer.settings["learning_rate"]
    if callable(rate):
        rate = float(rate(optimizer.iterations))
    if not isinstance(rate, int | float):
        raise UsageError(
            "The slots of tf.train's MomentumOptimizer convert only at a known learning rate.",
            "Give the current rate as a number: --set learning_rate=VALUE.",
        )
    slots = {
        name: {w: replace(slot, read=partial(_scaled, slot, -rate)) for w, slot in column.items()}
        for name, column in optimizer.slots.items()
    }
    note = (
        f"The momentum slots were multiplied by -{rate:g}, the learning rate, which Keras keeps "
        "inside them. A later change of the rate now takes effect gradually."
    )
    return _noting(replace(optimizer, slots=slots), note)
