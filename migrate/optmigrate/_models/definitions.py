"""Find all that a file names and nobody has defined, so that one error can list it."""

import keyword
from collections.abc import Iterator, Mapping
from typing import Any

from optcatalog.api.layer_names import keras3_name
from optmigrate._errors import ModelError
from optmigrate._models import losses, objects, op_layers
from optmigrate._models.context import BUILD_IT_YOURSELF, DEFINE_THEM, Context
from optmigrate._models.decoding import UNNAMED, class_name, is_functional, is_object
from optmigrate._models.stock_names import had_layer, had_loss

_STRUCTURAL = {"Functional", "Model", "Network", "Container", "Sequential", "InputLayer"}
_STRUCTURAL |= {*op_layers.CLASSES, "AddLoss", "AddMetric", "Policy", "PolicyV1"}
_GIVE_THE_UNNAMED = (
    f' For `{UNNAMED}`, write it there with `def`, and add `custom_objects = {{"{UNNAMED}": it}}`.'
)
_IN_KERAS_2 = "In the environment that trained it,"
_REFUSED = {
    "PruneLowMagnitude": (
        "is pruned with TensorFlow Model Optimization",
        f"{_IN_KERAS_2} save `tfmot.sparsity.keras.strip_pruning(model)`, and convert that.",
    ),
    "ClusterWeights": (
        "is clustered with TensorFlow Model Optimization",
        f"{_IN_KERAS_2} save `tfmot.clustering.keras.strip_clustering(model)`, and convert that.",
    ),
    "QuantizeWrapper QuantizeWrapperV2 QuantizeLayer": (
        "is quantized with TensorFlow Model Optimization",
        "Convert the model from before `quantize_model`, or stay on Keras 2: --target tf-keras.",
    ),
    "DenseFeatures SequenceFeatures": (
        "uses feature columns",
        "Rebuild its inputs with keras.utils.FeatureSpace and pass the model with --model "
        "file.py:build, or stay on Keras 2 with --target tf-keras.",
    ),
    "KerasLayer": (
        "holds a model from TensorFlow Hub",
        "Stay on Keras 2 with --target tf-keras, or rebuild it around a KerasHub backbone or a "
        "keras.layers.TFSMLayer.",
    ),
    "ClassMethod InstanceMethod InstanceProperty": (
        "calls methods of ragged or sparse tensors",
        BUILD_IT_YOURSELF,
    ),
}
"""Class names -> what they say about the model, and the way out."""


def require_definitions(
    model: Any, training: Mapping[str, Any] | None, context: Context, more: Mapping[str, str]
) -> None:
    """Both configs are decoded. `more` has names that the caller lacks, each with its kind."""
    missing = dict(_in_config("", model, context))
    for name in missing:
        _refuse_by_name(name)
    for saved in _losses_in((training or {}).get("loss")):
        name = losses.saved_name(saved)
        if not (context.custom(name) or had_loss(context.release, name) or name == UNNAMED):
            missing[name] = "loss"
    missing |= more
    # If only Lambdas are missing, or only one name from `more`, a later error has better remedies.
    if set(missing.values()) - {"Lambda"} and (len(missing) > 1 or not more):
        by_kind: dict[str, list[str]] = {}
        for name, kind in missing.items():
            by_kind.setdefault(kind, []).append(f"`{name}`")
        listed = "; ".join(f"{kind} {', '.join(names)}" for kind, names in by_kind.items())
        lambdas = " A Lambda is a function of the name shown; --allow-code can stand in for it."
        if context.release.version < (2,):
            raise ModelError(
                f"Keras 1 saved this model, with classes that Keras 2 replaced: {listed}.",
                "Load it and save it again with Keras 2.2.4, which still read such files, or give "
                "the model with --model file.py:build.",
            )
        raise ModelError(
            f"the saved model uses what optmigrate has no definition for: {listed}.",
            DEFINE_THEM
            + (lambdas if "Lambda" in by_kind else "")
            + (_GIVE_THE_UNNAMED if UNNAMED in missing else ""),
        )


def lacks_a_definition(entry: dict[str, Any], context: Context) -> bool:
    """Also true of a Lambda whose bytecode could be followed, since its trace is surer."""
    untrusted = Context(context.release, context.custom_objects)
    return any(_in_layer(entry, untrusted))


def _refuse_by_name(name: str) -> None:
    bare = name.rpartition(">")[2]
    for names, (what, way_out) in _REFUSED.items():
        if bare in names.split():
            raise ModelError(f"the saved model {what} (`{bare}`), which Keras 3 lacks.", way_out)


def _losses_in(saved: Any) -> Iterator[Any]:
    if is_object(saved) or isinstance(saved, str):
        yield saved
    elif isinstance(saved, dict | list | tuple):
        for item in saved.values() if isinstance(saved, dict) else saved:
            yield from _losses_in(item)


def lambda_name(config: Mapping[str, Any]) -> str:
    """What the user calls the function that stands in for a Lambda layer."""
    is_named = config.get("function_type") == "function"
    name = config["function"] if is_named else keras3_name(config["name"])
    return f"{name}_" if keyword.iskeyword(name) else name


def _in_config(key: str, value: Any, context: Context) -> Iterator[tuple[str, str]]:
    """Each missing name with its kind. `key` is the one that `value` stands under."""
    role = key.rpartition("_")[2]
    if isinstance(value, list | tuple):
        for item in value:
            yield from _in_config(key, item, context)
    elif role == "initializer" or key in ("inbound_nodes", "compile_config", "dtype"):
        return  # The saved weights replace what an initializer gives.
    elif role in objects.PARTS and is_object(value):
        module, base = objects.PARTS[role]
        name = class_name(value)
        if not (context.custom(name) or objects.stock_class(module, name, base)):
            yield name, role
    elif role == "activation" and isinstance(value, str):
        if not (context.custom(value) or objects.is_stock_activation(value)):
            yield value, role
    elif is_object(value):
        yield from _in_layer(value, context)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _in_config(name, item, context)


def _in_layer(saved: dict[str, Any], context: Context) -> Iterator[tuple[str, str]]:
    name, config = class_name(saved), saved.get("config") or {}
    if not name:  # It has been revived.
        return
    if name == "Lambda":
        wanted, is_named = lambda_name(config), config.get("function_type") == "function"
        given = context.custom(wanted) or context.custom(keras3_name(config["name"]))
        if not (given or (context.allow_code and not is_named)):
            yield wanted, "function" if is_named else "Lambda"
    elif name in _STRUCTURAL or is_functional(saved) or had_layer(context.release, name):
        yield from _in_config("", config, context)
    else:
        if not context.custom(name):
            yield name, "layer"
        # A string in the user's config is theirs to read, even under the key `activation`.
        options = config.items() if isinstance(config, dict) else ()
        yield from _in_config("", {k: v for k, v in options if not isinstance(v, str)}, context)
