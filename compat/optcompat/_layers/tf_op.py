"""The functions of TensorFlow that a saved model may call."""

import re

from optcatalog.graph_ops import computes

# The name comes from a file, so only functions that do nothing but compute are within reach.
# `random.set_seed` changes global state, and `fixed_unigram_candidate_sampler` opens a file.
_ALLOWED = re.compile(
    r"""(compat\.v1\.)?(
        (math|linalg|nn|image|signal|bitwise|random)\.(?!set_(?!diag)|fixed_unigram)[a-z]\w*
      | __operators__\.(add|eq|ne|getitem)
      | argsort|batch_to_space|bitcast|boolean_mask|broadcast_to|cast|clip_by_norm|clip_by_value
      | concat|convert_to_tensor|einsum|ensure_shape|expand_dims|eye|fill|gather|gather_nd|identity
      | linspace|meshgrid|norm|one_hot|ones|ones_like|pad|range|rank|realdiv|repeat|reshape|reverse
      | reverse_sequence|roll|scatter_nd|searchsorted|sequence_mask|shape|size|slice|sort
      | space_to_batch|space_to_batch_nd|split|squeeze|stack|stop_gradient|strided_slice
      | tensor_scatter_nd_(add|max|min|sub|update)|tensordot|tile|transpose|unstack|where|zeros
      | zeros_like|depth_to_space|space_to_depth|dtypes\.(cast|complex|saturate_cast)
      | approx_top_k|arg_(max|min)|batch_gather|batch_to_space_nd|broadcast_(dynamic|static)_shape
      | clip_by_(average|global)_norm|div|dynamic_(partition|stitch)|extract_volume_patches
      | floor_div|histogram_fixed_width(_bins)?|identity_n|i?r?fftnd|parallel_stack|setdiff1d
      | shape_n|sparse_to_dense|substr|to_(bfloat16|complex64|complex128|double|float|int32|int64)
      | truncate(div|mod)|unique(_with_counts)?|unravel_index|debugging\.check_numerics
      | (losses|math\.special|quantization|strings)\.[a-z]\w*
    )""",
    re.VERBOSE,
)


def is_allowed(function: str) -> bool:
    module, _, op = function.removeprefix("compat.v1.").partition(".")
    return computes(op) if module == "raw_ops" else _ALLOWED.fullmatch(function) is not None
