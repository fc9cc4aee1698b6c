"""A model as Keras 2 exported it: with the same names for its inputs and outputs.

Clients address those by name, and converters to other formats order them by name.
"""

from collections import Counter
from typing import Any
from weakref import WeakKeyDictionary

import keras
import tensorflow as tf

from optcatalog.operators import OPERATORS
from optcompat._by_identity import distinct
from optcompat._keras import naming

CALL_WITH_LOSSES = "_call_with_losses"
"""The function of an exported model that gives its outputs, and all that it adds to the loss."""
_FIRST_INPUTS: WeakKeyDictionary[keras.Model, Any] = WeakKeyDictionary()
"""For a model without an `Input`: the `tf.TypeSpec`s of its first call."""

_OPERATOR_NAMES = {naming.to_snake_case(cls): function for cls, function in OPERATORS.values()}
_Trackable = tf.__internal__.tracking.AutoTrackable
_Function = tf.types.experimental.PolymorphicFunction


def _network(model: keras.Model) -> keras.Function | None:
    inner = model._functional if isinstance(model, keras.Sequential) else model
    return inner if isinstance(inner, keras.Function) else None


def _by_position(structure: object, prefix: str) -> list[str]:
    """`[x, y]` gives `output_1` and `output_2`, and `{"a": [x, y]}` gives `a_1` and `a_2`."""
    names = []
    for path, _ in keras.tree.flatten_with_path(structure):
        steps = [str(step + 1 if isinstance(step, int) else step) for step in path or (0,)]
        names.append("_".join(steps if path and isinstance(path[0], str) else [prefix, *steps]))
    return names


def _layer_name(tensor: keras.KerasTensor) -> str:
    operation = tensor._keras_history.operation
    if isinstance(operation, keras.Layer):
        return str(operation.name).removesuffix("_with_losses")
    stem = operation.name.rstrip("0123456789").removesuffix("_")
    return str(_OPERATOR_NAMES.get(stem, stem) + operation.name.removeprefix(stem))


def output_names(model: keras.Model, outputs: object) -> list[str]:
    """One for each tensor in `outputs`. The second output of one layer is `name_1`."""
    if (network := _network(model)) is None:
        return _by_position(outputs, "output")
    names: list[str] = []
    repeats: Counter[str] = Counter()
    for stem in map(_layer_name, network.outputs):
        name = stem
        while name in names:
            repeats[stem] += 1
            name = f"{stem}_{repeats[stem]}"
        names.append(name)
    return names


def remember_inputs(model: keras.Model, inputs: Any) -> None:
    """Only the first inputs count. They can be tensors, symbolic tensors or specs."""
    if model not in _FIRST_INPUTS and all(hasattr(x, "dtype") for x in tf.nest.flatten(inputs)):
        _FIRST_INPUTS[model] = tf.nest.map_structure(lambda x: _spec(x, x.shape, None), inputs)


def _spec(like: Any, shape: Any, name: str | None) -> tf.TypeSpec:
    if getattr(like, "sparse", False) or isinstance(like, tf.SparseTensor | tf.SparseTensorSpec):
        return tf.SparseTensorSpec(shape, like.dtype)
    if getattr(like, "ragged", False) or isinstance(like, tf.RaggedTensor | tf.RaggedTensorSpec):
        return tf.RaggedTensorSpec(shape, like.dtype)
    return tf.TensorSpec(shape, like.dtype, name)


def input_specs(model: keras.Model) -> Any:
    """The structure of the model's inputs, as named specs. Only an `Input` fixes the batch size."""
    network = _network(model)
    if network is not None and model not in _FIRST_INPUTS:
        structure = network._inputs_struct
        if isinstance(structure, list | tuple) and len(structure) == 1:
            (structure,) = structure
    elif isinstance(model, keras.Sequential) and isinstance(
        model.layers[0], keras.layers.Embedding
    ):
        structure = tf.TensorSpec((None, None))  # Keras 2's Embedding implied this input.
    else:
        structure = _FIRST_INPUTS[model] if model in _FIRST_INPUTS else _built_for(model)
        if not any(getattr(layer, "stateful", False) for layer in model._flatten_layers()):
            structure = tf.nest.map_structure(_with_any_batch, structure)
    flat = tf.nest.flatten(structure)
    names = map(_layer_name, network.inputs) if network else _by_position(structure, "input")
    specs = [_spec(x, x.shape, name) for x, name in zip(flat, names, strict=True)]
    return tf.nest.pack_sequence_as(structure, specs)


def _with_any_batch(spec: tf.TypeSpec) -> tf.TypeSpec:
    return _spec(spec, [None, *spec.shape[1:]], None) if spec.shape.rank else spec


def _built_for(model: keras.Model) -> Any:
    """Keras 3 remembers the shapes of the first call, but not its types."""
    if not model._build_shapes_dict:
        raise ValueError(f"`{model.name}` has never been called, so its inputs are unknown.")
    shapes = next(iter(model._build_shapes_dict.values()))
    return keras.tree.map_shape_structure(lambda s: tf.TensorSpec(s, model.input_dtype), shapes)


def signature(model: keras.Model) -> Any:
    """The concrete function behind `serving_default`."""

    @tf.function
    def serving_default(inputs: Any) -> dict[str, tf.Tensor]:
        outputs = model(inputs, training=False)
        return dict(zip(output_names(model, outputs), tf.nest.flatten(outputs), strict=True))

    return serving_default.get_concrete_function(input_specs(model))


def call_with_losses(model: keras.Model) -> Any:
    """A function of the inputs and `training`, traced for both values of that."""

    @tf.function
    def call(inputs: Any, training: bool) -> tuple[Any, list[tf.Tensor]]:
        outputs = model(inputs, training=training)
        return outputs, [tf.convert_to_tensor(loss) for loss in model.losses]

    for training in (False, True):
        call.get_concrete_function(input_specs(model), training)
    return call


def servable(model: keras.Model, *, with_signature: bool = True) -> Any:
    """What `tf.saved_model.save` is given in place of the model.

    Loaded again, it can be called, and has `variables`, `trainable_variables`,
    `regularization_losses` and the model's own `tf.function`s, as TensorFlow Hub expects.
    """
    root, traced, specs = _Trackable(), call_with_losses(model), input_specs(model)
    setattr(root, CALL_WITH_LOSSES, traced)
    root.__call__ = tf.function(
        lambda inputs, training=False, mask=None: traced(inputs, training)[0]
    )
    root.serve = tf.function(lambda inputs: traced(inputs, False)[0], input_signature=[specs])
    functions = [root.__call__.get_concrete_function(specs, flag) for flag in (False, True)]
    if with_signature:
        root._default_save_signature = signature(model)
    root.variables = [weight.value for weight in model.weights]
    root.trainable_variables = [weight.value for weight in model.trainable_weights]
    root.regularization_losses = [_penalty(w) for w in model.trainable_weights if w.regularizer]
    root._used = _used(model, functions)
    for name, value in _own_members(model).items():
        setattr(root, name, value)
    return root


def for_inference(model: keras.Model) -> Any:
    """As `servable`, with nothing but the signature, for a converter to another format."""
    root = _Trackable()
    root._default_save_signature = signature(model)
    root._used = _used(model, [root._default_save_signature])
    # If the TFLite converter fails on the SavedModel, it traces these as it would a Keras model.
    root.__call__ = root.call = tf.function(
        lambda inputs, training=False: model(inputs, training=False), [input_specs(model)]
    )
    root.output_names = output_names(model, root.call.get_concrete_function().structured_outputs)
    return root


def _used(model: keras.Model, functions: list[Any]) -> list[object]:
    """A variable or a lookup table that a function uses must be reachable from the saved root."""
    captured = [variable for function in functions for variable in function.variables]
    return distinct([*captured, *(x for one in model._flatten_layers() for x in _held(one))])


def _penalty(weight: keras.Variable) -> Any:
    return tf.function(lambda: weight.regularizer(tf.identity(weight.value)), input_signature=[])


def is_tensorflow_state(value: object) -> bool:
    """Whether it is an object of TensorFlow's that a model may compute with, such as a table."""
    kinds = tf.Variable, tf.saved_model.Asset, tf.saved_model.experimental.TrackableResource
    is_module = isinstance(value, _Trackable) and not isinstance(value, tf.train.Checkpoint)
    is_keras = isinstance(value, keras.Layer) or hasattr(value, "apply_gradients")
    return isinstance(value, kinds) or (is_module and not is_keras)


def _held(layer: keras.Layer) -> list[object]:
    own = [value for name, value in vars(layer).items() if not name.startswith("_self_")]
    items = (item for value in own for item in _items(value))
    return [*filter(is_tensorflow_state, items), *(weight.value for weight in layer.variables)]


def _items(value: object) -> list[object]:
    if isinstance(value, dict):
        return list(value.values())
    return list(value) if isinstance(value, list | tuple) else [value]


def _own_members(model: keras.Model) -> dict[str, object]:
    """The `tf.function`s and TensorFlow objects that the program has given the model."""
    steps = ("call", "train_function", "test_function", "predict_function", "train_step")
    methods = [
        n for cls in type(model).__mro__ for n, v in vars(cls).items() if isinstance(v, _Function)
    ]
    held = [n for n, v in vars(model).items() if isinstance(v, _Function) or is_tensorflow_state(v)]
    return {n: getattr(model, n) for n in (*methods, *held) if n not in steps and n[0] != "_"}
