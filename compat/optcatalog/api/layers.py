"""What layers and symbolic tensors did in Keras 2."""

from optcatalog.api.rows import TRAINS, Behaviour, Signs
from optcatalog.eras import KERAS22, KERAS23, STANDALONE, TF_KERAS


def _layers(*names: str) -> tuple[str, ...]:
    return tuple(f"keras.layers.{name}" for name in names)


def _backend(*names: str) -> tuple[str, ...]:
    return tuple(f"keras.backend.{name}" for name in names)


_MODEL_BASES = ("keras.models.Model",)
_OWN_LAYER = Signs(bases=("keras.layers.Layer",))
_HAS_CALL = Signs(words=("call",))
_SYMBOLIC = Signs(words=("Input|placeholder",), attributes=("input", "inputs", "output", "outputs"))
_MAKE_VARIABLES = ("variable", "zeros", "ones", "random_normal_variable", "random_uniform_variable")
_LISTS_VARIABLES = Signs(words=("((non_)?trainable_)?(weights|variables)|kernel|bias|embeddings",))
_NUMBERED_LAYER = (
    r"(val_)?(dense|conv\w+|lstm|gru|simple_rnn|activation|dropout|flatten|embedding|lambda|reshape"
    r"|batch_normalization|\w*pooling\dd|concatenate|add|bidirectional|time_distributed|sequential)"
    r"_([\d%{].*)?"
)
_CONVOLUTIONAL_LSTMS = _layers("ConvLSTM1D", "ConvLSTM2D", "ConvLSTM3D")
_BY_POSITION = Signs(attributes=("get_weights", "set_weights"))
_PHASE = _backend(
    "learning_phase",
    "set_learning_phase",
    "learning_phase_scope",
    "in_train_phase",
    "in_test_phase",
)
_UPDATES = _backend("update", "update_add", "update_sub", "moving_average_update")
_FUNCTION = Signs(paths=_backend("function", "gradients"))
_PENALTY = Signs(paths=_layers("ActivityRegularization"), keywords=("activity_regularizer",))

ROWS = (
    Behaviour(
        "held_variables",
        "A `tf.Variable` or `tf.Module` that a layer holds is trained and saved with it, and a "
        "module has the variables of the layers in it.",
        signs=(
            Signs(words=("Variable",), paths=_backend(*_MAKE_VARIABLES)),
            Signs(bases=("tensorflow.Module",)),
        ),
        needs=("custom_layers",),
        tensorflow_only=True,
        eras=(KERAS23, *TF_KERAS),
    ),
    Behaviour(
        "model_build",
        "`build(input_shape)` makes the weights of a subclassed model.",
        signs=(Signs(attributes=("build",), together_with=(Signs(bases=_MODEL_BASES),)),),
    ),
    Behaviour(
        "training_flag",
        "`training` may come by position, needs no default, reaches the layers inside a `call` "
        "that does not take it, and holds only for the layer that is given it.",
        signs=(Signs(words=("call|(is_)?training|is_train",)),),
    ),
    Behaviour(
        "custom_layers",
        "`build` runs eagerly on `tf.TensorShape`s, weights may be made later, and output shapes "
        "are found as in Keras 2.",
        signs=(
            Signs(words=("call|compute_mask|compute_output_shape",)),
            Signs(
                paths=_layers("Lambda"),
                together_with=(
                    Signs(
                        strings=("int32", "int64", "bool"), attributes=("argmax", "int32", "int64")
                    ),
                ),
            ),
        ),
        needs=("symbolic_functions", "variable_members"),
    ),
    Behaviour(
        "listed_weights",
        "A layer may assign to `trainable_weights` and call `add_update`. In Keras 2.2 it must "
        "list its inner layers' weights for them to train.",
        signs=(
            Signs(
                attributes=(
                    "add_update",
                    "state_updates",
                    "_trainable_weights",
                    "_non_trainable_weights",
                ),
                assigned=("trainable_weights", "non_trainable_weights"),
            ),
            Signs(words=("(non_)?trainable_weights",), together_with=(_OWN_LAYER,)),
            Signs(words=("Layer",), together_with=(_HAS_CALL,), eras=(KERAS22,)),
            Signs(attributes=("updates",), together_with=(Signs(paths=_backend("function")),)),
        ),
        needs=("custom_layers", "backend_graph"),
    ),
    Behaviour(
        "weight_order",
        "A model lists its own weights after its layers', and a layer its trainable ones first.",
        signs=(
            Signs(words=("call",), together_with=(_BY_POSITION,)),
            Signs(
                paths=_layers("BatchNormalization"), together_with=(_BY_POSITION,), eras=STANDALONE
            ),
        ),
    ),
    Behaviour(
        "layer_control_flow",
        "A layer's `call` may use `if`, `while` and `for` on tensors.",
        signs=(_HAS_CALL,),
        tensorflow_only=True,
        eras=TF_KERAS,
    ),
    Behaviour(
        "layer_names",
        "Unnamed inputs are `input_1` onwards and unnamed models `model`. Standalone Keras "
        "numbers every layer from `_1`.",
        signs=(
            Signs(words=(r"(val_)?(input_\d+|model_(\d+|\d*_?(loss|acc|accuracy)))",)),
            Signs(words=(_NUMBERED_LAYER,), keywords=("by_name",), eras=STANDALONE),
        ),
    ),
    Behaviour(
        "hard_sigmoid",
        "`hard_sigmoid` has the slope 0.2, not 1/6.",
        signs=(Signs(paths=("keras.activations.hard_sigmoid",), strings=("hard_sigmoid",)),),
    ),
    Behaviour(
        "recurrent_defaults",
        "The gates of ConvLSTM layers, and in Keras 2.2 of LSTM and GRU, are hard sigmoids. "
        "Standalone Keras's GRU has `reset_after=False`.",
        signs=(
            Signs(paths=_CONVOLUTIONAL_LSTMS),
            Signs(paths=_layers("GRU", "GRUCell"), eras=STANDALONE),
            Signs(paths=_layers("LSTM", "LSTMCell"), eras=(KERAS22,)),
        ),
        per_layer=("ConvLSTM1D", "ConvLSTM2D", "ConvLSTM3D", "GRU", "GRUCell", "LSTM", "LSTMCell"),
    ),
    Behaviour(
        "recurrent_dropout",
        "The dropout of LSTM and GRU is drawn for each step or for each gate where Keras 2 did so.",
        signs=(
            Signs(
                keywords=("dropout", "recurrent_dropout", "dropout_U", "dropout_W"),
                together_with=(Signs(paths=_layers("GRU", "GRUCell", "LSTM", "LSTMCell")),),
            ),
        ),
    ),
    Behaviour(
        "layer_formulas",
        "`Dot` and `UnitNormalization` take a length below 1e-6 as 1e-6, layers that pass integers "
        "on declare so, `SeparableConv1D` takes causal padding, a transposed convolution takes "
        "a dilation or channels first on any CPU, and `Normalization(invert=True)` "
        "of TensorFlow 2.10 adds the mean first.",
        signs=(
            Signs(paths=_layers("UnitNormalization"), keywords=("invert", "normalize")),
            Signs(paths=_layers("SeparableConv1D"), together_with=(Signs(strings=("causal",)),)),
            Signs(
                paths=_layers("Conv1DTranspose", "Conv2DTranspose", "Conv3DTranspose"),
                together_with=(Signs(keywords=("dilation_rate",), strings=("channels_first",)),),
            ),
        ),
    ),
    Behaviour(
        "lookups",
        "Lookup layers give encodings as floats and bins as int64, and `adapt` goes by batches.",
        signs=(
            Signs(
                paths=_layers("Discretization", "IntegerLookup", "StringLookup"),
                keywords=("output_mode",),
            ),
            Signs(attributes=("adapt",), together_with=(Signs(keywords=("steps",)),)),
        ),
        tensorflow_only=True,
        eras=TF_KERAS,
    ),
    Behaviour(
        "operators",
        "`==` compares symbolic tensors element by element, and each operator counts among "
        "`model.layers`, under its old name.",
        signs=(_SYMBOLIC,),
    ),
    Behaviour(
        "applications",
        "The models of `keras.applications` have their old layers and names.",
        signs=(Signs(paths=("keras.applications",)),),
        needs=("operators", "slashes_in_names"),
    ),
    Behaviour(
        "data_utilities",
        "Folders are read in alphabetical order, time series end where they did, and early "
        "releases transform images around their old centre. A `Tokenizer` that any release "
        "pickled works.",
        signs=(
            Signs(
                attributes=("ImageDataGenerator", "timeseries_dataset_from_array"),
                paths=("keras.utils.normalize", "keras.preprocessing.image.ImageDataGenerator"),
                keywords=("class_names",),
            ),
            Signs(attributes=("texts_to_sequences", "texts_to_matrix", "sequences_to_texts")),
        ),
    ),
    Behaviour(
        "batch_normalization",
        "BatchNormalization keeps an unbiased variance for images. In standalone Keras it uses "
        "the batch's statistics when frozen too. Keras 2.2 debiases its moving averages.",
        signs=(
            Signs(
                paths=_layers("BatchNormalization"),
                keywords=("include_top",),
                together_with=(TRAINS,),
                eras=STANDALONE,
            ),
            Signs(
                paths=_layers("BatchNormalization"),
                together_with=(
                    TRAINS,
                    Signs(
                        paths=_layers("Conv2D", "Conv3D", "Conv2DTranspose", "Masking"),
                        keywords=("mask_zero",),
                    ),
                ),
            ),
        ),
        per_layer=("BatchNormalization",),
    ),
    Behaviour(
        "masks",
        "Masks pass through recurrent, wrapping and attention layers, and a merged step is masked "
        "if any input masks it. A row that is masked throughout still attends, evenly.",
        signs=(
            Signs(
                paths=_layers("Masking"),
                keywords=("mask_zero", "attention_mask", "mask"),
                attributes=("compute_mask",),
            ),
        ),
        needs=("time_distributed",),
    ),
    Behaviour(
        "time_distributed",
        "`TimeDistributed` calls its layer once, on all steps as one batch.",
        signs=(
            Signs(
                paths=_layers("TimeDistributed"),
                together_with=(
                    Signs(
                        paths=_layers("BatchNormalization"),
                        keywords=("activity_regularizer", "include_top"),
                    ),
                ),
            ),
        ),
    ),
    Behaviour(
        "image_layers",
        "Images are resized and augmented as floats. `RandomFlip` tosses a coin for each axis, "
        "`RandomContrast` goes both ways, and `RandomCrop` resizes outside training. Standalone "
        "Keras's bilinear `UpSampling2D` has no half-pixel offset.",
        signs=(
            Signs(
                paths=_layers(
                    *("CenterCrop", "RandomBrightness", "RandomContrast", "RandomCrop"),
                    *("RandomFlip", "RandomHeight", "RandomWidth", "Resizing"),
                )
            ),
            Signs(
                paths=_layers("UpSampling2D"),
                together_with=(Signs(strings=("bilinear",)),),
                eras=STANDALONE,
            ),
        ),
    ),
    Behaviour(
        "variable_names",
        "A variable's name holds its layer's, as in `head/kernel:0`.",
        signs=(Signs(attributes=("name",), together_with=(_LISTS_VARIABLES,)),),
    ),
    Behaviour(
        "variable_members",
        "A model's variables have the members of `tf.Variable`, and `GradientTape.watch` and "
        "`tf.train.ExponentialMovingAverage` take them.",
        signs=(
            Signs(
                paths=("tensorflow.train.ExponentialMovingAverage",),
                attributes=(
                    "read_value",
                    *(f"scatter{nd}_{op}" for nd in ("", "_nd") for op in ("add", "sub", "update")),
                    "sparse_read",
                ),
                keywords=("watch_accessed_variables",),
                words=("watch|get_shape",),
            ),
            Signs(
                attributes=("ref",),
                together_with=(
                    Signs(
                        attributes=(
                            "trainable_variables",
                            "trainable_weights",
                            "variables",
                            "weights",
                        )
                    ),
                ),
            ),
        ),
        tensorflow_only=True,
    ),
    Behaviour(
        "symbolic_functions",
        "TensorFlow's and the backend's functions take a model's symbolic tensors, which have "
        "`get_shape()`, `shape.as_list()` and `_keras_shape`.",
        signs=(_SYMBOLIC, Signs(attributes=("_keras_shape",))),
        tensorflow_only=True,
    ),
    Behaviour(
        "symbolic_closures",
        "A loss, a metric or a layer may use a symbolic tensor of the model that is being run.",
        signs=(_SYMBOLIC,),
        needs=("symbolic_functions",),
        tensorflow_only=True,
    ),
    Behaviour(
        "added_losses",
        "`add_loss` takes symbolic tensors and functions, and `add_metric` exists.",
        signs=(
            Signs(attributes=("add_loss", "add_metric")),
            Signs(attributes=("losses",), together_with=(_FUNCTION, _PENALTY)),
        ),
        needs=("symbolic_closures", "graph_tensors", "custom_layers", "losses_and_metrics"),
    ),
    Behaviour(
        "backend_graph",
        "`K.function`, `K.placeholder`, `K.gradients`, `K.update` and the learning phase work on "
        "symbolic tensors.",
        signs=(
            Signs(
                paths=(
                    *_backend("function", "placeholder", "is_placeholder", "gradients"),
                    *_backend("get_session", "set_session", "manual_variable_initialization"),
                    *_PHASE,
                ),
                attributes=("get_updates",),
            ),
            Signs(paths=_UPDATES, together_with=(_OWN_LAYER,)),
            Signs(
                paths=_backend("eval"),
                together_with=(
                    Signs(paths=_backend("variable", "random_normal", "random_uniform")),
                ),
                eras=STANDALONE,
            ),
        ),
        needs=("symbolic_closures", "graph_tensors", "training_flag", "variable_members"),
        tensorflow_only=True,
    ),
    Behaviour(
        "graph_tensors",
        "What is computed outside a model from a variable, or by chance, is computed again at "
        "every step.",
        signs=(
            Signs(
                paths=_backend("variable", "transpose", "random_normal", "random_uniform"),
                together_with=(TRAINS,),
            ),
        ),
        tensorflow_only=True,
        eras=STANDALONE,
    ),
    Behaviour(
        "sessions",
        "`disable_eager_execution()`, a `Session` and the default graph may surround plain Keras "
        "calls. `SavedModelBuilder` and `simple_save` export a model from Keras's session.",
        signs=(
            Signs(
                attributes=(
                    *("disable_eager_execution", "disable_v2_behavior"),
                    *("Session", "InteractiveSession", "get_default_graph", "Graph"),
                    *("SavedModelBuilder", "simple_save"),
                ),
                paths=(
                    "tensorflow.python.framework.ops.disable_eager_execution",
                    "tensorflow.compat.v1.disable_eager_execution",
                ),
                together_with=(
                    Signs(
                        paths=("keras.layers", "keras.models", "keras.Model", "keras.applications")
                    ),
                ),
            ),
        ),
        needs=("backend_graph",),
        tensorflow_only=True,
    ),
)
