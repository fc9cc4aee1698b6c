"""Op layers: TensorFlow functions that Keras 2 recorded in a Functional model."""

from collections.abc import Callable
from typing import Any

from optcompat._layers.tf_op import TensorFlowOp
from optmigrate._model_config.context import Context

CLASSES = {"TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer"}


def function_for(kind: str, config: dict[str, Any], context: Context) -> Callable[..., Any]:
    return lambda first, **kwargs: TensorFlowOp.apply(config["function"], [first], kwargs)
