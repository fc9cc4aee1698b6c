"""What a release of Keras 2 may be given of a saved config.

Keras 2 imports the modules, calls the functions and opens the files that a config names. So it gets
a copy without module paths, in which every class and function is on one of the lists below.
"""

from collections.abc import Collection
from enum import Enum, auto

import tf_keras

from optcatalog.api.layer_names import keras3_name
from optcatalog.eras import Release
from optcompat._layers.tf_op import is_allowed
from optmigrate._models import op_layers
from optmigrate._models.decoding import class_name, decode, is_functional, is_object
from optmigrate._models.definitions import lambda_name
from optmigrate._models.losses import saved_name
from optmigrate._models.objects import KERAS2_ACTIVATIONS
from optmigrate._models.stock_names import had_layer, had_loss
from optmigrate._reference.errors import GIVE_THE_MODEL, Unavailable
from optmigrate._reference.portable.model.messages import LAMBDA, Json

_STRUCTURE = {"Functional", "Model", "Sequential", "AddLoss", "AddMetric", "Policy"}
_SMALL_OBJECTS = {
    name
    for module, base in (
        (tf_keras.initializers, tf_keras.initializers.Initializer),
        (tf_keras.regularizers, tf_keras.regularizers.Regularizer),
        (tf_keras.constraints, tf_keras.constraints.Constraint),
        (tf_keras.optimizers, tf_keras.optimizers.Optimizer),
        (tf_keras.optimizers.schedules, tf_keras.optimizers.schedules.LearningRateSchedule),
    )
    for name, member in vars(module).items()
    if isinstance(member, type) and issubclass(member, base)
}
_ACTIVATIONS = {*KERAS2_ACTIVATIONS, "hard_sigmoid", "softmax_v2", "log_softmax_v2"}
_TEXT_OPTIONS = {"lower_and_strip_punctuation", "lower", "strip_punctuation"}
_TEXT_OPTIONS |= {"whitespace", "character"}
_NAMES_BY_ROLE = {
    "activation": _ACTIVATIONS,
    "initializer": _SMALL_OBJECTS,
    "regularizer": _SMALL_OBJECTS,
    "constraint": _SMALL_OBJECTS,
    "standardize": _TEXT_OPTIONS,
    "split": _TEXT_OPTIONS,
}
"""Keras looks up a string under a key that ends in one of these, such as `bias_initializer`."""


class Lambdas(Enum):
    """What becomes of a Lambda's bytecode, which runs only on the Python that wrote it."""

    REFUSED = auto()
    TRANSLATED = auto()
    KEPT = auto()


class Checker:
    """Makes the safe copies, and notes which of the user's objects they need."""

    def __init__(
        self, release: Release, custom_objects: Collection[str], lambdas: Lambdas = Lambdas.REFUSED
    ) -> None:
        self._release, self._given, self._lambdas = release, custom_objects, lambdas
        self.own: dict[str, str] = {}
        """Each name in the checked configs that is the user's, and what the user calls it."""
        self.to_translate: dict[str, dict[str, Json]] = {}
        """The names of the functions that stand for Lambdas, each with the layer's config."""

    def config(self, config: Json) -> Json:
        """A copy that is safe to deserialize."""
        return self._checked("", decode(config))

    def loss(self, saved: Json) -> Json:
        """The same for the `loss` of a training config."""
        saved = decode(saved)
        if isinstance(saved, list | tuple):
            return [self.loss(item) for item in saved]
        if isinstance(saved, dict) and not is_object(saved):
            return {output: self.loss(item) for output, item in saved.items()}
        if saved is None:
            return None
        name = saved_name(saved)
        if not (had_loss(self._release, name) or self._is_own(name)):
            raise _unlisted(name)
        if not is_object(saved) or name != class_name(saved):
            return name
        config = {key: value for key, value in saved["config"].items() if key != "fn"}
        return {"class_name": name, "config": self._checked("", config)}

    def _is_own(self, name: str) -> bool:
        for users in (name, name.rpartition(">")[2]):
            if users in self._given:
                self.own[name] = users
                return True
        return False

    def _checked(self, key: str, value: Json) -> Json:
        if isinstance(value, list | tuple):
            return [self._checked(key, item) for item in value]
        if value is Ellipsis:
            return {"class_name": "__ellipsis__"}
        if isinstance(value, slice):
            return self._checked("", {"start": value.start, "stop": value.stop, "step": value.step})
        if is_object(value):
            return self._object(key, value)
        if isinstance(value, dict):
            return {name: self._checked(name, item) for name, item in value.items()}
        names = _NAMES_BY_ROLE.get(key.rpartition("_")[2])
        if isinstance(value, str) and names and value not in names and not self._is_own(value):
            raise _unlisted(value)
        return value

    def _object(self, key: str, saved: dict[str, Json]) -> dict[str, Json]:
        kind, config = class_name(saved), saved.get("config") or {}
        if kind.removeprefix("Custom>") in _SMALL_OBJECTS:
            kind = kind.removeprefix("Custom>")
        elif is_functional(saved):
            kind = kind if kind in _STRUCTURE else "Model"
        elif kind in op_layers.CLASSES:
            is_raw = kind == "TensorFlowOpLayer"
            function = f"raw_ops.{config['node_def']['op']}" if is_raw else config["function"]
            if not is_allowed(function):
                raise _unlisted(f"tf.{function}")
        elif kind == "Lambda":
            config = self._lambda(config)
        elif kind in ("GRU", "GRUCell"):
            config = {"reset_after": False, **config}  # Before Keras 2.1.5 there was no choice.
        elif not (kind in _STRUCTURE or had_layer(self._release, kind) or self._is_own(kind)):
            if not key.endswith("initializer"):
                raise _unlisted(kind)
            kind, config = "Zeros", {}  # The saved weights replace what it gives.
        options = config if isinstance(config, dict) else {}
        if any(isinstance(options.get(key), str) for key in ("vocabulary", "idf_weights")):
            raise Unavailable("the old model would open a vocabulary file", GIVE_THE_MODEL)
        kept = {k: saved[k] for k in ("name", "inbound_nodes", "shared_object_id") if k in saved}
        return {"class_name": kind, **self._checked("", {**kept, "config": config})}

    def _lambda(self, config: dict[str, Json]) -> dict[str, Json]:
        is_bytecode = config.get("function_type") == "lambda"
        if is_bytecode and self._lambdas is Lambdas.KEPT:
            return config
        name = LAMBDA + config["name"]
        names = lambda_name(config), keras3_name(config["name"])
        if users := next((one for one in names if one in self._given), None):
            self.own[name] = users
        elif not is_bytecode:
            raise _unlisted(lambda_name(config))
        elif self._lambdas is Lambdas.REFUSED:
            raise Unavailable(
                f"the Lambda layer `{config['name']}` needs --allow-code",
                "If you trust the source, give --allow-code.",
            )
        else:
            name += f" {len(self.to_translate)}"  # Two nested models can each have a `lambda`.
            self.to_translate[name] = config
        kept: dict[str, Json] = {
            k: config[k] for k in ("name", "dtype", "arguments", "batch_input_shape") if k in config
        }
        shape = {"output_shape": None, "output_shape_type": "raw"}
        return {**kept, **shape, "function": name, "function_type": "function"}


def _unlisted(name: str) -> Unavailable:
    return Unavailable(
        f"`{name}` is neither on the list of harmless names nor in --custom-objects",
        f"Give the code of `{name}` with --custom-objects, or of the whole model with --model.",
    )
