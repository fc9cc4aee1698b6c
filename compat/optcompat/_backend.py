"""Picks the engine: the module that makes variables and runs updates on the Keras backend."""

from typing import TYPE_CHECKING, Any

import keras

ON_TENSORFLOW: bool = keras.backend.backend() == "tensorflow"

if TYPE_CHECKING or ON_TENSORFLOW:
    from optcompat._tensorflow import engine
else:
    from optcompat import _portable as engine
if TYPE_CHECKING:
    from optcompat import _engine, _portable

    _BOTH: tuple[_engine.Engine, _engine.Engine] = (engine, _portable)

math: Any = engine.math

__all__ = ["ON_TENSORFLOW", "engine", "math"]
