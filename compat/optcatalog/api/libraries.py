"""What libraries that were written for Keras 2 rely on, beyond its public interface."""

from optcatalog.api import hooks
from optcatalog.api.releases import sources
from optcatalog.api.rows import Behaviour, Signs
from optcatalog.eras import ERAS

KEEP_TF_KERAS = "OPTCOMPAT_KEEP_TF_KERAS"
"""The environment variable with which `import tf_keras` gives the installed Keras 2."""

_EXTENDS = Signs(
    bases=(
        *("keras.layers.Layer", "keras.models.Model", "keras.metrics.Metric"),
        *("keras.losses.Loss", "keras.callbacks.Callback"),
    )
)
_HOOKS = sorted(
    name
    for name in {name for era in ERAS for names in sources.hooks(era).values() for name in names}
    if name.startswith("_") and not hooks.is_called_or_harmless(name)
)

ROWS = (
    Behaviour(
        "base_classes",
        "A layer may have a decorated constructor, a property that raises until it is set, and "
        "arguments that mix tensors with other values. `compute_output_shape` gives a shape with "
        "`as_list()`.",
        signs=(
            Signs(
                attributes=("setter", "wraps", "typechecked", "name_scope", "_set_save_spec"),
                together_with=(_EXTENDS,),
            ),
            Signs(
                attributes=("as_list",),
                together_with=(Signs(attributes=("compute_output_shape",)),),
            ),
        ),
        needs=("custom_layers",),
        tensorflow_only=True,
    ),
    Behaviour(
        "custom_objects",
        "A string is looked up among the custom objects before Keras's own names, custom object "
        "scopes nest, and a config needs to name no module.",
        signs=(
            Signs(
                attributes=("get_custom_objects", "custom_object_scope", "CustomObjectScope"),
                paths=tuple(
                    f"keras.utils.{name}"
                    for name in ("get_custom_objects", "custom_object_scope", "CustomObjectScope")
                ),
                keywords=("module_objects",),
            ),
        ),
    ),
    Behaviour(
        "model_copies",
        "`clone_model`, `from_config` and the program's own files bring back its Lambda layers and "
        "functions, and a clone is not compiled.",
        signs=(
            Signs(paths=("keras.models.clone_model",)),
            Signs(
                attributes=("from_config", "to_json"),
                together_with=(Signs(paths=("keras.layers.Lambda",)),),
            ),
        ),
    ),
    Behaviour(
        "old_configs",
        "A model with `use_legacy_config = True` lists its connections as Keras 2 did.",
        signs=(Signs(assigned=("use_legacy_config",)),),
    ),
    Behaviour(
        "private_members",
        "Layers, models, metrics and nodes have the unexported members that libraries use, such "
        "as `_name`, `_is_graph_network`, `_keras_history.layer` and `inbound_layers`.",
        signs=(
            Signs(
                attributes=tuple(
                    """_batch_input_shape _compute_dtype _compute_dtype_object _dedup_weights
                    _get_channel_axis _get_input_channel _input_layers _is_compiled
                    _is_graph_network _keras_history _maybe_cast_inputs _output_layers
                    _self_tracked_trackables _tf_data_format depthwise_kernel inbound_layers
                    outbound_layer submodules""".split()
                )
            ),
            Signs(assigned=("_name",), together_with=(Signs(attributes=("layers", "get_layer")),)),
        ),
    ),
    Behaviour(
        "overridden_hooks",
        "A method that a subclass overrides, and that Keras 2 called, is called or refused. A "
        "layer's own `trainable_weights` counts in the models around it.",
        signs=(
            Signs(
                attributes=(
                    *("_add_variable_with_custom_getter", "_get_noise_shape", "finalize_state"),
                    *_HOOKS,
                ),
                together_with=(_EXTENDS,),
            ),
        ),
    ),
)

ON_KERAS2 = (
    r"keras_(?!(?:applications|core|cv|hub|nlp|preprocessing|rs|tuner)\b)\w+",
    *("bert4keras", "classification_models", "deepctr", "efficientnet", "focal_loss"),
    *("kerastuner", "larq", r"rl\.(?:agents|core)", "segmentation_models", "spektral", "tcn"),
    r"tensorflow_(?:lattice|model_optimization|ranking|recommenders)",
    *(r"tensorflow_hub\.KerasLayer", r"tensorflow_probability(?:\.python)?\.layers"),
    *("tf_explain", r"transformers\.TF\w+", r"vis\.(?:utils|visualization)"),
)
"""Regular expressions for the packages, or their parts, whose layers are written for Keras 2."""
