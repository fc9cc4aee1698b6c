"""TensorFlow's unexported checkpoint machinery: how objects are listed, and restored late."""

from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import keras
import tensorflow as tf

from optcompat._keras import TrackableSaver
from optcompat._serving import is_tensorflow_state
from optmigrate._restore.keras_private import eagerly, is_optimizer
from optmigrate._restore.pairing.by_graph import WITH_SEEDS, seeded_layers
from optmigrate._restore.pairing.keras2_view import (
    Keras2View,
    attributes,
    is_network,
    leaf_name,
    own_variables,
)
from optmigrate._restore.shims_in_force import stamp_in_force
from optmigrate._saved import stamp
from optmigrate._saved.names import WITH_WEIGHTS
from optmigrate._saved.state import Node, SavedState

_tracking = tf.__internal__.tracking


class _Holder(_tracking.Trackable):  # type: ignore[name-defined]
    def __init__(self, children: Mapping[str, Any]) -> None:
        self._maybe_initialize_trackable()
        self.children = dict(children)

    def _trackable_children(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return self.children

    def _lookup_dependency(self, name: str, cached_dependencies: Any = None) -> Any:
        return self.children.get(name)


class _Keras2GraphView(_tracking.ObjectGraphView):  # type: ignore[name-defined]
    """Lists a layer's state under the names that Keras 2 had, its lists and dicts included."""

    def __init__(self, root: Any, attached: Any) -> None:
        super().__init__(root, attached_dependencies=attached)
        self._listed: dict[int, dict[str, Any]] = {}
        self._stamp: dict[str, Any] = {}

    def breadth_first_traversal(self) -> Any:
        self._listed, self._stamp = {}, stamp_node(stamp_in_force())
        return super().breadth_first_traversal()

    def list_children(self, obj: Any, *args: Any, **kwargs: Any) -> list[Any]:
        if not isinstance(obj, keras.Layer | keras.Metric | keras.random.SeedGenerator):
            found = {ref.name: ref.ref for ref in super().list_children(obj, *args, **kwargs)}
        else:
            if id(obj) not in self._listed:  # It is asked twice, and must give the same holders.
                self._listed[id(obj)] = _state_of(obj)
            found = dict(self._listed[id(obj)])
            if obj is self.root:
                found.update((ref.name, ref.ref) for ref in self.attached_dependencies or ())
        if obj is self.root:
            found.update(self._stamp)
        return [_tracking.TrackableReference(name, _bare(held)) for name, held in found.items()]


def _bare(value: Any) -> Any:
    """An optimizer can know a variable with or without Keras's wrapper; it is stored once."""
    return value._value if isinstance(value, keras.Variable) else value


def _state_of(owner: Any) -> dict[str, Any]:
    if isinstance(owner, keras.random.SeedGenerator):
        return {"state": owner.state}
    found: dict[str, Any] = {}
    if is_network(owner):
        view = Keras2View()
        for prefix, layers in (
            (WITH_WEIGHTS, view.weighted(owner)),
            (WITH_SEEDS, seeded_layers(owner, view)),
        ):
            found.update((f"{prefix}{number}", layer) for number, layer in enumerate(layers))
    for name, value in attributes(owner).items():
        if (held := _trackable(value)) is not None:
            found[name] = held
    listed = set(map(id, found.values()))
    for variable in own_variables(owner) if isinstance(owner, keras.Layer) else ():
        if id(variable) not in listed:
            found.setdefault(leaf_name(variable), variable)
    return found


def _trackable(value: Any) -> Any:
    """`value` as something to store, or None if it has no state."""
    if isinstance(value, Mapping | list | tuple):
        items = value.items() if isinstance(value, Mapping) else enumerate(value)
        held = {str(key): found for key, item in items if (found := _trackable(item)) is not None}
        return _Holder(held) if held else None
    if isinstance(value, keras.random.SeedGenerator):
        return _Holder({"state": value.state})
    if isinstance(value, keras.Metric):
        return _Holder({leaf_name(variable): variable for variable in value.variables})
    is_function = isinstance(value, tf.types.experimental.PolymorphicFunction)
    return value if isinstance(value, _tracking.Trackable) and not is_function else None


def stamp_node(written: stamp.Stamp) -> dict[str, Any]:
    return {stamp.NODE + (written.era.spelling if written.era else ""): _Holder({})}


def keras2_children(model: keras.Model, *, include_optimizer: bool) -> dict[str, Any]:
    """The model's state in Keras 2's layout, in plain holders that a SavedModel can store."""
    holders: dict[int, tuple[object, _Holder]] = {}

    def plain(children: Mapping[str, Any]) -> dict[str, Any]:
        found = {name: converted(_bare(child)) for name, child in children.items()}
        return {name: child for name, child in found.items() if child is not None}

    def converted(value: Any) -> Any:
        if is_optimizer(value):
            return value if include_optimizer else None
        if not isinstance(value, keras.Layer | _Holder):
            return value if is_tensorflow_state(value) else None
        if id(value) not in holders:
            holders[id(value)] = value, (holder := _Holder({}))
            holder.children = plain(value.children if type(value) is _Holder else _state_of(value))
        return holders[id(value)][1]

    return dict(converted(model).children)


def in_keras2_layout(saver: Any) -> Any:
    """A saver of the same objects as `saver`."""
    view = saver._graph_view
    return TrackableSaver(_Keras2GraphView(view._root_ref, view.attached_dependencies))


def restore_natively(saved: SavedState, objects: Sequence[tuple[Node, Any]]) -> None:
    """Have TensorFlow restore what is no variable, such as a dataset's iterator, and only that."""
    if not objects or saved.root is None:
        return
    parents: dict[Node, tuple[Node, str]] = {}
    for _, node in saved.root.walk():
        for name, child in node.children.items():
            parents.setdefault(child, (node, name))
    holders: dict[Node, Any] = {saved.root: _Holder({})}
    for node, value in objects:
        while node is not saved.root:
            node, name = parents[node]
            holder = holders.setdefault(node, _Holder({}))
            holder.children[name], value = value, holder
    restore_by_tensorflow(saved, holders[saved.root])


def restore_by_tensorflow(saved: SavedState, root: Any) -> None:
    """`root` is an object, or a dict of them by name."""
    root = _Holder(root) if isinstance(root, dict) else root  # The view holds it only weakly.
    view = _tracking.ObjectGraphView(root)
    TrackableSaver(view).restore(str(saved.prefix)).expect_partial().assert_nontrivial_match()


def stand_in(value: Any) -> Any:
    """Keras 2's metrics could be checkpointed, and Keras 3's cannot."""
    return _trackable(value) if isinstance(value, keras.Metric) else value


def when_tracked(holder: Any, name: str, then: Callable[[Any], None]) -> None:
    """Call `then` on the value of an attribute, when it is set."""

    def restore(value: Any) -> None:
        with eagerly():
            then(value)

    holder._maybe_initialize_trackable()
    waiting = SimpleNamespace(checkpoint=SimpleNamespace(restore_uid=0), restore=restore)
    holder._deferred_dependencies[name] = [waiting]
