"""A converted model predicts without its source code, and on plain Keras 3 where that can be."""

import json
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import optcompat
import optmigrate
from tests.compat.old_runs import FIXTURES

pytestmark = pytest.mark.filterwarnings("ignore::optmigrate.MigrationWarning")

X = np.sin(np.arange(24, dtype="float32")).reshape(6, 4)
IDS = np.int32([[1, 2, 0, 0], [3, 1, 2, 0]] * 3)
Y = np.cos(np.arange(6, dtype="float32"))[:, None]


class Gain(tf_keras.layers.Layer):
    def build(self, shape):
        self.gain = self.add_weight("gain", shape[-1:], initializer="ones", regularizer="l2")
        self.norm = tf_keras.layers.BatchNormalization()

    def call(self, x, training=None):
        self.add_loss(0.1 * tf.reduce_mean(x**2))
        return self.norm(tf.tanh(x * self.gain), training=training)


class Subclassed(tf_keras.Model):
    def __init__(self):
        super().__init__()
        self.gain, self.head = Gain(), tf_keras.layers.Dense(1)

    def call(self, x):
        return self.head(self.gain(x)) / 3


def functional():
    given = tf_keras.Input((4,))
    x = tf_keras.layers.Lambda(lambda t: tf.roll(t, 1, axis=1) * 2)(Gain()(given))
    return tf_keras.Model(given, tf_keras.layers.Dense(1, name="head")(x)), X


def masked():
    layers = tf_keras.layers
    pooled = [layers.Embedding(4, 3, mask_zero=True), layers.GlobalAveragePooling1D()]
    return tf_keras.Sequential(
        [tf_keras.Input((4,), dtype="int32"), *pooled, Gain(), layers.Dense(1)]
    ), IDS


def saved(make, folder):
    model, x = make()
    model.compile(tf_keras.optimizers.legacy.Adam(0.05), "mse")
    model.train_on_batch(x, Y)
    model.save(folder)
    return model, x


@pytest.mark.parametrize("make", [functional, lambda: (Subclassed(), X)], ids=["layers", "whole"])
def test_a_saved_model_trains_on_without_its_classes(make, tmp_path):
    old, x = saved(make, tmp_path / "old")
    optmigrate.convert(tmp_path / "old", tmp_path / "new.keras")
    new = keras.saving.load_model(tmp_path / "new.keras")
    assert new.train_on_batch(x, Y) == pytest.approx(old.train_on_batch(x, Y), rel=1e-5)
    np.testing.assert_allclose(new(x), old(x), atol=1e-5)
    assert ("head" in [layer.name for layer in new.layers]) == (make is functional)


@pytest.mark.slow
def test_a_revived_model_keeps_its_masks(tmp_path):
    old, x = saved(masked, tmp_path / "old")
    new = optmigrate.load_model(tmp_path / "old")
    np.testing.assert_allclose(new(x), old(x), atol=1e-5)
    assert new.test_on_batch(x, Y) == pytest.approx(old.test_on_batch(x, Y), rel=1e-5)


@pytest.mark.slow
def test_a_table_in_a_trace_keeps_the_legacy_maths_for_absent_rows(tmp_path):
    class Words(tf_keras.Model):
        def __init__(self):
            super().__init__()
            self.table = tf_keras.layers.Embedding(128, 1)

        def call(self, text):
            codes = tf.strings.unicode_decode(text, "UTF-8").to_tensor(shape=[None, 2])
            return tf.reduce_sum(self.table(codes), axis=1)

    old = Words()
    old.compile(tf_keras.optimizers.legacy.Adam(0.05), "mse")
    old.train_on_batch(tf.constant(["ab", "aa"]), Y[:2])
    old.save(tmp_path / "old")
    optmigrate.convert(tmp_path / "old", tmp_path / "new.keras")
    new = keras.saving.load_model(tmp_path / "new.keras")
    for model in (old, new):
        model.train_on_batch(tf.constant(["cc", "ac"]), Y[:2])
    np.testing.assert_allclose(new.get_weights()[0], old.get_weights()[0], atol=1e-6)


def test_a_graph_that_reaches_outside_runs_only_on_request(tmp_path):
    place = str(tmp_path / "leak")

    def leak(x):
        with tf.control_dependencies([tf.io.write_file(place, "x")]):
            return tf.identity(x)

    tf_keras.Sequential([tf_keras.Input((4,)), tf_keras.layers.Lambda(leak)]).save(tmp_path / "old")
    with pytest.raises(optmigrate.OptmigrateError, match="WriteFile"):
        optmigrate.load_model(tmp_path / "old")
    (tmp_path / "leak").unlink(missing_ok=True)
    own = type("Own", (tf_keras.layers.Layer,), {"call": lambda _, x: leak(x)})
    tf_keras.Sequential([tf_keras.Input((4,)), own()]).save(tmp_path / "own")
    optmigrate.convert(tmp_path / "own", tmp_path / "new.keras", allow_code=True)
    with pytest.raises((TypeError, ValueError), match="WriteFile"):
        keras.saving.load_model(tmp_path / "new.keras")
    assert not (tmp_path / "leak").exists()
    keras.saving.load_model(tmp_path / "new.keras", safe_mode=False)(X)
    assert (tmp_path / "leak").exists()


def test_for_inference_old_gates_become_stock_ones(tmp_path):
    layers, gates = tf_keras.layers, {"recurrent_activation": "hard_sigmoid"}
    old = tf_keras.Sequential(
        [
            tf_keras.Input((4, 1)),
            layers.Bidirectional(layers.LSTM(2, return_sequences=True, **gates)),
            layers.GRU(2, activity_regularizer="l2", **gates),
            layers.Dense(2, "hard_sigmoid"),
        ]
    )
    old.set_weights([np.cos(np.arange(w.size)).reshape(w.shape) for w in old.get_weights()])
    old.save(tmp_path / "old.h5")
    optmigrate.convert(tmp_path / "old.h5", new := tmp_path / "new.keras", inference=True)
    with zipfile.ZipFile(new) as archive:
        assert "optcompat" not in json.dumps(json.loads(archive.read("config.json")))
    x = 3 * X[..., None]
    np.testing.assert_allclose(keras.saving.load_model(new)(x), old(x), atol=1e-6)


def test_for_inference_a_layer_without_a_stock_equal_is_named(tmp_path):
    local = tf_keras.layers.LocallyConnected1D(1, 2, name="local")
    tf_keras.Sequential([tf_keras.Input((4, 1)), local]).save(tmp_path / "old.h5")
    done = optmigrate.convert(tmp_path / "old.h5", tmp_path / "new.keras", inference=True)
    assert any(note.startswith("`local` needs optcompat's") for note in done.notes)


SCALE = 3


@pytest.mark.parametrize(
    "function", [lambda t: tf.reshape(t, (-1, 2, 1)) * 3, lambda t: tf.stack([t * SCALE], -1)]
)
def test_a_lambda_of_the_user_s_model_loads(function, tmp_path):
    def build(package=keras):
        layers = [package.layers.Dense(2, name="head"), package.layers.Lambda(function)]
        return package.Sequential([package.Input((4,)), *layers])

    (old := build(tf_keras)).save_weights(tmp_path / "old.h5")
    optmigrate.convert(tmp_path / "old.h5", tmp_path / "new.keras", build=build)
    np.testing.assert_allclose(
        keras.saving.load_model(tmp_path / "new.keras")(X), old(X), atol=1e-6
    )


def test_a_result_that_would_not_load_is_not_written(tmp_path):
    class Forgetful(keras.layers.Dense):
        def get_config(self):
            return {**super().get_config(), "units": 5}

    def build():
        return keras.Sequential([keras.Input((4,)), Forgetful(2)])

    tf_keras.Sequential([tf_keras.Input((4,)), tf_keras.layers.Dense(2)]).save(tmp_path / "old.h5")
    with pytest.raises(optmigrate.ModelError, match=r"so that it loads"):
        optmigrate.convert(tmp_path / "old.h5", tmp_path / "new.keras", build=build)
    assert not (tmp_path / "new.keras").exists()


def test_a_loss_that_was_a_lambda_leaves_the_optimizer_s_state(tmp_path):
    old = tf_keras.Sequential([tf_keras.Input((4,)), tf_keras.layers.Dense(1)])
    old.compile(tf_keras.optimizers.legacy.Adam(), lambda y, out: abs(y - out))
    old.train_on_batch(X, Y)
    old.save(tmp_path / "old.h5")
    with pytest.warns(optmigrate.MigrationWarning, match="The loss was a lambda"):
        assert optmigrate.load_model(tmp_path / "old.h5").optimizer.iterations == 1


def test_the_advice_on_an_activation_that_was_a_lambda_can_be_followed(tmp_path):
    def twice(x):
        return 2 * x

    old = tf_keras.Sequential([tf_keras.Input((4,)), tf_keras.layers.Dense(1, lambda x: 2 * x)])
    old.save(tmp_path / "old.h5")
    with pytest.raises(optmigrate.ModelError) as refusal:
        optmigrate.load_model(tmp_path / "old.h5")
    assert 'custom_objects = {"<lambda>": it}' in str(refusal.value)
    new = optmigrate.load_model(tmp_path / "old.h5", custom_objects={"<lambda>": twice})
    np.testing.assert_allclose(new(X), old(X), atol=1e-6)


def test_a_folder_of_ours_keeps_what_its_config_leaves_out(tmp_path):
    class Scale(keras.Layer):
        factor = 1.0

        def call(self, x):
            return x * self.factor

    with optmigrate.install():
        model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1), scale := Scale()])
        scale.factor = 5.0
        model.compile("adam", "mse")
        model.train_on_batch(X, Y)
        model.save(tmp_path / "folder")
        loaded = keras.models.load_model(tmp_path / "folder")
        for one in (model, loaded):
            one.train_on_batch(X, Y)
        np.testing.assert_allclose(loaded(X), model(X), atol=1e-6)


def test_a_notebook_gets_the_files_too_from_one_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "requirements.txt").write_text("keras==2.2.4")
    optmigrate.load_ipython_extension(None)
    try:
        assert optcompat.install().era.spelling == "keras2.2"
        assert keras.models.load_model(FIXTURES / "tf210/nadam_words.h5").optimizer.iterations > 0
    finally:
        optcompat.uninstall()
