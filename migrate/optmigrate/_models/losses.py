"""A saved loss becomes one that gives the old value and the old gradient on its output."""

import inspect
import re
from dataclasses import dataclass
from typing import Any

import keras

from optcatalog.traits import Trait
from optcompat._layers import losses as legacy
from optmigrate._models.context import Context, is_built_in, is_stock, unknown
from optmigrate._models.decoding import class_name, is_object
from optmigrate._models.objects import stock_class
from optmigrate._models.stock_names import had_loss

_RENAMED = {
    "mse": "mean_squared_error",
    "mae": "mean_absolute_error",
    "mape": "mean_absolute_percentage_error",
    "msle": "mean_squared_logarithmic_error",
    "kld": "kl_divergence",
    "kullback_leibler_divergence": "kl_divergence",
    "bce": "binary_crossentropy",
    "logcosh": "log_cosh",
    "huber_loss": "huber",
    "cosine": "cosine_similarity",
    "cosine_proximity": "cosine_similarity",
    # What the accuracy classes of 2.9 and later wrap.
    "binary_matches": "binary_accuracy",
    "categorical_matches": "categorical_accuracy",
    "sparse_categorical_matches": "sparse_categorical_accuracy",
}
_HELPERS = {"get", "serialize", "deserialize"}
_HINGES = {"hinge": legacy.legacy_hinge, "squared_hinge": legacy.legacy_squared_hinge}


@dataclass(frozen=True)
class ModelOutput:
    """What decides how Keras 2 computed a loss on one output of a model."""

    masked: bool = False
    activation: str | None = None
    """`softmax`, `sigmoid`, `other`, or None where the user's code computes the output."""
    is_own_layer: bool = False
    """Whether the activation is a layer of its own class, as `Softmax` is."""
    rank: int = 2

    @classmethod
    def each_of(cls, model: keras.Model) -> list["ModelOutput"]:
        layers = list(model._flatten_layers(include_self=False))
        # Keras 3 does not follow a mask through a nested model until it runs, so assume one.
        hidden = any(isinstance(layer, keras.Model) for layer in layers) and any(
            getattr(layer, "mask_zero", False) or isinstance(layer, keras.layers.Masking)
            for layer in layers
        )
        return [
            cls(
                getattr(y, "_keras_mask", None) is not None or (hidden and len(y.shape) > 2),
                *_activation(y),
                len(y.shape),
            )
            for y in getattr(model, "outputs", None) or ()
        ]


def _activation(tensor: keras.KerasTensor) -> tuple[str | None, bool]:
    """`ModelOutput.activation` and `ModelOutput.is_own_layer` for this output."""
    operation, node, index = tensor._keras_history
    if isinstance(operation, keras.Model) and getattr(operation, "outputs", None):
        return _activation(operation.outputs[index])
    if isinstance(operation, keras.layers.Identity):
        return _activation(operation._inbound_nodes[node].input_tensors[0])
    function = getattr(operation, "activation", None)
    name = getattr(function, "__name__", type(function or operation).__name__).lower()
    if name in ("softmax", "sigmoid"):
        return name, not inspect.isfunction(function)
    is_users = not is_built_in(type(operation))
    return None if is_users or isinstance(operation, keras.layers.Lambda) else "other", False


def stock_function(name: str, *modules: Any) -> Any:
    name = _RENAMED.get(name.lower(), name)
    found = (vars(module).get(name) for module in modules if name not in _HELPERS)
    return next(filter(inspect.isfunction, found), None)


def instance(custom: Any, config: dict[str, Any]) -> Any:
    """The user's object, which can be a class or a function."""
    if not inspect.isclass(custom):
        return custom
    return custom.from_config(config) if hasattr(custom, "from_config") else custom(**config)


def saved_name(saved: Any) -> str:
    """Of the class or function that has to be found for a saved loss."""
    name = class_name(saved) if is_object(saved) else str(saved)
    wrapped = name == "LossFunctionWrapper" and saved["config"].get("fn")
    return saved_name(wrapped) if wrapped else name


def lookup(saved: Any, context: Context) -> Any:
    """The user's loss of that name, or Keras 3's."""
    if saved is None:
        return None
    name = saved_name(saved)
    config = dict(saved.get("config") or {}) if is_object(saved) else {}
    if config.get("reduction") == "auto":
        config["reduction"] = "sum_over_batch_size"
    if custom := context.custom(name):
        return instance(custom, config)
    config.pop("fn", None)
    if not had_loss(context.release, name):
        raise unknown("a loss", [name])
    if cls := stock_class(keras.losses, name, keras.losses.Loss):
        loss = cls(**config)
        lost = config.keys() - loss.get_config().keys()
        defaults = inspect.signature(cls).parameters
        for key in (key for key in sorted(lost) if config[key] != defaults[key].default):
            context.note(
                f"Keras {keras.__version__} does not save `{key}` of {name}, so a .keras file "
                f"loses its value, {config[key]}. Upgrade Keras, or compile again after loading."
            )
        return loss
    if function := stock_function(name, keras.losses):
        return function.__name__
    raise unknown("a loss", [name])


def stock_name(loss: Any) -> str | None:
    """`binary_crossentropy` for that name and for Keras's class; None for a loss of the user's."""
    if isinstance(loss, str) or not is_stock(loss):
        return loss if isinstance(loss, str) else None
    name = getattr(loss, "__name__", type(loss).__name__)
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()


def as_it_was(loss: Any, output: ModelOutput, context: Context, *, weighted: bool) -> Any:
    """`loss` itself if Keras 3 computes it alike. `weighted`: the model expects sample weights."""
    name, formula = stock_name(loss), None
    habits = _without_logits(loss, output, context)
    if name == "cosine_similarity" and context.has(Trait.COSINE_AS_MEAN):
        formula = legacy.legacy_cosine_proximity
    elif context.has(Trait.HINGE_LABELS_AS_GIVEN):
        formula = _HINGES.get(name or "")
    if context.has(Trait.ZERO_WEIGHTS_LEFT_OUT):
        if habits or formula or weighted:
            habits["skip_zero_weights"] = True
        elif "losses_and_metrics" not in context.shims:
            context.note(
                "If you give fit() sample or class weights of zero: Keras 3 counts those samples "
                "in the loss's mean, and standalone Keras did not."
            )
    averages = getattr(loss, "reduction", "sum_over_batch_size") == "sum_over_batch_size"
    if output.masked and averages and context.has(Trait.MASKED_STEPS_IN_LOSS):
        habits["masked_steps_count"] = True
    if name == "cosine_similarity" and context.may_be_from("1.15"):
        context.note(
            "The cosine loss is minus the similarity. In TensorFlow 1.15 it was the similarity "
            "itself, and the file does not tell which release saved it."
        )
    if not (habits or formula):
        return loss
    context.note(
        "To give the values and gradients that it did, the loss is inside optcompat's Keras2Loss: "
        "`import optcompat` before loading the model."
    )
    return legacy.Keras2Loss(formula or loss, **habits)


def _without_logits(loss: Any, output: ModelOutput, context: Context) -> dict[str, bool]:
    """Keras 3 takes the logits of any softmax or sigmoid. Older releases took fewer, or none."""
    name = stock_name(loss)
    if context.has(Trait.CLIPPED_CROSSENTROPY):  # The user's loss can call a cross-entropy too.
        return {"clipped": True} if name is None or name in legacy.FITTING_ACTIVATION else {}
    if name not in legacy.FITTING_ACTIVATION or output.activation is None:
        return {}
    from_logits = getattr(loss, "from_logits", False)
    fits = output.activation == legacy.FITTING_ACTIVATION[name] and not from_logits
    is_plain_op = output.is_own_layer and not context.has(Trait.SOFTMAX_LAYER_AS_ACTIVATION)
    is_one_op = output.activation != "softmax" or output.rank <= 2 or is_plain_op
    is_other_op = is_plain_op and output.activation != legacy.FITTING_ACTIVATION[name]
    hides_logits = is_other_op and context.has(Trait.LOGITS_ONLY_OF_ACTIVATIONS)
    takes_logits = output.activation != "other" and not hides_logits
    if takes_logits and not fits and context.may_be_from("2.3"):
        context.note(
            f"The loss {name} takes the logits behind the {output.activation} output, as in "
            "TensorFlow 2.4. If 2.3 saved the file, which it does not tell, it took the output."
        )
    if (fits and is_one_op) or (takes_logits and not context.has(Trait.LOGITS_FROM_LAST_OP)):
        return {}
    if name == "binary_crossentropy" and not from_logits:
        return {"epsilon_in_log": True}
    return {"clipped": True} if output.activation != "other" else {}
