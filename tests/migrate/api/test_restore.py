"""`optmigrate.restore` and `optmigrate.load_model` on objects that the user built."""

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import optcompat
import optmigrate
from fixtures.scripts import zoo
from optmigrate import MigrationWarning, MismatchError
from tests.migrate import users_code
from tests.migrate.support import (
    FIXTURES,
    assert_resumes,
    deep,
    gap,
    mlp,
    subclassed,
    train,
)


def compiled(model, optimizer):
    model.compile(optimizer, "mse")
    return model


@pytest.mark.parametrize(
    ("source", "name", "build", "optimizer"),
    [
        ("tf210/nadam.h5", "tf210/nadam", mlp, lambda: optcompat.Nadam(schedule_decay=0.01)),
        ("tf210/adam.h5", "tf210/adam", mlp, lambda: keras.optimizers.Adam(amsgrad=True)),
        ("tf210/renamed", "tf210/renamed", mlp, keras.optimizers.Adamax),
        ("tf210/deep_saved_model", "tf210/deep", deep, optcompat.Nadam),
        ("tf210/subclassed", "tf210/subclassed", subclassed, optcompat.Adam),
        ("tf215/subclassed", "tf215/subclassed", subclassed, optcompat.experimental.Adam),
        (
            "tf215/subclassed.weights.h5",
            "tf215/subclassed",
            subclassed,
            lambda: keras.optimizers.Adam(0.01),
        ),
        ("tf115/train_adam", "tf115/train_adam", mlp, lambda: optcompat.Adam(0.01, epsilon=1e-8)),
        (
            "tf210/loss_scale",
            "tf210/loss_scale",
            mlp,
            lambda: optcompat.LossScaleOptimizer(optcompat.Adam(), dynamic_growth_steps=4),
        ),
    ],
)
def test_model_and_optimizer_resume(source, name, build, optimizer):
    model, optimizer = build(), optimizer()
    optmigrate.restore(FIXTURES / source, model=model, optimizer=optimizer).assert_consumed()
    assert_resumes(compiled(model, optimizer), name, ids=build is deep)


def test_the_loss_scale_comes_back():
    """From 64, it doubled after four good steps, and has had two since."""
    optimizer = optcompat.LossScaleOptimizer(optcompat.Adam())
    optmigrate.restore(FIXTURES / "tf210/loss_scale", mlp(), optimizer)
    assert (float(optimizer.loss_scale), int(optimizer.dynamic_counter)) == (128, 2)


def test_two_models_and_two_optimizers_go_by_their_names():
    objects = {"generator": mlp(), "critic": mlp(), "epoch": tf.Variable(0)}
    first, second = keras.optimizers.Adam(), optcompat.RMSprop()
    optmigrate.restore(
        FIXTURES / "tf210/pair", generator_optimizer=first, critic_optimizer=second, **objects
    ).assert_consumed()
    assert int(objects["epoch"]) == 2
    assert_resumes(compiled(objects["generator"], first), "tf210/pair_generator")
    assert_resumes(compiled(objects["critic"], second), "tf210/pair_critic")


def test_a_model_that_fits_two_objects_is_refused():
    with pytest.raises(MismatchError, match=r"`critic`, `generator`"):
        optmigrate.restore(FIXTURES / "tf210/pair", model=mlp())


def test_layers_in_a_dict_are_not_swapped():
    model = subclassed()
    optmigrate.restore(FIXTURES / "tf210/subclassed_weights.h5", model)
    assert gap(model, "tf210/subclassed_weights") < 1e-6


def test_a_nested_model_gets_its_weights_whatever_is_frozen_now():
    same, thawed = deep(), deep()
    block = thawed.get_layer("block")
    block.get_layer("frozen").trainable, block.get_layer("free").trainable = True, False
    optmigrate.restore(FIXTURES / "tf210/deep/ckpt", same, weights_only=True)
    optmigrate.restore(FIXTURES / "tf210/deep_weights.h5", thawed)
    x = zoo.batch(0, ids=True)[0]
    np.testing.assert_array_equal(same(x), thawed(x))


@pytest.mark.parametrize("before", [True, False])
def test_a_checkpoint_reaches_the_compiled_optimizer_as_load_weights_did(before):
    model = compiled(mlp(), optcompat.Adam()) if before else mlp()
    optmigrate.restore(FIXTURES / "tf115/adam/ckpt", model=model)
    assert_resumes(model if before else compiled(model, optcompat.Adam()), "tf115/adam")


def test_an_h5_file_leaves_the_compiled_optimizer_alone_and_says_so():
    model = compiled(mlp(), optcompat.Adam())
    with pytest.warns(MigrationWarning, match="no optimizer takes the state"):
        status = optmigrate.restore(FIXTURES / "tf115/adam.h5", model=model)
    assert int(model.optimizer.iterations) == 0
    assert len(status.left_behind) == 12


@pytest.mark.parametrize("source", ["tf215/assorted.keras", "tf215/assorted"])
def test_a_model_compiled_for_another_class_gets_the_weights_alone(source):
    model = compiled(zoo.assorted(keras), optcompat.Adam())
    with pytest.warns(MigrationWarning, match="starts afresh.*not of Adam"):
        optmigrate.restore(FIXTURES / source, model=model)
    assert int(model.optimizer.iterations) == 0


@pytest.mark.parametrize(
    ("optimizer", "text"),
    [(optcompat.Adamax, "not of Adamax"), (optcompat.Adam, "amsgrad=True")],
)
def test_an_optimizer_that_does_not_fit_is_refused_before_anything_changes(optimizer, text):
    model = mlp()
    with pytest.raises(MismatchError, match=text):
        optmigrate.restore(FIXTURES / "tf210/adam.h5", model, optimizer())
    np.testing.assert_array_equal(model.get_weights()[0], mlp().get_weights()[0])


def test_a_setting_that_differs_and_a_class_that_drifts_are_named():
    with pytest.warns(MigrationWarning) as caught:
        optmigrate.restore(
            FIXTURES / "tf210/rmsprop.h5", mlp(), keras.optimizers.RMSprop(centered=True)
        )
    text = " ".join(str(warning.message) for warning in caught)
    assert "trained with epsilon=0.001" in text
    assert "epsilon inside the root" in text
    assert {warning.filename for warning in caught} >= {__file__}


@pytest.mark.parametrize("source", ["tf115/adam.h5", "tf115/adam/ckpt", "tf215/legacy.keras"])
def test_a_model_of_other_shapes_or_depth_is_refused(source):
    with pytest.raises(MismatchError, match=r"shape \(4, 4\)"):
        optmigrate.restore(FIXTURES / source, users_code.wider())
    short = keras.Sequential([keras.Input((4,)), keras.layers.Dense(4), keras.layers.Dense(4)])
    with pytest.raises(MismatchError, match="no place for"):
        optmigrate.restore(FIXTURES / source, short)


def test_by_name_and_skip_mismatch_load_what_fits():
    layers = [zoo.dense(keras, "down"), zoo.dense(keras, "new"), zoo.dense(keras, "head", 3)]
    model = keras.Sequential([keras.Input((4,)), *layers])
    with pytest.warns(MigrationWarning, match="Skipped.*head/kernel"):
        optmigrate.restore(FIXTURES / "tf115/adam.h5", model, by_name=True, skip_mismatch=True)
    with h5py.File(FIXTURES / "tf115/adam.h5") as file:
        np.testing.assert_array_equal(layers[0].kernel, file["model_weights/down/down/kernel:0"])


def test_a_map_of_names_binds_a_tf1_checkpoint():
    source, model = FIXTURES / "tf115/train_momentum", mlp(names=("a", "b", "c"))
    with pytest.raises(MismatchError, match="--names"):
        optmigrate.restore(source, model)
    last = model.layers[-1]
    names = {"net/up": "a", "net/down": "b", "net/head/W": "c/kernel", "net/head/b": last.bias}
    optimizer = optcompat.SGD(0.05, momentum=0.9)
    optmigrate.restore(source, model, optimizer, names=names)
    assert_resumes(compiled(model, optimizer), "tf115/train_momentum")


def test_a_list_goes_into_the_optimizer_of_a_loaded_model():
    model = compiled(mlp(), optcompat.Nadam(0.01))
    optmigrate.restore(FIXTURES / "tf210/list_weights.h5", model)
    optmigrate.restore(FIXTURES / "tf210/list.npy", model, model.optimizer)
    assert_resumes(model, "tf210/list")


def test_normalization_computes_with_the_restored_statistics(tmp_path):
    def build():
        return keras.Sequential([keras.Input((1,)), keras.layers.Normalization()])

    first, second = build(), build()
    first.layers[0].adapt(np.array([[1.0], [5.0]]))
    optmigrate.restore(optmigrate.Checkpoint(first).write(tmp_path / "ckpt"), second)
    np.testing.assert_allclose(second(np.array([[7.0]])), [[2.0]])


OPTIMIZERS = {
    "stock": lambda: keras.optimizers.Nadam(0.01),
    "compat": lambda: optcompat.Nadam(0.01, schedule_decay=0.1),
    "newer": lambda: optcompat.experimental.RMSprop(0.01, epsilon=1e-3),
    "scaled": lambda: optcompat.LossScaleOptimizer(optcompat.Adam(0.01), True, 4.0, 3),
    "own": lambda: users_code.Trend(0.05),
}


def assert_same_future(first, second):
    for a, b in zip(*(train(m, 2, 2).get_weights() for m in (first, second)), strict=True):
        np.testing.assert_allclose(a, b, atol=1e-7)


@pytest.mark.parametrize("kind", OPTIMIZERS)
@pytest.mark.parametrize("name", ["new.h5", "new.keras", "folder"])
def test_load_model_resumes_what_keras_3_wrote(kind, name, tmp_path):
    model = train(compiled(mlp(), OPTIMIZERS[kind]()), 0, 2)
    model.save(tmp_path / name, **({"zipped": False} if name == "folder" else {}))
    (tmp_path / name).rename(tmp_path / "any name")
    loaded = optmigrate.load_model(tmp_path / "any name", {"Trend": users_code.Trend})
    assert type(loaded.optimizer) is type(model.optimizer)
    assert_same_future(model, loaded)


@pytest.mark.parametrize("kind", ["stock", "compat"])
@pytest.mark.parametrize("name", ["new.weights.h5", "new.keras", "new.h5"])
def test_restore_reads_what_keras_3_wrote(kind, name, tmp_path):
    model, fresh = train(compiled(mlp(), OPTIMIZERS[kind]()), 0, 2), zoo.mlp(keras)
    (model.save_weights if "weights" in name else model.save)(tmp_path / name)
    optimizer = OPTIMIZERS[kind]()
    optmigrate.restore(tmp_path / name, fresh, optimizer)
    assert_same_future(model, compiled(fresh, optimizer))


def test_load_model_takes_the_arguments_of_keras_2():
    model = optmigrate.load_model(filepath=FIXTURES / "tf210/adam.h5", compile=False, options=None)
    assert not model.compiled
    with pytest.raises(OSError, match="does not exist"):
        optmigrate.load_model("nowhere.h5")


@pytest.mark.parametrize(("kind", "gates"), [("LSTM", 4), ("GRU", 3)])
def test_cudnn_weights_go_into_the_plain_layer_as_in_tf_keras(kind, gates, tmp_path):
    shapes = {"kernel": (3, 2 * gates), "recurrent_kernel": (2, 2 * gates), "bias": (4 * gates,)}
    with h5py.File(path := tmp_path / "gpu.h5", "w") as file:
        file.attrs.update(layer_names=["rnn"], keras_version="2.2.4", backend="tensorflow")
        file.create_group("rnn").attrs["weight_names"] = [f"rnn/{name}:0" for name in shapes]
        for name, shape in shapes.items():
            file[f"rnn/rnn/{name}:0"] = np.random.RandomState(0).randn(*shape).astype("float32")
    old, new = (
        k.Sequential([k.Input((1, 3)), getattr(k.layers, kind)(2)]) for k in (tf_keras, keras)
    )
    old.load_weights(path)
    optmigrate.restore(path, new)
    np.testing.assert_equal(new.get_weights(), old.get_weights())


@pytest.mark.parametrize(("stored", "held"), [("float64", "float32"), ("float32", "float16")])
def test_weights_that_lose_precision_are_named(stored, held, tmp_path):
    old = tf_keras.Sequential([tf_keras.layers.Dense(1, input_shape=(2,), dtype=stored)])
    old.save_weights(tmp_path / "weights.h5")
    new = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1, dtype=held)])
    with pytest.warns(MigrationWarning, match=f"lost precision: the file has {stored}"):
        optmigrate.restore(tmp_path / "weights.h5", model=new, weights_only=True)
