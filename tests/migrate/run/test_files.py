"""Loading and saving under `run`, by Keras 2's names and arguments."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from tf_keras.optimizers import legacy

import optcompat
import optmigrate
from optcatalog.eras import TF210
from optmigrate._api import saving
from optmigrate._run.environment import Environment
from tests.compat import subclasses
from tests.compat.old_runs import FIXTURES, assert_resumes
from tests.compat.toy import FIT, assert_same, data, fitted, model


@pytest.fixture(autouse=True)
def under_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Environment(TF210, allow_code=False).enter()
    yield
    optcompat.uninstall()


def test_load_model_reads_an_old_file():
    built = tf.keras.models.load_model(FIXTURES / "tf210" / "adam_words.h5")
    assert type(built.optimizer) is optcompat.Adam
    assert_resumes(built, "adam_words")


def test_load_weights_reads_an_old_checkpoint_with_its_optimizer():
    theirs = fitted(tf_keras, legacy.Nadam(0.05), epochs=1)
    theirs.save_weights("old/ckpt")
    ours = model(keras, seed=1)
    ours.compile(keras.optimizers.Nadam(), "mse")
    ours.load_weights(tf.train.latest_checkpoint("old")).assert_existing_objects_matched()
    for each in (ours, theirs):
        each.fit(*data(), **FIT)
    assert_same(ours.get_weights(), theirs.get_weights())


def test_tf_train_checkpoint_reads_an_old_checkpoint_and_its_own():
    theirs = fitted(tf_keras, legacy.Nadam(0.05), epochs=1)
    old = optmigrate.Checkpoint.__base__(net=theirs, opt=theirs.optimizer)
    tf.train.CheckpointManager(old, "run", 2).save()
    for seed in (1, 2):
        ours = model(keras, seed)
        ours.compile(keras.optimizers.Nadam(), "mse")
        checkpoint = tf.train.Checkpoint(net=ours, opt=ours.optimizer)
        manager = tf.train.CheckpointManager(checkpoint, "run", 2)
        checkpoint.restore(manager.latest_checkpoint).expect_partial()
        ours.fit(*data(), **FIT)
        assert manager.save().endswith(f"ckpt-{seed + 1}")
    theirs.fit(*data(), epochs=2, **FIT)
    assert_same(ours.get_weights(), theirs.get_weights())


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("m.h5", {}),
        ("m.keras", {}),
        ("deep/m.hdf5", {}),
        ("m.model", {"save_format": "h5"}),
        ("folder", {}),
    ],
)
def test_a_saved_model_resumes(name, options):
    built = fitted(keras, keras.optimizers.Nadam(lr=0.05, clipnorm=1), epochs=1, metrics=["mae"])
    built.save(name, **options)
    again = keras.models.load_model(name)
    if name == "folder":
        served = tf.saved_model.load(name)
        assert_same(served.serve(data()[0]), built(data()[0]))
    logs = [each.fit(*data(), **FIT).history["mae"] for each in (again, built)]
    assert_same(again.get_weights(), built.get_weights())
    assert_same(*logs)


@pytest.mark.parametrize(
    "make",
    [
        *subclasses.KINDS,
        lambda home: home.LossScaleOptimizer(home.RMSprop(0.01)),
        lambda home: home.Adam(keras.optimizers.schedules.ExponentialDecay(0.1, 1, 0.5)),
        lambda home: home.keras22.Adagrad(clipnorm=0.1),
        lambda home: home.experimental.AdamW(0.05, use_ema=True),
    ],
)
@pytest.mark.filterwarnings("ignore:Exclusions from weight decay")
@pytest.mark.slow
def test_any_optimizer_resumes_from_an_h5_file(make):
    built = fitted(keras, make(optcompat), epochs=1)
    built.save("m.h5")
    cls = type(built.optimizer)
    own = {} if cls.__module__.startswith("optcompat") else {cls.__name__: cls}
    again = keras.models.load_model("m.h5", custom_objects=own)
    for each in (again, built):
        each.fit(*data(), **FIT)
    assert_same(again.get_weights(), built.get_weights())


@pytest.mark.parametrize("name", ["w.h5", "w.weights.h5", "w.hdf5", "sub/cp-0001.ckpt"])
def test_saved_weights_bring_back_what_they_did_in_keras_2(name):
    built = fitted(keras, keras.optimizers.Adam(0.05), epochs=1)
    built.save_weights(name)
    again = model(keras, seed=1)
    again.compile("adam", "mse")
    again.load_weights(name)
    assert_same(again.get_weights(), built.get_weights(), 0)
    assert int(again.optimizer.iterations) == (3 if name.endswith("ckpt") else 0)


def test_weights_load_by_name_into_another_model():
    built = model(keras)
    built.save_weights("w.h5")
    other = keras.Sequential([keras.Input((4,)), keras.layers.Dense(4, name="second")])
    with pytest.warns(optmigrate.MigrationWarning, match="Left behind"):
        other.load_weights("w.h5", True)
    assert_same(other.get_weights(), built.get_layer("second").get_weights(), 0)


def test_keras_s_callbacks_save_under_old_names(tmp_path):
    callbacks = [
        keras.callbacks.ModelCheckpoint("w/{epoch}.ckpt", save_weights_only=True, period=2),
        keras.callbacks.ModelCheckpoint("best.hdf5", "loss", save_best_only=True),
        keras.callbacks.BackupAndRestore("backup"),
    ]
    fitted(keras, "adam", 3, callbacks)
    assert [path.name for path in tmp_path.glob("w/*.index")] == ["2.ckpt.index"]
    assert int(keras.models.load_model("best.hdf5").optimizer.iterations) == 9


def test_a_lambda_runs_only_from_a_file_that_the_program_wrote(monkeypatch):
    built = keras.Sequential([keras.Input((1,)), keras.layers.Lambda(lambda x: x * 3)])
    built.save("m.h5")
    assert float(keras.models.load_model("m.h5")(np.ones((1, 1)))[0, 0]) == 3
    monkeypatch.setattr(saving, "_saved_here", set())
    monkeypatch.setattr("optcompat._own_functions._kept", {})
    with pytest.raises(optmigrate.UnsafeSourceError, match="--allow-code"):
        keras.models.load_model("m.h5")


def test_a_folder_is_saved_twice_under_an_absolute_path(tmp_path):
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, use_bias=False)])
    for weight in (1.0, 2.0):
        model.set_weights([np.array([[weight]])])
        model.save(str(tmp_path / "trained"))
    assert keras.models.load_model(str(tmp_path / "trained")).get_weights() == [2.0]


def test_overwrite_false_asks_first(tmp_path, monkeypatch):
    (tmp_path / "m.h5").write_text("precious")
    monkeypatch.setattr("builtins.input", lambda prompt: "n")
    model(keras).save("m.h5", overwrite=False)
    model(keras).save_weights("m.h5", overwrite=False)
    assert (tmp_path / "m.h5").read_text() == "precious"
