"""A `tf.train` optimizer in `compile()`. TensorFlow still has those classes, and takes the step."""

from typing import Any

import tensorflow as tf

from optcompat._backend import engine
from optcompat._core.optimizer import Optimizer
from optcompat._rule import Pairs


class TFOptimizer(Optimizer):
    """Keras 2's wrapper around a `tf.compat.v1.train.Optimizer`, which it keeps in `optimizer`."""

    def __init__(self, optimizer: tf.compat.v1.train.Optimizer) -> None:
        super().__init__("TFOptimizer")
        self.optimizer = optimizer

    def _process_and_step(self, pairs: Pairs, name: str | None, aggregate: bool) -> Any:
        done = self.optimizer.apply_gradients(pairs, global_step=self.iterations)
        for _, variable in pairs:
            if (constraint := engine.owner(variable).constraint) and not variable.constraint:
                engine.update_each(lambda v, c=constraint: v.assign(c(v)), [(variable,)])
        return done

    def get_config(self) -> dict[str, Any]:
        raise NotImplementedError(
            "A `tf.train` optimizer has no config. Save its state with `tf.train.Checkpoint`."
        )
