"""Every private name of Keras and TensorFlow that this project relies on.

Modules, classes and functions are imported from `optcompat._keras`, under their keys in `IMPORTED`.
Attributes are written where they are used, and listed in `ATTRIBUTES`. The shims check both before
they start, and a test fails for a private name that the source uses and this file lacks.
"""

from collections.abc import Mapping

from optcatalog.traits import Version

_K, _TF = "keras.src", "tensorflow.python"

IMPORTED: Mapping[str, str] = {
    "ALL_OBJECTS_DICT": f"{_K}.activations:ALL_OBJECTS_DICT",
    "BaseConv": f"{_K}.layers.convolutional.base_conv:BaseConv",
    "BaseDepthwiseConv": f"{_K}.layers.convolutional.base_depthwise_conv:BaseDepthwiseConv",
    "BaseSeparableConv": f"{_K}.layers.convolutional.base_separable_conv:BaseSeparableConv",
    "BaseOptimizer": f"{_K}.optimizers.base_optimizer:BaseOptimizer",
    "CONSTRAINTS_BY_NAME": f"{_K}.constraints:ALL_OBJECTS_DICT",
    "CallContext": f"{_K}.layers.layer:CallContext",
    "CallSpec": f"{_K}.layers.layer:CallSpec",
    "EpochIterator": f"{_K}.trainers.epoch_iterator:EpochIterator",
    "Functional": f"{_K}.models.functional:Functional",
    "KerasHistory": f"{_K}.ops.node:KerasHistory",
    "IndexLookup": f"{_K}.layers.preprocessing.index_lookup:IndexLookup",
    "LOSSES_BY_NAME": f"{_K}.losses:ALL_OBJECTS_DICT",
    "LossFunctionWrapper": f"{_K}.losses.losses:LossFunctionWrapper",
    "METRICS_BY_NAME": f"{_K}.metrics:ALL_OBJECTS_DICT",
    "Merge": f"{_K}.layers.merging.base_merge:Merge",
    "Node": f"{_K}.ops.node:Node",
    "REGISTERED_OBJS_TO_NAMES": f"{_K}.api_export:REGISTERED_OBJS_TO_NAMES",
    "REGULARIZERS_BY_NAME": f"{_K}.regularizers:ALL_OBJECTS_DICT",
    "RandomInitializer": f"{_K}.initializers.random_initializers:RandomInitializer",
    "SafeModeScope": f"{_K}.saving.serialization_lib:SafeModeScope",
    "SymbolicArguments": f"{_K}.ops.symbolic_arguments:SymbolicArguments",
    **{
        name: f"{_K}.utils.tracking:{name}" for name in ("TrackedDict", "TrackedList", "TrackedSet")
    },
    "Tracker": f"{_K}.utils.tracking:Tracker",
    "Trainer": f"{_K}.models.model:Trainer",
    "any_symbolic_tensors": f"{_K}.backend.common.keras_tensor:any_symbolic_tensors",
    "array_slicing": f"{_K}.trainers.data_adapters.array_slicing",
    "backend_module": f"{_K}.backend",
    "compute_output_spec": f"{_K}.backend:compute_output_spec",
    "dataset_utils": f"{_K}.utils.dataset_utils",
    "default": f"{_K}.utils.python_utils:default",
    "discretization": f"{_K}.layers.preprocessing.discretization",
    "extract_archive": f"{_K}.utils.file_utils:extract_archive",
    "file_utils": f"{_K}.utils.file_utils",
    "functional": f"{_K}.models.functional",
    "get_global_attribute": f"{_K}.backend.common.global_state:get_global_attribute",
    "get_keras_mask": f"{_K}.backend.common.masking:get_keras_mask",
    "get_tensor_attr": f"{_K}.backend.common.tensor_attributes:get_tensor_attr",
    "in_stateless_scope": f"{_K}.backend.common.stateless_scope:in_stateless_scope",
    "in_symbolic_scope": f"{_K}.backend.common.symbolic_scope:in_symbolic_scope",
    "is_default": f"{_K}.utils.python_utils:is_default",
    "is_scipy_sparse": f"{_K}.trainers.data_adapters.data_adapter_utils:is_scipy_sparse",
    "keras_home": f"{_K}.backend.config:keras_home",
    "layer": f"{_K}.layers.layer",
    "legacy_backend": f"{_K}.legacy.backend",
    "legacy_image": f"{_K}.legacy.preprocessing.image",
    "Tokenizer": f"{_K}.legacy.preprocessing.text:Tokenizer",
    "legacy_h5_format": f"{_K}.legacy.saving.legacy_h5_format",
    "legacy_saving_utils": f"{_K}.legacy.saving.saving_utils",
    "legacy_serialization": f"{_K}.legacy.saving.serialization",
    "losses_module": f"{_K}.losses.losses",
    "make_default_seed": f"{_K}.random.seed_generator:make_default_seed",
    "make_node_key": f"{_K}.ops.function:make_node_key",
    "mobilenet_v3": f"{_K}.applications.mobilenet_v3",
    "name_scope": f"{_K}.backend.common.name_scope:name_scope",
    "naming": f"{_K}.utils.naming",
    "numpy_ops": f"{_K}.ops.numpy",
    "ops_module": f"{_K}.ops",
    "print_msg": f"{_K}.utils.io_utils:print_msg",
    "python_utils": f"{_K}.utils.python_utils",
    "reduce_weighted_values": f"{_K}.losses.loss:reduce_weighted_values",
    "register_tree_node_class": f"{_K}.tree:register_tree_node_class",
    "saving_lib": f"{_K}.saving.saving_lib",
    "scipy_sparse_to_tf_sparse": (
        f"{_K}.trainers.data_adapters.data_adapter_utils:scipy_sparse_to_tf_sparse"
    ),
    "seed_generator": f"{_K}.random.seed_generator",
    "serialization_lib": f"{_K}.saving.serialization_lib",
    "set_global_attribute": f"{_K}.backend.common.global_state:set_global_attribute",
    "set_keras_mask": f"{_K}.backend.common.masking:set_keras_mask",
    "set_tensor_attr": f"{_K}.backend.common.tensor_attributes:set_tensor_attr",
    "stock_optimizers": f"{_K}.optimizers",
    **{
        f"{kind}_package": f"{_K}.{kind}"
        for kind in ("activations", "constraints", "initializers", "losses", "metrics")
    },
    "regularizers_package": f"{_K}.regularizers",
    # These need TensorFlow.
    "BaseResourceVariable": f"{_TF}.ops.resource_variable_ops:BaseResourceVariable",
    "FallbackException": f"{_TF}.eager.core:_FallbackException",
    "GLOBAL_DISPATCHERS": f"{_TF}.util.dispatch:_GLOBAL_DISPATCHERS",
    "GlobalOpDispatcher": f"{_TF}.util.dispatch:GlobalOpDispatcher",
    "OwnedIterator": f"{_TF}.data.ops.iterator_ops:OwnedIterator",
    "load_function_def_library": (
        f"{_TF}.saved_model.function_deserialization:load_function_def_library"
    ),
    "SavedObjectGraph": "tensorflow.core.protobuf.saved_object_graph_pb2:SavedObjectGraph",
    "restore_captures": "tensorflow.core.function.capture.restore_captures:restore_captures",
    "KerasAutoTrackable": f"{_K}.backend.tensorflow.trackable:KerasAutoTrackable",
    "ResourceVariable": f"{_TF}.ops.resource_variable_ops:ResourceVariable",
    "TrackableSaver": f"{_TF}.checkpoint.checkpoint:TrackableSaver",
    "ag_ctx": f"{_TF}.autograph.core.ag_ctx",
    "eager_context": f"{_TF}.eager.context",
    "get_canonical_name_for_symbol": f"{_TF}.util.tf_export:get_canonical_name_for_symbol",
    "get_read_write_resource_inputs": (
        f"{_TF}.framework.auto_control_deps_utils:get_read_write_resource_inputs"
    ),
    "convert_variables_to_constants_v2": (
        f"{_TF}.framework.convert_to_constants:convert_variables_to_constants_v2"
    ),
    "saved_model_utils": f"{_TF}.saved_model.utils_impl",
    "keras_deps": f"{_TF}.util.keras_deps",
    "lift_to_graph": f"{_TF}.eager.lift_to_graph:lift_to_graph",
    "op_def_registry": f"{_TF}.framework.op_def_registry",
    "pywrap_tfe": f"{_TF}.pywrap_tfe",
}

ATTRIBUTES: Mapping[str, str] = {
    "keras:Layer": """
        _allow_non_tensor_positional_args _build_shapes_dict _call_has_mask_arg
        _call_has_training_arg _call_signature _check_super_called _clear_losses _convert_input_args
        _flatten_layers _get_own_losses _get_regularization_losses _inbound_nodes
        _initialize_tracker _input_shape_arg _layers _lock_state _losses _maybe_build _metrics
        _non_trainable_variables _outbound_nodes _post_build _seed_generators _tracker _trainable
        _trainable_variables _call_context_args _called _open_name_scope
    """,
    "keras:Model": """
        _compile_config _compile_loss _compile_metrics _compute_loss_has_training_arg
        _flatten_metrics_in_order _get_metrics_result_or_logs _initial_epoch _loss_tracker
        _resolve_auto_jit_compile
    """,
    "keras:Sequential": "_functional _maybe_rebuild",
    "keras:Variable": """
        _constraint _deferred_initialize _direct_assign _initialize_with_initializer _initializer
        _autocast _path _value
    """,
    "keras:KerasTensor": "_shape",
    "keras.callbacks:BackupAndRestore": """
        _current_epoch _save_model _training_metadata_path _weights_path
    """,
    "keras.callbacks:Callback": "_model",
    "keras.callbacks:CallbackList": "_async_predict _async_test _async_train",
    "keras.callbacks:ModelCheckpoint": """
        _get_most_recently_modified_file_matching_pattern _save_model
    """,
    "keras.layers:Attention": "_apply_scores",
    "keras.layers:BatchNormalization": "_moments",
    "keras.layers:Conv2D": "_kernel",
    "keras.layers:Dense": "_kernel",
    "keras.layers:Dot": "_merge_function",
    "keras.layers:EinsumDense": "_kernel _update_kernel_initializer",
    "keras.layers:Embedding": "_embeddings",
    "keras.layers:Lambda": "_output_shape _serialize_function_to_config",
    "keras.layers:MultiHeadAttention": """
        _activity_regularizer _attention_axes _compute_attention _compute_attention_mask
        _get_common_kwargs_for_sublayer _masked_softmax
    """,
    "keras.layers:RNN": "_create_state_variables",
    "keras.metrics:MeanMetricWrapper": "_fn _fn_kwargs",
    "keras.utils:PyDataset": "_max_queue_size _use_multiprocessing _workers",
    f"{_K}.backend.tensorflow.layer:TFLayer": "_saved_model_inputs_spec _set_save_spec",
    f"{_K}.backend.tensorflow:name_scope": "_tf_name_scope",
    f"{_K}.backend.tensorflow.trainer": "_distribute_strategy",
    f"{_K}.ops.node:Node": "_keras_history",
    f"{_K}.activations.activations": "_keras_logits",
    f"{_K}.backend.common.masking": "_keras_mask",
    IMPORTED["EpochIterator"]: "_enumerate_iterator",
    IMPORTED["Functional"]: """
        _inputs_struct _nodes _nodes_by_depth _operations _outputs_struct _run_through_graph
    """,
    IMPORTED["LossFunctionWrapper"]: "_fn_kwargs",
    IMPORTED["RandomInitializer"]: "_init_seed",
    IMPORTED["SymbolicArguments"]: "_single_positional_tensor",
    IMPORTED["functional"]: "deserialize_node operation_fn",
    IMPORTED["naming"]: "get_uid to_snake_case uniquify",
    IMPORTED["saving_lib"]: "_load_model_from_dir _save_state _serialize_model_as_json",
    f"{_TF}.eager.polymorphic_function.concrete_function:ConcreteFunction": "_call_flat",
    "tensorflow:Module": "_flatten",
    "tensorflow:Operation": "_add_control_input",
    "tensorflow:Tensor": "_USE_EQUALITY",
    f"{_TF}.eager.context:Context": "_thread_local_data context_switches",
    IMPORTED["BaseResourceVariable"]: "_constraint _read_variable_op",
    IMPORTED["keras_deps"]: "_KERAS_CALL_CONTEXT_FUNCTION",
    IMPORTED["eager_context"]: "EAGER_MODE GRAPH_MODE default_execution_mode",
}
"""For a class or a module, the private attributes that it has or sets."""

IN_SOME_RELEASES: Mapping[str, tuple[Version, Version]] = {
    "_update_kernel_initializer": ((3, 15), (4,)),
    "operation_fn": ((3, 0), (3, 16)),
}
"""The attributes that only some admitted releases of Keras have: the first, and the one after."""
