"""The optimizers of standalone Keras 2.3: its argument order, defaults and clipping."""

from optcompat._standalone import standalone_lookup

__all__ = ["SGD", "Adadelta", "Adagrad", "Adam", "Adamax", "Nadam", "RMSprop", "deserialize", "get"]

_LOOKUP = standalone_lookup("keras2.3", __name__)
SGD, RMSprop, Adagrad, Adadelta, Adam, Adamax, Nadam = (
    _LOOKUP.classes[name]
    for name in ("SGD", "RMSprop", "Adagrad", "Adadelta", "Adam", "Adamax", "Nadam")
)
get, deserialize = _LOOKUP.get, _LOOKUP.deserialize
