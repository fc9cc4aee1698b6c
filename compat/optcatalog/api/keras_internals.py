"""The unexported names of Keras 2's source that work under the shims.

They moved from module to module, so they are listed by name alone. Every other name in
`releases/modules` can be imported, and raises an error when it is used.
"""

_OURS = """
    BaseRandomLayer _BACKEND _constant_to_tensor _current_graph _to_tensor call_context
    compute_weighted_loss constant_value convert_data_format convert_shapes deconv_output_length
    _compute_fans get_load_options get_test_data in_load_context
    expand_1d get_graph get_shapes is_symbolic_tensor is_tensor_or_variable keras_export
    make_batches make_variable maybe_init_scope register_symbolic_tensor_type shape_type_conversion
    smart_cond squeeze_or_expand_dimensions sync_to_numpy_or_python_type track_variable
    unique_object_name validate_kwargs
"""
_HELPERS = "optcompat._shims.internals"
_WITHOUT_EFFECT = "allow_initializer_layout filter_traceback inject_mesh keras_modules_injection"

WORKING = {
    **{name: f"{_HELPERS}.{name}" for name in _OURS.split()},
    **dict.fromkeys(_WITHOUT_EFFECT.split(), "optcompat.legacy.utils.unchanged"),
    "tf_export": f"{_HELPERS}.keras_export",
    "to_numpy_or_python_type": f"{_HELPERS}.sync_to_numpy_or_python_type",
    "Conv": "keras.src.layers.convolutional.base_conv.BaseConv",
    "_Conv": "keras.src.layers.convolutional.base_conv.BaseConv",
    "DepthwiseConv": "keras.src.layers.convolutional.base_depthwise_conv.BaseDepthwiseConv",
    "SeparableConv": "keras.src.layers.convolutional.base_separable_conv.BaseSeparableConv",
    "_SeparableConv": "keras.src.layers.convolutional.base_separable_conv.BaseSeparableConv",
    "BatchNormalizationBase": "keras.layers.BatchNormalization",
    "_Merge": "keras.src.layers.merging.base_merge.Merge",
    "IndexLookup": "keras.src.layers.preprocessing.index_lookup.IndexLookup",
    **{
        name: f"keras.src.metrics.metrics_utils.{name}"
        for name in ("AUCCurve", "AUCSummationMethod", "ConfusionMatrix", "NEG_INF")
    },
    "KerasHistory": "keras.src.ops.node.KerasHistory",
    "Node": "keras.src.ops.node.Node",
    "TFOpLambda": "optcompat._layers.function_call.FunctionCall",
    "LossFunctionWrapper": "keras.src.losses.losses.LossFunctionWrapper",
    "default": "keras.src.utils.python_utils.default",
    "is_default": "keras.src.utils.python_utils.is_default",
    "to_snake_case": "keras.src.utils.naming.to_snake_case",
    "print_msg": "keras.src.utils.io_utils.print_msg",
    "path_to_string": "keras.src.utils.file_utils.path_to_string",
    "getfullargspec": "inspect.getfullargspec",
}

CONSTANTS = {
    name: name.lower()
    for name in """CHARACTER COUNT INT LOWER LOWER_AND_STRIP_PUNCTUATION MULTI_HOT ONE_HOT
    STRIP_PUNCTUATION TF_IDF WHITESPACE HORIZONTAL VERTICAL HORIZONTAL_AND_VERTICAL""".split()
}
"""Names for the strings that layers take as options."""

WAY_OUT = (
    "It was a private part of Keras 2's source. Use a public name in its place, or copy it into "
    "the code that needs it."
)
