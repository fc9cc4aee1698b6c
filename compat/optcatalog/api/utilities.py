"""`keras.utils`, `keras.preprocessing`, the scikit-learn wrappers and the callbacks' names."""

from optcatalog.api.orders import old_order
from optcatalog.api.releases import interface
from optcatalog.api.rows import Arguments, Behaviour, Moved, NotCovered, Replaced, Signs
from optcatalog.eras import KERAS22, STANDALONE

_HELPERS = "optcompat.legacy.utils"

_MOVED = {
    "callbacks.BaseLogger": "callbacks.Callback",
    "datasets.cifar": "src.datasets.cifar",
    "preprocessing.image.Sequence": "utils.Sequence",
    "preprocessing.image.utils": "preprocessing.image",
    "utils.ask_to_proceed_with_overwrite": "src.utils.io_utils.ask_to_proceed_with_overwrite",
    "utils.conv_utils.normalize_data_format": "backend.normalize_data_format",
    "utils.count_params": "src.utils.summary_utils.count_params",
    "utils.func_dump": "src.utils.python_utils.func_dump",
    "utils.func_load": "src.utils.python_utils.func_load",
    "utils.conv_utils.normalize_padding": "src.utils.argument_validation.standardize_padding",
    "utils.validate_file": "src.utils.file_utils.validate_file",
}
_OURS = (
    "GeneratorEnqueuer OrderedEnqueuer SequenceEnqueuer conv_utils.conv_output_length "
    "conv_utils.convert_kernel conv_utils.deconv_length conv_utils.normalize_tuple "
    "has_arg is_all_none multi_gpu_model "
    "object_list_uid print_summary slice_arrays to_list to_ordinal transpose_shape unpack_singleton"
)
_SIDECAR = "Evaluate the checkpoints in a loop of your own."
_NOT_COVERED = {
    "Open the file with `h5py`, and pass its datasets.": (
        "utils.H5Dict utils.HDF5Matrix utils.h5dict utils.load_from_binary_h5py "
        "utils.save_to_binary_h5py"
    ),
    "`optmigrate convert` turns the kernels of a Theano file.": (
        "utils.convert_all_kernels_in_model utils.convert_dense_weights_data_format"
    ),
    _SIDECAR: (
        "callbacks.SidecarEvaluatorModelExport experimental.SidecarEvaluator utils.SidecarEvaluator"
    ),
    "Give `fit` a `tf.data.Dataset`.": "utils.experimental.DatasetCreator",
    "Give `steps_per_execution` a number.": "utils.StepsPerExecutionTuner",
    "Use `threading.Thread`.": "utils.TimedThread",
    "Copy the rows with NumPy.": "utils.warmstart_embedding_matrix",
    "Use `ImageDataGenerator.flow_from_dataframe`.": "preprocessing.image.DataFrameIterator",
    "It was a helper of Keras 2's own source. Copy it from there.": (
        "utils.add_edge utils.check_for_unexpected_keys utils.conv_utils.conv_input_length "
        "utils.get_index utils.getargspec utils.init_pool utils.init_pool_generator "
        "utils.is_model utils.is_wrapped_model utils.next_sample optimizers.clip_norm"
    ),
}
_IMAGE = "keras.preprocessing.image"

ROWS = (
    # What else Keras 3 keeps only in `tf.keras`. Losses and the backend have files of their own.
    *(
        Moved(path.removeprefix("tensorflow."), path)
        for path in interface("keras3")
        if path.startswith(("tensorflow.keras.layers.", "tensorflow.keras.preprocessing."))
        or path == "tensorflow.keras.losses.Reduction"
    ),
    Moved("keras.preprocessing.text", "tensorflow.keras.preprocessing.text"),
    *(Moved(f"keras.{old}", f"keras.{new}") for old, new in _MOVED.items()),
    *(
        Replaced(f"keras.utils.{name}", f"{_HELPERS}.{name.rpartition('.')[2]}")
        for name in _OURS.split()
    ),
    Replaced("keras.optimizers.TFOptimizer", "optcompat.legacy.optimizers.TFOptimizer"),
    Replaced(f"{_IMAGE}.Iterator.next", f"{_HELPERS}.next_batch", "__next__"),
    *(
        Replaced(f"keras.wrappers.scikit_learn.{name}", f"optcompat.legacy.scikit_learn.{name}")
        for name in ("BaseWrapper", "KerasClassifier", "KerasRegressor")
    ),
    *(
        NotCovered(f"keras.{name}", way_out)
        for way_out, names in _NOT_COVERED.items()
        for name in names.split()
    ),
    Arguments(
        "keras.utils.to_categorical",
        ("y", "num_classes", "dtype"),
        renamed={"y": "x"},
        helper=f"{_HELPERS}._to_categorical",
        for_helper=("dtype",),
    ),
    Behaviour(
        "float32_categories",
        "`to_categorical` gives float32, not float64.",
        # `fit` casts arrays itself. These do not.
        signs=(
            Signs(
                paths=("keras.utils.to_categorical",),
                together_with=(Signs(paths=("tensorflow.GradientTape", "tensorflow.data")),),
            ),
        ),
    ),
    Behaviour(
        "downloads",
        "`get_file` extracts an archive beside itself, returns the archive's path unless "
        "`untar=True`, and takes a path as the name.",
        signs=(Signs(words=("get_file",)),),
    ),
    Arguments("keras.utils.load_img", helper=f"{_HELPERS}._load_img", for_helper=("grayscale",)),
    Arguments(
        "keras.utils.image_dataset_from_directory", renamed={"smart_resize": "crop_to_aspect_ratio"}
    ),
    Arguments("keras.utils.serialize_keras_object", renamed={"instance": "obj"}),
    Arguments(
        "keras.utils.deserialize_keras_object",
        renamed={"identifier": "config"},
        dropped=("printable_module_name",),
    ),
    Arguments("keras.callbacks.Callback", dropped=("stateful_metrics",)),  # BaseLogger's.
    Arguments("keras.callbacks.CallbackList", dropped=("queue_length",)),
    *(
        Arguments(f"keras.datasets.{name}.load_data", renamed={"nb_words": "num_words"})
        for name in ("imdb", "reuters")
    ),
    Arguments("keras.utils.get_source_inputs", dropped=("layer", "node_index")),
    *old_order("keras.utils.model_to_dot"),
    Arguments(
        "keras.utils.model_to_dot",
        ("model", "show_shapes", "show_layer_names", "rankdir"),
        eras=(KERAS22,),
    ),
    *(
        Arguments(f"keras.utils.{name}", refused={"layer_range": "Plot a model of those layers."})
        for name in ("model_to_dot", "plot_model")
    ),
    *(
        Arguments(f"keras.preprocessing.text.{name}", renamed={"text": "input_text"})
        for name in ("one_hot", "text_to_word_sequence")
    ),
    Arguments(
        f"{_IMAGE}.apply_affine_transform",
        defaults={"row_axis": 0, "col_axis": 1, "channel_axis": 2},
        eras=STANDALONE,
    ),
)
