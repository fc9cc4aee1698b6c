"""Arguments of layers that Keras 3 dropped or renamed, and that saved configs hold too."""

from optcatalog.api.rows import Arguments

# The other convolutions inherited these from the plain one, and never used them.
_KERNEL_OPTIONS = ("kernel_initializer", "kernel_regularizer", "kernel_constraint")
_DROPPED = {
    "BatchNormalization": ("fused",),
    "Conv1D Conv2D Conv3D": ("rank",),
    "Conv1DTranspose Conv2DTranspose Conv3DTranspose": ("groups", "rank"),
    "DepthwiseConv1D DepthwiseConv2D": ("groups", "filters", *_KERNEL_OPTIONS),
    "SeparableConv1D SeparableConv2D": ("groups", "rank", *_KERNEL_OPTIONS),
    "Embedding": ("input_length", "sparse"),
    "GRU GRUCell LSTM LSTMCell RNN Bidirectional": ("enable_caching_device",),
    "SimpleRNN SimpleRNNCell ConvLSTM2D": ("enable_caching_device", "implementation"),
    "MultiHeadAttention": ("query_shape", "key_shape", "value_shape", "softmax_robust_masking"),
    "Softmax": ("robust_masking",),
    "SpatialDropout1D SpatialDropout2D SpatialDropout3D": ("noise_shape",),
}

ROWS = (
    *(
        Arguments(f"keras.layers.{name}", dropped=keywords)
        for names, keywords in _DROPPED.items()
        for name in names.split()
    ),
    Arguments("keras.layers.LeakyReLU", renamed={"alpha": "negative_slope"}),
)
