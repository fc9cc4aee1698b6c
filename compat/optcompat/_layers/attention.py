"""Attention and softmax on masked values.

Keras 2 lowered their scores by a large number, so a row that is masked throughout still attends,
evenly. Keras 3 gives such a row zeros.
"""

from typing import Any

import keras
from keras import ops

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._keras import set_keras_mask
from optcompat._layers.changes import changes, one_layer_class
from optcompat._rule import Tensor


def _lowered(scores: Tensor, mask: Tensor) -> Tensor:
    dtype = keras.backend.standardize_dtype(scores.dtype)
    return scores - (1 - ops.cast(mask, dtype)) * (65504.0 if dtype == "float16" else 1e9)


@changes("masks", "Softmax", "call")
def _softmax(
    era: Era, stock: Stock, layer: keras.Layer, inputs: Tensor, mask: Tensor | None = None
) -> Tensor:
    if mask is not None and not era.has(Trait.SOFTMAX_IGNORES_MASK):
        inputs = _lowered(inputs, mask)
    return stock(layer, inputs)


@changes("masks", "Attention AdditiveAttention", "_apply_scores")
def _apply_scores(
    era: Era,
    stock: Stock,
    layer: keras.Layer,
    scores: Tensor,
    value: Tensor,
    scores_mask: Tensor | None = None,
    training: bool = False,
) -> Any:
    if scores_mask is not None:
        is_by_key = len(scores_mask.shape) == 2
        scores = _lowered(scores, ops.expand_dims(scores_mask, -2) if is_by_key else scores_mask)
    return stock(layer, scores, value, None, training)


@changes("masks", "MultiHeadAttention", "_compute_attention_mask")
def _mask_as_given(era: Era, stock: Stock, layer: keras.Layer, *args: Any, **kwargs: Any) -> Any:
    """On its own, `attention_mask` was not made boolean, so its values scaled the lowering."""
    given = kwargs.get("attention_mask")
    if given is not None and stock(layer, *args, **kwargs | {"attention_mask": None}) is None:
        return given
    return stock(layer, *args, **kwargs)


@changes("masks", "MultiHeadAttention", "_masked_softmax")
def _masked_softmax(
    era: Era, stock: Stock, layer: keras.Layer, scores: Tensor, mask: Tensor | None = None
) -> Tensor:
    while mask is not None and len(mask.shape) < len(scores.shape):
        mask = ops.expand_dims(mask, -2 * len(layer._attention_axes) - 1)  # For the heads.
    if mask is None:
        return stock(layer, scores)
    weights = stock(layer, _lowered(scores, mask))
    set_keras_mask(weights, mask)  # Keras 2's inner `Softmax` passed it on.
    return weights


@changes("masks", "MultiHeadAttention", "_compute_attention")
def _unfused_with_a_mask(
    era: Era,
    stock: Stock,
    layer: keras.Layer,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None = None,
    training: bool | None = None,
    return_attention_scores: bool = False,
    **options: Any,
) -> Any:
    """When it is asked for the scores, Keras 3 takes the path through `_masked_softmax`."""
    with_scores = return_attention_scores or attention_mask is not None
    return stock(layer, query, key, value, attention_mask, training, with_scores, **options)


@changes("activity_penalties", "MultiHeadAttention", "_get_common_kwargs_for_sublayer")
def _no_penalty_on_projections(era: Era, stock: Stock, layer: keras.Layer) -> dict[str, Any]:
    return {**stock(layer), "activity_regularizer": None}


@changes("activity_penalties", "MultiHeadAttention", "__init__")
def _penalty_on_the_output(
    era: Era, stock: Stock, layer: keras.Layer, /, *args: Any, **kwargs: Any
) -> None:
    stock(layer, *args, **kwargs)
    layer.activity_regularizer = layer._activity_regularizer


AdditiveAttention, Attention, MultiHeadAttention, Softmax = map(
    one_layer_class, ("AdditiveAttention", "Attention", "MultiHeadAttention", "Softmax")
)
