"""The layers with weights or shapes to get right."""

from tests.sweep.expressions import each, module
from tests.sweep.expressions import names as n

L, K = module("layers"), module("backend")
PADDED, OTHER_PADDED = n.masked(n.PADDED), n.masked(n.OTHER_PADDED)
BY_RANK = {1: n.STEPS, 2: n.IMAGES, 3: n.VOLUMES}


def ranked(pattern, ranks=(1, 2, 3)):
    return [(getattr(L, pattern.format(rank)), BY_RANK[rank]) for rank in ranks]


def probes():
    for topic in (core, images, merging, normalizing, recurrent, attention, chance, models):
        yield from topic()


def core():
    for made in (
        *(cls() for cls in each(L, "ELU LeakyReLU PReLU ReLU Softmax ThresholdedReLU")),
        *(L.ELU(0.3), L.LeakyReLU(0.1), L.ReLU(4.0, 0.2, 1.0), L.PReLU(shared_axes=[1])),
    ):
        yield n.layer(made, n.EDGES)
    for made in (
        *(cls() for cls in each(L, "ELU Flatten Identity Layer LeakyReLU PReLU ReLU")),
        *(L.Dense(2), L.Activation("tanh"), L.ActivityRegularization(0.1), L.Dropout(0.0)),
        *(L.Lambda(n.doubled), L.Permute((2, 1)), L.Reshape((-1, 5)), L.Conv1D(2, 1)),
        *(L.MaxPooling1D(1), L.UpSampling1D(), L.Cropping1D(), L.ZeroPadding1D()),
        *(L.GlobalAveragePooling1D(), L.GlobalMaxPooling1D(), L.SpatialDropout1D(0.0)),
        L.EinsumDense("abc,cd->abd", (None, 2), bias_axes="d"),
    ):
        yield n.layer(made, PADDED)
    yield n.layer(L.GlobalAveragePooling1D(), n.masked(n.EMPTY_ROW))
    yield n.layer(L.Masking(1.0), n.STEPS.round())
    yield n.layer(L.Dense(2, activation="softmax", use_bias=False), n.ROWS)
    yield n.layer(L.RepeatVector(3), n.ROWS)
    yield n.layer(L.Highway(activation="tanh"), n.ROWS)
    yield n.layer(L.MaxoutDense(2), n.ROWS)
    yield n.layer(L.Flatten("channels_first"), n.IMAGES)
    yield n.layer(L.Softmax([1, 2]), n.STEPS)
    for mask in (n.KEPT, n.KEPT * 0, n.STEP_WEIGHTS.round()):
        yield n.layer(L.Softmax(), n.STEP_WEIGHTS, mask=mask)
    for zero in (False, True):
        yield n.layer(L.Embedding(7, 2, mask_zero=zero), n.TOKENS)
    yield n.layer(L.SpectralNormalization(L.Dense(2)), n.ROWS)
    yield n.layer(L.experimental.RandomFourierFeatures(4, trainable=True), n.ROWS)
    for inner in (L.Dense(2), L.Flatten()):
        yield n.layer(L.TimeDistributed(inner), PADDED)
    steps = [L.Masking(), L.TimeDistributed(L.BatchNormalization())]
    yield n.trained(steps, n.PADDED, n.OTHER_STEPS, "mse")
    yield n.layer(L.TimeDistributed(L.Conv2D(2, 2)), n.VOLUMES)
    for made in (L.Dense(2), L.Flatten(), L.LSTM(2, return_state=True), L.Conv1D(2, 2)):
        yield n.declared(made, (4, 2))
    for made in (
        *(cls() for cls in each(L, "Flatten GlobalMaxPooling1D UpSampling1D ZeroPadding1D")),
        *(L.Cropping1D(), L.Permute((2, 1)), L.Reshape((8,)), L.MaxPooling1D(), L.Dropout(0.1)),
        *(L.Activation("relu"), L.ReLU(), L.Identity()),
    ):
        yield n.declared(made, (4, 2), "int32")
    yield n.declared(L.RepeatVector(2), (4,), "int32")


def images():
    for cls, x in [
        *ranked("Conv{}D"),
        *ranked("Conv{}DTranspose"),
        *ranked("SeparableConv{}D", (1, 2)),
    ]:
        yield n.layer(cls(3, 2), x)
        yield n.layer(cls(2, 3, strides=2, padding="same"), x)
    for cls, x in ranked("DepthwiseConv{}D", (1, 2)):
        yield n.layer(cls(2, depth_multiplier=2), x)
        yield n.layer(cls(3, strides=2, padding="same"), x)
    for cls in (L.Conv1D, L.SeparableConv1D):
        yield n.layer(cls(2, 3, padding="causal", dilation_rate=2), n.STEPS)
    yield n.layer(L.Conv2D(4, 2, groups=2), n.IMAGES)
    yield n.layer(L.Conv2DTranspose(2, 3, strides=2, padding="same", output_padding=1), n.IMAGES)
    for cls, x in ranked("AtrousConvolution{}D", (1, 2)):
        yield n.layer(cls(2, 2, atrous_rate=2), x)
    for cls, x in ranked("LocallyConnected{}D", (1, 2)):
        yield n.layer(cls(2, 2, strides=2), x)
        for kind in (2, 3):
            yield n.layer(cls(2, 2, implementation=kind), x)
            yield n.layer(cls(2, 2, 2, "same", "channels_first", implementation=kind), x)
            yield n.layer(cls(2, 3, 2, "same", implementation=kind), x)
    for kind in ("Average", "Max"):
        for cls, x in ranked(kind + "Pooling{}D"):
            yield n.layer(cls(), x)
            yield n.layer(cls(3, 2, "same"), x)
        for cls, x in ranked("Global" + kind + "Pooling{}D"):
            yield n.layer(cls(), x.round())
    for pattern in ("UpSampling{}D", "ZeroPadding{}D", "Cropping{}D"):
        for cls, x in ranked(pattern):
            yield n.layer(cls(1 if "Crop" in pattern else 2), x)
    for how in ("bilinear", "bicubic", "area", "gaussian", "lanczos3", "mitchellcubic"):
        yield n.layer(L.UpSampling2D((2, 3), interpolation=how), n.IMAGES)


def merging():
    for name in ("Add", "Average", "Concatenate", "Maximum", "Minimum", "Multiply", "Subtract"):
        yield n.layer(getattr(L, name)(), [PADDED, OTHER_PADDED])
        yield n.function(getattr(L, name.lower()), [n.ROWS.round(), n.OTHER_ROWS.round()])
    yield n.layer(L.Add(), [n.STEPS, n.ROWS])
    yield n.layer(L.Concatenate(1), [PADDED, n.STEPS])
    yield n.function(L.dot, [n.STEPS, n.ROWS], (2, 1))
    for x in (n.ROWS, n.ROWS * 0, n.ROWS * 2e-7):
        yield n.layer(L.Dot(-1, normalize=True), [x, n.OTHER_ROWS])


def normalizing():
    for x in (n.ROWS, n.IMAGES, PADDED):
        yield n.layer(L.BatchNormalization(), x)
        yield n.layer(L.LayerNormalization(), x)
        yield n.layer(L.UnitNormalization(), x)
    for options in ({"axis": 1}, {"axis": [1, 3]}, {"trainable": False}, {"scale": False}):
        yield n.layer(L.BatchNormalization(**options), n.IMAGES)
    yield n.layer(L.experimental.SyncBatchNormalization(), n.IMAGES)
    yield n.layer(L.LayerNormalization([1, 2], center=False), n.STEPS)
    for x in (n.IMAGES, PADDED):
        yield n.layer(L.GroupNormalization(1), x)


def recurrent():
    for cls in each(L, "GRU LSTM SimpleRNN"):
        yield n.layer(cls(2), n.STEPS)
        yield n.layer(cls(2, return_sequences=True, return_state=True), PADDED)
        yield n.layer(cls(2, return_sequences=True, go_backwards=True), PADDED)
        yield n.layer(cls(2, return_sequences=True, unroll=True), PADDED)
        yield n.penalty(cls(2, activity_regularizer="l2", recurrent_regularizer="l1"), n.STEPS)
    for reset in (False, True):
        yield n.layer(L.GRU(2, reset_after=reset, implementation=1), n.STEPS)
    for cell in (*(cls(2) for cls in each(L, "GRUCell LSTMCell SimpleRNNCell")),):
        yield n.layer(L.RNN(cell, return_state=True), n.STEPS)
    cells = [L.GRUCell(2), L.LSTMCell(3)]
    yield n.layer(L.RNN(L.StackedRNNCells(cells), return_state=True), n.STEPS)
    for mode in ("concat", "mul", None):
        yield n.layer(L.Bidirectional(L.GRU(2, return_sequences=True), mode), PADDED)
    yield n.penalty(L.Bidirectional(L.GRU(2, activity_regularizer="l2")), n.STEPS)
    for cls, x in ((L.ConvLSTM1D, n.IMAGES), (L.ConvLSTM2D, n.VOLUMES), (L.ConvLSTM3D, n.FILMS)):
        yield n.layer(cls(1, 2, padding="same", return_sequences=True), x)
    for made in (
        L.Dense(2, activity_regularizer="l1", kernel_regularizer="l2"),
        L.Conv1D(2, 2, activity_regularizer="l2"),
        L.Conv1DTranspose(2, 2, activity_regularizer="l2"),
        L.SeparableConv1D(2, 2, activity_regularizer="l2", depthwise_regularizer="l1"),
        L.DepthwiseConv1D(2, activity_regularizer="l2"),
        L.LocallyConnected1D(2, 2, activity_regularizer="l2"),
        L.EinsumDense("abc,cd->abd", (None, 2), activity_regularizer="l2"),
        L.ActivityRegularization(0.1, 0.2),
    ):
        yield n.penalty(made, n.STEPS)
    yield n.penalty(L.Embedding(7, 2, activity_regularizer="l2"), n.TOKENS)
    yield n.penalty(L.ConvLSTM2D(1, 2, activity_regularizer="l2"), n.VOLUMES)


def attention():
    for made in (L.Attention(), L.Attention(True, "concat"), L.AdditiveAttention()):
        yield n.layer(made, [n.STEPS, n.OTHER_STEPS, n.STEP_CHANCES])
        yield n.layer(made, [PADDED, n.masked(n.EMPTY_ROW)], return_attention_scores=True)
        yield n.layer(made, [n.STEPS, PADDED], use_causal_mask=True)
    for made in (L.MultiHeadAttention(2, 2), L.MultiHeadAttention(2, 2, 3, output_shape=4)):
        yield n.layer(made, n.STEPS, n.OTHER_STEPS)
        yield n.layer(made, PADDED, OTHER_PADDED)
    for x in (n.STEPS, PADDED):
        for options in (
            {"use_causal_mask": True},
            {"return_attention_scores": True},
            {"attention_mask": n.PAIRS_KEPT},
            {"attention_mask": n.PAIRS_KEPT.astype("float32") * 0.5},
            {"attention_mask": n.PAIRS_KEPT.astype("float32") * -1e9},
        ):
            yield n.layer(L.MultiHeadAttention(2, 2), x, n.OTHER_STEPS, **options)
    yield n.layer(L.MultiHeadAttention(2, 2, attention_axes=(1, 2)), n.IMAGES, n.IMAGES)
    yield n.penalty(L.MultiHeadAttention(2, 2, activity_regularizer="l2"), n.STEPS, n.STEPS)


def chance():
    for cls in each(L, "AlphaDropout Dropout GaussianDropout GaussianNoise"):
        yield n.noise(cls(0.3), n.STEPS[0])
    for cls, x in ranked("SpatialDropout{}D"):
        yield n.noise(cls(0.3), x[0])
    row = n.STEPS[0] * 2
    for cls in each(L, "GRU LSTM"):
        for options in (
            {},
            {"implementation": 1},
            {"implementation": 2, "activation": "elu"},
            {"recurrent_dropout": 0.3},
        ):
            options = {"recurrent_activation": "sigmoid", **options}  # A hard one cuts off too.
            yield n.dropped_inputs(cls(2, dropout=0.6, return_sequences=True, **options), row)
        for options in ({}, {"implementation": 1}, {"implementation": 2}):
            yield n.noise(cls(6, recurrent_dropout=0.5, **options), row, 3000)
    yield n.dropped_inputs(L.RNN(L.LSTMCell(2, dropout=0.6), return_sequences=True), row)
    yield n.dropped_inputs(L.SimpleRNN(2, dropout=0.6, return_sequences=True), row)
    yield n.dropped_inputs(L.Bidirectional(L.LSTM(2, dropout=0.6, return_sequences=True)), row)
    yield n.noise(L.ConvLSTM2D(2, 2, dropout=0.4), n.VOLUMES[0])
    for traced in (False, True):
        yield n.variety(L.ConvLSTM1D(1, 2, dropout=0.4), n.IMAGES[0], traced)
    for made in (
        *(cls(60) for cls in each(L, "Dense GRU LSTM SimpleRNN")),
        *(cls(60, 5) for cls in each(L, "Conv1D Conv1DTranspose LocallyConnected1D")),
        *(L.SeparableConv1D(60, 20), L.DepthwiseConv1D(20), L.Embedding(60, 60)),
    ):
        yield n.initial_weights(made, (20, 90))
    yield n.initial_weights(L.MultiHeadAttention(4, 20), (2, 60), (2, 60))


def models():
    embedding = L.Embedding(7, 2, mask_zero=True)
    for step in (
        *(L.Dense(2), L.Rescaling(2.0), L.Normalization(mean=1.0, variance=2.0), L.Identity()),
        *(L.LayerNormalization(), L.UnitNormalization(), n.applied("add", 1.0), n.tf.nn.tanh),
        *(L.GRU(2, return_sequences=True), L.TimeDistributed(L.Dense(2)), L.GaussianNoise(0.1)),
    ):
        yield n.chained(n.TOKENS, embedding, step, L.GlobalAveragePooling1D())
    for name in [
        "add",
        "sub",
        "mul",
        "truediv",
        "floordiv",
        "mod",
        "eq",
        "ne",
        "lt",
        "le",
        "gt",
        "ge",
    ]:
        yield n.chained(n.EDGES, n.applied(name, 1.5))
        yield n.chained(n.TOKENS, n.applied(name, 2))
    for name in ("eq", "ne", "mul"):
        yield n.chained(n.ROWS.round(), n.applied(name, ...))
        yield n.chained(n.ROWS.round(), n.applied(name, n.np.ones(3)))
    for made in (
        L.Lambda(n.doubled),
        L.Lambda(K.square),
        L.Activation(K.relu),
        L.Activation(n.tf.nn.leaky_relu),
        L.Activation(L.LeakyReLU()),
    ):
        for how in ("clone", "config"):
            yield n.copied(made, n.ROWS, how)
    yield n.layer(L.deserialize(L.serialize(L.Dense(2, activation="hard_sigmoid"))), n.ROWS)
    for x in (n.ROWS, n.IMAGES):
        yield n.trained([L.BatchNormalization(momentum=0.5)], x, x, "mse")
    yield n.trained([L.BatchNormalization([1, 3], momentum=0.5)], n.IMAGES, n.IMAGES, "mse")
