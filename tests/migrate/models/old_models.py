"""The models in fixtures/models, as real old releases saved them."""

import atexit
import fnmatch
import functools
import io
import json
import re
import tempfile
import warnings
import zipfile
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np
import pytest

import optmigrate
from optcatalog.api.layer_names import keras3_name
from optmigrate._models import build_model

FOLDER = Path(__file__).parents[3] / "fixtures" / "models"
# Keras 3 warns at each stock layer that uses up a mask, such as a GRU that gives one output a row.
MASK_ENDS_AT_LAST_OUTPUT = pytest.mark.filterwarnings("ignore:.*does not support masking")


@dataclass
class OldModel:
    keras_version: str
    forms: dict
    arrays: dict

    def numbered(self, kind):
        count = sum(key.startswith(f"{kind}|") for key in self.arrays)
        return [self.arrays[f"{kind}|{index}"] for index in range(count)]

    def rebuild(self, form="h5", **options):
        rebuilt = build_model(self.forms[form][0], keras_version=self.keras_version, **options)
        weights = {
            keras3_name(key): value for key, value in self.arrays.items() if "weight|" in key
        }
        _assign(rebuilt.model, weights)
        assert not weights, "some saved weights have no variable"
        return rebuilt

    def packed(self, kind, structure):
        return keras.tree.pack_sequence_as(structure, self.numbered(kind))

    def inputs_for(self, model):
        return self.packed("input", 0 if isinstance(model, keras.Sequential) else model.input)

    def check_predictions(self, model):
        outputs = keras.tree.flatten(model(self.inputs_for(model), training=False))
        for index, (new, old) in enumerate(zip(outputs, self.numbered("output"), strict=True)):
            tolerance = 2e-3 if "float16" in str(model.layers[0].compute_dtype) else 1e-5
            assert new.shape == old.shape
            np.testing.assert_allclose(new, old, tolerance, tolerance, err_msg=f"output {index}")


def _assign(model, weights):
    for layer in model.layers:
        if isinstance(layer, keras.Model):
            _assign(layer, weights)
            continue
        for index, variable in enumerate(layer.weights):
            variable.assign(weights.pop(f"weight|{layer.name}|{index}"))
        if isinstance(layer, keras.layers.Normalization):
            layer.finalize_state()


@functools.cache
def old_model(release, name):
    with zipfile.ZipFile(FOLDER / f"{release}.zip") as archive:
        arrays = dict(np.load(io.BytesIO(archive.read(f"{name}.npz"))))
        return OldModel(**json.loads(archive.read(f"{name}.json")), arrays=arrays)


def all_cases():
    """Release, name and form of each saved config, the oldest release first."""
    releases = sorted(
        (path.stem for path in FOLDER.glob("*.zip")),
        key=lambda release: (release[0], [int(part) for part in re.findall(r"\d+", release)]),
    )
    cases = []
    for release in releases:
        with zipfile.ZipFile(FOLDER / f"{release}.zip") as archive:
            for member in fnmatch.filter(archive.namelist(), "*.json"):
                forms = json.loads(archive.read(member))["forms"]
                cases += [(release, member.removesuffix(".json"), form) for form in forms]
    return cases


STEP_CASES = [
    (release, name)
    for release in ("keras2.2.4", "keras2.3.1", "tf2.10.1")
    for name in ("decoder", "confident", "batch_statistics")
]
_SCRATCH = tempfile.TemporaryDirectory()
atexit.register(_SCRATCH.cleanup)


@dataclass
class StepCase:
    """The files of one model from `write_steps.py`."""

    source: Path
    batch: Path
    converted: Path


@functools.cache
def converted_step_case(release, name):
    folder = Path(_SCRATCH.name, release)
    with zipfile.ZipFile(FOLDER / "steps" / f"{release}.zip") as archive:
        archive.extractall(folder, [f"{name}.h5", f"{name}.npz"])
    case = StepCase(*(folder / f"{name}.{suffix}" for suffix in ("h5", "npz", "keras")))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", optmigrate.MigrationWarning)
        optmigrate.convert(case.source, case.converted)
    return case
