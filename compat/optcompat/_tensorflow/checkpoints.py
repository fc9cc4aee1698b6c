"""`tf.train.Checkpoint` support, in OptimizerV2's layout.

The step count, the hyperparameters and other variables are children of the optimizer, by name.
Slots are not: TensorFlow finds them through `get_slot_names` and `get_slot`, and stores each under
the variable that it belongs to. The format's version is the name of a child that holds no tensor,
so that checkpoints go to and from Keras 2 with every value matched.
"""

from typing import Any

import keras

from optcatalog.stored_format import CHECKPOINT_MARK, VERSION, why_unreadable
from optcompat._errors import StateMismatchError
from optcompat._rule import Variable
from optcompat._tensorflow import private


class Base(keras.optimizers.Optimizer):
    def _track(self, name: str, value: Any) -> None:
        """Checkpoint `value`, and give it what a restore has been keeping for that name."""
        if isinstance(value, private.Trackable):
            self._track_trackable(value, name, overwrite=True)

    def __dir__(self) -> list[str]:
        # TensorFlow saves slots as slots if it finds `get_slot_names` here. `tf.saved_model.load`
        # can attach those only to a Keras 2 optimizer, so a SavedModel gets plain variables.
        saved = self.__dict__.get("_trackable", self)
        hidden = "get_slot_names" if saved.__dict__.get("_last_saved_as_model") else None
        return [name for name in super().__dir__() if name != hidden]

    def _trackable_children(self, save_type: str = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        self.__dict__["_last_saved_as_model"] = save_type != "checkpoint"
        if save_type != "checkpoint":
            return {str(index): variable for index, variable in enumerate(self._state())}
        self._maybe_initialize_trackable()
        marker = self.__dict__.setdefault("_format_marker", private.Trackable())
        children = dict(self._checkpoint_dependencies)
        if self.__dict__.get("_iterations") is not None:
            children["iter"] = self._iterations  # A wrapper may have put its own counter here.
        return {**children, f"{CHECKPOINT_MARK}{VERSION}": marker}

    def _lookup_dependency(self, name: str, cached_dependencies: Any = None) -> Any:
        if cached_dependencies is None:  # Only a restore passes them.
            return super()._lookup_dependency(name)
        version = name.removeprefix(CHECKPOINT_MARK)
        if version != name and (why := why_unreadable(version)):
            raise StateMismatchError(f"This checkpoint {why} Upgrade optmigrate.")
        # These are made on first use. Making them now lets the restore finish at once.
        if name == "iter":
            _ = self.iterations
        elif name in self._hyper:
            self._get_hyper(name)
        return self._trackable_children().get(name)

    def _create_or_restore_slot_variable(
        self,
        slot_variable_position: Any,
        slot_name: str,
        variable: Variable,
        slot_variable_shape: Any = None,
    ) -> Variable:
        expected = self._expected_slots()
        if expected is None:
            shape = slot_variable_shape or slot_variable_position.value_shape()
            return self.add_slot(variable, slot_name, shape=shape)
        if slot_name not in expected:
            raise StateMismatchError(
                f"The checkpoint holds the slot `{slot_name}`, which this {type(self).__name__} "
                f"does not have (it has {', '.join(expected) or 'none'}). Restore into the kind "
                "of optimizer that was saved, or leave the optimizer out of the Checkpoint."
            )
        self._make_state([variable])
        return self.get_slot(variable, slot_name)


class Wrapper(private.DelegatingTrackable):
    """An optimizer that shares its place in a checkpoint with the one that it wraps."""

    def _share_checkpoint_with(self, inner: Any, name: str, **variables: Variable) -> None:
        private.DelegatingTrackable.__init__(self, inner)
        if variables:
            node = private.Trackable()
            for child, variable in variables.items():
                node._track_trackable(variable, child)
            inner._track(name, node)

    def _create_or_restore_slot_variable(self, *args: Any, **kwargs: Any) -> Variable:
        return self._trackable._create_or_restore_slot_variable(*args, **kwargs)
