"""Models whose config alone does not do, through `convert` and back through Keras's loader."""

import warnings
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import optmigrate
from tests.migrate.models.old_models import FOLDER

L = tf_keras.layers
SENTENCES = [["a b c"], ["C, unseen a"]]


def converted(source, tmp_path):
    """Loaded as in a new process, where Keras numbers its names from the start again."""
    keras.backend.clear_session(free_memory=False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", optmigrate.MigrationWarning)
        optmigrate.convert(source, tmp_path / "new.keras", weights_only=True)
    keras.backend.clear_session(free_memory=False)
    return keras.models.load_model(tmp_path / "new.keras")


def assert_comes_through(old, inputs, name, tmp_path):
    expected = old(tf.constant(inputs))
    old.save(tmp_path / name, **({} if name.endswith(".h5") else {"save_traces": False}))
    np.testing.assert_allclose(converted(tmp_path / name, tmp_path)(inputs), expected, atol=1e-6)


def test_ops_do_not_take_the_names_of_saved_layers(tmp_path):
    """As in MobileNetV3."""
    x = L.Input((3,))
    y = L.Multiply(name="multiply")([x, L.Dense(3)(x) * 0.5])
    model = tf_keras.Model(x, L.Add(name="add")([y + 3.0, x]))
    assert_comes_through(model, np.ones((2, 3), "float32"), "old.h5", tmp_path)


def test_a_layer_with_metrics_inside_its_name_keeps_its_weights(tmp_path):
    def biometrics(api):
        layer = type("Biometrics", (api.layers.Dense,), {})(2)
        return api.Sequential([api.Input((3,)), layer])

    old, new = biometrics(tf_keras), biometrics(keras)
    old.save_weights(str(tmp_path / "old.weights.h5"))
    optmigrate.restore(tmp_path / "old.weights.h5", new)
    np.testing.assert_array_equal(new.get_weights()[0], old.get_weights()[0])


def test_a_mask_ends_at_the_layers_that_dropped_it(tmp_path):
    words = L.Input((3,))
    x = L.Embedding(4, 2, mask_zero=True)(words)
    layers = L.Rescaling(2.0), L.Normalization(mean=1.0, variance=4.0), L.Identity(), L.ELU()
    pooled = L.Concatenate()([L.GlobalAveragePooling1D()(layer(x)) for layer in layers])
    assert_comes_through(tf_keras.Model(words, pooled), np.array([[0.0, 1, 2]]), "old.h5", tmp_path)


@pytest.mark.parametrize("name", ["old.h5", "saved_model"])
def test_an_adapted_normalization_tells_the_size_of_the_input(name, tmp_path):
    data = np.random.RandomState(0).rand(8, 3).astype("float32")
    normalization = L.Normalization()
    normalization.adapt(data)
    assert_comes_through(tf_keras.Sequential([normalization, L.Dense(1)]), data, name, tmp_path)


def test_adapted_vocabularies_come_out_of_a_saved_model(tmp_path):
    words, whole = L.TextVectorization(output_sequence_length=4), L.StringLookup()
    words.adapt(["c a c", "c b a"])
    whole.adapt(["x", "x", "a b c"])
    x = L.Input((1,), dtype="string")
    model = tf_keras.Model(x, L.Embedding(5, 2)(L.Concatenate()([words(x), whole(x)])))
    assert_comes_through(model, tf.constant(SENTENCES), "saved_model", tmp_path)


def test_an_adapted_vocabulary_comes_out_of_a_saved_model_of_tensorflow_2_3(tmp_path):
    with zipfile.ZipFile(FOLDER / "tf2.3.4.zip") as archive:
        archive.extractall(tmp_path, [n for n in archive.namelist() if n.startswith("text/")])
    model = converted(tmp_path / "text", tmp_path)
    expected = np.load(tmp_path / "text/prediction.npy")
    np.testing.assert_allclose(model(tf.constant(SENTENCES)), expected, atol=1e-6)
