"""`keras.backend`. Keras 3 keeps most of it, but only in `tf.keras.backend`."""

from optcatalog.api.releases import interface
from optcatalog.api.rows import Arguments, Behaviour, Moved, NotCovered, Replaced, Signs
from optcatalog.eras import KERAS22, KERAS23, STANDALONE, TF_KERAS

_HELPERS = "optcompat.legacy.backend"

# `keras.ops` has these with the same order of arguments, the same values and the same dtype.
_AS_IN_OPS = (
    "abs all any cast cos equal exp greater greater_equal less less_equal log max "
    "maximum mean min minimum not_equal ones_like prod reshape round sigmoid sign sin softplus "
    "softsign square squeeze stack std sum tanh transpose var zeros_like"
)
_PLAIN = {name: f"keras.ops.{name}" for name in _AS_IN_OPS.split()}
_PLAIN |= {"permute_dimensions": "keras.ops.transpose", "pow": "keras.ops.power"}

_OURS = (
    "batch_get_value batch_set_value conv3d_transpose eval get_value identity image_dim_ordering "
    "is_keras_tensor is_tensor is_variable local_conv1d local_conv2d normalize_batch_in_training "
    "normalize_data_format print_tensor separable_conv1d set_image_dim_ordering set_value"
)
_BY_ERA = {
    "batch_dot": ("batch_dot_by_matmul", (KERAS22,)),
    **{
        f"{kind}_crossentropy": (f"{kind}_crossentropy", (KERAS23, *TF_KERAS))
        for kind in ("binary", "categorical", "sparse_categorical")
    },
}
_MOVED = {
    "control_dependencies": "tensorflow.control_dependencies",
    "get_variable_shape": "keras.backend.int_shape",
    "has_arg": "keras.utils.has_arg",
    "is_symbolic": "tensorflow.is_symbolic_tensor",
    "logsumexp": "keras.ops.logsumexp",
    "random_binomial": "keras.backend.random_bernoulli",
    "reset_uids": "keras.src.utils.naming.reset_uids",
    "size": "tensorflow.size",
    "slice": "tensorflow.slice",
    "transpose_shape": "keras.utils.transpose_shape",
}
_SEEDED = "Keras 3's random layers always have a generator; seed it with `set_random_seed`."

_KEPT = [
    path.rpartition(".")[2]
    for path in interface("keras3")
    if path.startswith("tensorflow.keras.backend.")
]


def _kept(name: str) -> Moved | Replaced:
    old, new = f"keras.backend.{name}", f"tensorflow.keras.backend.{name}"
    eras = tuple(era for era in STANDALONE + TF_KERAS if era not in _BY_ERA.get(name, ("", ()))[1])
    return Replaced(old, new, _PLAIN[name]) if name in _PLAIN else Moved(old, new, eras=eras)


ROWS = (
    *(_kept(name) for name in _KEPT if name not in _OURS.split()),
    *(Replaced(f"keras.backend.{name}", f"{_HELPERS}.{name}") for name in _OURS.split()),
    *(
        Replaced(f"keras.backend.{name}", f"{_HELPERS}.{helper}", eras=eras)
        for name, (helper, eras) in _BY_ERA.items()
    ),
    *(Moved(f"keras.backend.{old}", new) for old, new in _MOVED.items()),
    Moved("keras.backend.tf", "tensorflow"),
    Moved("keras.backend.control_flow_ops", "tensorflow.python.ops.control_flow_ops"),
    Replaced("keras.backend._get_available_gpus", f"{_HELPERS}.available_gpus"),
    *(
        Replaced(f"keras.backend.{name}", "optcompat.legacy.utils.unchanged", eras=STANDALONE)
        for name in ("eager", "symbolic")
    ),
    *(
        Replaced(f"keras.backend.experimental.{name}", f"{_HELPERS}.has_random_generator")
        for name in ("enable_tf_random_generator", "is_tf_random_generator_enabled")
    ),
    NotCovered("keras.backend.experimental.disable_tf_random_generator", _SEEDED),
    NotCovered("keras.backend.Function", "Call `keras.backend.function`."),
    NotCovered("keras.backend.v1_variable_initialization", "Variables initialize themselves."),
    Behaviour(
        "backend_results",
        "`K.cast_to_floatx` takes a weight, `K.switch` a condition for each row, and `K.cumprod` "
        "has no gradient at a zero. In early "
        "releases `K.ctc_decode` trims its result, and "
        "bilinear `K.resize_images` has no half-pixel offset.",
        signs=(
            Signs(
                attributes=("cast_to_floatx", "ctc_decode", "cumprod", "resize_images", "switch")
            ),
        ),
        tensorflow_only=True,
    ),
    Arguments("keras.backend.set_epsilon", renamed={"e": "value"}),
    Arguments("keras.backend.set_floatx", renamed={"floatx": "value"}),
    Arguments(
        "keras.backend.ctc_decode",
        refused={"merge_repeated": "Merge the repeated labels of the result."},
    ),
)
