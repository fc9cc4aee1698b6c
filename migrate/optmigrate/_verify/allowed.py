"""What a release of Keras 2 may be given of a saved config.

Keras 2 imports the modules, calls the functions and opens the files that a config names. So it gets
a copy without module paths, in which every class and function is on one of the lists below.
"""

from collections.abc import Collection
from typing import Any

import tf_keras

from optcatalog.eras import Release
from optcompat._layers.tf_op import is_allowed
from optmigrate._models.decoding import class_name, decode, is_object
from optmigrate._models.stock_names import had_layer, had_loss
from optmigrate._verify.report import Unavailable

_LAST_RELEASE = Release.parse("2.15.0")
_STRUCTURE = {"Functional", "Model", "Sequential", "AddLoss", "AddMetric", "Policy"}
_OP_LAYERS = {"TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer"}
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
_ACTIVATIONS = {
    *("elu", "exponential", "gelu", "hard_sigmoid", "leaky_relu", "linear", "log_softmax", "mish"),
    *("relu", "relu6", "selu", "sigmoid", "silu", "softmax", "softplus", "softsign", "swish"),
    *("tanh", "softmax_v2", "log_softmax_v2"),
}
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


def checked(config: Any, own: Collection[str] = ()) -> Any:
    """A copy of `config` that is safe to deserialize. `own` names the user's objects."""
    return _checked("", decode(config), own)


def _checked(key: str, value: Any, own: Collection[str]) -> Any:
    if isinstance(value, list | tuple):
        return [_checked(key, item, own) for item in value]
    if value is Ellipsis:
        return {"class_name": "__ellipsis__"}
    if isinstance(value, slice):
        return _checked("", {"start": value.start, "stop": value.stop, "step": value.step}, own)
    if is_object(value):
        return _checked_object(value, own)
    if isinstance(value, dict):
        return {name: _checked(name, item, own) for name, item in value.items()}
    names = _NAMES_BY_ROLE.get(key.rpartition("_")[2])
    if isinstance(value, str) and names is not None and value not in names and value not in own:
        raise _unlisted(value)
    return value


def _checked_object(saved: dict[str, Any], own: Collection[str]) -> dict[str, Any]:
    kind, config = class_name(saved), saved.get("config") or {}
    kind = kind if kind in own else kind.removeprefix("Custom>")
    options = config if isinstance(config, dict) else {}
    if kind in _OP_LAYERS:
        is_raw = kind == "TensorFlowOpLayer"
        function = f"raw_ops.{config['node_def']['op']}" if is_raw else config["function"]
        if not is_allowed(function):
            raise _unlisted(f"tf.{function}")
    elif kind == "Lambda":
        raise Unavailable("tf-keras would run the bytecode of a Lambda layer")
    elif not (kind in own or kind in _STRUCTURE or kind in _SMALL_OBJECTS or _is_stock(kind)):
        raise _unlisted(kind)
    if any(isinstance(options.get(key), str) for key in ("vocabulary", "idf_weights")):
        raise Unavailable("tf-keras would open a vocabulary file")
    kept = {
        key: saved[key] for key in ("name", "inbound_nodes", "shared_object_id") if key in saved
    }
    return {"class_name": kind, **_checked("", {**kept, "config": config}, own)}


def _is_stock(kind: str) -> bool:
    return had_layer(_LAST_RELEASE, kind) or had_loss(_LAST_RELEASE, kind)


def _unlisted(name: str) -> Unavailable:
    return Unavailable(f"`{name}` is not among the names that tf-keras may be given")
