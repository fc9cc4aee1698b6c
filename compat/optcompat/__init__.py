"""The legacy Keras optimizers (OptimizerV2), rebuilt on Keras 3.

Importing this package registers its classes with Keras, so that a `.keras` file that names one
of them loads.
"""

from optcompat import _layers, _protocols, addons, experimental, keras22, keras23, legacy  # noqa: F401
from optcompat._algorithms import SGD, Adadelta, Adagrad, Adam, Adamax, Ftrl, Nadam, RMSprop
from optcompat._core.optimizer import Optimizer
from optcompat._errors import StateMismatchError, UnsupportedError
from optcompat._lookup import deserialize, get, serialize
from optcompat._loss_scale import LossScaleOptimizer
from optcompat._shims import enable, install, one_model, uninstall  # noqa: F401

__all__ = [
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "Adamax",
    "Ftrl",
    "LossScaleOptimizer",
    "Nadam",
    "Optimizer",
    "RMSprop",
    "StateMismatchError",
    "UnsupportedError",
    "addons",
    "deserialize",
    "enable",
    "experimental",
    "get",
    "install",
    "keras22",
    "keras23",
    "serialize",
    "uninstall",
]
