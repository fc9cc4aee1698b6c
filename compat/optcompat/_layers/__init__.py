"""Keras 2's layers and losses, where stock Keras 3 computes something else.

Each difference is one function. The shims put it around the stock method for the whole process,
and a class here puts it there for one layer. Importing this registers the classes with Keras. Their
registered names and their configs are in users' `.keras` files, so both must go on loading.
"""

from optcompat._layers import (
    attention,
    batch_normalization,
    cudnn,
    fourier,
    function_call,
    images,
    keras1,
    local,
    losses,
    masking,
    numerics,
    penalties,
    recurrent,
    side_outputs,
    time_distributed,
    traced,
    transposed,
)

__all__ = [
    "attention",
    "batch_normalization",
    "cudnn",
    "fourier",
    "function_call",
    "images",
    "keras1",
    "local",
    "losses",
    "masking",
    "numerics",
    "penalties",
    "recurrent",
    "side_outputs",
    "time_distributed",
    "traced",
    "transposed",
]
