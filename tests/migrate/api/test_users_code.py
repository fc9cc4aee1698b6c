"""`--custom-objects` and `--model` take Keras 2 code as it is."""

import runpy

import keras
import numpy as np
import pytest

import optcompat
from tests.migrate import users_code
from tests.migrate.support import FIXTURES, assert_resumes, cli

OLD_LAYER = """
import keras.backend as K
from keras.engine.base_layer import Layer

class Gate(Layer):
    def build(self, input_shape):
        self.gate = self.add_weight("gate", (input_shape[-1],), initializer="zeros")

    def call(self, x):
        return x * K.sigmoid(self.gate)

def quartic(y_true, y_pred):
    return K.mean(K.pow(y_true - y_pred, 4), axis=-1)
"""
OLD_MODEL = """
from keras.layers.core import Dense
from keras.models import Sequential
from keras.optimizers import SGD

def build():
    model = Sequential([Dense(4, activation="tanh", input_dim=4), Dense(4, activation="tanh")])
    model.add(Dense(output_dim=1))
    model.compile(SGD(lr=0.05, momentum=0.8), "mse", ["mae"])
    return model
"""


def test_custom_objects_in_their_old_form_convert_verify_and_resume(tmp_path):
    (code := tmp_path / "old_definitions.py").write_text(
        OLD_LAYER + "from tests.migrate.users_code import Trend, Warmup\n"
    )
    new = tmp_path / "new.keras"
    done = cli("convert", FIXTURES / "tf210/custom.h5", new, "--custom-objects", code, "--verify")
    assert (done.status, 'optcompat.install("tf2.10")' in done.err) == (0, True)
    with pytest.raises(ImportError):  # The shims are off again.
        import keras.engine.base_layer as _  # noqa: F401
    with optcompat.install():
        assert_resumes(keras.models.load_model(new, runpy.run_path(code)), "tf210/custom")


def test_a_model_in_its_old_form_is_built_for_the_era_of_the_file(tmp_path):
    (code := tmp_path / "old_network.py").write_text(OLD_MODEL)
    source, new = FIXTURES / "keras224/plain_sgd.h5", tmp_path / "new.keras"
    done = cli("convert", source, new, "--model", code)
    assert (done.status, "as code for keras2.2" in done.err) == (0, True)
    assert_resumes(model := keras.models.load_model(new), "keras224/plain_sgd")
    assert "mae" in model.test_on_batch(np.ones((1, 4)), np.ones((1, 1)), return_dict=True)


def test_code_that_was_ported_runs_without_the_shims(tmp_path):
    words = (FIXTURES / "tf210/adam.h5", tmp_path / "new.keras", "--model", users_code.__file__)
    assert "install" not in cli("convert", *words).err


def test_a_file_inside_a_package_keeps_its_relative_imports(tmp_path):
    (package := tmp_path / "old_project/nets").mkdir(parents=True)
    (package.parent / "__init__.py").touch()
    (package.parent / "ported.py").write_text("from tests.migrate.users_code import build")
    (package / "model.py").write_text("import optcompat\nfrom ..ported import build")
    words = (FIXTURES / "tf210/sgd.h5", tmp_path / "new.keras", "--model", package / "model.py")
    assert cli("convert", *words).status == 0
