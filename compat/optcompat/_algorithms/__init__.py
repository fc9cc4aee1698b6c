"""One file for each optimizer, with its equations written once."""

from optcompat._algorithms.adadelta import Adadelta
from optcompat._algorithms.adagrad import Adagrad
from optcompat._algorithms.adam import Adam
from optcompat._algorithms.adamax import Adamax
from optcompat._algorithms.ftrl import Ftrl
from optcompat._algorithms.nadam import Nadam
from optcompat._algorithms.rmsprop import RMSprop
from optcompat._algorithms.sgd import SGD

CLASSES = {
    cls.__name__: cls for cls in (SGD, RMSprop, Adam, Adamax, Nadam, Adagrad, Adadelta, Ftrl)
}
