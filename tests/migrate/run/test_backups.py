"""BackupAndRestore, on a folder that TensorFlow 2.10 left behind and on its own."""

import shutil

import keras
import numpy as np
import pytest

import optcompat
from fixtures.scripts import zoo
from optcatalog.eras import TF210
from optmigrate._run.environment import Environment
from tests.compat.old_runs import FIXTURES
from tests.compat.toy import assert_same

FORMS = FIXTURES / "tf210" / "forms"
END = zoo.SAVED_AT + zoo.FURTHER


class Crash(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        if epoch == zoo.SAVED_AT + 1:
            raise KeyboardInterrupt


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(FORMS / "backup", tmp_path / "backup")
    (tmp_path / "backup" / "notes.txt").write_text("the program's own")
    yield tmp_path / "backup"
    optcompat.uninstall()


def train(model, folder, start, *callbacks):
    """One step an epoch."""
    model.compile(keras.optimizers.Adam(0.01), "mse")
    callbacks = [keras.callbacks.BackupAndRestore(str(folder)), *callbacks]
    batches = map(zoo.batch, range(start, END))
    model.fit(batches, steps_per_epoch=1, epochs=END, callbacks=callbacks, verbose=0)
    return model


def test_run_resumes_an_old_backup_and_then_its_own(folder):
    Environment(TF210, allow_code=False).enter()
    try:
        with pytest.raises(KeyboardInterrupt):
            train(zoo.mlp(keras), folder, zoo.SAVED_AT, Crash())
        layers = [zoo.dense(keras, "up"), zoo.dense(keras, "down"), keras.layers.Dense(1)]
        unbuilt = keras.Sequential(layers)
        model = train(unbuilt, folder, zoo.SAVED_AT + 1)
    finally:
        optcompat.uninstall()
    assert model.history.epoch == list(range(zoo.SAVED_AT + 1, END))
    record = np.load(FORMS / "backup.expected.npz")
    assert_same(model.get_weights(), [record[key] for key in record if key.startswith("weight_")])
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]


def test_without_run_an_old_backup_is_an_error_and_stays(folder):
    optcompat.install()
    with pytest.raises(optcompat.UnsupportedError, match="optmigrate run"):
        train(zoo.mlp(keras), folder, 0)
    assert (folder / "chief" / "checkpoint").exists()
