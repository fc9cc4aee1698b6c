"""The way of tf.keras 2.11 to 2.15: `update_step(gradient, variable)` updates one variable."""

from optcompat._core.subclasses import Protocol, overrides
from optcompat._errors import UnsupportedError


def _is_used_by(cls: type) -> bool:
    written = overrides(cls, "update_step", "_backend_update_step")
    return bool(written) and not overrides(cls, "_resource_apply_dense")


def _refuse(cls: type) -> None:
    raise UnsupportedError(
        f"{cls.__name__} puts its update in `update_step`, which optcompat never calls. Derive it "
        "from Keras 3's Optimizer, with `update_step(self, gradient, variable, "
        "learning_rate)`, or move the update to `_resource_apply_dense`."
    )


PROTOCOL = Protocol(_is_used_by, check=_refuse)
