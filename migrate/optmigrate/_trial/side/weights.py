"""The program's weights: which of the reference's each one is, and what to call it."""

from __future__ import annotations

import os
import re
import sys
from dataclasses import asdict, dataclass
from typing import Any, Callable

import tensorflow as tf

from ..._reference.portable.patching import find, frames, is_library, wrap
from .noise import drawing_for
from .record import Record

ON_TENSORFLOW = os.environ.get("KERAS_BACKEND", "tensorflow") == "tensorflow"


@dataclass(frozen=True)
class Origin:
    """What is known of a weight before it is made, and means the same in every release."""

    shape: list[int]
    role: str = ""
    """Such as `kernel`."""
    layer: str = ""
    """The name that the program gave to its layer, if any."""
    function: str = ""
    """The function of the program that made its layer."""


# A weight is the first one of the reference, not yet taken, that agrees in these fields.
_MATCHES = (
    ("shape", "role", "layer"),
    ("shape", "role", "function"),
    ("shape", "role"),
    ("shape",),
)
_RATES = ("dropout", "recurrent_dropout")


@dataclass
class Weight:
    key: str
    """The same on both sides, for a weight that both have."""
    variable: Any
    layer: Any = None
    named: bool = False


def native(variable: Any) -> Any:
    """The tf.Variable inside Keras 3's variable, or inside Keras 2's under mixed precision."""
    if ON_TENSORFLOW and not isinstance(variable, tf.Variable):
        variable = getattr(variable, "_value", variable)
    return variable._variable if "AutoCast" in type(variable).__name__ else variable


class Weights:
    def __init__(self, record: Record, reference: Record | None) -> None:
        self._record = record
        self._untaken = reference.events("weight") if reference else []
        self._prefix = "new" if reference else "old"
        self._count = 0
        self._layers: dict[int, tuple[Any, str, str]] = {}
        self._initializers: dict[tuple[int, ...], Any] = {}
        self.all: list[Weight] = []

    def install(self, on_new_layer: Callable[[], None]) -> None:
        def init(real: Any, layer: Any, *args: Any, **kwargs: Any) -> None:
            on_new_layer()
            real(layer, *args, **kwargs)
            self._record_layer(layer, kwargs.get("name"))

        for cls in find("keras.layers.Layer"):
            wrap(cls, "__init__", init)
            wrap(cls, "add_weight", self._add_weight)
        for cls in find("keras.engine.network.Network"):  # It skips `Layer.__init__`.
            wrap(cls, "__init__", init)

    def _record_layer(self, layer: Any, name: Any) -> None:
        callers = (f for f in frames() if not is_library(f.f_globals.get("__name__")))
        caller = next(callers, None)
        function = re.sub("^tf__", "", caller.f_code.co_name) if caller else ""  # AutoGraph's.
        # A model that is loaded or cloned passes on the names that Keras numbered.
        given = name if isinstance(name, str) and not re.search(r"_\d+$", name) else ""
        if type(layer).__name__.startswith("Random"):
            self._record.add("fact", step=0, topic="layers", text="random")
        self._layers.setdefault(id(layer), (layer, given, function))

    def _add_weight(self, real: Any, layer: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(layer, tuple(find("keras.metrics.Metric"))):
            return real(layer, *args, **kwargs)
        # Keras 2 takes the name first, and Keras 3 the shape.
        role = kwargs.get("name") or next((a for a in args[:1] if isinstance(a, str)), "")
        shapes = [a for a in args[:2] if isinstance(a, (tuple, list, tf.TensorShape))]
        try:
            shape = tf.TensorShape(kwargs.get("shape", shapes[0] if shapes else ()) or ()).as_list()
        except (TypeError, ValueError):  # Keras has the better message for this.
            return real(layer, *args, **kwargs)
        _, given, function = self._layers.get(id(layer), (None, "", ""))
        key, seed = self._identify(Origin(shape, role, given, function), self._count + 1)
        if role == "recurrent_kernel" and any(getattr(layer, rate, 0) for rate in _RATES):
            self._record.add("fact", step=0, topic="layers", text="recurrent dropout")
        self._note_sharing(kwargs.get("initializer"), shape)
        with drawing_for(seed):
            variable = real(layer, *args, **kwargs)
        if getattr(variable, "_value", variable) is None:
            _seed_later(variable, seed)
        self.all.append(Weight(key, variable, layer))
        return variable

    def _note_sharing(self, initializer: Any, shape: list[int]) -> None:
        """Since 2.10, one such object gives the same values to all weights of one shape."""
        config = initializer.get_config() if hasattr(initializer, "get_config") else {}
        if config.get("seed", 0) is None:
            if (id(initializer), *shape) in self._initializers:
                self._record.add("fact", step=0, topic="initializers", text="shared")
            self._initializers[(id(initializer), *shape)] = initializer

    def _identify(self, origin: Origin, seed: int) -> tuple[str, int]:
        """The weight's key, and the seed for its initial values."""
        self._count += 1
        fields = asdict(origin)
        for names in _MATCHES:
            if "layer" in names and not origin.layer:
                continue
            for old in self._untaken:
                if all(old[name] == fields[name] for name in names):
                    self._untaken.remove(old)
                    return old["key"], old["seed"]
        key = f"{self._prefix}{self._count}"
        self._record.add("weight", key=key, seed=seed, **fields)
        return key, seed

    def keys_of(self, variables: list[Any]) -> list[str]:
        """Also takes in the variables that no layer has made."""
        known = {id(native(weight.variable)): weight for weight in self.all}
        for variable in variables:
            if id(variable) not in known:
                key, _ = self._identify(Origin(list(map(int, variable.shape))), 0)
                known[id(variable)] = Weight(key, variable)
                self.all.append(known[id(variable)])
        self.record_names()
        return [known[id(variable)].key for variable in variables]

    def record_names(self) -> None:
        """Record a name such as `critic/dense/kernel` for each weight that has none yet."""
        unnamed = [weight for weight in self.all if not weight.named]
        parents = self._parents() if unnamed else {}
        models = tuple(find("keras.Model"))
        for weight in unnamed:
            weight.named = True
            path, layer = [weight.variable.name.rpartition("/")[2].partition(":")[0]], weight.layer
            while layer is not None and len(path) < 20:
                path.append(layer.name)
                layer = None if isinstance(layer, models) else parents.get(id(layer))
            shape = str(tuple(tf.TensorShape(weight.variable.shape).as_list()))
            self._record.add("name", key=weight.key, name="/".join(reversed(path)), shape=shape)

    def _parents(self) -> dict[int, Any]:
        """For each layer, the first layer or model that holds it."""
        parents: dict[int, Any] = {}
        for layer, _, _ in self._layers.values():
            held = vars(layer).get("_self_tracked_trackables") or vars(layer).get("_layers") or ()
            for child in (*held, *vars(layer).values()):
                for member in child if isinstance(child, list) else (child,):
                    if id(member) in self._layers and member is not layer:
                        parents.setdefault(id(member), layer)
        return parents

    def release(self) -> tuple[str, str]:
        """The package that the program's Keras came from, and its version."""
        keras: Any = sys.modules.get("keras")
        if keras and keras.__name__.startswith("tf_keras"):
            return "tf-keras", keras.__version__
        layers = [layer for layer, _, _ in self._layers.values()]
        if keras and all(
            isinstance(layer, tuple(find("keras.layers.Layer")[:1])) for layer in layers
        ):
            return "keras", keras.__version__
        return "tensorflow", tf.__version__

    def has_16_bit_layers(self) -> bool:
        dtypes = {str(getattr(layer, "compute_dtype", "")) for layer, _, _ in self._layers.values()}
        return bool(dtypes & {"float16", "bfloat16"})


def _seed_later(variable: Any, seed: int) -> None:
    """While it only works out shapes, Keras 3 puts off calling the initializer."""
    initializer = variable._initializer

    def initialize(*args: Any, **kwargs: Any) -> Any:
        with drawing_for(seed):
            return initializer(*args, **kwargs)

    variable._initializer = initialize
