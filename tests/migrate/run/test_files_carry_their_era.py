"""What a program saved under the shims computes the same where they are off."""

import h5py
import keras
import numpy as np
import pytest

import optmigrate
from optcatalog.eras import RELEASES, Release
from optmigrate._project.program import era_of_program
from optmigrate._project.saved_files import forget_folders
from tests.compat.toy import FIT, assert_same, data, fitted

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
IDS = np.array([[3, 2, 0, 0], [0, 0, 1, 4]])


def encoder_and_decoder(layers):
    ids = keras.Input((4,), dtype="int32")
    vectors = layers.Embedding(5, 3, mask_zero=True, embeddings_initializer="ones")(ids)
    _, *state = layers.SimpleRNN(2, return_state=True)(vectors)
    return keras.Model(ids, layers.SimpleRNN(2)(vectors, initial_state=state))


def padded_both_ways(layers):
    words = layers.Embedding(5, 3, mask_zero=True, embeddings_initializer="ones")
    steps = layers.Bidirectional(layers.SimpleRNN(2, return_sequences=True))
    return keras.Sequential([keras.Input((4,)), words, steps, layers.Dense(1)])


def with_ops_and_losses(layers):
    ids = keras.Input((4,))
    inner = keras.Sequential(
        [
            keras.Input((4,)),
            layers.Reshape((2, 2, 1)),
            layers.UpSampling2D(interpolation="bilinear"),
        ]
    )
    shared = layers.Dense(2, "hard_sigmoid", activity_regularizer=keras.regularizers.L2(0.1))
    hidden = shared(shared(layers.Dense(2)(layers.Flatten()(inner(ids)))))
    built = keras.Model(ids, 1 - keras.backend.square(hidden[:, :1]))
    built.add_loss(keras.backend.mean(hidden))
    return built


def numbers(built):
    built.run_eagerly = True  # Quicker than tracing.
    prediction = built.predict_on_batch(IDS)
    return [prediction, built.test_on_batch(IDS, np.zeros_like(prediction))]


@pytest.mark.parametrize(
    ("era", "build", "name"),
    [
        ("tf2.10", encoder_and_decoder, "m.h5"),
        ("tf2.10", encoder_and_decoder, "m.keras"),
        pytest.param("tf2.15", encoder_and_decoder, "folder", marks=pytest.mark.slow),
        ("keras2.2", padded_both_ways, "m.h5"),
        ("keras2.3", with_ops_and_losses, "m.h5"),
    ],
)
def test_a_model_computes_the_same_without_the_shims(era, build, name, as_under_run):
    with as_under_run(era):
        keras.utils.set_random_seed(0)
        built = build(keras.layers)
        built.compile("adam", "mse")
        built.save(name)
        expected = numbers(built)
    assert optmigrate.inspect(name).era == era
    assert_same(numbers(optmigrate.load_model(name)), expected)
    optmigrate.convert(name, "new.keras")
    assert_same(numbers(keras.models.load_model("new.keras")), expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["m.h5", "m.keras"])
def test_verify_measures_the_source_under_its_shims(name, as_under_run):
    with as_under_run():
        encoder_and_decoder(keras.layers).save(name)
    optmigrate.convert(name, "new.keras")
    checked = optmigrate.verify(name, "new.keras")
    assert checked.ok
    assert any("shims of tf2.10" in check.detail for check in checked.checks)


@pytest.mark.parametrize("name", ["m.keras", "folder"])
def test_the_optimizer_comes_along(name, as_under_run):
    with as_under_run():
        built = fitted(keras, keras.optimizers.Nadam(0.05), epochs=1)
        built.save(name)
        built.fit(*data(), **FIT)
    again = optmigrate.load_model(name)
    again.fit(*data(), **FIT)
    assert_same(again.get_weights(), built.get_weights())


@pytest.mark.parametrize(
    ("era", "name"), [("keras2.1.2", "m.h5"), ("tf2.15", "m.keras"), ("tf2.3", "folder")]
)
def test_a_program_keeps_the_era_of_the_model_that_it_saved(era, name, as_under_run, tmp_path):
    with as_under_run(era):
        keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)]).save(name)
    (tmp_path / "train.py").write_text("from keras.models import load_model\n")
    (tmp_path / "pyproject.toml").touch()
    forget_folders()
    assert era_of_program(tmp_path / "train.py", None).era.spelling == era


def test_the_release_of_a_stamp_has_the_traits_of_its_era():
    for era in RELEASES:
        assert Release.parse(era.spelling).era.traits == era.traits


def test_dropout_is_on_in_a_file_of_an_earlier_keras_3(tmp_path):
    """Up to 3.15, Keras records a layer's default `training=False`, which 3.16 takes as fixed."""
    inputs = keras.Input((100,))
    keras.Model(inputs, keras.layers.Dropout(0.5, seed=0)(inputs, training=False)).save(
        path := tmp_path / "m.h5"
    )
    with h5py.File(path, "r+") as file:
        file.attrs["keras_version"] = "3.10.0"
    assert np.min(optmigrate.load_model(path)(np.ones((1, 100)), training=True)) == 0
