"""`.keras`, `.weights.h5` and checkpoints: state comes back whole, or loading raises."""

import json

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from tf_keras.optimizers import legacy

import optcompat
import optmigrate
from optcatalog import stored_format
from optcompat._algorithms import CLASSES
from tests.compat.toy import FIT, assert_same, data, fitted, model

SETTINGS = {"SGD": {"momentum": 0.9}, "RMSprop": {"centered": True}, "Adam": {"amsgrad": True}}


def step(built, optimizer=None):
    x, y = data()
    (optimizer or built.optimizer).minimize(
        lambda: tf.reduce_mean((built(x[:8]) - y[:8]) ** 2), built.trainable_variables
    )
    return built.get_weights()


def trained(optimizer, seed=0, steps=2):
    built = model(keras, seed)
    built.compile(optimizer, "mse")
    for _ in range(steps):
        step(built)
    return built


@pytest.mark.parametrize("home", [optcompat, optcompat.experimental, optcompat.keras22])
@pytest.mark.parametrize("name", CLASSES)
def test_a_keras_file_brings_everything_back(name, home, tmp_path):
    if not hasattr(home, name):
        pytest.skip("Standalone Keras had no Ftrl.")
    built = trained(getattr(home, name)(0.1, clipnorm=0.5, **SETTINGS.get(name, {})))
    built.optimizer.lr = 0.03
    built.save(tmp_path / "model.keras")
    again = keras.saving.load_model(tmp_path / "model.keras")
    assert again.optimizer.get_config() == pytest.approx(built.optimizer.get_config())
    assert_same(again.optimizer.get_weights(), built.optimizer.get_weights(), 0)
    assert_same(step(again), step(built), 1e-7)


def test_a_schedule_and_the_loss_scale_come_back(tmp_path):
    schedule = keras.optimizers.schedules.ExponentialDecay(0.1, 1, 0.5)
    built = trained(optcompat.LossScaleOptimizer(optcompat.Adam(schedule), dynamic_growth_steps=2))
    built.save(tmp_path / "model.keras")
    again = keras.saving.load_model(tmp_path / "model.keras")
    assert float(again.optimizer.loss_scale) == 2**16
    assert_same(step(again), step(built), 0)


@pytest.mark.parametrize("built_first", [False, True])
def test_a_weights_file_loads_before_or_after_the_slots_exist(built_first, tmp_path):
    built = trained(optcompat.Nadam(0.1))
    built.save_weights(tmp_path / "model.weights.h5")
    again = trained(optcompat.Nadam(0.1), seed=1, steps=int(built_first))
    again.load_weights(tmp_path / "model.weights.h5")
    assert_same(step(again), step(built), 0)


def test_slots_made_in_another_order_and_those_of_frozen_layers_find_their_variables(tmp_path):
    built = model(keras)
    built.compile(optcompat.Adam(0.1), "mse")
    for frozen in ("first", None, "second"):
        for layer in built.layers:
            layer.trainable = layer.name != frozen
        step(built)
    built.save(tmp_path / "once.keras")
    keras.saving.load_model(tmp_path / "once.keras").save(tmp_path / "twice.keras")
    again = keras.saving.load_model(tmp_path / "twice.keras")
    for each in (built, again):
        each.get_layer("second").trainable = True
    assert_same(step(again), step(built), 0)


def test_an_untrained_optimizer_round_trips(tmp_path):
    built = trained(optcompat.Nadam(0.1), steps=0)
    built.save(tmp_path / "model.keras")
    assert_same(step(keras.saving.load_model(tmp_path / "model.keras")), step(built), 0)


@pytest.mark.parametrize(
    ("saved", "loading", "text"),
    [
        (optcompat.Adam, optcompat.Adamax, "state of Adam, not of Adamax"),
        (optcompat.Adam, lambda: optcompat.Adam(amsgrad=True), "vhat"),
        (lambda: optcompat.SGD(momentum=0.9), optcompat.SGD, "momentum"),
        (optcompat.SGD, lambda: optcompat.SGD(momentum=0.9), "momentum"),
        (keras.optimizers.Adam, optcompat.Adam, "not written by optcompat"),
    ],
)
def test_another_optimizer_s_state_raises(saved, loading, text, tmp_path):
    fitted(keras, saved(), epochs=1).save_weights(tmp_path / "model.weights.h5")
    # Keras gathers what its parts raise into one ValueError.
    with pytest.raises(ValueError, match=text):
        trained(loading(), steps=1).load_weights(tmp_path / "model.weights.h5")


@pytest.mark.parametrize("damage", ["version", "array", "shape"])
def test_a_newer_or_damaged_file_raises(damage, tmp_path):
    path = tmp_path / "model.weights.h5"
    trained(optcompat.Adam()).save_weights(path)
    with h5py.File(path, "r+") as file:
        state = file["optimizer/vars"]
        manifest = json.loads(state["manifest"][()].tobytes())
        del state["manifest" if damage == "version" else "3"]
        if damage == "version":
            state["manifest"] = np.frombuffer(json.dumps({**manifest, "version": 2}).encode(), "u1")
        if damage == "shape":
            state["3"] = np.zeros(99, "float32")
    with pytest.raises(ValueError, match="Upgrade" if damage == "version" else "damaged"):
        trained(optcompat.Adam(), steps=0).load_weights(path)


@pytest.mark.parametrize(
    "homes", [(optcompat, optcompat), (legacy, optcompat), (optcompat, legacy)]
)
@pytest.mark.parametrize("name", ["Nadam", "RMSprop", "Ftrl"])
def test_checkpoints_of_bare_variables_go_to_and_from_keras_2(name, homes, tmp_path):
    roots = []
    for home, start in zip(homes, (1.0, 7.0), strict=True):
        optimizer = getattr(home, name)(start / 10)
        roots.append(tf.train.Checkpoint(w=tf.Variable([start, 2.0]), optimizer=optimizer))

    def descend(root):
        root.optimizer.minimize(lambda: root.w**3, [root.w])
        return root.w.numpy()

    descend(roots[0])
    status = roots[1].restore(roots[0].save(str(tmp_path / "ckpt")))
    assert_same(descend(roots[1]), descend(roots[0]))
    status.assert_consumed()


def test_a_checkpoint_restores_into_a_model_that_is_built_later(tmp_path):
    def make():
        layers = [keras.layers.Embedding(16, 1), keras.layers.Flatten(), keras.layers.Dense(1)]
        return tf.train.Checkpoint(model=keras.Sequential(layers), optimizer=optcompat.Adam(0.1))

    first, second = make(), make()
    first.model(data()[0])
    step(first.model, first.optimizer)
    second.restore(first.save(str(tmp_path / "ckpt")))
    second.model(data()[0])
    assert_same(step(second.model, second.optimizer), step(first.model, first.optimizer), 0)


def test_a_checkpoint_of_another_kind_or_a_newer_format_raises(tmp_path, monkeypatch):
    def root(optimizer):
        return tf.train.Checkpoint(w=tf.Variable([1.0]), optimizer=optimizer)

    saved = root(optcompat.Adam())
    saved.optimizer.build([saved.w])
    path = saved.save(str(tmp_path / "ckpt"))
    with pytest.raises(optcompat.StateMismatchError, match="slot `m`"):
        root(optcompat.RMSprop()).restore(path)
    monkeypatch.setattr(stored_format, "VERSION", 0)
    with pytest.raises(optcompat.StateMismatchError, match="Upgrade"):
        root(optcompat.Adam()).restore(path)


def test_a_trained_model_exports_as_a_saved_model(tmp_path):
    built = fitted(keras, optcompat.LossScaleOptimizer(optcompat.Adam()), epochs=1)
    built.export(str(tmp_path / "served"), verbose=False)
    tf.saved_model.save(built, str(tmp_path / "plain"))
    x = data()[0]
    served = tf.saved_model.load(str(tmp_path / "served"))
    assert_same(served.serve(x), built(x))
    assert tf.saved_model.load(str(tmp_path / "plain")).signatures
    path = tf.train.Checkpoint(model=built).save(str(tmp_path / "ckpt"))
    assert sum(".OPTIMIZER_SLOT" in key for key, _ in tf.train.list_variables(path)) == 14


@pytest.mark.parametrize(("home", "depth"), [(tf.train, 0), (tf.train, 3), (optmigrate, 0)])
def test_state_comes_back_from_the_variables_of_a_saved_model(home, depth, tmp_path):
    def learner():
        root = holder = tf.Module()
        root.optimizer = optcompat.Nadam(0.1)
        for _ in range(depth):  # A restore then reaches the slots before their variable.
            holder.inner = holder = tf.Module()
        holder.w = w = tf.Variable([1.0, 2.0])
        return root, lambda: root.optimizer.minimize(lambda: w**3, [w]), w

    (first, first_step, first_w), (second, second_step, second_w) = learner(), learner()
    first_step()
    tf.saved_model.save(first, str(tmp_path))
    home.Checkpoint(second).restore(str(tmp_path / "variables/variables")).expect_partial()
    first_step(), second_step()
    assert_same(second_w.numpy(), first_w.numpy(), 0)


def test_backup_and_restore_resumes_an_interrupted_fit(tmp_path):
    class Interrupt(keras.callbacks.Callback):
        def on_epoch_begin(self, epoch, logs=None):
            if epoch == 2:
                raise KeyboardInterrupt

    def backup():
        return keras.callbacks.BackupAndRestore(str(tmp_path))

    with pytest.raises(KeyboardInterrupt):
        fitted(keras, optcompat.Nadam(0.05), 4, [backup(), Interrupt()])
    resumed = fitted(keras, optcompat.Nadam(0.05), 4, [backup()])
    assert_same(resumed.get_weights(), fitted(tf_keras, legacy.Nadam(0.05), 4).get_weights())


def test_keras_can_report_on_a_scheduled_and_wrapped_optimizer():
    schedule = keras.optimizers.schedules.ExponentialDecay(0.5, 3, 0.5)
    built = fitted(keras, optcompat.LossScaleOptimizer(optcompat.Adam(schedule), False, 2), 1)
    assert built.optimizer.learning_rate is schedule
    # What the TensorBoard callback logs.
    assert float(keras.ops.convert_to_numpy(built.optimizer.learning_rate)) == 0.25
    lines = []
    built.summary(print_fn=lambda line, **options: lines.append(line))
    assert "Optimizer params" in "".join(lines)


def test_model_checkpoint_and_a_plateau_work_together(tmp_path):
    def plateau(package):
        return package.callbacks.ReduceLROnPlateau("loss", 0.5, patience=1, min_delta=9)

    keep = keras.callbacks.ModelCheckpoint(str(tmp_path / "{epoch}.keras"))
    fitted(keras, optcompat.Adam(0.05, decay=0.1), 3, [plateau(keras), keep])
    resumed = keras.saving.load_model(tmp_path / "3.keras")
    theirs = fitted(tf_keras, legacy.Adam(0.05, decay=0.1), 3, [plateau(tf_keras)])
    for each in (resumed, theirs):
        each.fit(*data(), **FIT)
    assert float(resumed.optimizer.lr) == pytest.approx(0.0125)
    assert_same(resumed.get_weights(), theirs.get_weights())
