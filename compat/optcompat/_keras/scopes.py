"""The state that Keras 3 keeps while a layer is called."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from optcompat._keras import CallContext, get_global_attribute, set_global_attribute


@contextmanager
def _global(name: str, value: Any) -> Iterator[None]:
    before = get_global_attribute(name)
    set_global_attribute(name, value)
    try:
        yield
    finally:
        set_global_attribute(name, before)


def call_context() -> Any:
    """What the layers of one call share, such as `training`. None outside a layer's call."""
    return get_global_attribute("current_call_ctx")


@contextmanager
def training_scope(training: Any) -> Iterator[None]:
    """Layers called in here inherit `training`, as from an outer layer."""
    context = CallContext(entry_layer=None)
    context.training = training
    with _global("current_call_ctx", context):
        yield


@contextmanager
def outside_any_call() -> Iterator[None]:
    """Leave the layer's call and Keras's shape inference, in which variables get no values."""
    with (
        _global("current_call_ctx", None),
        _global("stateless_scope", None),
        _global("symbolic_scope", None),
    ):
        yield
