"""A converted model has the loss and the gradients that the release which saved it computed."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.migrate.models.old_models import (
    MASK_ENDS_AT_LAST_OUTPUT,
    STEP_CASES,
    converted_step_case,
)

pytestmark = MASK_ENDS_AT_LAST_OUTPUT


@pytest.mark.parametrize(("release", "name"), STEP_CASES)
def test_predictions_loss_and_gradients_on_padded_and_saturating_rows(release, name):
    case = converted_step_case(release, name)
    old, model = np.load(case.batch), keras.models.load_model(case.converted)
    outputs = keras.tree.flatten(model(old["x"]))
    for number, output in enumerate(outputs):
        np.testing.assert_allclose(output, old[f"output{number}"], 1e-4, 1e-5, equal_nan=False)

    targets = [tf.constant(old[f"y{number}"]) for number in range(len(outputs))]
    with tf.GradientTape() as tape:
        predicted = model(old["x"], training=True)
        y = targets if targets[1:] else targets[0]
        loss = model.compute_loss(None, y, predicted, tf.constant(old["sample_weight"]))
    np.testing.assert_allclose(loss, old["loss"], rtol=1e-5)
    trained = {
        f"{layer.name}|{number}": variable
        for layer in model.layers
        for number, variable in enumerate(layer.trainable_weights)
    }
    assert trained.keys() == {key for key in old if "|" in key}
    for key, gradient in tape.gradient(loss, trained).items():
        np.testing.assert_allclose(
            tf.convert_to_tensor(gradient), old[key], rtol=1e-3, atol=2e-5, err_msg=key
        )
