"""The keywords of layers that are gone or renamed, Keras 1's among them."""

from collections.abc import Iterator
from typing import Any

from optcatalog.api.orders import old_order
from optcatalog.api.rows import Arguments, Behaviour, Signs
from optcatalog.eras import STANDALONE, TF_KERAS

_HELPERS = "optcompat.legacy._layer_calls"


def _rows(names: str, helper: str | None = None, **fields: Any) -> Iterator[Arguments]:
    for name in names.split():
        yield Arguments(f"keras.layers.{name}", helper=helper and f"{_HELPERS}.{helper}", **fields)


def _ranks(*patterns: str, ranks: str = "123") -> str:
    return " ".join(pattern.format(rank) for pattern in patterns for rank in ranks)


# Keras 1's keywords, which standalone Keras took to its end.
_BIAS = {"bias": "use_bias", "b_regularizer": "bias_regularizer", "b_constraint": "bias_constraint"}
_KERNEL = {
    "init": "kernel_initializer",
    "W_regularizer": "kernel_regularizer",
    "W_constraint": "kernel_constraint",
}
_WINDOW = {"nb_filter": "filters", "border_mode": "padding", "subsample": "strides"}
_WINDOW |= {"filter_length": "kernel_size", "nb_row": "kernel_size", "kernel_dim1": "kernel_size"}
_WINDOW |= {"subsample_length": "strides", "atrous_rate": "dilation_rate"}
_RECURRENT = {
    "inner_init": "recurrent_initializer",
    "inner_activation": "recurrent_activation",
    "U_regularizer": "recurrent_regularizer",
    "dropout_W": "dropout",
    "dropout_U": "recurrent_dropout",
}
_CONVOLUTIONS = _ranks("Conv{}D") + " Conv2DTranspose"
_POOLS = _ranks("AveragePooling{}D", "MaxPooling{}D")
_WITH_DIM_ORDERING = "Conv2DTranspose ConvLSTM2D SeparableConv2D " + _ranks(
    *("AveragePooling{}D", "MaxPooling{}D", "GlobalAveragePooling{}D", "GlobalMaxPooling{}D"),
    *("Conv{}D", "Cropping{}D", "SpatialDropout{}D", "UpSampling{}D", "ZeroPadding{}D"),
    ranks="23",
)
_DATA_FORMATS = {"tf": "channels_last", "th": "channels_first", "default": None}
_KERAS1 = (
    *_rows("Dense", renamed={"output_dim": "units", **_KERNEL, **_BIAS}),
    *_rows(_CONVOLUTIONS, renamed=_WINDOW | _KERNEL | _BIAS),
    *_rows("SeparableConv2D", renamed=_WINDOW | _BIAS),
    *_rows("ConvLSTM2D", renamed=_WINDOW | _KERNEL | _BIAS | _RECURRENT),
    *_rows(
        "GRU LSTM SimpleRNN",
        renamed={"output_dim": "units", "consume_less": "implementation"}
        | (_KERNEL | _BIAS | _RECURRENT),
        values={"implementation": {"cpu": 1, "mem": 1, "gpu": 2}},
    ),
    *_rows("ConvLSTM2D LSTM", dropped=("forget_bias_init",)),
    *_rows(
        "Embedding",
        renamed={old: new.replace("kernel", "embeddings") for old, new in _KERNEL.items()},
        dropped=("dropout",),
    ),
    *_rows(
        _POOLS, renamed={"border_mode": "padding", "pool_length": "pool_size", "stride": "strides"}
    ),
    *_rows(
        _WITH_DIM_ORDERING,
        renamed={"dim_ordering": "data_format"},
        values={"data_format": _DATA_FORMATS},
    ),
    *_rows(f"Dropout GaussianDropout {_ranks('SpatialDropout{}D')}", renamed={"p": "rate"}),
    *_rows("GaussianNoise", renamed={"sigma": "stddev"}),
    *_rows("PReLU", renamed={"init": "alpha_initializer"}),
    *_rows("UpSampling1D", renamed={"length": "size"}),
    *_rows(
        "BatchNormalization",
        renamed={"beta_init": "beta_initializer", "gamma_init": "gamma_initializer"},
        values={"mode": {0: None}},
        refused={"mode": "Keras 2 had only mode 0 too."},
    ),
    *_rows("Conv2DTranspose", dropped=("output_shape",)),
    # `Conv2D(64, 3, 3)` gave the kernel's rows and columns, where the strides are now.
    *(
        row
        for name in ("Conv2D", "Conv2DTranspose", "ConvLSTM2D", "SeparableConv2D")
        for row in old_order(f"keras.layers.{name}", STANDALONE, {"strides": "nb_col"})
    ),
    *old_order(
        "keras.layers.Conv3D", STANDALONE, {"strides": "kernel_dim2", "padding": "kernel_dim3"}
    ),
    *_rows(
        "Conv2D Conv2DTranspose Conv3D ConvLSTM2D SeparableConv2D",
        "kernel_by_sides",
        for_helper=("nb_col", "kernel_dim2", "kernel_dim3"),
        unless_given=("data_format", "padding", "strides"),
        eras=STANDALONE,
    ),
)

_LAYER = (
    *_rows(
        "Layer",
        "any_layer",
        for_helper=("batch_input_shape", "batch_size", "dynamic", "input_dtype", "weights"),
        values={"trainable": {0: False, 1: True}, "name": {"": None}},
        renamed={"experimental_autocast": "autocast"},
    ),
    *_rows(
        "Layer.add_weight Layer.add_variable",
        "add_weight",
        renamed={"experimental_autocast": "autocast"},
        dropped=("caching_device", "collections", "synchronization", "use_resource"),
        for_helper=("getter",),
        values={"trainable": {None: True}},
        as_tuple=("shape",),
        refused={"partitioner": "Shard the variable with `keras.distribution`."},
    ),
    Arguments(
        "keras.layers.Layer.add_variable",
        ("name", "shape", "dtype", "initializer", "regularizer", "trainable"),
        if_name_first=True,
    ),
    *_rows(
        "Input InputLayer",
        renamed={
            "input_dtype": "dtype",
            "input_shape": "shape",
            "batch_input_shape": "batch_shape",
        },
        overridden={"shape": "batch_shape"},
        as_tuple=("shape",),
        refused={"type_spec": "Give `shape`, `dtype`, `sparse` and `ragged`."},
    ),
    Arguments(
        "keras.Model",
        ("inputs", "outputs", "name"),
        renamed={"input": "inputs", "output": "outputs"},
        helper=f"{_HELPERS}.model",
    ),
)

ONE_DIMENSION = _ranks(
    *("AveragePooling{}D", "Conv{}D", "GlobalAveragePooling{}D", "GlobalMaxPooling{}D"),
    *("MaxPooling{}D", "SeparableConv{}D"),
    ranks="1",
)
_CELLS = ["GRUCell", "LSTMCell", "SimpleRNNCell", "StackedRNNCells"]
_OTHERS = (
    *old_order("keras.layers.ConvLSTM2D", TF_KERAS),
    *_rows("Embedding", "embedding", for_helper=("input_length",)),
    *_rows("Conv1D RNN", "over_time", for_helper=("input_dim", "input_length")),
    *_rows("Dense GRU LSTM SimpleRNN", as_int=("units",)),
    *_rows(f"{_CONVOLUTIONS} SeparableConv2D", as_int=("filters",)),
    *_rows("Embedding", as_int=("input_dim", "output_dim")),
    *_rows("BatchNormalization", "one_axis"),
    *_rows("Bidirectional", "bidirectional", for_helper=("weights",)),
    *_rows(
        "RNN",
        refused={"time_major": "Swap the first two axes of its input and its output."},
    ),
    *_rows("RNN.reset_states Bidirectional.reset_states", "reset_states", for_helper=("states",)),
    Arguments("keras.layers.RNN.reset_states", ("states",)),
    *_rows(
        "RNN.get_initial_state", "initial_state", positional=("inputs",), for_helper=("inputs",)
    ),
    *_rows(
        " ".join(f"{cell}.get_initial_state" for cell in _CELLS),
        "initial_state",
        positional=("inputs", "batch_size", "dtype"),
        dropped=("dtype",),
        for_helper=("inputs",),
    ),
    *_rows(
        "BatchNormalization",
        refused=dict.fromkeys(
            ("adjustment", "virtual_batch_size"), "Write the normalization as a layer of your own."
        ),
    ),
    *_rows("GRUCell LSTMCell SimpleRNNCell", dropped=("force_generator",), eras=TF_KERAS),
    *_rows("Attention AdditiveAttention", refused={"causal": "Call it with `use_causal_mask`."}),
    *_rows(_ranks("AveragePooling{}D"), defaults={"pool_size": 2}),
    *_rows("dot", positional=("inputs", "axes", "normalize")),
)

ROWS = (
    *_KERAS1,
    *_LAYER,
    *_OTHERS,
    Behaviour(
        "sequences_channels_last",
        "Layers for one dimension have their channels last, whatever the images' format is.",
        signs=(
            Signs(
                paths=tuple(f"keras.layers.{name}" for name in ONE_DIMENSION.split()),
                together_with=(Signs(strings=("channels_first", "th")),),
            ),
        ),
    ),
    Behaviour(
        "slashes_in_names",
        "The name of a layer or a weight may hold a `/`.",
        signs=(Signs(keywords=("name",), together_with=(Signs(words=(r"[^\s:]*/[^\s:]*",)),)),),
    ),
)
