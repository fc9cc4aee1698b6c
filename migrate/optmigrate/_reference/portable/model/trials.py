"""The batches on which the two models are compared, and what a model makes of them."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from .messages import (
    GIVE_DATA,
    Arrays,
    NotMeasured,
    Observation,
    Response,
    Trial,
    UnfitData,
    describe,
)
from .predictor import Predictor
from .subject import dtype_of, loss_name, shape_of

_OPEN_SIZES = {0: (0,), 1: (8, 64, 224, 16384), 2: (8, 64, 224)}
"""By the number of axes whose size the model leaves open: the sizes to try for them, in turn."""
_LARGEST_BATCH = 1 << 27
"""Elements of an input, or of any layer's output."""
_IDS = 8


def run(subject: Predictor, data: dict[str, np.ndarray] | None) -> list[Observation]:
    """What the model makes of the user's batch and of made-up ones. That spoils the model."""
    if not subject.inputs and not data:
        raise NotMeasured("the old model does not say what its input is", GIVE_DATA)
    trials = [_users(subject, data)] if data else []
    try:
        trials += _made_up(subject) if subject.inputs else []
    except NotMeasured:
        if not data:
            raise
    return observe(subject, trials)


def observe(subject: Predictor, trials: Sequence[Trial]) -> list[Observation]:
    responses = [measure(subject, trial) for trial in trials]
    for variable, _ in subject.pairs:
        if "float" in dtype_of(variable):
            subject.write(variable, _nudged(subject.read(variable)))
    return [
        Observation(trial, response, measure(subject, trial))
        for trial, response in zip(trials, responses)
    ]


def _nudged(value: np.ndarray) -> np.ndarray:
    step = 2.0**-10 if value.dtype.itemsize == 2 else 2.0**-21
    flat = value.reshape(-1)
    flat[::3] *= np.asarray(1 + step, value.dtype)
    flat[1::3] *= np.asarray(1 - step, value.dtype)
    return flat.reshape(value.shape)


def measure(subject: Predictor, trial: Trial) -> Response:
    boosted = [(v, subject.read(v)) for v, number in subject.pairs if number in trial.boosted]
    for variable, value in boosted:
        subject.write(variable, value * np.asarray(4**value.dtype.itemsize, value.dtype))
    try:
        outputs = subject.predict(trial.inputs)
        if subject.losses is None or trial.targets is None:
            return Response(outputs)
        try:
            loss, gradients = subject.step(trial.inputs, trial.targets, trial.sample_weight)
        except Exception as error:
            return Response(outputs, error=describe(error))
        return Response(outputs, loss, gradients)
    finally:
        for variable, value in boosted:
            subject.write(variable, value)


def _made_up(subject: Predictor) -> list[Trial]:
    ids = min([*subject.table_rows, _IDS]) if subject.table_rows else 0
    inputs, outputs = _accepted_inputs(subject, ids)
    targets = _targets(subject, outputs)
    # Large inputs do not get past a tanh or a table, so the last kernels are enlarged as well.
    factor = 1 if ids or subject.padding else 8
    large = [x * x.dtype.type(factor) if x.dtype.kind == "f" else x for x in inputs]
    return [
        Trial("padded rows", inputs, targets),
        Trial("saturated outputs", large, targets, boosted=subject.last_kernels()),
    ]


def _accepted_inputs(subject: Predictor, ids: int) -> tuple[Arrays, Arrays]:
    """The first inputs that the model takes, and its outputs for them."""
    tensors = subject.inputs
    _require_small(subject)
    if any(getattr(tensor.shape, "ndims", 0) is None for tensor in tensors):
        raise NotMeasured("the old model does not say how many axes its input has", GIVE_DATA)
    open_axes = max(shape_of(tensor)[1:].count(None) for tensor in tensors)
    failure = None
    for size in _OPEN_SIZES.get(open_axes, (8, 64)):
        rng = np.random.RandomState(0)
        try:
            plain = [_sample(rng, tensor, subject.rows, size, ids) for tensor in tensors]
            padded = [_padded(x, i, subject.padding) for i, x in enumerate(plain)]
            outputs = subject.predict(padded)
            if all(y.dtype.kind != "f" or np.isfinite(y).all() for y in outputs):
                return padded, outputs
            return plain, subject.predict(plain)
        except Exception as error:
            failure = error
    assert failure is not None
    why = "the old model does not take a made-up input ({})"
    raise NotMeasured(why.format(describe(failure)), GIVE_DATA)


def _require_small(subject: Predictor) -> None:
    """A few bytes of config can ask for any size of input, or of upsampling."""
    tensors = [*subject.inputs, *subject.inner_tensors()]
    for tensor in tensors:
        try:
            size = np.prod([float(size or 1) for size in shape_of(tensor)])
        except (AttributeError, TypeError, ValueError):
            continue  # Not a tensor, or one of unknown rank.
        if size * subject.rows > _LARGEST_BATCH:
            raise NotMeasured("a batch for the old model would take too much memory", GIVE_DATA)


def _sample(rng: np.random.RandomState, tensor: Any, rows: int, size: int, ids: int) -> np.ndarray:
    """A float can be an id too, whose fraction an Embedding drops."""
    shape = [known or (size if axis else rows) for axis, known in enumerate(shape_of(tensor))]
    dtype = dtype_of(tensor)
    if dtype == "string":
        return np.full(shape, "a")
    values: np.ndarray = rng.rand(*shape) if "float" in dtype else np.zeros(shape)
    if ids:
        values = values * 0.9 + rng.randint(min(1, ids - 1), ids, shape)
    elif "float" not in dtype:
        values = rng.randint(0, 2, shape)
    return values.astype("float32" if dtype == "bfloat16" else dtype)


def _padded(x: np.ndarray, position: int, padding: float) -> np.ndarray:
    """Rows with padding at both ends, at the end, at the start and nowhere, in turn."""
    if x.ndim < 2 or x.shape[1] < 2 or x.dtype.kind not in "fi":
        return x
    x, steps = x.copy(), x.shape[1]
    for row in range(len(x)):
        most = steps // 2 - 1 if row % 4 == 0 else steps // 2  # Some steps stay unpadded.
        count = 1 + (row + position) % max(1, most)
        if row % 4 in (0, 1):
            x[row, -count:] = padding
        if row % 4 == 2 or (row % 4 == 0 and steps > 2):
            x[row, :count] = padding
    return x


def _targets(subject: Predictor, outputs: Arrays) -> Arrays | None:
    """Random classes, which suit every loss of Keras's."""
    if subject.losses is None or len(subject.losses) != len(outputs):
        return None
    rng, targets = np.random.RandomState(1), []
    for y, loss in zip(outputs, subject.losses):
        width = y.shape[-1] if y.ndim > 1 else 1
        classes = rng.randint(0, max(width, 2), (*y.shape[:-1], 1) if y.ndim > 1 else y.shape)
        as_numbers = width == 1 or "sparse" in loss_name(loss)
        targets.append((classes if as_numbers else classes == np.arange(width)).astype("float32"))
    return targets


def _users(subject: Predictor, data: dict[str, np.ndarray]) -> Trial:
    inputs = _picked(data, "x", subject.input_names)
    tensors = subject.inputs or inputs
    if not inputs or len(inputs) != len(tensors):
        raise UnfitData(f"it has {len(inputs)} of the model's {len(tensors) or 1} inputs")
    kinds = [dtype_of(tensor) for tensor in tensors]
    inputs = [x if kind == "string" else x.astype(kind) for x, kind in zip(inputs, kinds)]
    try:
        outputs = subject.predict(inputs)
    except Exception as error:
        raise UnfitData(f"the old model fails on it ({describe(error)})") from None
    targets = _picked(data, "y", subject.output_names)
    if targets and len(targets) != len(outputs):
        raise UnfitData(f"it has {len(targets)} targets for {len(outputs)} outputs")
    targets = [(y[:, None] if y.ndim == 1 else y).astype("float32") for y in targets]
    weights = data["sample_weight"].astype("float32") if "sample_weight" in data else None
    return Trial("your batch", inputs, targets or _targets(subject, outputs), weights)


def _picked(data: dict[str, np.ndarray], letter: str, names: Sequence[str]) -> Arrays:
    """The array `x`, or `x0`, `x1` and so on, or those with the model's own names."""
    if names and all(name in data for name in names):
        return [data[name] for name in names]
    numbered = [letter + str(number) for number in range(len(data))]
    return [data[name] for name in [letter, *numbered] if name in data]
