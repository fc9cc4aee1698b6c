"""Fit a saved optimizer to one that the user built, and say where the two disagree."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from optcatalog.equivalence import Use
from optcatalog.optimizers import KNOWN_CLASSES, STANDALONE_FLAGS
from optmigrate._errors import MismatchError
from optmigrate._restore.optimizers.choose_class import differences
from optmigrate._restore.optimizers.complete import complete
from optmigrate._restore.optimizers.live import Live
from optmigrate._restore.optimizers.receiver import is_native
from optmigrate._saved.state import Family, SavedOptimizer, SavedState, Tensor

_NOT_SETTINGS = ("name", "initial_accumulator_value", *STANDALONE_FLAGS)
_MAY_BE_ZERO = ("decay", "weight_decay", "momentum")
_FIXED = ("decay", "schedule_decay")
"""Settings that are saved in a variable, while the update reads the constructor's value."""


def adapted(
    saved: SavedState,
    optimizer: SavedOptimizer,
    live: Live,
    orders: Sequence[Sequence[Sequence[Tensor]]],
) -> SavedOptimizer:
    """`optimizer`, completed with what `live` knows. Neither is changed."""
    _check_class(saved, optimizer, live)
    if is_native(optimizer, live) or (live.on_get_updates and optimizer.listed):
        return optimizer
    as_built_in = live.is_built_in or (live.kind and optimizer.class_name == live.kind)
    if live.kind and optimizer.unbound:
        as_built_in = True
    if not as_built_in:
        return complete(saved, replace(optimizer, class_name=f"Custom>{live.class_name}"))
    if optimizer.by_optcompat and not optimizer.has_config:
        optimizer = replace(optimizer, class_name=live.kind, family=live.family)
    done = complete(saved, optimizer, live.kind, known=live.settings(), orders=orders)
    if done.unbound:
        raise MismatchError(
            f"The optimizer state in {saved.name} has no names, so only the class that saved it "
            "can take it, once the model is built.",
            "Pass the built model and that class, or pass weights_only=True.",
        )
    own = live.settings()
    for slot in KNOWN_CLASSES[str(live.kind)].slots:
        if slot.needs and slot.name in done.slots and not own[slot.needs]:
            raise MismatchError(
                f"{saved.name} was trained with {slot.needs}={done.settings[slot.needs]}, and "
                f"this {live.class_name} has none.",
                f"Give `{slot.needs}` to its constructor.",
            )
    return done


def _check_class(saved: SavedState, optimizer: SavedOptimizer, live: Live) -> None:
    named = optimizer.class_name in KNOWN_CLASSES
    possible = (optimizer.class_name,) if named else optimizer.candidates
    if live.is_built_in and possible and live.kind not in possible:
        raise MismatchError(
            f"{saved.name} holds the state of {' or '.join(map(str, possible))}, "
            f"not of {live.class_name}.",
            "Use that class, or pass weights_only=True.",
        )


def apply_settings(optimizer: SavedOptimizer, live: Live, *, sparse: bool) -> Iterator[str]:
    """Assign what Keras 2 kept in variables, as its restore did, and yield notes on the rest."""
    own = live.settings()
    for name, value in optimizer.settings.items():
        if name in _NOT_SETTINGS or (name in own and _same(name, own[name], value)):
            continue
        if isinstance(value, int | float) and live.set(name, value) and name not in _FIXED:
            continue
        is_schedule = isinstance(value, dict) and not isinstance(own.get(name), int | float)
        if name in own and not is_schedule:
            yield (
                f"The file was trained with {name}={_shown(value)}. This {live.class_name} keeps "
                f"its own, {_shown(own[name])}, so training will differ."
            )
    if optimizer.loss_scale and optimizer.loss_scale.dynamic and not live.scaler:
        yield "The file has a dynamic loss scale, and this optimizer is no LossScaleOptimizer."
    if found := _drift(optimizer, live, sparse):
        yield f"Training will drift: {'; '.join(found)}."


def _drift(optimizer: SavedOptimizer, live: Live, sparse: bool) -> list[str]:
    if not live.is_built_in or is_native(optimizer, live):
        return []
    if not live.is_compat:
        return differences(optimizer, Use(sparse))
    if optimizer.family is Family.TF1:
        if live.kind == "RMSprop" and not optimizer.settings["momentum"]:
            return ["tf.train's RMSProp had epsilon inside the root, as momentum=1e-30 has"]
        return []
    was_new = optimizer.family in (Family.NEW, Family.KERAS3)
    if was_new != (live.family is Family.NEW):
        if differences(replace(optimizer, family=Family.V2, loss_scale=None), Use(sparse)):
            module = "optcompat.experimental" if was_new else "optcompat"
            return [f"the file is from {optimizer.family}, whose maths are {module}.{live.kind}'s"]
    elif optimizer.family is Family.STANDALONE and sparse and not live.setting("sparse_as_dense"):
        return ["standalone Keras treated sparse gradients as dense, as sparse_as_dense=True does"]
    return []


def _same(name: str, first: Any, second: Any) -> bool:
    """Equality of settings, of which one may have been rounded to float32."""
    if name in _MAY_BE_ZERO:
        first, second = first or 0, second or 0
    if all(isinstance(value, int | float) for value in (first, second)):
        return bool(np.float32(first) == np.float32(second))
    return first is second


def _shown(value: Any) -> str:
    if isinstance(value, dict) or callable(value):
        return "a schedule"
    return f"{value:.7g}" if isinstance(value, float) else str(value)
