"""Functions of `keras.backend` that Keras 3 has kept, and that give something else there."""

import functools
from typing import Any

import keras
import tensorflow as tf

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stage, Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import legacy_backend
from optcompat._layers.numerics import bilinear_from_corner
from optcompat._shims.modules import submodules


def install(patches: Patches, era: Era) -> None:
    stages: dict[str, Stage] = {
        "cast_to_floatx": _cast_a_variable,
        "switch": _condition_for_first_axes,
        "cumprod": _no_slope_at_zero,
        "var": _variance_of_integers,
    }
    if era.has(Trait.BILINEAR_FROM_CORNER):
        stages["resize_images"] = _resize_from_corner
    if era.has(Trait.DECODED_LABELS_TRIMMED):
        stages["ctc_decode"] = _trimmed
    if era.has(Trait.BEAMS_KEEP_REPEATS):
        stages["ctc_decode"] = _trimmed_with_repeats
    if not (era.has(Trait.CLIPPED_CROSSENTROPY) or era.has(Trait.LOGITS_FROM_LAST_OP)):
        patches.wrap(legacy_backend, "binary_crossentropy")(_of_kept_logits)  # For the focal one.
    if era.has(Trait.CLIPPED_CROSSENTROPY):
        stages["categorical_crossentropy"] = _no_slope_for_targets
    for name, stage in stages.items():
        hooked = patches.hooked(getattr(legacy_backend, name), stage)
        for module in submodules("backend"):
            patches.set(module, **{name: hooked})


def _cast_a_variable(stock: Stock, x: Any) -> Any:
    return stock(tf.convert_to_tensor(x) if isinstance(x, keras.Variable) else x)


def _condition_for_first_axes(
    stock: Stock, condition: Any, then_expression: Any, else_expression: Any
) -> Any:
    if len(getattr(condition, "shape", ())) != 1:
        return stock(condition, then_expression, else_expression)
    then, otherwise = (x() if callable(x) else x for x in (then_expression, else_expression))
    by_row = tf.reshape(tf.cast(condition, "bool"), [-1] + [1] * (len(then.shape) - 1))
    return tf.where(by_row, then, otherwise)


def _no_slope_at_zero(stock: Stock, x: tf.Tensor, axis: int = 0) -> tf.Tensor:
    """TensorFlow found the gradient by a division, and gave 0 where that was by zero."""
    x = tf.convert_to_tensor(x)
    return stock(tf.where(x == 0, tf.stop_gradient(x), x), axis)


def _variance_of_integers(stock: Stock, x: tf.Tensor, *args: Any, **kwargs: Any) -> tf.Tensor:
    if not tf.as_dtype(x.dtype).is_integer:
        return stock(x, *args, **kwargs)
    deviations = x - legacy_backend.mean(x, *args[:1], **kwargs | {"keepdims": True})
    return legacy_backend.mean(tf.square(deviations), *args, **kwargs)


def _resize_from_corner(
    stock: Stock,
    x: tf.Tensor,
    height_factor: int,
    width_factor: int,
    data_format: str,
    interpolation: str = "nearest",
) -> tf.Tensor:
    if interpolation == "bilinear":
        return bilinear_from_corner(x, (height_factor, width_factor), data_format)
    return stock(x, height_factor, width_factor, data_format, interpolation)


def _trimmed(stock: Stock, *args: Any, **kwargs: Any) -> tuple[list[tf.Tensor], tf.Tensor]:
    paths, scores = stock(*args, **kwargs)
    widths = (tf.reduce_max(tf.math.count_nonzero(path + 1, axis=1)) for path in paths)
    return [path[:, :width] for path, width in zip(paths, widths, strict=True)], scores


def _trimmed_with_repeats(stock: Stock, *args: Any, **kwargs: Any) -> Any:
    search = functools.partial(tf.compat.v1.nn.ctc_beam_search_decoder, merge_repeated=False)
    with Patches() as patches:
        patches.replace(tf.compat.v1.nn, ctc_beam_search_decoder=search)
        return _trimmed(stock, *args, **kwargs)


def _of_kept_logits(
    stock: Stock, target: tf.Tensor, output: tf.Tensor, from_logits: bool = False
) -> tf.Tensor:
    logits = getattr(output, "_keras_logits", None)
    return stock(target, output, from_logits) if logits is None else stock(target, logits, True)


def _no_slope_for_targets(
    stock: Stock, target: tf.Tensor, output: tf.Tensor, from_logits: bool = False, axis: int = -1
) -> tf.Tensor:
    return stock(tf.stop_gradient(target) if from_logits else target, output, from_logits, axis)
