"""The names of losses, metrics, initializers, regularizers, constraints and activations."""

from optcatalog.api.rows import Arguments, Behaviour, Moved, NotCovered, Replaced, Signs
from optcatalog.eras import KERAS22, KERAS23, STANDALONE, TF215, TF_KERAS, eras_with
from optcatalog.traits import Trait

_HELPERS = "optcompat.legacy.metrics"

# Keras 3's plain `keras` has only the long names, and its `tf.keras` only the short ones.
_SHORT_NAMES = {
    "kl_divergence": "KLD kld kullback_leibler_divergence",
    "log_cosh": "logcosh",
    "mean_absolute_error": "MAE mae",
    "mean_absolute_percentage_error": "MAPE mape",
    "mean_squared_error": "MSE mse",
    "mean_squared_logarithmic_error": "MSLE msle",
}
_MOVED = {
    "constraints.maxnorm": "constraints.MaxNorm",
    "constraints.nonneg": "constraints.NonNeg",
    "constraints.unitnorm": "constraints.UnitNorm",
    "initializers.normal": "initializers.RandomNormal",
    "initializers.one": "initializers.Ones",
    "initializers.uniform": "initializers.RandomUniform",
    "initializers.zero": "initializers.Zeros",
    "losses.LossFunctionWrapper": "src.losses.losses.LossFunctionWrapper",
    "losses.cosine": "losses.cosine_similarity",
    "losses.cosine_proximity": "losses.cosine_similarity",
    "losses.huber_loss": "losses.huber",
    "metrics.SensitivitySpecificityBase": (
        "src.metrics.confusion_metrics.SensitivitySpecificityBase"
    ),
    "metrics.accuracy": "src.metrics.accuracy_metrics.accuracy",
    "utils.losses_utils.Reduction": "losses.Reduction",
    "utils.losses_utils.ReductionV2": "losses.Reduction",
}
_COSINES = ("cosine", "cosine_proximity", "cosine_similarity")
_SERIALIZED = (
    "activations constraints initializers layers losses metrics optimizers.schedules regularizers"
)
STRINGS = {
    "constraints": ("maxnorm", "nonneg", "unitnorm"),
    "losses": (*_COSINES[:2], "huber_loss", "kullback_leibler_divergence", "logcosh"),
    "metrics": (
        *_COSINES[:2],
        *("KLD", "binary_focal_crossentropy", "categorical_focal_crossentropy", "kld"),
        *("kullback_leibler_divergence", "log_cosh", "logcosh"),
    ),
    "regularizers": ("l1_l2",),
}
"""The names in each module that its `get` no longer knows."""
_OWN_METRIC = "Write it as a subclass of `keras.metrics.Metric`."

ROWS = (
    *(
        row
        for module in ("keras.losses", "keras.metrics")
        for name, short in _SHORT_NAMES.items()
        for row in (
            Moved(f"tensorflow.{module}.{name}", f"{module}.{name}"),
            *(Moved(f"{module}.{old}", f"{module}.{name}") for old in short.split()),
        )
    ),
    *(Moved(f"keras.{old}", f"keras.{new}") for old, new in _MOVED.items()),
    # As a metric, the cosine had the loss's sign up to Keras 2.2.
    *(
        Moved(f"keras.metrics.{name}", "keras.losses.cosine_similarity", eras=(KERAS22,))
        for name in _COSINES
    ),
    *(
        Replaced(f"keras.metrics.{name}", f"{_HELPERS}.cosine_proximity", eras=(KERAS23, *TF_KERAS))
        for name in _COSINES
    ),
    *(
        Replaced(f"keras.metrics.{name}", f"{_HELPERS}.{name}")
        for name in ("MeanRelativeError", "MeanTensor")
    ),
    Replaced("keras.metrics.Metric.weights", f"{_HELPERS}.weights", "variables", True, True),
    *(
        Replaced(f"keras.metrics.Metric.{name}", f"{_HELPERS}.{name}", is_common=True)
        for name in ("get_weights", "set_weights")
    ),
    Replaced("keras.metrics.Metric.merge_state", f"{_HELPERS}.merge_state"),
    Replaced("keras.metrics.Metric.reset_states", f"{_HELPERS}.reset_states", "reset_state"),
    Arguments(
        "keras.metrics.Metric.add_weight",
        dropped=("aggregation", "synchronization"),
        as_tuple=("shape",),
    ),
    Arguments("keras.regularizers.l1_l2", defaults={"l1": 0.01, "l2": 0.01}, only_this_name=True),
    Arguments("keras.regularizers.L1", renamed={"l": "l1"}),
    Arguments("keras.regularizers.L2", renamed={"l": "l2"}),
    Arguments("keras.activations.relu", renamed={"alpha": "negative_slope"}),
    Arguments("keras.activations.deserialize", renamed={"name": "config"}),
    *(
        Arguments(f"keras.{module}.{name}", dropped=("use_legacy_format",), eras=(TF215,))
        for module in _SERIALIZED.split()
        for name in ("deserialize", "serialize")
    ),
    *(
        NotCovered(f"keras.constraints.{name}", "Write it as a function of the kernel.")
        for name in ("RadialConstraint", "radial_constraint")
    ),
    *(
        NotCovered(f"keras.metrics.{name}", _OWN_METRIC)
        for name in ("Reduce", "experimental.PyMetric")
    ),
    *(
        NotCovered(f"keras.metrics.{name}", "Use `type(metric).from_config(metric.get_config())`.")
        for name in ("clone_metric", "clone_metrics")
    ),
    NotCovered("keras.losses.is_categorical_crossentropy", "Test the loss's class or name."),
    *(
        NotCovered(f"keras.utils.{name}", "Write what is needed with `keras.ops`.", eras=STANDALONE)
        for name in (
            "losses_utils.broadcast_weights",
            "losses_utils.compute_weighted_loss",
            "losses_utils.reduce_weighted_loss",
            "losses_utils.squeeze_or_expand_dimensions",
            "metrics_utils",
        )
    ),
    Behaviour(
        "old_strings",
        "Losses, metrics, constraints and regularizers are known by strings such as `logcosh`, "
        "`cosine_proximity` and `l1_l2`.",
        signs=(Signs(strings=tuple(name for names in STRINGS.values() for name in names)),),
    ),
    Behaviour(
        "cosine_mean",
        "Up to Keras 2.0.8, the cosine loss is the mean over the last axis, not the sum.",
        signs=(
            Signs(
                paths=tuple(f"keras.losses.{name}" for name in _COSINES),
                strings=_COSINES[:2],
            ),
        ),
        needs=("old_strings",),
        eras=eras_with(Trait.COSINE_AS_MEAN),
    ),
    Behaviour(
        "small_parts",
        "`binary_accuracy` is a mean over the last axis, IoU takes fractional weights, "
        "the mean error of integers is an integer, `metrics.get` gives a function, an "
        "activation may be named as a layer, and initializers, schedules and sparse cross-entropy "
        "take what they took.",
        signs=(
            Signs(
                attributes=(
                    *("binary_accuracy", "top_k_categorical_accuracy", "KLDivergence"),
                    *("sparse_top_k_categorical_accuracy", "huber_loss", "PiecewiseConstantDecay"),
                    *("BinaryIoU", "IoU", "MeanIoU", "OneHotIoU", "OneHotMeanIoU"),
                ),
                paths=(
                    *("keras.metrics.get", "keras.initializers.Identity", "keras.losses.huber"),
                    *("keras.losses.mean_absolute_error", "keras.losses.mean_squared_error"),
                ),
                strings=("ELU", "LeakyReLU", "PReLU", "ReLU", "Softmax"),
            ),
        ),
    ),
    Behaviour(
        "metric_reset_states",
        "A metric's own `reset_states` is what resets it between epochs.",
        signs=(
            Signs(
                attributes=("reset_states",),
                together_with=(Signs(bases=("keras.metrics.Metric", "keras.metrics.Mean")),),
            ),
        ),
    ),
)
