"""The old model and the converted one on the same seeded input."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from optcatalog.eras import Release
from optmigrate._saved.state import SavedState
from optmigrate._verify.old_model import load_old_model
from optmigrate._verify.report import Check, Outcome, Unavailable, brief

TOLERANCE = 1e-4
"""Of an output's largest value. A GPU's TensorFloat-32 and 16-bit layers get `COARSE`."""
COARSE = 2e-2
_BATCH = 3
_OPEN_SIZES = 8, 64, 224, 16384
"""Tried in turn for the axes whose size the model leaves open; the large ones for few axes."""


def compare_predictions(saved: SavedState, model: Any) -> Check:
    try:
        old = load_old_model(saved)
        masks = Release.parse(saved.keras_version).version >= (2, 10)
        inputs, expected = _old_predictions(old, masks)
    except Unavailable as why:
        return Check("predictions", Outcome.NOT_CHECKED, str(why))
    try:
        got = _predict(model, inputs)
    except Exception as error:
        detail = f"the converted model fails on the old model's input ({brief(error)})"
        return Check("predictions", Outcome.DIFFERENT, detail)
    if (shapes := [y.shape for y in got]) != (wanted := [y.shape for y in expected]):
        return Check("predictions", Outcome.DIFFERENT, f"shapes {shapes}, but were {wanted}")
    gap = max(map(_gap, got, expected), default=0.0)
    halves = any("16" in str(getattr(m, "compute_dtype", "")) for m in old._flatten_layers())
    limit = COARSE if halves or tf.config.list_physical_devices("GPU") else TOLERANCE
    outcome = Outcome.SAME if gap <= limit else Outcome.DIFFERENT
    return Check("predictions", outcome, f"{gap:.1e} from those of the old model in tf-keras")


def _gap(got: np.ndarray, expected: np.ndarray) -> float:
    if expected.dtype.kind not in "fiub":
        return float(not np.array_equal(got, expected))
    got, expected = got.astype("float64"), expected.astype("float64")
    finite = np.isfinite(expected)
    if not np.array_equal(finite, np.isfinite(got)):
        return float("inf")
    largest = max(np.abs(expected[finite]).max(initial=0.0), 1e-3)
    return float(np.abs(got[finite] - expected[finite]).max(initial=0.0) / largest)


def _predict(model: Any, inputs: Any) -> list[np.ndarray]:
    in_keras3 = isinstance(model, keras.Layer)
    convert: Callable[[Any], Any] = keras.ops.convert_to_tensor if in_keras3 else tf.constant
    outputs = model(tf.nest.map_structure(convert, inputs), training=False)
    read = keras.ops.convert_to_numpy if in_keras3 else np.asarray
    return [read(output) for output in tf.nest.flatten(outputs)]


def _old_predictions(old: Any, masks: bool) -> tuple[Any, list[np.ndarray]]:
    """Before 2.10 masks went through some layers differently, so then no id is 0."""
    tables = [m.input_dim for m in old._flatten_layers() if hasattr(m, "embeddings")]
    ids = range(0 if masks else 1, min([*tables, 8])) or range(1)
    failure = None
    if not old.inputs:
        raise Unavailable("the old model does not say what its input is")
    open_axes = max(tensor.shape[1:].as_list().count(None) for tensor in old.inputs)
    for size in _OPEN_SIZES[: {0: 1, 1: 4, 2: 3}.get(open_axes, 2)]:
        try:
            rng = np.random.RandomState(0)
            arrays = [_sample(rng, tensor, size, ids if tables else None) for tensor in old.inputs]
            structure = old.input if len(arrays) > 1 or isinstance(old.input, dict) else 0
            inputs = tf.nest.pack_sequence_as(structure, arrays)
            first = _predict(old, inputs)
            old.reset_states()
            second = _predict(old, inputs)
        except Exception as error:
            failure = error
            continue
        if max(map(_gap, first, second), default=0.0) > TOLERANCE:
            raise Unavailable("the old model's outputs are random")
        return inputs, first
    assert failure is not None
    raise Unavailable(f"the old model does not take a random input ({brief(failure)})")


def _sample(rng: np.random.RandomState, tensor: Any, size: int, ids: range | None) -> np.ndarray:
    """A float can be an id too, whose fraction an Embedding drops."""
    shape = [known or (size if axis else _BATCH) for axis, known in enumerate(tensor.shape)]
    if tensor.dtype == tf.string:
        return np.full(shape, "a")
    values = rng.rand(*shape) if tensor.dtype.is_floating else np.zeros(shape)
    if ids or not tensor.dtype.is_floating:
        values += rng.choice(ids or range(2), shape)
    return values.astype(tensor.dtype.as_numpy_dtype)
