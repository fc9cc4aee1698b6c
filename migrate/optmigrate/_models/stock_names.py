"""Which names were Keras's own when a file was saved.

Any other name is the user's, even if Keras 3 now has something of that name: a `dice` loss or an
`Attention` layer that someone wrote in 2018 is not the one that Keras added later.
"""

import re

from optcatalog.eras import Release

_STANDALONE_LAYERS = re.compile(
    r"""Activation|ActivityRegularization|Add|AlphaDropout|Average|BatchNormalization|Bidirectional
      | Concatenate|Dense|Dot|Dropout|ELU|Embedding|Flatten|Gaussian(Dropout|Noise)|InputLayer|Layer
      | (Leaky|P|Thresholded)?ReLU|Masking|Maximum|Merge|Minimum|Multiply|Permute|RepeatVector
      | Reshape|Softmax|Subtract|TimeDistributed|(GRU|LSTM|SimpleRNN)(Cell)?|CuDNN(GRU|LSTM)|RNN
      | Highway|MaxoutDense|StackedRNNCells|(Depthwise|Separable)?Conv[123]D(Transpose)?
      | ((Global)?(Average|Max)Pooling|ConvLSTM|Cropping|LocallyConnected|SpatialDropout|UpSampling
        |ZeroPadding)[123]D""",
    re.VERBOSE,
)
_TF_KERAS_LAYERS = re.compile(
    r"""(Additive|MultiHead)?Attention|BatchNormalizationV[12]|CategoryEncoding|CenterCrop
      | Discretization|EinsumDense|HashedCrossing|Hashing|(Integer|String)Lookup|Rescaling|Resizing
      | (Layer|SyncBatch|Unit)?Normalization|TextVectorization
      | Random(Brightness|Contrast|Crop|Flip|FourierFeatures|Height|Rotation|Translation|Width
        |Zoom)""",
    re.VERBOSE,
)
_LATER_LAYERS = {
    "GroupNormalization": (2, 11),
    "Identity": (2, 12),
    "SpectralNormalization": (2, 13),
}
_LOSSES = re.compile(
    r"""mean(absolute(percentage)?|squared(logarithmic)?)error|m(s|a|ap|sl)e
      | (binary|(sparse)?categorical)crossentropy|k(ld|ldivergence|ullbackleiblerdivergence)
      | (squared|categorical)?hinge|logcosh|poisson|cosine(proximity)?""",
    re.VERBOSE,
)
_TF_KERAS_LOSSES = {"bce", "cosinesimilarity", "huber", "huberloss"}
_LATER_LOSSES = {"binaryfocalcrossentropy": (2, 8), "categoricalfocalcrossentropy": (2, 13)}


def had_layer(release: Release, name: str) -> bool:
    if name in _LATER_LAYERS:
        return release.version >= _LATER_LAYERS[name]
    in_tf_keras = not release.standalone and _TF_KERAS_LAYERS.fullmatch(name)
    return bool(in_tf_keras or _STANDALONE_LAYERS.fullmatch(name))


def had_loss(release: Release, name: str) -> bool:
    """`name` is that of a class or of a function."""
    name = name.replace("_", "").lower()
    if name in _LATER_LOSSES:
        return release.version >= _LATER_LOSSES[name]
    if name in _TF_KERAS_LOSSES:
        return not release.standalone or release.version >= (2, 3)
    return bool(_LOSSES.fullmatch(name))
