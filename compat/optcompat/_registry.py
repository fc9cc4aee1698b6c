"""The names under which `.keras` files hold optcompat's classes, such as `optcompat>Adam`."""

from typing import Any

import keras


def register(cls: Any, prefix: str = "") -> Any:
    """A decorator for a class or function. `prefix="addons."` gives `optcompat>addons.LAMB`."""
    return keras.saving.register_keras_serializable("optcompat", prefix + cls.__name__)(cls)
