"""Keras 2's source modules, from which programs imported, and what `import *` let out of them."""

from optcatalog.api.rows import Moved, NotCovered, Replaced
from optcatalog.eras import STANDALONE

# Below `keras`: each module of Keras 3, with the old ones whose members it has.
_MODULES = {
    "": "engine engine.base_layer engine.input_spec engine.sequential engine.training",
    ".layers": (
        "engine.input_layer engine.topology engine.base_preprocessing_layer "
        "layers.activation layers.attention layers.convolutional layers.convolutional_recurrent "
        "layers.core layers.cudnn_recurrent layers.dense_attention layers.einsum_dense "
        "layers.embeddings layers.experimental layers.experimental.preprocessing layers.kernelized "
        "layers.local layers.locally_connected layers.merge layers.merging "
        "layers.multi_head_attention layers.noise layers.normalization "
        "layers.normalization.batch_normalization layers.normalization.layer_normalization "
        "layers.normalization_v2 layers.pooling layers.preprocessing "
        "layers.preprocessing.image_preprocessing layers.preprocessing.text_vectorization "
        "layers.recurrent layers.recurrent_v2 layers.regularization layers.reshaping layers.rnn "
        "layers.wrappers legacy.layers"
    ),
    ".models": "engine.container engine.functional engine.network engine.saving saving.save",
    ".backend": "backend.common backend.tensorflow_backend",
    ".callbacks": (
        "callbacks.callbacks callbacks.experimental callbacks.tensorboard_v1 "
        "callbacks.tensorboard_v2"
    ),
    ".initializers": "initializers.initializers_v2",
    ".losses": "objectives",
    ".utils": (
        "utils.all_utils utils.data_utils utils.generic_utils utils.image_utils utils.io_utils "
        "utils.layer_utils utils.multi_gpu_utils utils.np_utils utils.training_utils "
        "utils.vis_utils"
    ),
    ".applications.mobilenet_v2": "applications.mobilenetv2",
    ".src.legacy.saving.legacy_h5_format": "saving.hdf5_format",
}
_NAMES = {
    "engine.InputLayer": "layers.InputLayer",
    "engine.get_source_inputs": "utils.get_source_inputs",
    "engine.base_layer.Node": "src.ops.node.Node",
    "engine.container.Container": "Model",
    "engine.functional.Functional": "Model",
    "engine.keras_tensor.KerasTensor": "KerasTensor",
    "engine.network.Network": "Model",
    "engine.network.get_source_inputs": "utils.get_source_inputs",
    "engine.topology.Container": "Model",
    "engine.topology.Network": "Model",
    "engine.topology.get_source_inputs": "utils.get_source_inputs",
    **{
        f"engine.data_adapter.{name}": f"utils.{name}"
        for name in ("pack_x_y_sample_weight", "unpack_x_y_sample_weight")
    },
    **{
        f"engine.saving.{name}": f"src.legacy.saving.legacy_h5_format.{name}"
        for name in (
            "load_attributes_from_hdf5_group",
            "save_attributes_to_hdf5_group",
        )
    },
    "layers.merge._Merge": "src.layers.merging.base_merge.Merge",
    "models.Input": "Input",
    "models.InputLayer": "layers.InputLayer",
    "applications.imagenet_utils.correct_pad": "src.applications.imagenet_utils.correct_pad",
    "applications.imagenet_utils._obtain_input_shape": (
        "src.applications.imagenet_utils.obtain_input_shape"
    ),
}
LEAKED_BY_STAR_IMPORT = {
    "K": "keras.backend",
    "np": "numpy",
    **{
        name: f"keras.{name}"
        for name in ("activations", "constraints", "initializers", "regularizers")
    },
}
"""Programs use these after `from keras.layers import *`, with no import of their own."""
_TRAINING_LOOP = "It was part of Keras 2's training loop. Call `fit`, `evaluate` or `predict`."
_HDF5_INTERNALS = "Use `model.load_weights(path, by_name=...)` and `model.save_weights(path)`."

ROWS = (
    Moved("keras.layers.advanced_activations", "keras.layers"),
    *(
        Moved(f"keras.{old}", f"keras{new}")
        for new, modules in _MODULES.items()
        for old in modules.split()
    ),
    *(Moved(f"keras.{old}", f"keras.{new}") for old, new in _NAMES.items()),
    *(
        Moved(f"keras.{module}.{name}", new, eras=STANDALONE)
        for module in ("callbacks", "layers", "models", "optimizers")
        for name, new in LEAKED_BY_STAR_IMPORT.items()
        if module == "layers" or name in ("K", "np")
    ),
    *(
        NotCovered(f"keras.engine.training_{part}", _TRAINING_LOOP, eras=STANDALONE)
        for part in ("arrays", "generator", "utils")
    ),
    *(
        NotCovered(f"keras.engine.{name}", _HDF5_INTERNALS)
        for name in (
            "saving.allow_read_from_gcs",
            "saving.allow_write_to_gcs",
            "saving.load_weights_from_hdf5_group",
            "saving.load_weights_from_hdf5_group_by_name",
            "saving.pickle_model",
            "saving.preprocess_weights_for_loading",
            "saving.save_weights_to_hdf5_group",
            "saving.unpickle_model",
        )
    ),
    # Copies of Keras's own classes carry the decorators that took Keras 1's arguments.
    *(
        Replaced(
            f"keras.legacy.interfaces.legacy_{name}_support", "optcompat.legacy.utils.unchanged"
        )
        for name in [
            "batchnorm",
            "conv1d",
            "conv2d",
            "dense",
            "embedding",
            "get_updates",
            "recurrent",
        ]
    ),
    NotCovered("keras.engine.base_layer.disable_tracking", "Remove the decorator."),
)
