"""The logits behind a softmax or a sigmoid. Keras 3 keeps them on TensorFlow only."""

from typing import NamedTuple

from optcompat._backend import ON_TENSORFLOW
from optcompat._keras import get_tensor_attr, set_tensor_attr
from optcompat._rule import Tensor

_ATTRIBUTE = "optcompat_origin"


class Origin(NamedTuple):
    """What made a tensor of probabilities."""

    last_op: str
    """Such as `softmax`. It is empty where it is unknown, as for TensorFlow's eager tensors."""
    by_activation: bool
    """Whether Keras's own activation made it, which left its logits on the tensor."""
    logits: Tensor | None = None
    """None on TensorFlow, where Keras 3's cross-entropies find them."""


def origin_of(probabilities: Tensor) -> Origin:
    if ON_TENSORFLOW:
        last_op = getattr(getattr(probabilities, "op", None), "type", "")
        return Origin(last_op.lower(), hasattr(probabilities, "_keras_logits"))
    return get_tensor_attr(probabilities, _ATTRIBUTE) or Origin("", by_activation=False)


def note_origin(probabilities: Tensor, origin: Origin) -> Tensor:
    set_tensor_attr(probabilities, _ATTRIBUTE, origin)
    return probabilities
