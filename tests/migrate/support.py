"""The fixtures, and what the releases that wrote them went on to."""

import contextlib
import io
import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import h5py
import keras
import numpy as np

import optcompat  # noqa: F401
import optmigrate
from fixtures.scripts import zoo
from optmigrate._cli import main

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "fixtures"


def mlp(**more):
    """The fixtures' model, with weights that no fixture has."""
    return zoo.seeded(zoo.mlp(keras, **more), 7)


def deep():
    return zoo.deep(keras)


def subclassed():
    return zoo.subclassed(keras)


def train(model, start=zoo.SAVED_AT, steps=zoo.FURTHER, ids=False):
    model.run_eagerly = True  # Five steps are quicker than one trace.
    zoo.train(model, start, steps, ids)
    return model


def expected(name):
    return np.load(FIXTURES / f"{name}.expected.npz")


def gap(model, name, ids=False):
    """How far the model is from the record. Keras 3 lists a nested model's weights differently."""
    record, weights = expected(name), model.get_weights()
    old = [record[key] for key in record if key.startswith("weight_")]
    assert sorted(w.shape for w in old) == sorted(w.shape for w in weights)
    gaps = [min(np.abs(w - want).max() for w in weights if w.shape == want.shape) for want in old]
    prediction = np.asarray(model(zoo.batch(99, ids)[0]))
    return max(*gaps, np.abs(prediction - record["prediction"]).max())


def assert_resumes(model, name, ids=False, start=zoo.SAVED_AT):
    """Further training ends where the old release's did."""
    if not model.compiled or model.loss is None:
        model.compile(model.optimizer, "mse")
    assert gap(train(model, start, ids=ids), name, ids) < 5e-6


def converted(source, folder, **options):
    """The model as Keras itself loads it from the converted file, and the report."""
    report = optmigrate.convert(FIXTURES / source, folder / "new.keras", force=True, **options)
    return keras.models.load_model(folder / "new.keras", options.get("custom_objects")), report


def copied(source, folder):
    copy = shutil.copytree if (FIXTURES / source).is_dir() else shutil.copy
    return Path(copy(FIXTURES / source, folder / Path(source).name))


def edited(source, folder, **changes):
    """A copy of an .h5 fixture. Each change is a config's new text, or a function that edits it."""
    path = copied(source, folder)
    with h5py.File(path, "r+") as file:
        for name, change in changes.items():
            if callable(change):
                change(config := json.loads(file.attrs[name]))
            file.attrs[name] = json.dumps(config) if callable(change) else change
    return path


def said(report, text):
    return any(text in note for note in report.notes)


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str


def cli(*words):
    """Run the command line in this process."""
    out, err, status = io.StringIO(), io.StringIO(), 0
    arguments = mock.patch.object(sys, "argv", ["optmigrate", *map(str, words)])
    with arguments, contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main()
        except SystemExit as stop:
            status = stop.code
    return Outcome(status, out.getvalue(), err.getvalue())
