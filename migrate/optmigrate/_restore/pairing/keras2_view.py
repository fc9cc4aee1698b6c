"""Keras 3 objects as Keras 2 would have seen them: the order of layers, the names of variables."""

import sys
from collections.abc import Callable
from typing import Any

import keras

from optcompat._keras import Functional
from optmigrate._models.nodes import leaves
from optmigrate._restore.keras_private import Variable

Chain = tuple[str, ...]
"""The names of the layers that lead to a variable."""

_BOOKKEEPING = (
    "_layers",
    "_trainable_variables",
    "_non_trainable_variables",
    "_metrics",
    "_seed_generators",
    "_operations",
    "_nodes",
    "_functional",
    "_inbound_nodes",
    "_outbound_nodes",
    "_loss_tracker",
    "_tracker",
    "history",
)
_OLD_NAMES = {
    "_kernel": "kernel",
    "_embeddings": "embeddings",
    "adapt_mean": "mean",
    "adapt_variance": "variance",
}
_DEPTHWISE = (keras.layers.DepthwiseConv1D, keras.layers.DepthwiseConv2D)


def is_variable(value: object) -> bool:
    tf = sys.modules.get("tensorflow")
    return isinstance(value, keras.Variable) or (tf is not None and isinstance(value, tf.Variable))


def is_network(layer: object) -> bool:
    """Whether Keras 2 numbered the layers of such a model, instead of naming their attributes."""
    return isinstance(layer, Functional | keras.Sequential)


def leaf_name(variable: Variable) -> str:
    return str(variable.name).removesuffix(":0").rpartition("/")[2]


def attributes(layer: keras.Layer) -> dict[str, Any]:
    """The attributes that the layer's author set, under the names that they had in Keras 2."""
    stock = type(layer).__module__.startswith("keras.")
    found = {}
    for name, value in vars(layer).items():
        internal = name in _BOOKKEEPING or name.startswith(("_self_", "_compile_"))
        if value is None or internal or name.endswith("_by_depth"):
            continue
        if isinstance(value, keras.Variable) and (stock or _inherits(layer, name)):
            name = _OLD_NAMES.get(name, name)
            if name == "kernel" and isinstance(layer, _DEPTHWISE):
                name = "depthwise_kernel"
        elif name in found:
            continue
        found[name] = value
    return found


def _inherits(layer: keras.Layer, name: str) -> bool:
    return isinstance(getattr(type(layer), name.lstrip("_"), None), property) or isinstance(
        layer, (*_DEPTHWISE, keras.layers.Normalization)
    )


def own_variables(layer: keras.Layer) -> list[Variable]:
    """A bare `tf.Variable` attribute is no weight in Keras 3, but was one in Keras 2."""
    own = [*layer._trainable_variables, *layer._non_trainable_variables]
    if not type(layer).__module__.startswith("keras."):
        held = leaves(list(attributes(layer).values()))
        bare = {id(v): v for v in held if is_variable(v) and not isinstance(v, keras.Variable)}
        # Under `optcompat.install()` a weight stands for each of them already.
        own = [bare.pop(id(weight._value), weight) for weight in own] + list(bare.values())
    return own


class Keras2View:
    """The structure of models, optionally with the order of layers that a config recorded."""

    def __init__(
        self, saved_layers: Callable[[Any], list[Any]] | None = None, *, rebuilt: bool = False
    ) -> None:
        self._saved_layers = saved_layers
        self.rebuilt = rebuilt
        """Whether the model is from the config in the same file as the weights, names and all."""

    def members(self, layer: keras.Layer) -> list[keras.Layer]:
        """The layers directly inside `layer`, in Keras 2's order."""
        if is_network(layer):
            return list(self._saved_layers(layer) if self._saved_layers else layer.layers)
        tracked = {id(member): member for member in layer._layers}
        if len(tracked) < 2:
            return list(tracked.values())
        values = list(attributes(layer).values())
        # Keras 2 listed layers as they were assigned. After `self.a = None; self.b = Dense();
        # self.a = Dense()`, `b` comes first, though `a` is the first attribute.
        direct = {id(value) for value in values} & tracked.keys()
        in_turn = (member for key, member in tracked.items() if key in direct)
        values = [next(in_turn, None) if id(value) in direct else value for value in values]
        held = {id(item): item for item in leaves(values) if id(item) in tracked}
        return list({**held, **tracked}.values())

    def weighted(self, layer: keras.Layer) -> list[keras.Layer]:
        return [member for member in self.members(layer) if self.has_weights(member)]

    def has_weights(self, layer: keras.Layer) -> bool:
        return bool(own_variables(layer)) or any(map(self.has_weights, layer._layers))

    def variables(self, layer: keras.Layer) -> list[tuple[Chain, Variable]]:
        """Each variable in and below `layer` once, in the order of Keras 2's lists."""
        found: dict[int, tuple[Chain, Variable]] = {}

        def visit(layer: keras.Layer, chain: Chain) -> None:
            own = [(chain, variable) for variable in own_variables(layer)]
            is_model = isinstance(layer, keras.Model)  # A model lists its own weights last.
            found.update((id(v), (c, v)) for c, v in own if not is_model and id(v) not in found)
            for member in self.members(layer):
                visit(member, (*chain, member.name))
            found.update((id(v), (c, v)) for c, v in own if id(v) not in found)

        visit(layer, (layer.name,))
        return list(found.values())
