"""What a converted model needs at run time where stock Keras 3 computes something else.

Importing this registers the classes with Keras. Their registered names and their configs are in
users' `.keras` files, so neither may change.
"""

from optcompat._layers import (
    cudnn,
    fourier,
    function_call,
    local,
    losses,
    masking,
    numerics,
    side_outputs,
    tf_op,
)

__all__ = [
    "cudnn",
    "fourier",
    "function_call",
    "local",
    "losses",
    "masking",
    "numerics",
    "side_outputs",
    "tf_op",
]
