"""What the built-in layers and losses of tf.keras made of ragged tensors.

Keras 3 only lets them through an Embedding and the lookups. Each rule here turns the ragged tensor
into dense ones, has the layer's own `call` work on those, and gives the result its rows back.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import keras
import tensorflow as tf
from keras import layers, tree

from optcompat._keras import compute_output_spec
from optcompat._keras3_code import is_keras3_module

Ragged: Any = tf.RaggedTensor
Call = Callable[..., Any]
Rule = Callable[..., Any]
"""Takes the layer, its `call`, and the arguments of that."""


def has_ragged(value: Any) -> bool:
    """Whether a real or a symbolic ragged tensor is among these arguments."""
    if isinstance(value, list | tuple):
        return any(map(has_ragged, value))
    if isinstance(value, dict):
        return any(map(has_ragged, value.values()))
    return isinstance(value, Ragged) or (isinstance(value, keras.KerasTensor) and value.ragged)


def _padded(x: Any) -> Any:
    return x.to_tensor() if isinstance(x, Ragged) else x


def _rows_like(x: Any, padded: Any) -> Any:
    return Ragged.from_tensor(padded, x.nested_row_lengths()) if isinstance(x, Ragged) else padded


def _each_element(layer: Any, call: Call, x: Ragged, **kwargs: Any) -> Ragged:
    return x.with_flat_values(call(x.flat_values, **kwargs))


def _activation(layer: Any, call: Call, x: Ragged, **kwargs: Any) -> Ragged:
    function = getattr(layer, "activation", keras.activations.softmax)
    if not is_keras3_module(function.__module__):
        return function(x)
    axis = getattr(layer, "axis", -1)
    if function.__name__ == "softmax" and (axis != -1 or x.flat_values.shape.rank == 1):
        return tf.nn.softmax(x, axis)
    return _each_element(layer, call, x, **kwargs)


def _with_padding(layer: Any, call: Call, *args: Any, **kwargs: Any) -> Any:
    """The padding counts: tf.keras let attention see it too."""
    first = args[0] if args else kwargs["query"]
    args, kwargs = tree.map_structure(_padded, (args, kwargs))
    outputs = call(*args, **kwargs)
    if isinstance(outputs, tuple):
        return _rows_like(first, outputs[0]), *outputs[1:]
    return _rows_like(first, outputs)


def _recurrent(layer: Any, call: Call, sequences: Any, *args: Any, **kwargs: Any) -> Any:
    first = tree.flatten(sequences)[0]
    lengths, padded = first.row_lengths(), tree.map_structure(_padded, sequences)
    steps = tf.shape(tree.flatten(padded)[0])[1]
    outputs = call(padded, *args, **kwargs | {"mask": tf.sequence_mask(lengths, steps)})
    if not layer.return_sequences:
        return outputs

    def cut(output: Any) -> Ragged:
        if getattr(layer, "go_backwards", False):  # Each row's steps are the output's last.
            return tf.reverse(Ragged.from_tensor(tf.reverse(output, [1]), lengths), [1])
        return Ragged.from_tensor(output, lengths)

    if not isinstance(outputs, list | tuple):
        return cut(outputs)
    count = 2 if getattr(layer, "merge_mode", "") is None else 1
    return type(outputs)([*map(cut, outputs[:count]), *outputs[count:]])


def _each_step(layer: Any, call: Call, x: Ragged, training: Any = None, **_: Any) -> Ragged:
    options = {"training": training} if layer.layer._call_has_training_arg else {}
    return x.with_values(layer.layer(x.values, **options))


def _each_image(layer: Any, call: Call, x: Ragged, **kwargs: Any) -> Any:
    spec = tf.TensorSpec((layer.height, layer.width, x.shape[-1]), layer.compute_dtype)
    if x.shape.rank == 3:
        return call(_padded(x), **kwargs)
    return tf.map_fn(lambda image: call(_padded(image), **kwargs), x, fn_output_signature=spec)


def _pooled(reduce: Call) -> Rule:
    return lambda layer, call, x, **_: reduce(x, axis=1, keepdims=layer.keepdims)


_RULES: Mapping[tuple[type, ...], Rule] = {
    (layers.Dropout, layers.ELU, layers.LeakyReLU, layers.ReLU, layers.Rescaling): _each_element,
    (layers.Activation, layers.Softmax): _activation,
    (layers.Dense, layers.LayerNormalization, layers.MultiHeadAttention): _with_padding,
    (layers.RNN, layers.Bidirectional): _recurrent,
    (layers.TimeDistributed,): _each_step,
    (layers.Resizing,): _each_image,
    (layers.GlobalAveragePooling1D,): _pooled(tf.reduce_mean),
    (layers.GlobalMaxPooling1D,): _pooled(tf.reduce_max),
    (layers.Concatenate,): lambda layer, call, inputs: tf.concat(inputs, layer.axis),
    (layers.Add,): lambda layer, call, inputs: sum(inputs[1:], inputs[0]),
    (layers.Average,): lambda layer, call, inputs: sum(inputs[1:], inputs[0]) / len(inputs),
    (layers.Subtract,): lambda layer, call, inputs: inputs[0] - inputs[1],
    (layers.Multiply,): lambda layer, call, inputs: functools.reduce(tf.multiply, inputs),
    (layers.Maximum,): lambda layer, call, inputs: functools.reduce(tf.maximum, inputs),
    (layers.Minimum,): lambda layer, call, inputs: functools.reduce(tf.minimum, inputs),
}


def rule_for(layer: Any) -> Rule | None:
    """None for a layer whose own `call` gets the ragged tensor."""
    if not is_keras3_module(type(layer).call.__module__):
        return None
    return next((rule for kinds, rule in _RULES.items() if isinstance(layer, kinds)), None)


def output_spec(call: Call, /, *args: Any, **kwargs: Any) -> Any:
    """The symbolic outputs of a call, traced on ragged placeholders where Keras has dense ones."""
    given = tree.flatten((args, kwargs))
    are_ragged: list[bool] = []

    def traced(*dense: Any) -> Any:
        real = [_placeholder(x) if has_ragged(x) else y for x, y in zip(given, dense, strict=True)]
        real_args, real_kwargs = tree.pack_sequence_as((args, kwargs), real)
        outputs = call(*real_args, **real_kwargs)
        are_ragged.extend(isinstance(output, Ragged) for output in tree.flatten(outputs))
        return outputs

    specs = compute_output_spec(traced, *given)
    flat = [
        keras.KerasTensor(tuple(x.shape), x.dtype, ragged=True) if is_ragged else x
        for x, is_ragged in zip(tree.flatten(specs), are_ragged, strict=True)
    ]
    return tree.pack_sequence_as(specs, flat)


def _placeholder(x: keras.KerasTensor) -> Ragged:
    """It is ragged up to its last axis of unknown size."""
    rank = max([1, *(axis for axis, size in enumerate(x.shape) if size is None)])
    return tf.nest.map_structure(
        lambda part: tf.compat.v1.placeholder(part.dtype, part.shape),
        tf.RaggedTensorSpec(tuple(x.shape), str(x.dtype), rank),
        expand_composites=True,
    )


def losses(loss: Call, y_true: Any, y_pred: Any) -> Any:
    """What a loss that reduces the last axis gives for each row, whatever the row's length."""
    if not isinstance(y_true, Ragged) or not isinstance(y_pred, Ragged):
        return loss(_padded(y_true), _padded(y_pred))
    if y_pred.shape.rank == y_true.shape.rank + 1 and y_pred.shape[-1] == 1:
        y_pred = tf.squeeze(y_pred, [-1])
    if y_pred.shape.rank > 2:
        return y_pred.with_values(losses(loss, y_true.values, y_pred.values))
    spec = tf.TensorSpec((), y_pred.dtype)
    return tf.map_fn(lambda pair: loss(*pair), (y_true, y_pred), fn_output_signature=spec)


def flat(values: Any, weights: Any) -> tuple[Any, Any]:
    """The values of all rows in one dense tensor, and a weight for each."""
    if not isinstance(values, Ragged):
        return values, weights
    if isinstance(weights, Ragged):
        weights = weights.flat_values
    elif weights is not None and tf.convert_to_tensor(weights).shape.rank:
        weights = tf.reshape(weights, [-1])
        for rows in values.nested_value_rowids():
            weights = tf.gather(weights, rows)
    return values.flat_values, weights
