"""TensorFlow 1's names, which programs on Keras 2.2 and on tf.keras 1.15 use beside Keras's."""

from optcatalog.api.rows import Moved, NotCovered
from optcatalog.eras import EVERY_ERA, KERAS22, STANDALONE, TF210

# These do the same in eager execution. TensorFlow 2 has them in `tf.compat.v1`.
_FUNCTIONS = (
    "ConfigProto Dimension GPUOptions Print RunMetadata RunOptions Summary accumulate_n app "
    "arg_max arg_min batch_gather batch_to_space_nd bincount ceil check_numerics cholesky "
    "confusion_matrix count_nonzero cross cumprod decode_csv decode_raw depth_to_space diag "
    "diag_part digamma div div_no_nan erf expm1 extract_image_patches fft fft2d flags floor_div "
    "floordiv floormod gfile ifft ifft2d imag invert_permutation is_finite is_inf is_nan lgamma "
    "lin_space log log1p log_sigmoid logging logical_xor matrix_band_part matrix_determinant "
    "matrix_diag matrix_diag_part matrix_inverse matrix_set_diag matrix_solve matrix_transpose mod "
    "multinomial parse_example parse_single_example py_func python_io random_crop random_gamma "
    "random_normal random_shuffle random_uniform read_file real reciprocal reverse_v2 rsqrt "
    "segment_max segment_mean segment_sum self_adjoint_eig set_random_seed space_to_depth "
    "sparse_tensor_dense_matmul sparse_tensor_to_dense sparse_to_dense spectral "
    "squared_difference string_split string_to_number svd to_double to_float to_int32 to_int64 "
    "trace truncated_normal truncated_normal_initializer unsorted_segment_max unsorted_segment_sum "
    "FixedLenFeature VarLenFeature glorot_normal_initializer glorot_uniform_initializer "
    "orthogonal_initializer variance_scaling_initializer "
    "image.resize_area image.resize_bicubic image.resize_bilinear image.resize_images "
    "image.resize_image_with_crop_or_pad image.resize_nearest_neighbor "
    "nn.softmax_cross_entropy_with_logits_v2 random.set_random_seed"
)
# These are for a graph. Around plain Keras calls, the `sessions` behaviour stands in for one.
_GRAPH = (
    "InteractiveSession Session assign assign_add assign_sub disable_eager_execution "
    "enable_eager_execution get_default_graph get_default_session global_variables_initializer "
    "local_variables_initializer reset_default_graph tables_initializer variable_scope"
)
_NOT_COVERED = {
    "contrib": "TensorFlow 2 removed it. Most of it went to `keras.layers` and `tf.nn`.",
    "estimator": "Estimators are gone. Train a Keras model with `fit`.",
    "layers": "Use `keras.layers`.",
}

ROWS = (
    *(
        Moved(f"tensorflow.{name}", f"tensorflow.compat.v1.{name}", eras=(*STANDALONE, TF210))
        for name in _FUNCTIONS.split()
    ),
    *(
        Moved(f"tensorflow.{name}", f"tensorflow.compat.v1.{name}", eras=STANDALONE)
        for name in _GRAPH.split()
    ),
    # In TensorFlow 2 these are Keras's, with other arguments and results.
    *(
        Moved(f"tensorflow.{name}", f"tensorflow.compat.v1.{name}", eras=(KERAS22,))
        for name in ("initializers", "losses", "metrics")
    ),
    # Programs for TensorFlow 2 test for `tf.contrib`, to tell it from TensorFlow 1.
    *(
        NotCovered(
            f"tensorflow.{name}", way_out, eras=STANDALONE if name == "contrib" else EVERY_ERA
        )
        for name, way_out in _NOT_COVERED.items()
    ),
)
