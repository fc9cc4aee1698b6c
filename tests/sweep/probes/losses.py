"""Losses, metrics, activations, initializers, regularizers, constraints and schedules."""

from tests.sweep.expressions import each, module
from tests.sweep.expressions import names as n

L, K, losses, metrics = map(module, ("layers", "backend", "losses", "metrics"))
activations, initializers = module("activations"), module("initializers")
regularizers, constraints = module("regularizers"), module("constraints")
schedules = module("optimizers.schedules")

# Both modules have these classes.
_SHARED = (
    "BinaryCrossentropy CategoricalCrossentropy CategoricalHinge CosineSimilarity Hinge "
    "KLDivergence MeanAbsoluteError MeanAbsolutePercentageError MeanSquaredError "
    "MeanSquaredLogarithmicError Poisson SquaredHinge"
)


def probes():
    for topic in (loss_functions, loss_classes, logits, metric_classes, small_parts, rates):
        yield from topic()


def loss_functions():
    for called in each(
        losses,
        "binary_crossentropy binary_focal_crossentropy categorical_crossentropy "
        "categorical_focal_crossentropy categorical_hinge cosine_proximity cosine_similarity hinge "
        "huber huber_loss kl_divergence kullback_leibler_divergence log_cosh logcosh "
        "mean_absolute_error mean_absolute_percentage_error mean_squared_error "
        "mean_squared_logarithmic_error poisson squared_hinge",
    ):
        yield n.loss(called, n.STEP_ONE_HOT, n.STEP_CHANCES)
        yield n.loss(called, n.ONE_HOT, n.CERTAIN)
    for called in (
        losses.mean_squared_error,
        losses.mean_absolute_error,
        losses.MeanSquaredError(),
    ):
        yield called(n.tensor(n.TOKENS), n.tensor(n.STEP_CLASSES))
    yield n.loss(losses.huber, n.ONE_HOT, n.CHANCES.astype("float64"))
    for labels in (n.STEP_CLASSES, n.STEP_CLASSES[..., None], n.STEP_CLASSES.ravel()):
        yield n.loss(losses.sparse_categorical_crossentropy, labels, n.STEP_CHANCES)
        yield n.loss(losses.SparseCategoricalCrossentropy(ignore_class=0), labels, n.STEP_CHANCES)
    for called in each(metrics, "accuracy binary_accuracy categorical_accuracy cosine_proximity"):
        yield called(n.tensor(n.ONE_HOT), n.tensor(n.CERTAIN))
    yield metrics.binary_accuracy(n.tensor(n.STEP_ONE_HOT), n.tensor(n.STEP_CHANCES))
    yield metrics.top_k_categorical_accuracy(n.tensor(n.ONE_HOT), n.tensor(n.CHANCES), 2)
    column = n.tensor(n.CLASSES[..., None].astype("float32"))
    yield metrics.sparse_categorical_accuracy(column, n.tensor(n.CHANCES))
    yield metrics.sparse_top_k_categorical_accuracy(column, n.tensor(n.CHANCES), 2)
    for owner in (losses, metrics):
        yield n.loss(owner.get("mse"), n.ONE_HOT, n.CHANCES)
        yield n.loss(owner.deserialize(owner.serialize(owner.hinge)), n.ONE_HOT, n.CHANCES)


def loss_classes():
    own = " BinaryFocalCrossentropy CategoricalFocalCrossentropy Huber LogCosh"
    for cls in each(losses, _SHARED + own):
        yield n.loss(cls(), n.ONE_HOT, n.CHANCES, n.WEIGHTS)
        yield n.loss(cls(reduction=losses.Reduction.NONE), n.STEP_ONE_HOT, n.STEP_CHANCES)
    for cls in each(losses, "BinaryCrossentropy CategoricalCrossentropy"):
        yield n.loss(cls(True, 0.2), n.ONE_HOT, n.ROWS * 5)
    yield n.loss(losses.SparseCategoricalCrossentropy(True, "sum"), n.CLASSES, n.ROWS)
    yield n.loss(
        losses.SparseCategoricalCrossentropy(True), n.STEP_CLASSES, n.STEPS, n.STEP_WEIGHTS
    )
    yield n.loss(losses.LossFunctionWrapper(losses.hinge), n.ONE_HOT, n.CHANCES)
    yield n.loss(losses.MeanSquaredError(), n.ROWS[:0], n.ROWS[:0])
    yield n.loss(losses.MeanSquaredError(), n.STEPS, n.masked(n.PADDED))


def logits():
    """Whether a cross-entropy goes back to the input of the last activation."""
    softmaxes = (activations.softmax, K.softmax, L.Softmax(), n.tf.nn.softmax)
    for owner in (losses, K):
        for last in softmaxes:
            yield n.loss(owner.categorical_crossentropy, n.ONE_HOT, n.ROWS * 50, after=last)
            yield n.loss(owner.sparse_categorical_crossentropy, n.CLASSES, n.ROWS * 50, after=last)
        for last in (activations.sigmoid, K.sigmoid):
            yield n.loss(owner.binary_crossentropy, n.ONE_HOT, n.ROWS.round() * 50, after=last)
    for last in softmaxes[:3]:
        yield n.loss(losses.CategoricalCrossentropy(True), n.ONE_HOT, n.ROWS * 5, after=last)
    for last in (L.Softmax(), L.Activation("softmax")):
        yield n.trained([L.Dense(3), last], n.ROWS * 80, n.ONE_HOT, "categorical_crossentropy")
    steps = [L.Dense(3), L.Softmax()]
    yield n.trained(steps, n.ROWS * 5, n.ONE_HOT, "binary_crossentropy", ["binary_accuracy"])


def metric_classes():
    for cls in each(
        metrics,
        _SHARED + " AUC Accuracy BinaryAccuracy BinaryIoU CategoricalAccuracy FalseNegatives "
        "FalsePositives LogCoshError Precision Recall RootMeanSquaredError TopKCategoricalAccuracy "
        "TrueNegatives TruePositives",
    ):
        yield n.metric(cls(), n.ONE_HOT, n.CHANCES)
        yield n.metric(cls(), n.ONE_HOT, n.CERTAIN, n.WEIGHTS[..., None])
    bounded = (
        "PrecisionAtRecall RecallAtPrecision SensitivityAtSpecificity SpecificityAtSensitivity"
    )
    for made in (
        *(cls(0.3) for cls in each(metrics, bounded)),
        *(metrics.AUC(20, "PR"), metrics.AUC(multi_label=True), metrics.Precision(top_k=1)),
        *(metrics.Recall([0.2, 0.7], class_id=1), metrics.TopKCategoricalAccuracy(2)),
        *(metrics.F1Score(), metrics.FBetaScore("macro", 2.0, 0.5), metrics.R2Score()),
        *(metrics.OneHotIoU(3, [0, 2]), metrics.OneHotMeanIoU(3)),
        *(metrics.MeanRelativeError([1.0, 2.0, 3.0]), metrics.MeanMetricWrapper(losses.hinge)),
    ):
        yield n.metric(made, n.ONE_HOT, n.CHANCES)
    for made in (
        *(metrics.SparseCategoricalAccuracy(), metrics.SparseCategoricalCrossentropy()),
        metrics.SparseTopKCategoricalAccuracy(2),
    ):
        yield n.metric(made, n.CLASSES, n.CHANCES, n.WEIGHTS)
        yield n.metric(made, n.STEP_CLASSES, n.STEP_CHANCES)
    for made in (metrics.MeanIoU(4), metrics.IoU(3, [1, 2])):
        yield n.metric(made, n.CLASSES, n.OTHER_CLASSES, n.WEIGHTS)
    yield n.metric(metrics.MeanIoU(2), n.ONE_HOT, n.CHANCES * 1.9)
    for cls in each(metrics, "Mean MeanTensor Sum"):
        yield n.metric(cls(), n.ROWS[:2], n.WEIGHTS[:2][..., None])
    for made in (metrics.Mean(), metrics.AUC(3)):
        yield n.using(n.fixed(made), ["get_weights"])
    yield metrics.Precision().weights


def small_parts():
    for called in each(
        activations,
        "elu exponential gelu hard_sigmoid linear mish relu selu sigmoid softmax softplus softsign "
        "swish tanh",
    ):
        yield n.function(called, n.EDGES)
    yield n.function(activations.relu, n.EDGES, 0.1, 4.0, 1.0)
    for name in ("hard_sigmoid", "leaky_relu", "relu6", "LeakyReLU", "ReLU", "PReLU"):
        yield n.function(activations.get(name), n.EDGES)
    yield n.function(activations.deserialize(activations.serialize(activations.elu)), n.EDGES)

    for cls in each(
        initializers,
        "GlorotNormal GlorotUniform HeNormal HeUniform LecunNormal LecunUniform Orthogonal "
        "RandomNormal RandomUniform TruncatedNormal VarianceScaling glorot_normal glorot_uniform "
        "he_normal he_uniform lecun_normal lecun_uniform",
    ):
        yield n.spread(cls()((3, 3, 20, 40)))
    for name in ("normal", "uniform"):
        yield n.spread(initializers.get(name)((90, 60)))
    yield n.spread(initializers.VarianceScaling(2.0, "fan_out", "uniform")((90, 60)))
    for made in (
        *(initializers.Ones(), initializers.Zeros(), initializers.Identity(2.0)),
        *(initializers.Constant(0.5), initializers.Constant(n.EDGES.ravel())),
        initializers.deserialize(initializers.serialize(initializers.Constant(2.0))),
    ):
        for shape in ((2, 6), (6, 2)):
            yield n.tf.cast(made(shape), "float32")

    for made in (
        *(cls() for cls in each(regularizers, "L1 L1L2 L2 OrthogonalRegularizer l1 l1_l2 l2")),
        *(regularizers.L1L2(0.1, 0.2), regularizers.get("l1_l2")),
        regularizers.deserialize(regularizers.serialize(regularizers.l2(0.3))),
    ):
        yield n.function(made, n.ROWS)
    for made in (
        *(constraints.MaxNorm(1.0), constraints.MinMaxNorm(0.9, 1.0, 0.5), constraints.NonNeg()),
        *(constraints.UnitNorm(1), constraints.get("max_norm")),
        constraints.deserialize(constraints.serialize(constraints.MaxNorm(0.5, [0, 1]))),
    ):
        yield made(n.tensor(n.ROWS * 3))


def rates():
    for made in (
        *(schedules.ExponentialDecay(0.1, 5, 0.5, stairs) for stairs in (False, True)),
        *(schedules.InverseTimeDecay(0.1, 5, 0.5, stairs) for stairs in (False, True)),
        *(schedules.PiecewiseConstantDecay([4, 10], [one, 0.5, 0.1]) for one in (1.0, 1)),
        *(schedules.PolynomialDecay(0.1, 10, 0.01, 2.0, cycle) for cycle in (False, True)),
        schedules.CosineDecay(0.1, 10, 0.2),
        schedules.CosineDecay(0.1, 10, warmup_target=0.5, warmup_steps=5),
        schedules.CosineDecayRestarts(0.1, 5, 2.0, 0.5, 0.1),
        schedules.deserialize(schedules.serialize(schedules.PolynomialDecay(0.1, 10))),
    ):
        yield n.over_steps(made)
