"""When a saved layer needs optcompat's class of its name, which follows an era by itself."""

from collections.abc import Callable, Mapping

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optmigrate._models.context import Context, Purpose
from optmigrate._models.layer_config import LayerConfig

_Test = Callable[[LayerConfig, Era], object]


def _drops_otherwise(layer: LayerConfig, era: Era) -> object:
    config = layer.config
    is_fused = config.get("implementation", 2) == 2
    if config.get("recurrent_dropout"):
        return is_fused and era.has(Trait.DROPOUT_OF_WHOLE_STATE)
    is_layer = not layer.class_name.endswith("Cell")
    return (
        config.get("dropout") and is_layer and (era.has(Trait.DROPOUT_AT_EACH_STEP) or not is_fused)
    )


def _attends_with_a_mask(layer: LayerConfig, era: Era) -> bool:
    by_hand = any(x.dtype in ("bool", "int32", "int64") for x in layer.inputs) or layer.inputs[3:]
    return bool(by_hand) or (layer.masked and not era.has(Trait.ATTENTION_IGNORES_MASKS))


_IN_PREDICTIONS: Mapping[str, _Test] = {
    "AdditiveAttention Attention": lambda layer, era: layer.masked,
    "MultiHeadAttention": _attends_with_a_mask,
    "Normalization": lambda layer, era: (
        layer.config.get("invert") and era.has(Trait.INVERSE_ADDS_MEAN_FIRST)
    ),
    "RandomCrop": lambda layer, era: True,
    "SeparableConv1D": lambda layer, era: layer.config.get("padding") == "causal",
    "Softmax": lambda layer, era: layer.masked and not era.has(Trait.SOFTMAX_IGNORES_MASK),
}
_IN_TRAINING: Mapping[str, _Test] = {
    # A padded step has the length 0, where only the gradient differs.
    "Dot": lambda layer, era: layer.masked and layer.config.get("normalize"),
    "UnitNormalization": lambda layer, era: layer.masked,
    "GRU GRUCell LSTM LSTMCell": _drops_otherwise,
    "MultiHeadAttention SimpleRNN": lambda layer, era: layer.config.get("activity_regularizer"),
    "RandomContrast": lambda layer, era: True,
    "RandomFlip": lambda layer, era: (
        "_and_" in layer.config.get("mode", "_and_") or era.has(Trait.FLIP_FIXED_WHEN_TRACED)
    ),
}


def choose_own_class(layer: LayerConfig, context: Context) -> None:
    """A repair may have chosen the class already, for another reason."""
    name, era = layer.class_name.removeprefix("optcompat>"), context.era
    tests = [*_IN_PREDICTIONS.items()]
    if context.purpose is not Purpose.INFERENCE:
        tests += _IN_TRAINING.items()
    tests_of_class = [test for names, test in tests if name in names.split()]
    if era is None or not tests_of_class:
        return
    if name != layer.class_name or any(test(layer, era) for test in tests_of_class):
        layer.class_name, layer.config["era"] = f"optcompat>{name}", era.spelling
