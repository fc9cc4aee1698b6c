"""`tf.train.Checkpoint` support, in OptimizerV2's layout.

The step count, the hyperparameters and other variables are children of the optimizer, by name.
Slots are not: TensorFlow finds them through `get_slot_names` and `get_slot`, and stores each under
the variable that it belongs to. The format's version is the name of a child that holds no tensor,
so that checkpoints go to and from Keras 2 with every value matched.

`tf.saved_model.load` can attach such slots only to a Keras 2 optimizer. So in a SavedModel each
variable's slots are ordinary children of a node, next to a link to that variable.
"""

from types import SimpleNamespace
from typing import Any

import keras

from optcatalog.stored_format import (
    CHECKPOINT_MARK,
    SLOTS_NODE,
    SLOTS_OWNER,
    VERSION,
    why_unreadable,
)
from optcompat._errors import StateMismatchError
from optcompat._keras import optional
from optcompat._rule import Variable
from optcompat._tensorflow.variables import native, owner, shards


class Base(keras.optimizers.Optimizer):
    def _track(self, name: str, value: Any) -> None:
        """Checkpoint `value`, and give it what a restore has been keeping for that name."""
        if isinstance(value, optional.Trackable):
            self._track_trackable(value, name, overwrite=True)

    def __dir__(self) -> list[str]:
        # TensorFlow saves slots as slots if it finds `get_slot_names` here.
        saved = self.__dict__.get("_trackable", self)
        hidden = "get_slot_names" if saved.__dict__.get("_last_saved_as_model") else None
        return [name for name in super().__dir__() if name != hidden]

    def _trackable_children(self, save_type: str = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        self.__dict__["_last_saved_as_model"] = save_type != "checkpoint"
        self._maybe_initialize_trackable()
        marker = self.__dict__.setdefault("_format_marker", optional.Trackable())
        children = dict(self._checkpoint_dependencies)
        if self.__dict__.get("_iterations") is not None:
            children["iter"] = self._iterations  # A wrapper may have put its own counter here.
        if save_type != "checkpoint":
            children |= self._slots_as_children(children)
        return {**children, f"{CHECKPOINT_MARK}{VERSION}": marker}

    def _slots_as_children(self, others: dict[str, Any]) -> dict[str, Any]:
        groups = [
            {SLOTS_OWNER: owner(v), **self._slots.get(key, {})} for key, v in self._met.items()
        ]
        groups = [group for group in groups if len(group) > 1]
        children = {f"{SLOTS_NODE}{at}": _node(group) for at, group in enumerate(groups)}
        # A saved function may use any of the state, and TensorFlow wants all that it uses tracked.
        placed = {id(value) for group in (others, *groups) for value in group.values()}
        rest = {str(at): v for at, v in enumerate(self._state()) if id(v) not in placed}
        return {**children, "_other_state": _node(rest)} if rest else children

    def _lookup_dependency(self, name: str, cached_dependencies: Any = None) -> Any:
        if cached_dependencies is None:  # Only a restore passes them.
            return super()._lookup_dependency(name)
        version = name.removeprefix(CHECKPOINT_MARK)
        if version != name and (why := why_unreadable(version)):
            raise StateMismatchError(f"This checkpoint {why} Upgrade optmigrate.")
        if name.startswith(SLOTS_NODE):
            self._deferred_dependencies[name] = _SlotsOfSavedModel(self)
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
        parts = shards(native(variable))
        if expected is None:
            shape = slot_variable_shape or slot_variable_position.value_shape()
            for part in parts:
                self.add_slot(part, slot_name, shape=shape if len(parts) == 1 else None)
        elif slot_name in expected:
            self._make_state(parts)
        else:
            raise StateMismatchError(
                f"The checkpoint holds the slot `{slot_name}`, which this {type(self).__name__} "
                f"does not have (it has {', '.join(expected) or 'none'}). Restore into the kind "
                "of optimizer that was saved, or leave the optimizer out of the Checkpoint."
            )
        return self.get_slot(variable, slot_name)


def _node(children: dict[str, Any]) -> Any:
    node = optional.Trackable()
    for name, child in children.items():
        node._track_trackable(child, name)
    return node


class _SlotsOfSavedModel(list[Any]):
    """A restore appends here its position at a node of slots, having found no object for it. This
    turns the node's children into what a checkpoint would have had: slots of their variable."""

    def __init__(self, optimizer: Any) -> None:
        self._stand_in = optional.Trackable()
        self._stand_in._create_or_restore_slot_variable = optimizer._create_or_restore_slot_variable

    def append(self, position: Any) -> None:
        position.bind_object(self._stand_in)
        nodes = {child.local_name: child.node_id for child in position.object_proto.children}
        linked = nodes.pop(SLOTS_OWNER)
        variable = position.checkpoint.object_by_proto_id.get(linked)
        for name, node in nodes.items():
            if variable is None:  # The restore has not come to it yet.
                position.checkpoint.slot_restorations.setdefault(linked, []).append(
                    SimpleNamespace(
                        optimizer_id=position.proto_id, slot_variable_id=node, slot_name=name
                    )
                )
            else:
                slot = position.create_child_position(node)
                slot.restore(self._stand_in._create_or_restore_slot_variable(slot, name, variable))


def _of_wrapped(name: str) -> Any:
    return property(lambda self: getattr(self._trackable, name))


class Wrapper:
    """An optimizer that shares its place in a checkpoint with the one that it wraps."""

    _trackable_children = _of_wrapped("_trackable_children")
    _track_trackable = _of_wrapped("_track_trackable")
    _lookup_dependency = _of_wrapped("_lookup_dependency")
    _deferred_dependencies = _of_wrapped("_deferred_dependencies")

    def _create_or_restore_slot_variable(self, *args: Any, **kwargs: Any) -> Variable:
        return self._trackable._create_or_restore_slot_variable(*args, **kwargs)

    def _share_checkpoint_with(self, inner: Any, name: str, **variables: Variable) -> None:
        inner._maybe_initialize_trackable()
        self._trackable = inner
        if variables:
            inner._track(name, _node(variables))
