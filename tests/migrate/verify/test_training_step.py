"""`verify` compares a real training step with that of the release which saved the source."""

import contextlib
import json
import runpy
import sys
import zipfile
from unittest import mock

import h5py
import keras
import numpy as np
import pytest
import tf_keras

import optmigrate
from optmigrate import _interpreter
from tests.migrate.models.old_models import MASK_ENDS_AT_LAST_OUTPUT, converted_step_case
from tests.migrate.models.test_configs import BYTECODE
from tests.migrate.verify.test_verify import FIXTURES, convert, having, run, verify

pytestmark = MASK_ENDS_AT_LAST_OUTPUT
MODEL_CHECKS = {"predictions", "loss", "gradients"}


def with_config(converted, change, tmp_path):
    path = tmp_path / "changed.keras"
    with zipfile.ZipFile(converted) as old, zipfile.ZipFile(path, "w") as new:
        config = json.loads(old.read("config.json"))
        change(config)
        for name in old.namelist():
            new.writestr(name, json.dumps(config) if name == "config.json" else old.read(name))
    return path


@pytest.mark.parametrize(
    ("release", "name"),
    [
        ("keras2.2.4", "confident"),
        ("keras2.2.4", "batch_statistics"),
        ("keras2.3.1", "confident"),
    ],
)
def test_tf_keras_stands_in_for_each_release_and_says_so(release, name):
    """test_training_steps.py shows that these conversions have the real release's numbers."""
    case = converted_step_case(release, name)
    data = case.batch if name == "confident" else None
    found = verify(case.source, case.converted, steps=1, data=data)
    assert found.ok, having("different", found)
    assert having("same", found).keys() >= MODEL_CHECKS
    assert ("your batch" in having("same", found)["gradients"]) == (data is not None)
    assert "--old-python" in having("not checked", found)["release"]


def test_a_dropped_mask_fails(tmp_path):
    def drop_the_lstms_mask(config):
        (lstm,) = (layer for layer in config["config"]["layers"] if layer["class_name"] == "LSTM")
        del lstm["inbound_nodes"][0]["kwargs"]["mask"]
        lstm.update(module="keras.layers", registered_name=None)  # Ours finds the mask by itself.
        del lstm["config"]["pads_with_state"], lstm["config"]["era"]

    case = converted_step_case("keras2.2.4", "decoder")
    changed = with_config(case.converted, drop_the_lstms_mask, tmp_path)
    different = having("different", verify(case.source, changed, weights_only=True))
    assert different.keys() == {"predictions"} and "padded rows" in different["predictions"]
    assert "predictions" in having("same", verify(case.source, case.converted, weights_only=True))


def test_a_loss_that_differs_only_on_saturated_outputs_fails(tmp_path):
    def take_the_logits(config):
        config["compile_config"]["loss"][0] = "categorical_crossentropy"

    case = converted_step_case("keras2.2.4", "confident")
    changed = with_config(case.converted, take_the_logits, tmp_path)
    different = having("different", verify(case.source, changed, steps=1))
    assert different.keys() == {"loss", "gradients"}
    assert "saturated outputs" in different["loss"]


def test_another_loss_and_a_frozen_layer_fail(tmp_path):
    converted = convert("tf210/adam.h5", tmp_path / "model.keras")
    changed = with_config(converted, lambda c: c["compile_config"].update(loss="mae"), tmp_path)
    assert having("different", verify("tf210/adam.h5", changed)).keys() == {"loss", "gradients"}

    model = keras.models.load_model(converted)
    model.get_layer("head").trainable = False
    model.compile("adam", "mse")
    model.save(converted)
    assert "`head/head/" in having("different", verify("tf210/adam.h5", converted))["gradients"]


def saved_by_tf_keras(path, layers, dtype="float32", optimizer=None):
    model = tf_keras.Sequential([tf_keras.Input((3,), dtype=dtype), *layers])
    model.compile(optimizer or tf_keras.optimizers.legacy.SGD(0.1, 0.9), "mse")
    model.optimizer.apply_gradients((v / 8, v) for v in model.trainable_variables)
    model.save(path)
    return path


def test_masked_steps_count_in_the_mean_after_a_nested_model_of_tf_keras_2_10(tmp_path):
    words = tf_keras.Sequential([tf_keras.layers.Embedding(4, 2, mask_zero=True)])
    source = saved_by_tf_keras(tmp_path / "masked.h5", [words, tf_keras.layers.Dense(1)])
    later = convert(source, tmp_path / "later.keras")
    with h5py.File(source, "r+") as file:
        file.attrs["keras_version"] = "2.10.0"
    assert verify(source, convert(source, tmp_path / "model.keras"), steps=1).ok
    assert having("different", verify(source, later, steps=1)).keys() == {"loss", "gradients"}


def test_a_float16_model_is_judged_at_its_own_precision(tmp_path):
    layers = [tf_keras.layers.Dense(4, "tanh", dtype="float16") for _ in range(2)]
    adam = tf_keras.optimizers.legacy.Adam(0.02, epsilon=1e-3)
    source = saved_by_tf_keras(tmp_path / "half.h5", layers, "float16", adam)
    found = verify(source, convert(source, tmp_path / "model.keras"), steps=10)
    assert having("same", found).keys() >= {*MODEL_CHECKS, "replay"}


def test_the_model_around_a_lambda_is_checked_only_with_allow_code(tmp_path):
    saved = tf_keras.layers.Lambda(lambda x: x).get_config()
    saved["function"] = [BYTECODE["3.6"], None, None]
    source = saved_by_tf_keras(tmp_path / "old.h5", [tf_keras.layers.Dense(2)])
    with h5py.File(source, "r+") as file:
        config = json.loads(file.attrs["model_config"])
        config["config"]["layers"].append({"class_name": "Lambda", "config": saved})
        file.attrs["model_config"] = json.dumps(config)
    converted = convert(source, tmp_path / "model.keras", allow_code=True)
    assert "--allow-code" in having("not checked", verify(source, converted, 1))["predictions"]
    found = verify(source, converted, 1, allow_code=True)
    assert having("same", found).keys() >= MODEL_CHECKS
    assert "Lambda layers" in having("not checked", found)


def test_a_keras_3_h5_file_can_be_verified(tmp_path):
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
    model.compile(keras.optimizers.Adam(0.02), "mse")
    model.optimizer.apply([variable + 1 for variable in model.weights], model.weights)
    model.save(tmp_path / "new.h5")
    found = verify(tmp_path / "new.h5", convert(tmp_path / "new.h5", tmp_path / "model.keras"))
    assert found.ok and having("same", found).keys() >= {"predictions", "slots", "replay"}


KERAS2_CODE = """
import keras.backend as K
from keras.engine.topology import Layer

from gains import GAIN


class Gate(Layer):
    def build(self, shape):
        self.gate = self.add_weight("gate", (shape[-1],), initializer="ones")

    def call(self, x):
        return GAIN * x * K.sigmoid(self.gate)
"""


def test_the_users_keras_2_code_runs_in_the_old_model_too(tmp_path, monkeypatch):
    class Gate(tf_keras.layers.Layer):
        def build(self, shape):
            self.gate = self.add_weight("gate", shape[-1:])

    source = saved_by_tf_keras(tmp_path / "gated.h5", [tf_keras.layers.Dense(2), Gate()])
    (tmp_path / "gates.py").write_text(KERAS2_CODE)
    (tmp_path / "gains.py").write_text("GAIN = 3\n")
    monkeypatch.setattr(sys, "path", list(sys.path))
    words = source, tmp_path / "new.keras", "--custom-objects", tmp_path / "gates.py"
    done = run("convert", *words, "--verify", "--json")
    checks = json.loads(done.stdout)["verify"]["checks"]
    assert {check["name"] for check in checks if check["outcome"] == "same"} >= MODEL_CHECKS


def test_the_old_python_gets_the_job_as_data_and_its_answer_is_used(tmp_path, monkeypatch):
    @contextlib.contextmanager
    def in_this_process(python, script, args, **_):
        with mock.patch.multiple(sys, argv=[str(script), *args], path=["", *sys.path]):
            runpy.run_path(str(script), run_name="__main__")
        yield mock.Mock()

    monkeypatch.setattr(_interpreter, "started", in_this_process)
    converted = convert("tf210/adam.h5", tmp_path / "model.keras")
    found = verify("tf210/adam.h5", converted, old_python=sys.executable)
    assert found.ok and f"from Keras {tf_keras.__version__}" in having("same", found)["gradients"]
    assert "Keras 2.10.0 saved the source" in having("not checked", found)["release"]


@pytest.mark.parametrize(
    ("arrays", "said"),
    [
        ({"inputs": np.ones((2, 3))}, "0 of the model's 1 inputs"),
        ({"x": np.ones((2, 7))}, "the old model fails on it"),
        ({"x": np.array([{}])}, "cannot be read as an .npz file"),
    ],
)
def test_a_batch_that_does_not_fit_is_a_usage_error(arrays, said, tmp_path):
    np.savez(tmp_path / "batch.npz", **arrays)
    converted = convert("tf210/adam.h5", tmp_path / "model.keras", weights_only=True)
    with pytest.raises(optmigrate.UsageError, match=said):
        verify(FIXTURES / "tf210/adam.h5", converted, data=tmp_path / "batch.npz")
