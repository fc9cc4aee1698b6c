"""A function of TensorFlow or of the backend that was applied to symbolic tensors, as a layer."""

import functools
import json
from collections.abc import Callable
from typing import Any

import keras

from optcompat._keras import compute_output_spec, naming
from optcompat._keras.nodes import node_of
from optcompat._layers import tf_op
from optcompat._registry import register

# The name comes from a file, so only backend functions that do nothing but compute are in reach.
_BACKEND_FUNCTIONS = frozenset(
    """abs all any argmax argmin batch_dot batch_flatten batch_normalization bias_add
    binary_crossentropy cast categorical_crossentropy clip concatenate conv1d conv2d conv3d cos
    ctc_batch_cost cumprod cumsum dot dropout elu equal exp expand_dims flatten gather greater
    greater_equal hard_sigmoid l2_normalize less less_equal log max maximum mean min minimum
    not_equal one_hot ones_like permute_dimensions pool2d pool3d pow prod random_normal
    random_uniform relu repeat repeat_elements reshape resize_images reverse round shape sigmoid
    sign sin softmax softplus softsign sparse_categorical_crossentropy spatial_2d_padding sqrt
    square squeeze stack std stop_gradient sum switch tanh temporal_padding tile transpose
    truncated_normal var zeros_like""".split()  # noqa: SIM905
)


def _is_allowed(name: str) -> bool:
    package, _, path = name.partition(".")
    if package == "K":
        return path in _BACKEND_FUNCTIONS
    return tf_op.is_allowed(path) if package == "tf" else package == "loss"


def _resolve(name: str) -> Callable[..., Any]:
    import tensorflow as tf

    from optcompat._keras import legacy_backend as backend

    if not _is_allowed(name):
        raise ValueError(f"{name} is not among the functions that a saved model may call.")
    package, *path = name.split(".")
    if package == "loss":  # The first argument is the loss itself.
        return _call_loss
    return functools.reduce(getattr, path, tf if package == "tf" else backend)


def _call_loss(loss: Any, *args: Any, **kwargs: Any) -> Any:
    if not isinstance(loss, keras.losses.Loss):
        raise ValueError(f"A saved model gives {loss!r} where a loss belongs.")
    return loss(*args, **kwargs)


class _Unwrapped:
    """Keeps a value from Keras's tracking, which would copy lists and adopt variables."""

    def __init__(self, value: Any) -> None:
        self.value = value


@register
class FunctionCall(keras.layers.Layer):
    """Calls the function `target`. In `arguments`, `{MARK: i}` stands for the i-th input."""

    MARK = "optcompat>input"

    def __init__(
        self,
        target: str,
        arguments: tuple[Any, dict[str, Any]],
        function: Callable[..., Any] | None = None,
        **kwargs: Any,
    ) -> None:
        kwargs.setdefault("name", naming.uniquify(target))
        super().__init__(**{**kwargs, "autocast": False})
        self.target = target
        self._arguments = _Unwrapped(arguments)
        self._function = function or _resolve(target)
        self._convert_input_args = False
        self.supports_masking = True  # Only so that Keras does not warn of the mask's end.
        self.built = True

    def call(self, inputs: list[Any]) -> Any:
        args, kwargs = self._filled(self._arguments.value, inputs)
        return self._function(*args, **kwargs)

    def _filled(self, value: Any, inputs: list[Any]) -> Any:
        if isinstance(value, dict):
            if self.MARK in value:
                return inputs[value[self.MARK]]
            return {key: self._filled(item, inputs) for key, item in value.items()}
        if isinstance(value, slice):
            return slice(*self._filled([value.start, value.stop, value.step], inputs))
        if isinstance(value, list | tuple):
            items = [self._filled(item, inputs) for item in value]
            return items if isinstance(value, list) else tuple(items)
        return value

    def compute_mask(self, inputs: Any, mask: Any = None) -> None:
        return None

    def compute_output_spec(self, inputs: list[Any]) -> Any:
        return compute_output_spec(lambda: self.call([_stand_in(x) for x in inputs]))

    def get_config(self) -> dict[str, Any]:
        leaves = keras.tree.flatten(self._arguments.value)
        if not _is_allowed(self.target) or any(hasattr(x, "assign") for x in leaves):
            raise ValueError(
                f"The model applies {self.target} to a symbolic tensor in a way that a file cannot "
                "hold. Move that call into a layer of your own, or save only the weights."
            )
        arguments = json.dumps(keras.saving.serialize_keras_object(self._arguments.value))
        return {**super().get_config(), "target": self.target, "arguments": arguments}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "FunctionCall":
        arguments = keras.saving.deserialize_keras_object(json.loads(config["arguments"]))
        return cls(**{**config, "arguments": arguments, "function": None})


def _stand_in(tensor: Any) -> Any:
    """A TensorFlow tensor for shape inference.

    Small integer tensors are computed again, so that TensorFlow knows as much of the result of
    `tf.reshape(x, tf.shape(y))` as it knows of the shape of `y`.
    """
    import tensorflow as tf

    node = node_of(tensor)
    if node and "int" in tensor.dtype and len(tensor.shape) <= 1 and None not in tensor.shape:
        operation = node.operation
        if isinstance(operation, FunctionCall) or not isinstance(operation, keras.Layer):
            args, kwargs = node.arguments.fill_in({id(x): _stand_in(x) for x in node.input_tensors})
            outputs = keras.tree.flatten(operation.call(*args, **kwargs))
            return outputs[tensor._keras_history.tensor_index]
    # Keras 3.10 marks the product of an array and a dense tensor as sparse.
    sparse = tensor.sparse and (node is None or isinstance(node.operation, keras.Layer))
    make = tf.compat.v1.sparse_placeholder if sparse else tf.compat.v1.placeholder
    return make(tensor.dtype, tuple(tensor.shape))


def _encode(value: Any, tensors: list[Any]) -> Any:
    if isinstance(value, keras.KerasTensor):
        tensors.append(value)
        return {"input": len(tensors) - 1}
    if isinstance(value, slice):
        return {"slice": _encode([value.start, value.stop, value.step], tensors)}
    if isinstance(value, tuple):
        return {"tuple": _encode(list(value), tensors)}
    if isinstance(value, list):
        return [_encode(item, tensors) for item in value]
    return {"ellipsis": None} if value is Ellipsis else value


def _decode(value: Any) -> Any:
    match value:
        case {"input": index}:
            return {FunctionCall.MARK: index}
        case {"slice": parts}:
            return slice(*_decode(parts))
        case {"tuple": items}:
            return tuple(_decode(items))
        case {"ellipsis": _}:
            return Ellipsis
        case list():
            return [_decode(item) for item in value]
    return value


@register
class TensorFlowOp(FunctionCall):
    """A call of `tf.<function>` in a converted model, which XLA may be unable to compile.

    `arguments` is plain JSON, with a marker in the place of each input.
    """

    def __init__(self, function: str, arguments: str, **kwargs: Any) -> None:
        import tensorflow as tf

        args, keywords = json.loads(arguments)
        keywords = {name: _decode(value) for name, value in keywords.items()}
        if isinstance(keywords.get("out_type"), str):  # Outside a graph, tf.size takes no name.
            keywords["out_type"] = tf.as_dtype(keywords["out_type"])
        kwargs.setdefault("name", naming.uniquify("tensor_flow_op"))
        super().__init__(f"tf.{function}", (_decode(args), keywords), **kwargs)
        self.function, self.arguments = function, arguments
        self.supports_jit = False

    @classmethod
    def for_call(
        cls, function: str, args: list[Any], kwargs: dict[str, Any]
    ) -> tuple["TensorFlowOp", list[keras.KerasTensor]]:
        """The layer for `tf.<function>(*args, **kwargs)`, and the tensors to call it on."""
        tensors: list[keras.KerasTensor] = []
        encoded = [_encode(args, tensors), {k: _encode(v, tensors) for k, v in kwargs.items()}]
        return cls(function, json.dumps(encoded)), tensors

    def call(self, inputs: list[Any]) -> Any:
        outputs = super().call(inputs)
        return list(outputs) if isinstance(outputs, tuple) else outputs

    def get_config(self) -> dict[str, Any]:
        own = {"function": self.function, "arguments": self.arguments}
        return {**keras.layers.Layer.get_config(self), **own}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "TensorFlowOp":
        return cls(**config)
