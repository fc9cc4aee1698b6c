"""The arguments of `fit` and its relatives, by name."""

from __future__ import annotations

import dis
import os
from typing import Any

from ..._reference.portable.patching import find, frames, is_library

# The arguments in their order, as far as all releases agree on it and as far as we need them.
ARGUMENTS = {
    "fit": "x y batch_size epochs verbose callbacks validation_split validation_data shuffle "
    "class_weight sample_weight initial_epoch steps_per_epoch validation_steps",
    "fit_generator": "generator steps_per_epoch epochs verbose callbacks validation_data "
    "validation_steps class_weight max_queue_size workers use_multiprocessing shuffle",
    "evaluate": "x y batch_size verbose sample_weight steps",
    "evaluate_generator": "generator steps",
    "train_on_batch": "",
    "test_on_batch": "",
}


class Call:
    """The arguments are passed on in the places where they were given."""

    def __init__(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._names = ARGUMENTS[method].split()[: len(args)]
        self.args, self.kwargs = list(args), kwargs

    def __getitem__(self, name: str) -> Any:
        return self.args[self._names.index(name)] if name in self._names else self.kwargs.get(name)

    def __setitem__(self, name: str, value: Any) -> None:
        if name in self._names:
            self.args[self._names.index(name)] = value
        else:
            self.kwargs[name] = value

    @property
    def data(self) -> Any:
        return self["generator"] if self["x"] is None else self["x"]


def model_bases() -> list[type]:
    """`Model`, and the bases that `keras2_model` has put before it. A program calls the first."""
    stock = find("keras.Model")
    derived = (cls for base in stock for cls in type.__subclasses__(base))
    return [*stock, *(cls for cls in derived if "keras2_era" in vars(cls))]


def place_in_program() -> str:
    """The program's line that is running, such as `train.py, line 12`."""
    frame = next((f for f in frames() if not is_library(f.f_globals.get("__name__"))), None)
    return f"{os.path.basename(frame.f_code.co_filename)}, line {frame.f_lineno}" if frame else ""


def result_is_used() -> bool:
    """False where the call is a statement of its own, so that nothing can depend on its result."""
    caller = next(frames())
    following = (i for i in dis.get_instructions(caller.f_code) if i.offset > caller.f_lasti)
    return next((i.opname for i in following), "") != "POP_TOP"
