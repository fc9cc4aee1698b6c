"""TensorFlow 1's names, which programs on standalone Keras and on tf.keras 1.15 use too."""

import re
from importlib.resources import files

from optcatalog.api.rows import Moved, NotCovered
from optcatalog.eras import KERAS22, STANDALONE, TF210

IN_COMPAT_V1 = (files(__package__) / "releases/tensorflow1.txt").read_text("utf-8").split()
# The others work in eager execution, or the `sessions` behaviour stands in for them.
_NEEDS_A_GRAPH = re.compile(
    r"""placeholder | ^get_(local_)?variable | ^(all|global|local|model|trainable)_variables$
      | _collection | rnn | (?<!Checkpoint)Reader | Queue | _iterator$ | ^layers$
      | ^(feature_column|graph_util|summary|tpu)\.
      | ^train\.(?!NewCheckpointReader|\w*_decay|\w*Optimizer$)""",
    re.VERBOSE,
)
_GRAPH_CODE = (
    "It is for TensorFlow 1's graphs. A graph that holds no Keras model still runs after "
    "`import tensorflow.compat.v1 as tf` and `tf.disable_v2_behavior()`. Otherwise write this "
    "part with Keras's layers and optimizers."
)
NO_ESTIMATORS = "Estimators are gone. Train a Keras model with `fit`."
NO_FEATURE_COLUMNS = "Use preprocessing layers, or `keras.utils.FeatureSpace`."
_NOT_COVERED = {
    "contrib": "TensorFlow 2 removed it. Most of it went to `keras.layers` and `tf.nn`.",
    "estimator": NO_ESTIMATORS,
    "compat.v1.estimator": NO_ESTIMATORS,
    "feature_column": NO_FEATURE_COLUMNS,
    "compat.v1.layers": "Use `keras.layers`.",
    "compat.v1.nn.rnn_cell": "Use the cells in `keras.layers`.",
}

ROWS = (
    *(
        NotCovered(f"tensorflow.{name}", _GRAPH_CODE)
        if _NEEDS_A_GRAPH.search(name)
        else Moved(f"tensorflow.{name}", f"tensorflow.compat.v1.{name}", eras=(*STANDALONE, TF210))
        for name in IN_COMPAT_V1
    ),
    # In TensorFlow 2 these are Keras's, with other arguments and results.
    *(
        Moved(f"tensorflow.{name}", f"tensorflow.compat.v1.{name}", eras=(KERAS22,))
        for name in ("initializers", "losses", "metrics")
    ),
    *(NotCovered(f"tensorflow.{name}", way_out) for name, way_out in _NOT_COVERED.items()),
)
