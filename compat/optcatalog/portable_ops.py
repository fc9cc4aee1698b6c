"""TensorFlow's functions that `keras.ops` has, with the same positional arguments and results."""

from typing import NamedTuple


class Op(NamedTuple):
    name: str
    """Its name in `keras.ops`."""
    positional: int
    """How many positional arguments mean the same in both."""
    keywords: dict[str, str]
    """Those that it takes, by TensorFlow's names."""


def _ops(names: str, positional: int, kept: str = "", **renamed: str) -> dict[str, Op]:
    """`names` lists `old` or `old:new`."""
    keywords = {**{name: name for name in kept.split()}, **renamed}
    pairs = (name.partition(":") for name in names.split())
    return {old: Op(new or old, positional, keywords) for old, _, new in pairs}


OPS = {
    **_ops(
        "abs ceil cos elu erf exp floor identity:copy is_nan:isnan log log1p logical_not negative "
        "reciprocal relu relu6 round rsqrt selu shape sigmoid sign silu sin softplus sqrt square "
        "stop_gradient swish:silu tanh",
        1,
    ),
    **_ops(
        "add broadcast_to divide equal greater greater_equal less less_equal logical_and "
        "logical_or matmul maximum minimum multiply not_equal pow:power subtract tile",
        2,
    ),
    **_ops(
        "reduce_all:all reduce_any:any reduce_logsumexp:logsumexp reduce_max:max reduce_mean:mean "
        "reduce_min:min reduce_prod:prod reduce_std:std reduce_sum:sum reduce_variance:var",
        3,
        "axis keepdims",
    ),
    **_ops("concat:concatenate expand_dims log_softmax softmax squeeze stack", 2, "axis"),
    **_ops("cast convert_to_tensor ones ones_like zeros zeros_like", 2, "dtype"),
    **_ops("clip_by_value:clip", 3, clip_value_min="x_min", clip_value_max="x_max"),
    **_ops("einsum", 9),
    **_ops("range:arange", 3, "dtype"),
    **_ops("reshape", 2, shape="newshape"),
    **_ops("transpose", 2, perm="axes"),
    **_ops("where", 3),
}
"""By the last name, in `tf`, `tf.math`, `tf.nn` or `tf.linalg`."""
BACKEND_OPS = {
    **_ops("elu exp flatten:ravel log relu shape sigmoid sign softplus softsign sqrt tanh", 1),
    **_ops("dot permute_dimensions:transpose pow:power reshape tile", 2),
    **_ops("concatenate expand_dims l2_normalize:normalize softmax squeeze stack", 2, "axis"),
    **_ops("cast ones_like zeros_like", 2, "dtype"),
    **_ops("clip", 3),
}
"""The same for `keras.backend`. Some differ at the edges, so only a comparison shows they fit."""
LAST_AXIS_BY_DEFAULT = ("concatenate", "expand_dims")
MODULES = ("tensorflow", "tensorflow.math", "tensorflow.nn", "tensorflow.linalg")
DTYPES = ("bool", "float16", "float32", "float64", "int32", "int64", "uint8")
