"""`convert` leads the arrays past Keras. These fail if the private names that it uses move."""

import tracemalloc

import keras
import numpy as np
import pytest
import tf_keras

import optmigrate
from optmigrate._formats.destinations.keras3 import streaming
from optmigrate._restore import keras_private
from tests.migrate.support import FIXTURES, assert_resumes, converted


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Ten kernels of 1 MB with their slots, and the tf-keras model that saved them."""
    layers = [tf_keras.layers.Dense(512) for _ in range(10)]
    old = tf_keras.Sequential([tf_keras.Input((512,)), *layers])
    old.compile(tf_keras.optimizers.legacy.Adam(), "mse")
    old.optimizer.apply_gradients((v + 1, v) for v in old.trainable_variables)
    old.save(path := tmp_path_factory.mktemp("wide") / "old.h5")
    return path, old


@pytest.mark.parametrize("target", ["keras", "compat"])
def test_large_arrays_arrive_whole_and_one_at_a_time(target, wide, tmp_path):
    (source, old), new = wide, tmp_path / "new.keras"
    converted("tf210/sgd.h5", tmp_path)  # The imports are not to be counted.
    tracemalloc.start()
    try:
        optmigrate.convert(source, new, target=target, force=True)
        assert tracemalloc.get_traced_memory()[1] < source.stat().st_size / 4
    finally:
        tracemalloc.stop()
    model = keras.models.load_model(new)
    for number, (was, now) in enumerate(zip(old.weights, model.weights, strict=True)):
        stock = target == "keras"
        slot = model.optimizer._velocities[number] if stock else model.optimizer.get_slot(now, "v")
        np.testing.assert_array_equal(now, was)
        np.testing.assert_array_equal(slot, old.optimizer.get_slot(was, "v"))


def test_inspect_reads_no_large_array(wide):
    optmigrate.inspect(FIXTURES / "tf210/sgd.h5")
    tracemalloc.start()
    try:
        assert optmigrate.inspect(wide[0]).optimizers[0].slots == {"m": 20, "v": 20}
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


def test_a_layer_that_saves_its_variables_in_another_way_gets_their_values(tmp_path, monkeypatch):
    def save(layer, store):
        for number, variable in enumerate(layer.weights):
            store[str(number)] = keras.ops.convert_to_tensor(variable) + 0

    monkeypatch.setattr(keras.layers.Dense, "save_own_variables", save)
    assert_resumes(converted("tf210/adam.h5", tmp_path)[0], "tf210/adam")


def test_initializers_are_back_after_a_load():
    with keras_private.lazy_zeros(), keras_private.blank_weights(lambda count: None):
        blank = keras.Variable("ones", (300, 300))
    assert not blank.numpy().any()
    assert keras.Variable("ones", (300, 300)).numpy().all()


def test_keras_saves_the_model_itself_if_its_private_names_change(tmp_path, monkeypatch):
    def fail(store, key, value):
        value.numpy()
        raise AttributeError("_h5_entry_group")

    monkeypatch.setattr(streaming._Store, "__setitem__", fail)
    assert_resumes(converted("tf210/adam.h5", tmp_path)[0], "tf210/adam")
