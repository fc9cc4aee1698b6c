"""One small repair for each way in which a saved layer does not suit Keras 3.

A repair edits the layer in place, before its class is looked up. They run in the order of this
file, and only on Keras's own classes. To add one, write a function under `@repair`. An argument
that was only dropped or renamed needs none: it is an `Arguments` row of the catalog.
"""

import inspect
import re
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import keras
from keras import ops

from optcatalog.api import rows_of
from optcatalog.api.rows import Arguments
from optcatalog.traits import Trait
from optcompat._layers.batch_normalization import Statistics
from optcompat._layers.masking import MASK_ENDS_AT, MERGES
from optcompat._layers.penalties import STOCK_SUMS
from optmigrate._errors import ModelError, UnsafeSourceError
from optmigrate._models import installed_keras
from optmigrate._models.context import BUILD_IT_YOURSELF, Context, Purpose
from optmigrate._models.decoding import nested_layers
from optmigrate._models.layer_config import LayerConfig
from optmigrate._models.own_classes import choose_own_class

Repair = Callable[[LayerConfig, Context], None]
_REPAIRS: list[tuple[re.Pattern[str], Repair]] = []


def repair(classes: str) -> Callable[[Repair], Repair]:
    """Register a repair for the class names that match the regular expression."""

    def register(function: Repair) -> Repair:
        _REPAIRS.append((re.compile(classes), function))
        return function

    return register


def apply_repairs(layer: LayerConfig, context: Context) -> None:
    only_predicts = context.purpose is Purpose.INFERENCE
    for classes, function in _REPAIRS:
        if classes.fullmatch(layer.class_name) and not (
            only_predicts and function in _FOR_TRAINING
        ):
            function(layer, context)
    choose_own_class(layer, context)
    path = f"keras.layers.{layer.class_name.removeprefix('optcompat>')}"
    for row in rows_of(Arguments, context.release.era):
        if row.path == path:
            if used := [key for key in row.refused if layer.config.get(key)]:
                raise layer.refuse(f"uses {used[0]}")
            layer.drop(*row.dropped, *row.refused)
            layer.config = {row.renamed.get(key, key): v for key, v in layer.config.items()}


_RECURRENT = "(CuDNN)?(LSTM|GRU)|SimpleRNN|RNN|ConvLSTM[123]D"


@repair("BatchNormalizationV[12]|SyncBatchNormalization")
def batch_normalization_aliases(layer: LayerConfig, context: Context) -> None:
    if layer.class_name.startswith("Sync"):
        layer.config["synchronized"] = True
    layer.class_name = "BatchNormalization"


@repair("BatchNormalization")
def batch_normalization_options(layer: LayerConfig, context: Context) -> None:
    config = layer.config
    if isinstance(config.get("axis"), list | tuple):
        if len(config["axis"]) != 1:
            raise layer.refuse("normalizes over several axes")
        config["axis"] = config["axis"][0]
    if not config.get("renorm"):
        layer.drop("renorm", "renorm_clipping", "renorm_momentum")
    elif "renorm" not in inspect.signature(keras.layers.BatchNormalization.__init__).parameters:
        raise ModelError(
            f"layer `{layer.name}` uses renorm, which Keras {keras.__version__} lacks.",
            "Upgrade Keras.",
        )


@repair("BatchNormalization")
def batch_statistics(layer: LayerConfig, context: Context) -> None:
    if context.era is None or "batch_normalization" in context.shims:
        return
    statistics = Statistics.of(context.era)
    if layer.config.get("trainable", True):
        masked = layer.masked and statistics.masked_steps_count
        differs = masked or statistics.sample_variance or statistics.debiased
    else:
        differs = statistics.frozen_uses_batch
    if differs:
        layer.class_name = "optcompat>BatchNormalization"
        layer.config |= asdict(statistics)


@repair("Merge")
def merge_by_mode(layer: LayerConfig, context: Context) -> None:
    """Keras 2.0 and 2.1 still had the one merging layer of Keras 1."""
    old = layer.config
    axes = {"axes": old.get("dot_axes", -1)}
    modes = {
        "sum": ("Add", {}),
        "mul": ("Multiply", {}),
        "ave": ("Average", {}),
        "max": ("Maximum", {}),
        "concat": ("Concatenate", {"axis": old.get("concat_axis", -1)}),
        "dot": ("Dot", axes),
    }
    if not isinstance(old["mode"], str) or old["mode"] not in modes:
        raise layer.refuse("merges by `cos` or by a function")
    layer.class_name, options = modes[old["mode"]]
    layer.config = {"name": layer.name, **options}


@repair("|".join(MERGES))
def merging_of_masks(layer: LayerConfig, context: Context) -> None:
    if layer.masked:
        layer.config["mode"] = layer.class_name
        layer.class_name = "optcompat>MaskedMerge"


@repair(_RECURRENT)
def time_major(layer: LayerConfig, context: Context) -> None:
    if layer.config.pop("time_major", False):
        if layer.masked:
            raise layer.refuse("is time-major and gets a mask")
        layer.around = _call_time_major


def _call_time_major(layer: keras.Layer, inputs: Any, **kwargs: Any) -> Any:
    outputs = keras.tree.flatten(layer(ops.swapaxes(inputs, 0, 1), **kwargs))
    if layer.return_sequences:
        outputs[0] = ops.swapaxes(outputs[0], 0, 1)
    return outputs if layer.return_state else outputs[0]


@repair(f"{_RECURRENT}|Bidirectional")
def recurrent_constants(layer: LayerConfig, context: Context) -> None:
    if layer.config.pop("num_constants", None):
        raise layer.refuse("is called with constants")


@repair("(LSTM|GRU)(Cell)?")
def recurrent_implementation(layer: LayerConfig, context: Context) -> None:
    """It chose between ways to compute the same thing. Keras 2.0 had a third, 0."""
    if layer.config.get("implementation") == 0:
        layer.drop("implementation")


@repair("GRU(Cell)?")
def reset_before(layer: LayerConfig, context: Context) -> None:
    """Before the option existed, a GRU reset before the product. The default is now after."""
    layer.config.setdefault("reset_after", False)


@repair("StackedRNNCells")
def state_order(layer: LayerConfig, context: Context) -> None:
    if layer.config.pop("reverse_state_order", False):
        raise layer.refuse("reverses the order of its states")


@repair("CuDNN(LSTM|GRU)")
def cudnn_layers(layer: LayerConfig, context: Context) -> None:
    layer.drop("unit_forget_bias")
    own = [key for key in layer.config if re.match("units|(kernel|recurrent|bias)_", key)]
    cell = {key: layer.config.pop(key) for key in own}
    cell |= {key: layer.config[key] for key in ("trainable", "dtype") if key in layer.config}
    cell["gates"] = 4 if layer.class_name.endswith("LSTM") else 3
    layer.config["cell"] = {"class_name": "optcompat>CuDNNCell", "config": cell}
    layer.class_name = "RNN"
    context.note("CuDNN layers keep their weights and now run on any device, but not on cuDNN.")


@repair("Bidirectional")
def outputs_at_masked_steps(layer: LayerConfig, context: Context) -> None:
    if layer.masked and layer.returns_sequences and context.has(Trait.BIDIRECTIONAL_REPEATS_OUTPUT):
        layer.class_name = "optcompat>Bidirectional"
        layer.config["repeat"] = True


@repair("Bidirectional|TimeDistributed")
def masks_of_an_unknown_release(layer: LayerConfig, context: Context) -> None:
    """TensorFlow 2.1 differs here from 1.15 and 2.3, and the version in a file does not tell."""
    early = context.may_be_from("2.1")
    inner = layer.config["layer"]
    affected = layer.class_name == "TimeDistributed" or layer.returns_sequences
    if early and layer.masked and affected and inner["class_name"] in ("LSTM", "GRU"):
        context.note(
            f"`{layer.name}` treats masked steps as TensorFlow 1.15 and 2.3 did. If TensorFlow 2.1 "
            "saved it, which the file does not tell, outputs for padded input can differ."
        )


@repair("LSTM|GRU|SimpleRNN|RNN|ConvLSTM2D")
def outputs_before_the_first_step(layer: LayerConfig, context: Context) -> None:
    if (
        layer.masked
        and context.has(Trait.MASKED_STEPS_GIVE_STATE)
        and not layer.config.get("unroll")
    ):
        if layer.config.get("cell", {}).get("class_name") == "StackedRNNCells":
            context.note(
                f"At masked steps `{layer.name}` repeats its last output. Keras "
                "2.2.4 gave the state of its first cell there."
            )
        # A stock cell that starts from zeros gives zeros either way.
        elif layer.fed_state or layer.config.get("stateful") or layer.class_name == "RNN":
            layer.class_name = f"optcompat>{layer.class_name}"
            layer.config["pads_with_state"] = True


@repair(f"{_RECURRENT}|Bidirectional")
def masks_after_recurrence(layer: LayerConfig, context: Context) -> None:
    if layer.masked and layer.returns_sequences:
        layer.class_name = f"optcompat>{layer.class_name}"


@repair("TimeDistributed")
def masks_through_time(layer: LayerConfig, context: Context) -> None:
    inner = layer.config["layer"]
    if layer.masked or inner["class_name"] == "Masking" or _masks_zero(inner):
        layer.class_name = "optcompat>TimeDistributed"


def _masks_zero(saved: dict[str, Any]) -> bool:
    return saved["class_name"] == "Embedding" and bool(saved["config"].get("mask_zero"))


@repair("TimeDistributed|optcompat>TimeDistributed")
def all_steps_as_one_batch(layer: LayerConfig, context: Context) -> None:
    if any(map(_depends_on_the_batch, nested_layers(layer.config["layer"]))):
        layer.class_name = "optcompat>TimeDistributed"


def _depends_on_the_batch(saved: dict[str, Any]) -> bool:
    config = saved.get("config")
    penalized = isinstance(config, dict) and config.get("activity_regularizer")
    return bool(penalized or re.search("BatchNormalization|^ActivityReg", saved["class_name"]))


@repair("LocallyConnected[12]D")
def locally_connected(layer: LayerConfig, context: Context) -> None:
    if layer.config.pop("implementation", 1) != 1:
        raise layer.refuse("stores its kernel for implementation 2 or 3")
    layer.drop("padding")
    layer.class_name = "optcompat>LocallyConnected"


@repair("UpSampling2D")
def bilinear_without_half_pixels(layer: LayerConfig, context: Context) -> None:
    if context.has(Trait.BILINEAR_FROM_CORNER) and layer.config.get("interpolation") == "bilinear":
        layer.class_name = "optcompat>CornerUpSampling2D"


@repair("Highway|MaxoutDense")
def layers_of_keras_1(layer: LayerConfig, context: Context) -> None:
    layer.drop("input_dim")
    layer.class_name = f"optcompat>{layer.class_name}"


@repair("RandomFourierFeatures")
def fourier_features(layer: LayerConfig, context: Context) -> None:
    layer.drop("kernel_initializer")  # It names a kernel function, and the file has the weights.
    layer.class_name = "optcompat>RandomFourierFeatures"


@repair("Random.*|.*Dropout.*|GaussianNoise")
def kind_of_generator(layer: LayerConfig, context: Context) -> None:
    """tf-keras 2.16 and later save which of their random generators a layer used."""
    layer.drop("rng_type")


@repair("CenterCrop|Random(Brightness|Height|Width)|Resizing")
def images_as_floats(layer: LayerConfig, context: Context) -> None:
    if any("int" in x.dtype for x in layer.inputs):
        layer.around = lambda layer, x, **kwargs: layer(ops.cast(x, layer.compute_dtype), **kwargs)


@repair("EinsumDense")
def penalty_without_effect(layer: LayerConfig, context: Context) -> None:
    layer.drop("activity_regularizer")


@repair("Bidirectional")
def inner_penalty_on_the_merged_output(layer: LayerConfig, context: Context) -> None:
    if context.has(Trait.INNER_PENALTY_ON_MERGED):
        inner = layer.config["layer"]
        if penalty := inner["config"].get("activity_regularizer"):
            layer.config["activity_regularizer"] = penalty
        layer.config["layer"] = {
            **inner,
            "config": {**inner["config"], "activity_regularizer": None},
        }


@repair("Embedding")
def embedding_dtype(layer: LayerConfig, context: Context) -> None:
    """Up to Keras 2.1 the dtype is that of the indices."""
    if "int" in layer.config.get("dtype", ""):
        layer.drop("dtype")


@repair("ThresholdedReLU")
def thresholded_relu(layer: LayerConfig, context: Context) -> None:
    layer.class_name = "ReLU"
    layer.config["threshold"] = layer.config.pop("theta", 1.0)


@repair("Softmax")
def softmax_masks(layer: LayerConfig, context: Context) -> None:
    if not (layer.masked and context.has(Trait.SOFTMAX_IGNORES_MASK)):
        return
    if layer.config.get("axis", -1) == -1:  # Activation passes the mask on without using it.
        layer.drop("axis", "robust_masking")
        layer.class_name, layer.config["activation"] = "Activation", "softmax"
    else:
        layer.around = _on_copies(keep_masks=False)


@repair("MultiHeadAttention")
def attention_masks(layer: LayerConfig, context: Context) -> None:
    """Keras 3 takes the masks off this layer's inputs, so that later layers would miss them."""
    if layer.masked:
        layer.around = _on_copies(keep_masks=not context.has(Trait.ATTENTION_IGNORES_MASKS))


@repair("|".join(MASK_ENDS_AT))
def end_of_the_mask(layer: LayerConfig, context: Context) -> None:
    if layer.masked:
        layer.around = _on_copies(keep_masks=False)


def _on_copies(keep_masks: bool) -> Callable[..., Any]:
    """Call a layer on copies of its inputs, which have the masks of the originals or none."""

    def copy(x: Any) -> Any:
        if not isinstance(x, keras.KerasTensor) or "float" not in x.dtype:
            return x
        return keras.layers.Rescaling(1.0, dtype=x.dtype)(x) if keep_masks else ops.copy(x)

    return lambda layer, first, **kwargs: layer(copy(first), **{k: copy(kwargs[k]) for k in kwargs})


@repair("(Additive)?Attention")
def causal_attention(layer: LayerConfig, context: Context) -> None:
    """`causal` was an option of the layer; `use_causal_mask` is an argument of the call."""
    if layer.config.pop("causal", False):
        layer.around = lambda layer, *args, **kwargs: layer(*args, **kwargs, use_causal_mask=True)
    if layer.class_name == "AdditiveAttention":
        layer.drop("score_mode")


@repair("(Additive)?Attention")
def attention_to_masked_steps(layer: LayerConfig, context: Context) -> None:
    if layer.masked and not installed_keras.masks_attention():
        raise ModelError(
            f"layer `{layer.name}` gets a mask, which Keras {keras.__version__} applies wrongly.",
            "Upgrade Keras.",
        )


@repair("TextVectorization|(String|Integer)Lookup")
def vocabularies(layer: LayerConfig, context: Context) -> None:
    config = layer.config
    if isinstance(config.get("vocabulary"), str) or isinstance(config.get("idf_weights"), str):
        raise UnsafeSourceError(
            f"layer `{layer.name}` reads its vocabulary from the file `{config['vocabulary']}`.",
            BUILD_IT_YOURSELF,
        )
    if not config.get("vocabulary"):
        raise ModelError(
            f"layer `{layer.name}` ({layer.class_name}) learnt its vocabulary with adapt(), "
            "and the file does not hold it in a form that is read.",
            BUILD_IT_YOURSELF,
        )
    layer.drop("has_input_vocabulary", "vocabulary_size")
    if config.get("max_tokens") is None:  # Up to TensorFlow 2.4 the padding was on by default.
        layer.drop("pad_to_max_tokens")


@repair(".*")
def activity_penalty_per_batch(layer: LayerConfig, context: Context) -> None:
    config, summed = layer.config, context.has(Trait.PENALTY_SUMMED)
    if layer.class_name == "ActivityRegularization":
        layer.drop("activity_regularizer")
        if summed != STOCK_SUMS:  # This class takes no regularizer but its own.
            factors = {key: config.pop(key, 0.0) for key in ("l1", "l2")}
            config["activity_regularizer"] = {"class_name": "L1L2", "config": factors}
            layer.class_name, config["activation"] = "Activation", "linear"
    if summed != STOCK_SUMS and (given := config.get("activity_regularizer")):
        penalty = {"regularizer": given, "summed": summed}
        config["activity_regularizer"] = {
            "class_name": "optcompat>ActivityPenalty",
            "config": penalty,
        }


_FOR_TRAINING = (batch_statistics, all_steps_as_one_batch, activity_penalty_per_batch)
