"""Inputs that are no dense arrays."""

from optcatalog.api.rows import Behaviour, Signs
from optcatalog.eras import TF_KERAS

_INPUT = Signs(paths=("keras.Input", "keras.layers.Input", "keras.layers.InputLayer"))

ROWS = (
    Behaviour(
        "ragged_tensors",
        "Layers, losses and metrics take ragged tensors.",
        signs=(
            Signs(
                attributes=("RaggedTensor", "dense_to_ragged_batch", "ragged", "ragged_batch"),
                keywords=("ragged",),
            ),
            Signs(paths=("tensorflow.strings.split", "tensorflow.strings.unicode_split")),
        ),
        needs=("losses_and_metrics",),
        eras=TF_KERAS,
        tensorflow_only=True,
    ),
    Behaviour(
        "input_tensors",
        "`Input(tensor=...)` takes any tensor or variable. In a graph, such an input is not fed.",
        signs=(Signs(keywords=("input_tensor", "tensor"), together_with=(_INPUT,)),),
        needs=("fit_inputs", "symbolic_closures", "graph_tensors"),
        tensorflow_only=True,
    ),
)
