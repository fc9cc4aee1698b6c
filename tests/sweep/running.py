"""Runs probes, and boils what they find down to a few numbers that can be stored and compared."""

import gzip
import json
import random
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import tensorflow as tf

from tests.sweep import arrays, measures
from tests.sweep.expressions import evaluate
from tests.sweep.probes import PROBES

RECORDED = Path(__file__).parent / "recorded"
ESTIMATE = "estimate"


def read(era):
    """For each probe's name, its digest on the era's real release, or None if it fails there."""
    path = RECORDED / (era + ".json.gz")
    return json.loads(gzip.decompress(path.read_bytes())) if path.exists() else {}


def run(name, keras):
    """The probe's digest: for each part of what it finds, a description and some numbers."""
    measures.keras = keras
    if not tf.executing_eagerly():
        keras.backend.clear_session()
    random.seed(1)
    np.random.seed(1)
    tf.compat.v1.set_random_seed(1)
    scope = SimpleNamespace(**{**vars(arrays), **vars(measures)})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        parts = dict(_parts(evaluate(PROBES[name], scope), ""))
    if not tf.executing_eagerly():
        tensors = {key: part for key, part in parts.items() if tf.is_tensor(part)}
        parts.update(keras.backend.get_session().run(tensors))
    return {key: _digest(part) for key, part in parts.items()}


def _parts(value, key):
    if isinstance(value, tf.SparseTensor):
        value = {"sparse": tf.sparse.to_dense(tf.sparse.reorder(value))}
    elif isinstance(value, tf.RaggedTensor):
        value = {"ragged": value.to_tensor()}
    elif isinstance(value, tf.IndexedSlices):
        value = tf.convert_to_tensor(value)
    if isinstance(value, (dict, list, tuple)) and not isinstance(value, measures.Estimate):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _parts(item, "{}/{}".format(key, name))
    else:
        yield key, value


def _digest(value):
    if isinstance(value, measures.Estimate):
        return [ESTIMATE, _rounded(value)]
    array = np.asarray(value.numpy() if hasattr(value, "numpy") else value)
    if array.dtype.kind in "OSU":
        return [str(array.tolist()), []]
    flat = array.astype("float64").ravel()
    finite = np.isfinite(flat)
    kind = array.dtype.name if hasattr(value, "dtype") else "number"
    description = "{} {} {}".format(kind, array.shape, np.flatnonzero(~finite).tolist() or "")
    flat = flat[finite]
    if flat.size > 3:  # Any change of one element moves a sum with random weights.
        flat = [np.linalg.norm(flat), *np.random.RandomState(0).randn(2, flat.size) @ flat]
    return [description.strip(), _rounded(flat)]


def _rounded(numbers):
    return [float("%.7g" % number) for number in numbers]


def difference(old, new):
    """Where two digests differ, in words, or None."""
    # Releases disagree on whether a single number is a float or a NumPy scalar.
    for key in sorted(old.keys() | new.keys()):
        (was, a), (now, b) = (digest.get(key, ["absent", []]) for digest in (old, new))
        size = max(map(abs, a), default=0)
        allowed = 0.08 * size if was == ESTIMATE else 2e-6 + 5e-5 * size
        are_scalars = was.endswith("()") and now.endswith("()") and "number" in was + now
        if was != now and not are_scalars:
            return "{}: {} became {}".format(key, *_where_they_part(was, now))
        if not np.allclose(a, b, rtol=0, atol=allowed):
            return "{}: {} became {}".format(key, a, b)
    return None


def _where_they_part(one, other):
    start = next((i for i, (a, b) in enumerate(zip(one, other)) if a != b), 0)
    return [text[max(start - 40, 0) : start + 80] for text in (one, other)]


def differences(era, keras, names):
    """For each probe that this Keras answers otherwise than the era's release did, how."""
    found = {}
    for name, old in read(era).items():
        if old is not None and name in names:
            try:
                found[name] = difference(old, run(name, keras))
            except Exception as error:
                found[name] = "{}: {}".format(type(error).__name__, " ".join(str(error).split()))
    return {name: how for name, how in found.items() if how}
