"""What the user is told about a rebuilt model as a whole."""

import json
import re

import keras

from optcompat._layers.batch_normalization import Statistics
from optmigrate._models.context import Context

OWN_CLASSES = "To compute what it did, the model uses optcompat's"


def own_names(saveable: keras.Layer) -> list[str]:
    """The classes and functions of optcompat that a file with this layer or model would name."""
    saved = json.dumps(keras.saving.serialize_keras_object(saveable), default=repr)
    return sorted(set(re.findall(r'"optcompat>(\w+)"', saved)))


def note_own_classes(model: keras.Model, context: Context) -> None:
    names = own_names(model)
    if names:
        context.note(f"{OWN_CLASSES} {', '.join(names)}: `import optcompat` before loading it.")
    weights = model.non_trainable_weights
    if frozen := [w.path for w in weights if getattr(w, "regularizer", None) is not None]:
        context.note(
            f"The loss no longer includes the constant penalty on frozen weights, such as "
            f"`{frozen[0]}`. The gradients are the same."
        )
    if "TensorFlowOp" in names:
        context.note("Some op layers have no equal in keras.ops, and need the TensorFlow backend.")


def note_training(model: keras.Model, context: Context) -> None:
    """The one difference in training that is too small to cost a model its stock layers."""
    if context.era is None or "batch_normalization" in context.shims:
        return
    statistics = Statistics.of(context.era)
    for layer in model._flatten_layers():
        is_stock = type(layer) is keras.layers.BatchNormalization and layer.built
        if is_stock and layer.trainable and statistics.is_fused(layer, layer.input_spec.ndim):
            context.note(
                f"In training, `{layer.name}` and its like keep a moving variance that is smaller "
                "than it was by one part in n, the number of pixels in a batch at that layer. "
                "The loss and the gradients are the same."
            )
            return
