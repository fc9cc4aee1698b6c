"""Models that old releases saved compute in Keras 3 what they computed then."""

import keras
import numpy as np
import pytest

from optmigrate import ModelError
from optmigrate._models import compile_arguments, installed_keras
from tests.migrate.models.old_models import MASK_ENDS_AT_LAST_OUTPUT, all_cases, old_model

pytestmark = MASK_ENDS_AT_LAST_OUTPUT


def rebuilt_and_compiled(old, form, to_save=False):
    try:
        model = old.rebuild(form, allow_code=True).model
    except ModelError as error:
        if error.remedy == "Upgrade Keras." and not installed_keras.masks_attention():
            pytest.skip(error.cause)
        raise
    if training := old.forms[form][1]:
        arguments, notes = compile_arguments(training, model, keras_version=old.keras_version)
        if to_save and any("Upgrade Keras" in note for note in notes):
            pytest.skip(notes[0])
        model.compile("sgd", run_eagerly=True, **arguments)
    return model


def check(old, model):
    old.check_predictions(model)
    if "loss" in old.arrays:
        targets = old.packed("target", 0 if isinstance(model, keras.Sequential) else model.output)
        logs = model.test_on_batch(old.inputs_for(model), targets, return_dict=True)
        np.testing.assert_allclose(logs["loss"], old.arrays["loss"], rtol=1e-5)


@pytest.mark.parametrize(("release", "name", "form"), all_cases())
def test_predictions_and_loss_are_those_of_the_release_that_saved_it(release, name, form):
    old = old_model(release, name)
    check(old, rebuilt_and_compiled(old, form))


def test_the_metrics_of_dict_outputs_stay_with_their_output():
    old = old_model("tf2.10.1", "dicts")
    model = old.rebuild().model
    arguments, notes = compile_arguments(old.forms["h5"][1], model, keras_version="2.10.0")
    if installed_keras.measures_dict_outputs():
        assert {key: len(metrics) for key, metrics in arguments["metrics"].items()} == {
            "y": 2,
            "z": 0,
        }
    else:
        assert "metrics" not in arguments and "metrics were dropped" in notes[0]


NEWEST = {name: release for release, name, _ in all_cases()}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "release"), NEWEST.items())
def test_a_rebuilt_model_survives_a_keras_file_in_safe_mode(name, release, tmp_path):
    old = old_model(release, name)
    rebuilt_and_compiled(old, "h5", to_save=True).save(tmp_path / "model.keras")
    check(old, keras.models.load_model(tmp_path / "model.keras", safe_mode=True))
