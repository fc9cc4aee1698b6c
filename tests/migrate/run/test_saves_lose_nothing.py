"""A save under `run` is all or nothing, and leaves a way back to Keras 2."""

import os
import pathlib
import resource
import shutil
import signal
import uuid

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import optmigrate
from fixtures.scripts import zoo
from optmigrate import _urls
from tests.compat.toy import assert_same, data, model
from tests.migrate.support import FIXTURES, assert_resumes, copied

pytestmark = pytest.mark.filterwarnings("ignore::optmigrate.MigrationWarning")
OLD_FOLDER = FIXTURES / "tf210/deep_saved_model"


@pytest.fixture(autouse=True)
def under_run(as_under_run):
    with as_under_run():
        yield


def contents(folder):
    files = (path for path in pathlib.Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.mark.parametrize(
    "save", [lambda m, to: m.save(to), lambda m, to: tf.saved_model.save(m, to)]
)
def test_a_full_disk_leaves_the_earlier_folder_as_it_was(save):
    model(keras).save("saved")
    before, limits = contents("saved"), resource.getrlimit(resource.RLIMIT_FSIZE)
    later, handler = model(keras, seed=1), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(optmigrate.DestinationError):
            save(later, "saved")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert contents("saved") == before


def test_a_folder_holds_one_whole_save_at_every_moment(monkeypatch):
    earlier, later, moments = model(keras), model(keras, seed=1), []
    earlier.save("saved")
    pathlib.Path("saved/train.log").write_text("kept")

    def watched(rename):
        def after_a_copy(*paths):
            moments.append(shutil.copytree("saved", f"moment{len(moments)}"))
            return rename(*paths)

        return after_a_copy

    with monkeypatch.context() as patch:
        for name in ("rename", "replace"):
            patch.setattr(pathlib.Path, name, watched(getattr(pathlib.Path, name)))
        later.save("saved")
    assert len(moments) > 5
    for moment, saved in zip([*moments, "saved"], [earlier, *[later] * len(moments)], strict=True):
        assert_same(keras.models.load_model(moment).get_weights(), saved.get_weights(), 0)
    earlier.save(moments[3])
    assert contents(moments[3]).keys() == contents("saved").keys() >= {"train.log"}
    assert_same(keras.models.load_model(moments[3]).get_weights(), earlier.get_weights(), 0)


def test_in_a_bucket_the_graph_appears_last(monkeypatch):
    tf.io.gfile.makedirs(bucket := f"ram://{uuid.uuid4().hex}")
    appeared, rename = [], _urls.Url.replace_file
    monkeypatch.setattr(_urls.Url, "replace_file", lambda a, b: (appeared.append(b), rename(a, b)))
    model(keras).save(f"{bucket}/1")
    assert appeared[-2:] == [f"{bucket}/1/variables/variables.index", f"{bucket}/1/saved_model.pb"]
    assert_same(keras.models.load_model(f"{bucket}/1").get_weights(), model(keras).get_weights())
    tf.io.gfile.rmtree(bucket)


def by_callback(built, name):
    built.compile("sgd", "mse")
    built.fit(*data(), verbose=0, callbacks=[keras.callbacks.ModelCheckpoint(name)])


@pytest.mark.parametrize(
    ("source", "save"),
    [
        ("tf210/adam.h5", by_callback),
        ("keras224/adam.h5", lambda built, name: keras.models.save_model(built, name)),
        ("tf210/deep_weights.h5", lambda built, name: built.save_weights(name)),
        ("tf215/deep.keras", lambda built, name: built.save(name)),
        ("tf215/deep.weights.h5", lambda built, name: built.save_weights(name)),
    ],
)
def test_a_file_of_keras_2_is_kept_once(source, save, tmp_path):
    name = copied(source, tmp_path).name
    with pytest.warns(optmigrate.MigrationWarning, match="a copy of it stays in .keras2-originals"):
        save(model(keras), name)
    save(model(keras, seed=1), name)
    assert contents(".keras2-originals") == {name: (FIXTURES / source).read_bytes()}


def test_a_later_file_of_keras_2_is_kept_too():
    for source in ("adam.h5", "adam.h5", "sgd.h5"):
        shutil.copyfile(FIXTURES / "tf210" / source, "best.h5")
        model(keras).save("best.h5")
    old = [(FIXTURES / "tf210" / name).read_bytes() for name in ("adam.h5", "sgd.h5")]
    assert contents(".keras2-originals") == {"best.h5": old[0], "2/best.h5": old[1]}


@pytest.mark.parametrize(
    "save",
    [
        lambda built: built.save_weights("run/ckpt"),
        lambda built: tf.train.Checkpoint(net=built).write("run/ckpt"),
        lambda built: tf.train.CheckpointManager(tf.train.Checkpoint(net=built), "run", 1).save(),
    ],
)
def test_a_checkpoint_of_keras_2_is_kept_once(save):
    shutil.copytree(FIXTURES / "tf210/schedule", "run", copy_function=shutil.copyfile)
    before = contents("run")
    for seed in range(3):
        save(model(keras, seed))
    assert contents("run/.keras2-originals") == {n: b for n, b in before.items() if "ckpt" in n}


@pytest.mark.parametrize(
    "save",
    [lambda: model(keras).save("saved"), lambda: tf.saved_model.save(tf.Module(), "saved")],
)
def test_a_saved_model_of_keras_2_is_kept_once(save):
    shutil.copytree(OLD_FOLDER, "saved", copy_function=shutil.copyfile)
    save(), save()
    assert contents("saved/.keras2-originals") == contents(OLD_FOLDER)
    assert not os.path.exists("saved/keras_metadata.pb")


@pytest.mark.parametrize("by", ["this release", "0.1"])
def test_what_keras_2_saved_over_our_folder_is_what_loads(by):
    if by == "0.1":
        shutil.copytree(FIXTURES / "stored/run1/folder", "saved", copy_function=shutil.copyfile)
    else:
        model(keras).save("saved")
    shutil.copytree(OLD_FOLDER, "saved", dirs_exist_ok=True, copy_function=shutil.copyfile)
    expected = tf_keras.models.load_model(OLD_FOLDER, compile=False)(x := zoo.batch(0, True)[0])
    assert_same(keras.models.load_model("saved")(x), expected)


@pytest.mark.parametrize("home", [keras, tf_keras])
def test_the_variables_of_a_folder_are_a_checkpoint_for_either_keras(home):
    model(keras).save("saved")
    fresh = model(home, seed=9)
    fresh.load_weights("saved/variables/variables")
    assert_same(fresh.get_weights(), model(keras).get_weights(), 0)


def test_a_checkpoint_of_which_nothing_matches_is_an_error():
    tf.train.Checkpoint(other=tf.Variable(np.ones(3))).write("ckpt")
    with pytest.raises(AssertionError, match="Nothing in ckpt was restored"):
        model(keras).load_weights("ckpt")


@pytest.mark.parametrize("name", ["model.h5", "model.keras", "folder"])
def test_models_that_release_1_saved_resume(name):
    assert_resumes(
        keras.models.load_model(FIXTURES / "stored/run1" / name), "tf210/nadam_words", True
    )


@pytest.mark.parametrize("name", ["weights.h5", "ckpt", "folder", "folder/variables/variables"])
def test_weights_that_release_1_saved_load(name):
    fresh = zoo.words(keras)
    fresh.load_weights(FIXTURES / "stored/run1" / name)
    old = tf_keras.models.load_model(FIXTURES / "tf210/nadam_words.h5", compile=False)
    assert_same(fresh.get_weights(), old.get_weights())


def test_saving_as_hdf5_leaves_the_optimizer_for_later_saves():
    built = model(keras)
    built.compile(keras.optimizers.Nadam(), "mse")
    built.save("m.h5")
    built.save("m.keras")
    assert type(keras.models.load_model("m.keras").optimizer) is type(built.optimizer)
