"""The optimizers of tf.keras 2.11 and later, as tf-keras has them."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import tf_keras

from optcatalog.optimizers import EMA_LIST, EMA_SLOT, KNOWN_CLASSES, NEW_LAYOUTS
from optmigrate._reference.optimizers.interface import ConvertedHandle, GradientPairs, Variable
from optmigrate._restore.optimizers.overrides import SHARED_SETTINGS
from optmigrate._saved.state import LossScale


class NewerHandle(ConvertedHandle):
    """A built 2.11+ optimizer. Only private names lead to its slots."""

    def __init__(self, optimizer: Any) -> None:
        if getattr(optimizer, "dynamic", False):
            scale, steps = float(optimizer.loss_scale), int(optimizer.dynamic_counter)
            self.loss_scale = LossScale(current_scale=scale, good_steps=steps)
        self.optimizer = getattr(optimizer, "inner_optimizer", optimizer)
        self.class_name = type(self.optimizer).__name__
        self.title = f"tf_keras.optimizers.{self.class_name}"
        # Traced, its Nadam advances the momentum product once for each variable.
        self.must_trace = self.class_name == "Nadam"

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

    def apply(self, pairs: GradientPairs) -> None:
        if self.must_trace:  # `fit` traces twice, and its first trace counts every variable.
            self.optimizer._u_product_counter = len(pairs) + 1
        self.optimizer.apply_gradients(pairs)


def start_newer(
    name: str, settings: Mapping[str, Any], variables: Sequence[Variable]
) -> NewerHandle:
    cls = getattr(tf_keras.optimizers, name)
    parameters = inspect.signature(cls.__init__).parameters
    optimizer = cls(**{key: value for key, value in settings.items() if key in parameters})
    if variables:
        optimizer.build(list(variables))
    return NewerHandle(optimizer)
