"""Keywords that TensorFlow 1's functions took, and that layers on standalone Keras still use."""

from optcatalog.api.rows import Behaviour, Signs
from optcatalog.eras import STANDALONE

_REDUCTIONS = ("sum", "mean", "max", "min", "prod", "all", "any", "logsumexp")
OLD_KEYWORDS = {
    **{f"reduce_{name}": ("keep_dims", "reduction_indices") for name in _REDUCTIONS},
    **dict.fromkeys(("norm", "nn.moments"), ("keep_dims",)),
    **dict.fromkeys(("argmax", "argmin"), ("dimension",)),
    **dict.fromkeys(("expand_dims", "nn.softmax", "nn.log_softmax", "nn.l2_normalize"), ("dim",)),
    "squeeze": ("squeeze_dims",),
    "nn.dropout": ("keep_prob",),
}

ROWS = (
    Behaviour(
        "tensorflow1_keywords",
        "TensorFlow's functions take `dim`, `keep_dims`, `keep_prob` and other old keywords.",
        signs=tuple(
            Signs(keywords=keywords, together_with=(Signs(paths=(f"tensorflow.{name}",)),))
            for name, keywords in OLD_KEYWORDS.items()
        ),
        tensorflow_only=True,
        eras=STANDALONE,
    ),
)
