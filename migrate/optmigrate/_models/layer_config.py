"""A saved layer on its way to a live one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras

from optmigrate._errors import ModelError
from optmigrate._models.context import BUILD_IT_YOURSELF


@dataclass
class LayerConfig:
    class_name: str
    config: dict[str, Any]
    masked: bool
    """Whether an input can carry a mask."""
    fed_state: bool = True
    """Whether a recurrent layer can be given an initial state."""
    inputs: Sequence[keras.KerasTensor] = ()
    """The tensors of its first call, where they are known."""
    around: Callable[..., Any] | None = None
    """Set by a repair that needs more than a layer: called with the layer and its arguments."""

    @property
    def name(self) -> str:
        return self.config.get("name", self.class_name)

    @property
    def returns_sequences(self) -> bool:
        return bool(self.config.get("layer", {"config": self.config})["config"]["return_sequences"])

    def drop(self, *keys: str) -> None:
        for key in keys:
            self.config.pop(key, None)

    def refuse(self, what: str) -> ModelError:
        return ModelError(
            f"layer `{self.name}` ({self.class_name}) {what}, which Keras 3 cannot do.",
            BUILD_IT_YOURSELF,
        )
