"""Fixed patterns in the place of random numbers, so that a model which samples can be compared."""

from __future__ import annotations

import importlib
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, Callable, Iterator

import tensorflow as tf

from ..patching import wrapped

_GOLDEN_RATIO = 0.6180339887498949


def _uniform(shape: tf.Tensor) -> tf.Tensor:
    positions = tf.cast(tf.range(1, tf.reduce_prod(shape) + 1), "float64")
    return tf.reshape(positions * _GOLDEN_RATIO % 1, shape)


def _normal(shape: tf.Tensor) -> tf.Tensor:
    """It has the mean and the variance of a normal draw, and stays within 2 as a truncated one."""
    return (_uniform(shape) - 0.5) * 12**0.5


# Keras 2 ends in the first module, and Keras 3 in the second. Neither has a public name.
_DRAWS = {
    "tensorflow.python.ops.gen_random_ops": {
        "random_uniform": _uniform,
        "random_standard_normal": _normal,
        "truncated_normal": _normal,
    },
    "tensorflow.python.ops.gen_stateless_random_ops_v2": {
        "stateless_random_uniform_v2": _uniform,
        "stateless_random_normal_v2": _normal,
        "stateless_truncated_normal_v2": _normal,
    },
}


@contextmanager
def fixed_draws() -> Iterator[list[str]]:
    """Yields a list that gets the name of each draw."""
    drawn: list[str] = []

    def draw(pattern: Callable[..., Any], real: Any, shape: Any, *args: Any, **kwargs: Any) -> Any:
        drawn.append(real.__name__)
        return tf.cast(pattern(tf.cast(shape, "int32")), real(shape, *args, **kwargs).dtype)

    with ExitStack() as stack:
        for name, patterns in _DRAWS.items():
            module = importlib.import_module(name)
            for function, pattern in patterns.items():
                stack.enter_context(wrapped(module, function, partial(draw, pattern)))
        yield drawn
