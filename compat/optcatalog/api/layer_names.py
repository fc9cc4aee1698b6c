"""The layers, and the members of layers, that Keras 3 renamed or removed."""

from optcatalog.api.rows import Moved, NotCovered, Replaced
from optcatalog.api.tensorflow1 import NO_FEATURE_COLUMNS
from optcatalog.eras import EVERY_ERA, STANDALONE, TF_KERAS, Era

_HELPERS = "optcompat.legacy.layers"

_MOVED = {
    "AbstractRNNCell": "layers.Layer",
    "PreprocessingLayer": "layers.Layer",
    "BatchNormalizationV2": "layers.BatchNormalization",
    **{
        f"{old}{rank}D": f"layers.Conv{rank}DTranspose"
        for old in ("Deconv", "Deconvolution")
        for rank in "23"
    },
    **{
        f"{old}{rank}D": f"layers.Conv{rank}D"
        for old in ("AtrousConv", "AtrousConvolution")
        for rank in "12"
    },
    **{
        name: f"utils.{name}"
        for name in [
            "deserialize_keras_object",
            "func_dump",
            "func_load",
            "has_arg",
            "object_list_uid",
            "to_list",
            "transpose_shape",
        ]
    },
}
_REMOVED = (
    "CuDNNGRU CuDNNLSTM LocallyConnected1D LocallyConnected2D RandomFourierFeatures "
    "SyncBatchNormalization Highway MaxoutDense"
)
_ATTRIBUTES = "inbound_nodes input_mask outbound_nodes output_mask"
_METHODS = [
    f"get_{side}{part}_at" for side in ("input", "output") for part in ("", "_mask", "_shape")
]

_AUGMENTING = [f"augment_{what}" for what in ("bounding_boxes", "image", "label", "target")]
_OWN_LAYER = "Write it as a subclass of `keras.layers.Layer`."
_NOT_COVERED = {
    _OWN_LAYER: "experimental.PeepholeLSTMCell",
    "Use `keras.layers.ConvLSTM2D`.": (
        "layers.ConvLSTM2DCell layers.ConvRNN2D layers.ConvRecurrent2D"
    ),
    "Write its step as a cell, for `keras.layers.RNN`.": "layers.Recurrent",
    "Override `transform_images` or `transform_labels`.": " ".join(
        f"layers.Random{layer}.{name}"
        for layer in "Brightness Contrast Crop Flip Height Rotation Translation Width Zoom".split()
        for name in ("auto_vectorize", *_AUGMENTING)
    ),
    "Use `Add`, `Concatenate`, `Dot` or another merging layer.": "layers.Merge",
    NO_FEATURE_COLUMNS: "layers.DenseFeatures experimental.SequenceFeatures",
    "Build it from `Dense` layers.": "experimental.LinearModel experimental.WideDeepModel",
    "Calling the layer checks `input_spec`.": "layers.Layer.assert_input_compatibility",
    "Use `compute_output_spec`.": "layers.Layer.compute_output_signature",
    "Call `keras.ops.depthwise_conv` or `keras.ops.separable_conv`.": " ".join(
        f"layers.{kind}Conv{rank}D.convolution_op"
        for kind in ("Depthwise", "Separable")
        for rank in "12"
    ),
    "Use the cell's `get_dropout_mask` and `get_recurrent_dropout_mask`.": " ".join(
        f"layers.{layer}.get{kind}_dropout_mask_for_cell"
        for layer in ("GRU", "LSTM")
        for kind in ("", "_recurrent")
    ),
    "Call it on `layer.cell`.": " ".join(
        f"layers.{layer}.reset{kind}_dropout_mask"
        for layer in ("GRU", "LSTM")
        for kind in ("", "_recurrent")
    ),
    "Use `normalized_weights`.": "layers.SpectralNormalization.normalize_weights",
}


def _attribute(name: str, helper: str, eras: tuple[Era, ...] = EVERY_ERA) -> Replaced:
    return Replaced(
        f"keras.layers.Layer.{name}", f"{_HELPERS}.{helper}", is_attribute=True, eras=eras
    )


ROWS = (
    *(Moved(f"keras.layers.{old}", f"keras.{new}") for old, new in _MOVED.items()),
    *(Replaced(f"keras.layers.{name}", f"{_HELPERS}.{name}") for name in _REMOVED.split()),
    *(_attribute(name, name) for name in _ATTRIBUTES.split()),
    *(_attribute(name, name, TF_KERAS) for name in ("input_shape", "output_shape")),
    *(_attribute(name, f"first_{name}", STANDALONE) for name in ("input_shape", "output_shape")),
    *(Replaced(f"keras.layers.Layer.{name}", f"{_HELPERS}.{name}") for name in _METHODS),
    Replaced("keras.layers.Layer.get_losses_for", f"{_HELPERS}.get_losses_for"),
    *(
        Replaced(f"keras.layers.{cell}.{name}", f"{_HELPERS}.{name}")
        for cell in ("GRUCell", "LSTMCell", "SimpleRNNCell")
        for name in ("get_dropout_mask_for_cell", "get_recurrent_dropout_mask_for_cell")
    ),
    *(
        Replaced(f"keras.layers.{name}.vocab_size", f"{_HELPERS}.vocab_size", "vocabulary_size")
        for name in ("IntegerLookup", "StringLookup")
    ),
    *(
        NotCovered(f"keras.{name}", way_out)
        for way_out, names in _NOT_COVERED.items()
        for name in names.split()
    ),
)


def keras3_name(name: str) -> str:
    """The name that a layer has in a file for Keras 3, which allows no slash in one."""
    return name.replace("/", "_")
