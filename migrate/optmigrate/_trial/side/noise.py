"""TensorFlow's random numbers, made the same in every release.

The releases make different numbers of draws, in different orders, so no seed would do. Instead a
draw depends on nothing but its kind and size, and for initial weights on which weight it is for.
"""

from __future__ import annotations

import importlib
import inspect
import itertools
import os
import threading
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Iterator

import numpy as np
import tensorflow as tf

from ..._reference.portable.patching import frames, is_library, wrap, wrap_path

if TYPE_CHECKING:
    from .recorder import Recorder

_DRAWS_OF_KERAS = ("layers.", "image", "data.", "utils.", "seed_generator")
"""Parts of the names of the modules that draw for purposes of their own."""

_current = threading.local()


@contextmanager
def drawing_for(seed: int) -> Iterator[None]:
    before, _current.seed = getattr(_current, "seed", 0), seed
    try:
        yield
    finally:
        _current.seed = before


def _seed(shape: Any) -> Any:
    size = tf.reduce_prod(tf.cast(shape, tf.int64))
    return tf.stack([tf.constant(getattr(_current, "seed", 0), tf.int64), size])


def _floats(op: Any) -> Any:
    def draw(real: Any, shape: Any, dtype: Any = tf.float32, *args: Any, **kwargs: Any) -> Any:
        return tf.cast(op(shape=shape, seed=_seed(shape), dtype=tf.float32), dtype)

    return draw


def _integers(real: Any, shape: Any, minval: Any, maxval: Any, *args: Any, **kwargs: Any) -> Any:
    return tf.raw_ops.StatelessRandomUniformInt(
        shape=shape, seed=_seed(shape), minval=minval, maxval=maxval
    )


def _classes(
    real: Any, logits: Any, num_samples: Any, *args: Any, output_dtype: Any = None, **kwargs: Any
) -> Any:
    return tf.raw_ops.StatelessMultinomial(
        logits=logits, num_samples=num_samples, seed=[0, 0], output_dtype=output_dtype or tf.int64
    )


def _gamma(real: Any, shape: Any, alpha: Any, *args: Any, **kwargs: Any) -> Any:
    if not hasattr(tf.raw_ops, "StatelessRandomGammaV2"):
        return real(shape, alpha, *args, **kwargs)
    return _whole_gamma(real, tf.concat([tf.cast(shape, tf.int32), tf.shape(alpha)], 0), alpha)


def _whole_gamma(real: Any, shape: Any, alpha: Any, *args: Any, **kwargs: Any) -> Any:
    """Here `shape` includes that of `alpha`."""
    return tf.raw_ops.StatelessRandomGammaV2(shape=shape, seed=_seed(shape), alpha=alpha)


def _unchanged(real: Any, value: Any, *args: Any, **kwargs: Any) -> Any:
    return value


def _orthogonal(real: Any, initializer: Any, shape: Any, dtype: Any = None, **kwargs: Any) -> Any:
    """Standalone Keras factorises with NumPy's SVD, and later releases with TensorFlow's QR."""
    shape = [int(size) for size in shape]
    rows, columns = int(np.prod(shape[:-1])), shape[-1]
    stream = np.random.RandomState(getattr(_current, "seed", 0))
    q, r = np.linalg.qr(stream.normal(size=(max(rows, columns), min(rows, columns))))
    q = q * np.sign(np.diag(r)) * initializer.gain
    drawn = tf.constant((q.T if rows < columns else q).reshape(shape), dtype or tf.float32)
    return drawn.numpy() if os.environ.get("KERAS_BACKEND") in ("jax", "torch") else drawn


def _in_turn(real: Any, dataset: Any, map_func: Any, *args: Any, **kwargs: Any) -> Any:
    """Parallel calls would take Python's and NumPy's random numbers in any order."""
    return real(dataset, map_func)


def _drawn(recorder: Recorder, name: str, draw: Any) -> Any:
    """Records that noise of this distribution changes from step to step, if it does."""
    kind = "normal" if "normal" in name else "uniform" if "uniform" in name else "other"

    def around(*args: Any, **kwargs: Any) -> Any:
        is_repeated = recorder.progress.levels or not tf.executing_eagerly()
        if (
            is_repeated
            and not getattr(_current, "seed", 0)
            and not getattr(_current, "is_fixed", 0)
        ):
            callers = (frame.f_globals.get("__name__") or "" for frame in frames())
            within = " ".join(itertools.takewhile(is_library, callers))
            if "initializer" not in within:
                is_own = not any(word in within for word in _DRAWS_OF_KERAS)
                recorder.fact("own noise" if is_own else "noise of a layer", kind)
        return draw(*args, **kwargs)

    return around


def _seeded(real: Any, *args: Any, **kwargs: Any) -> Any:
    """With a number for a seed, `keras.random` gives the same values at each call."""
    seed = inspect.signature(real).bind(*args, **kwargs).arguments.get("seed")
    _current.is_fixed = isinstance(seed, int)
    try:
        return real(*args, **kwargs)
    finally:
        _current.is_fixed = False


def install(recorder: Recorder) -> None:
    uniform = _floats(tf.raw_ops.StatelessRandomUniform)
    normal = _floats(tf.raw_ops.StatelessRandomNormal)
    truncated = _floats(tf.raw_ops.StatelessTruncatedNormal)
    # Every public function that draws, in TensorFlow and in each Keras, ends in one of these.
    ops = {
        "gen_random_ops": {
            "random_uniform": uniform,
            "random_uniform_int": _integers,
            "random_standard_normal": normal,
            "truncated_normal": truncated,
            "multinomial": _classes,
            "random_gamma": _gamma,
            "random_shuffle": _unchanged,
        },
        "gen_stateless_random_ops": {"stateless_multinomial": _classes},
        "gen_stateless_random_ops_v2": {
            "stateless_random_uniform_v2": uniform,
            "stateless_random_uniform_int_v2": _integers,
            "stateless_random_normal_v2": normal,
            "stateless_truncated_normal_v2": truncated,
            "stateless_random_gamma_v3": _whole_gamma,
        },
    }
    for module_name, draws in ops.items():
        try:
            module = importlib.import_module("tensorflow.python.ops." + module_name)
        except ImportError:  # TensorFlow 2.4 added the last of them.
            continue
        for name, draw in draws.items():
            is_noise = draw is not _unchanged
            wrap(module, name, _drawn(recorder, name, draw) if is_noise else draw)
    for name in ("normal", "truncated_normal", "uniform", "randint", "dropout", "categorical"):
        wrap_path(f"keras.random.{name}", _seeded)
    wrap_path("keras.initializers.Orthogonal.__call__", _orthogonal)
    wrap_path("keras.random.shuffle", _unchanged)
    for dataset in (tf.compat.v1.data.Dataset, tf.compat.v2.data.Dataset):
        wrap(dataset, "prefetch", _unchanged)
        wrap(dataset, "map", _in_turn)
