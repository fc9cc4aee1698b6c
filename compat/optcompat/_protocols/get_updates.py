"""Standalone Keras's way: `get_updates(loss, params)` builds the whole step."""

from optcompat._core.subclasses import Protocol, overrides
from optcompat._errors import UnsupportedError


def _is_used_by(cls: type) -> bool:
    hooks = ("_resource_apply_dense", "_resource_apply_sparse", "apply_gradients")
    return bool(overrides(cls, "get_updates")) and not overrides(cls, *hooks)


def _refuse(cls: type) -> None:
    raise UnsupportedError(
        f"{cls.__name__} puts its update in `get_updates`, which needs TF1 graphs and is not "
        "supported. Move the update to `_create_slots` and `_resource_apply_dense`."
    )


PROTOCOL = Protocol(_is_used_by, check=_refuse)
