"""An optimizer with its state, behind one interface for Keras 3, tf-keras and `tf.train`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf_keras

from optcatalog.optimizers import EMA_LIST, EMA_SLOT, KNOWN_CLASSES, NEW_LAYOUTS
from optmigrate._restore.keras_private import Variable
from optmigrate._restore.optimizers.live import Live
from optmigrate._restore.optimizers.overrides import SHARED_SETTINGS
from optmigrate._saved.state import Family, LossScale, SavedOptimizer, Tensor
from optmigrate._verify.report import Unavailable

Pairs = Sequence[tuple[Any, Variable]]


class Trainer(ABC):
    title: str
    """How a user would write its class."""
    optimizer: Any
    traceable = True

    @abstractmethod
    def slot(self, variable: Variable, name: str) -> Variable | None: ...

    @abstractmethod
    def scalar(self, name: str) -> Variable | None:
        """`iterations`, `momentum_cache` and other state that belongs to no weight."""

    def apply(self, pairs: Pairs) -> None:
        self.optimizer.apply_gradients(pairs)

    def take_state(self, saved: SavedOptimizer, variables: Mapping[Tensor, Variable]) -> None:
        for name, column in saved.slots.items():
            for weight in filter(column.__contains__, variables):
                if (slot := self.slot(variables[weight], name)) is not None:
                    _assign(slot, column[weight].read())
        for name, value in {**saved.scalars, "iterations": saved.iterations or 0}.items():
            if (scalar := self.scalar(name)) is not None:
                _assign(scalar, value)


class Converted(Trainer):
    """An optimizer that a conversion can end in."""

    class_name: str
    epsilon_inside_root = True
    loss_scale: LossScale | None = None

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """Under their optcompat names. A setting that the class lacks is left out."""


def _assign(variable: Variable, value: Any) -> None:
    dtype = getattr(variable.dtype, "as_numpy_dtype", variable.dtype)
    variable.assign(np.asarray(value).astype(dtype, copy=False))


class InKeras3(Converted):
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

    def apply(self, pairs: Pairs) -> None:
        if not self.traceable:  # On the other backends, an embedding's gradient is dense.
            dense = ((tf.convert_to_tensor(g).numpy(), variable) for g, variable in pairs)
            pairs = [(keras.ops.convert_to_tensor(g), variable) for g, variable in dense]
        self.optimizer.apply_gradients(pairs)


def started_in_keras3(
    optimizer: Any, values: Mapping[Tensor, np.ndarray], state: SavedOptimizer | None
) -> tuple[InKeras3, dict[Tensor, Variable]]:
    """A fresh optimizer on new variables with these values, in the saved state if there is one."""
    variables = {
        tensor: keras.Variable(value, dtype=value.dtype.name, name=f"v{index}")
        for index, (tensor, value) in enumerate(values.items())
    }
    optimizer.build(list(variables.values()))
    trainer = InKeras3(optimizer)
    if state is not None:
        trainer.take_state(state, variables)
    return trainer, variables


class InNewTfKeras(Converted):
    """A built 2.11+ optimizer. Only private names lead to its slots."""

    def __init__(self, optimizer: Any) -> None:
        if getattr(optimizer, "dynamic", False):
            scale, steps = float(optimizer.loss_scale), int(optimizer.dynamic_counter)
            self.loss_scale = LossScale(current_scale=scale, good_steps=steps)
        self.optimizer = getattr(optimizer, "inner_optimizer", optimizer)
        self.class_name = type(self.optimizer).__name__
        self.title = f"tf_keras.optimizers.{self.class_name}"
        # Traced, its Nadam advances the momentum product once for each variable.
        self.traceable = self.class_name != "Nadam"

    def slot(self, variable: Variable, name: str) -> Variable | None:
        index = getattr(self.optimizer, "_index_dict", {}).get(self.optimizer._var_key(variable))
        lists = {**NEW_LAYOUTS[self.class_name].lists, EMA_SLOT: EMA_LIST}
        if self.class_name == "Lion":  # The one list that Keras 3 renamed.
            lists["momentum"] = "momentums"
        column = getattr(self.optimizer, lists.get(name, name), None)
        return column[index] if column and index is not None else None

    def scalar(self, name: str) -> Variable | None:
        return getattr(self.optimizer, "_u_product" if name == "momentum_cache" else name, None)

    def settings(self) -> dict[str, Any]:
        own = {*KNOWN_CLASSES[self.class_name].defaults, *SHARED_SETTINGS}
        found = {k: v for k, v in self.optimizer.get_config().items() if k in own}
        rate = self.optimizer._learning_rate
        return {**found, "learning_rate": rate if callable(rate) else float(rate)}

    def apply(self, pairs: Pairs) -> None:
        # Nadam advances its product only if this counter matches, and no file restores it.
        if not self.traceable:
            self.optimizer._u_product_counter = int(self.optimizer.iterations) + 1
        self.optimizer.apply_gradients(pairs)


class _Schedule(tf_keras.optimizers.schedules.LearningRateSchedule):
    """A Keras 3 schedule, for tf-keras."""

    def __init__(self, schedule: Callable[[Any], Any]) -> None:
        self.schedule = schedule

    def __call__(self, step: Any) -> Any:
        if keras.backend.backend() == "tensorflow":
            return tf.cast(self.schedule(step), "float32")
        return tf.constant(float(self.schedule(np.asarray(step))))

    def get_config(self) -> dict[str, Any]:
        return {}


def rate_for_tf_keras(rate: Any, custom_objects: Mapping[str, Any]) -> Any:
    """A number, or a schedule of tf-keras. Raises `Unavailable` for one that is not at hand."""
    if isinstance(rate, dict):
        name = str(rate["class_name"]).rpartition(">")[2]
        cls = custom_objects.get(name) or getattr(tf_keras.optimizers.schedules, name, None)
        if cls is None or not hasattr(cls, "from_config"):
            raise Unavailable(f"the schedule `{name}` was not given with --custom-objects")
        rate = cls.from_config(dict(rate["config"]))
    is_own = isinstance(rate, tf_keras.optimizers.schedules.LearningRateSchedule)
    return _Schedule(rate) if callable(rate) and not is_own else rate
