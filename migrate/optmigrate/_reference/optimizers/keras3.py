"""An optimizer of Keras 3 or of optcompat. The former is the reference for its own .h5 files."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from optmigrate._reference.optimizers.interface import ConvertedHandle, GradientPairs, Variable
from optmigrate._restore.optimizers.live import Live
from optmigrate._saved.state import Family, LossScale, SavedOptimizer, Tensor


class Keras3Handle(ConvertedHandle):
    """A stock or optcompat optimizer. Steps go past a loss scale, to the optimizer inside it."""

    def __init__(self, optimizer: Any) -> None:
        self.live = Live(optimizer)
        self.optimizer, self.class_name = self.live.optimizer, self.live.class_name
        module = "optcompat" if self.live.is_compat else "keras.optimizers"
        if self.live.family is Family.NEW:
            module += ".experimental"
        self.title = f"{module}.{self.class_name}" if self.live.is_built_in else self.class_name
        self.epsilon_inside_root = self.live.family in (Family.NEW, Family.KERAS3)
        self.traceable = keras.backend.backend() == "tensorflow"
        is_new_nadam = self.live.family is Family.NEW and self.live.kind == "Nadam"
        self.must_trace = self.traceable and is_new_nadam
        if state := self.live.loss_scale():
            scale, steps = (variable.numpy().item() for variable in state)
            self.loss_scale = LossScale(current_scale=scale, good_steps=steps)

    def slot(self, variable: Variable, name: str) -> Variable | None:
        return self.live.slot(variable, name)

    def scalar(self, name: str) -> Variable | None:
        if name == "iterations":
            return self.optimizer.iterations if self.live.is_compat else self.optimizer._iterations
        return self.live.scalar(name)

    def settings(self) -> dict[str, Any]:
        if self.live.kind is None:
            return self.optimizer.get_config()
        found = self.live.settings()
        if not self.live.is_compat:
            found.pop("schedule_decay", None)
        return found

    def apply(self, pairs: GradientPairs) -> None:
        if not self.traceable:  # On the other backends, an embedding's gradient is dense.
            dense = ((tf.convert_to_tensor(g).numpy(), variable) for g, variable in pairs)
            pairs = [(keras.ops.convert_to_tensor(g), variable) for g, variable in dense]
        self.optimizer.apply_gradients(pairs)


def started_in_keras3(
    optimizer: Any, values: Mapping[Tensor, np.ndarray], state: SavedOptimizer | None
) -> tuple[Keras3Handle, dict[Tensor, Variable]]:
    """A fresh optimizer on new variables with these values, in the saved state if there is one."""
    variables = {
        tensor: keras.Variable(value, dtype=value.dtype.name, name=f"v{index}")
        for index, (tensor, value) in enumerate(values.items())
    }
    optimizer.build(list(variables.values()))
    handle = Keras3Handle(optimizer)
    if state is not None:
        handle.take_state(state, variables)
    return handle, variables
