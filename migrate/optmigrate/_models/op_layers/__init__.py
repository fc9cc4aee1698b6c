"""Op layers: calls of TensorFlow functions that Keras 2 recorded in a Functional model.

Each becomes `keras.ops` where that computes the same, else a `TensorFlowOp` layer.
"""

from collections.abc import Callable
from typing import Any

from optmigrate._errors import ModelError
from optmigrate._models.context import BUILD_IT_YOURSELF
from optmigrate._models.op_layers.dispatch import call_function
from optmigrate._models.op_layers.raw import call_raw_op

CLASSES = {"TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer"}


def function_for(kind: str, config: dict[str, Any]) -> Callable[..., Any]:
    """A function of tensors that takes the arguments which the op layer took."""
    if kind == "TensorFlowOpLayer":
        return lambda inputs: call_raw_op(config, inputs)

    if config["function"] in ("einsum", "linalg.einsum"):
        raise ModelError(
            f"Keras 2 saved the op layer `{config['name']}` without its inputs, as it did every "
            "call of tf.einsum.",
            BUILD_IT_YOURSELF,
        )

    def call(first: Any, **kwargs: Any) -> Any:
        if "slice_spec" in kwargs:
            spec = kwargs["slice_spec"]
            parts = spec if isinstance(spec, list | tuple) else [spec]
            kwargs["slice_spec"] = tuple(map(_index, parts))
        return call_function(config["function"], [first], kwargs)

    return call


def _index(part: Any) -> Any:
    return slice(part["start"], part["stop"], part["step"]) if isinstance(part, dict) else part
