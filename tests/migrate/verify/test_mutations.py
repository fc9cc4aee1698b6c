"""Each mistake that a conversion can make is caught, and named by the check that it belongs to.

The mistakes are those of porting by hand and of converters: a setting left at its default, two
conventions mixed up, a layer or an argument dropped, state put in the wrong place.
"""

import functools
import json
import zipfile

import h5py
import keras
import numpy as np
import pytest
import tf_keras
from tf_keras import constraints, layers, regularizers

from optmigrate._verify import checks
from tests.migrate.models.old_models import MASK_ENDS_AT_LAST_OUTPUT
from tests.migrate.verify.test_verify import convert, having, swap, verify

pytestmark = [MASK_ENDS_AT_LAST_OUTPUT, pytest.mark.slow]
Adam, SGD = tf_keras.optimizers.legacy.Adam, tf_keras.optimizers.legacy.SGD


def tabular():
    tiny, bounded = regularizers.l2(1e-7), constraints.MaxNorm(3)
    model = tf_keras.Sequential(
        [
            layers.GaussianNoise(0.3, input_shape=(4,), name="noise"),
            layers.Dense(4, kernel_regularizer=tiny, kernel_constraint=bounded, name="first"),
            layers.BatchNormalization(momentum=0.9, name="norm"),
            layers.LeakyReLU(0.2, name="leaky"),
            layers.Dropout(0.2, name="drop"),
            layers.Dense(4, "tanh", bias_constraint="non_neg", name="second"),
            layers.Dropout(0.5, name="drop_more"),
            layers.Dense(3, "softmax", name="head"),
        ]
    )
    loss = tf_keras.losses.CategoricalCrossentropy(label_smoothing=0.1)
    metrics = ["accuracy", tf_keras.metrics.TopKCategoricalAccuracy(2, name="top2")]
    model.compile(Adam(0.01, beta_2=0.98, clipnorm=1.0), loss, metrics)
    return model, np.eye(4), np.eye(3)[[0, 1, 2, 0]]


def text():
    words = tf_keras.Input((4,))
    x = layers.Embedding(6, 2, mask_zero=True, name="words")(words)
    x = layers.SpatialDropout1D(0.1, name="spatial")(x)
    memory = layers.SimpleRNN(2, dropout=0.1, recurrent_dropout=0.3)
    x = layers.Bidirectional(memory, name="both")(x)
    model = tf_keras.Model(words, layers.Dense(1, "sigmoid", name="head")(x))
    model.compile(SGD(0.1, 0.9), "binary_crossentropy", [tf_keras.metrics.Precision(0.7)])
    return model, np.arange(8).reshape(2, 4) % 6, np.eye(2, 1)


def pictures():
    given = tf_keras.Input((4, 4, 1))
    x = layers.RandomFlip("horizontal", name="flip")(given)
    x = layers.Rescaling(0.5, name="scale")(layers.RandomContrast(0.2, name="contrast")(x))
    x = layers.Conv2D(2, 3, activation="tanh", trainable=False, name="base")(x)
    x = layers.Flatten()(layers.Conv2D(2, 1, name="top")(x))
    model = tf_keras.Model(given, [layers.Dense(2, name=name)(x) for name in ("box", "size")])
    model.compile(SGD(0.1, 0.9), ["huber", "mse"], {"box": "mae"}, loss_weights=[1.0, 0.25])
    return model, np.ones((2, 4, 4, 1)), [np.eye(2)] * 2


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    @functools.cache
    def saved_and_converted(make):
        tf_keras.utils.set_random_seed(0)
        model, x, y = make()
        model.run_eagerly = True
        model.train_on_batch(x, y)
        model.save(source := tmp_path_factory.mktemp(make.__name__) / "old.h5")
        with h5py.File(source, "r+") as file:  # Only tf-keras saves this, and no tf.keras did.
            saved = file.attrs["model_config"]
            file.attrs["model_config"] = saved.replace('"rng_type": "stateful", ', "")
        return source, convert(source, source.with_name("new.keras"))

    measure, measured = checks._old_numbers, {}

    def once_for_each_source(saved, *more):
        if saved.path not in measured:
            measured[saved.path] = measure(saved, *more)
        return measured[saved.path]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checks, "_old_numbers", once_for_each_source)
        yield saved_and_converted


def in_config(change):
    def mutate(good, bad):
        with zipfile.ZipFile(good) as old, zipfile.ZipFile(bad, "w") as new:
            change(config := json.loads(old.read("config.json")))
            for name in old.namelist():
                new.writestr(name, json.dumps(config) if name == "config.json" else old.read(name))

    return mutate


def entry(config, name):
    (found,) = (one for one in config["config"]["layers"] if one["config"]["name"] == name)
    return found


def setting(name, *inside, **values):
    def change(config):
        found = entry(config, name)["config"]
        for key in inside:
            found = found[key]["config"]
        assert values.keys() <= found.keys()
        found.update(values)

    return in_config(change)


def compiled(**values):
    serialized = keras.saving.serialize_keras_object
    return in_config(lambda config: config["compile_config"].update(serialized(values)))


def optimizer(**values):
    return in_config(lambda config: config["compile_config"]["optimizer"]["config"].update(values))


def in_model(change):
    def mutate(good, bad):
        change(model := keras.models.load_model(good))
        model.save(bad)

    return mutate


def swap_the_rates(config):
    entry(config, "drop")["config"]["rate"], entry(config, "drop_more")["config"]["rate"] = 0.5, 0.2


def leave_out_the_noise(config):
    config["config"]["layers"].remove(entry(config, "noise"))


def plain_dropout(config):
    entry(config, "spatial")["class_name"] = "Dropout"


def fix_the_flag(value):
    def change(config):
        entry(config, "spatial")["inbound_nodes"][0]["kwargs"]["training"] = value

    return in_config(change)


def transpose_a_kernel(model):
    kernel = model.get_layer("second").kernel
    kernel.assign(kernel.numpy().T)


def swap_the_statistics(model):
    norm = model.get_layer("norm")
    swap(norm.moving_mean, norm.moving_variance)


def empty_the_slots(model):
    for variable in model.optimizer.variables:
        if variable.shape:
            variable.assign(np.zeros(variable.shape))


def made(value):
    return keras.saving.serialize_keras_object(value)


K, TOP2 = keras.constraints, keras.metrics.TopKCategoricalAccuracy
needs_fixed_flags = pytest.mark.skipif(
    tuple(map(int, keras.__version__.split(".")[:2])) < (3, 16),
    reason="Before 3.16, a model's flag overrides that of a call inside it.",
)
MUTANTS = {
    # The model, the change, the check that must name it, and words of its detail.
    "dropout off": (tabular, setting("drop", rate=0.0), "dropout", "`drop` has lost"),
    "keep for drop": (tabular, setting("drop", rate=0.8), "dropout", "0.8, but had 0.2"),
    "rates swapped": (tabular, in_config(swap_the_rates), "dropout", "`drop_more` has"),
    "spatial dropout as plain": (text, in_config(plain_dropout), "dropout", "SpatialDropout1D"),
    "dropout of one direction": (
        *(text, setting("both", "backward_layer", recurrent_dropout=0.0)),
        *("dropout", "recurrent_dropout 0.3"),
    ),
    "dropout at inference": (text, fix_the_flag(True), "dropout", "acts outside training"),
    "dropout never on": (text, fix_the_flag(False), "dropout", "is off in training"),
    "variance for deviation": (tabular, setting("noise", stddev=0.09), "noise", "stddev 0.09"),
    "noise left out": (tabular, in_config(leave_out_the_noise), "noise", "has lost"),
    "default flip": (pictures, setting("flip", mode="horizontal_and_vertical"), "noise", "mode"),
    "stronger contrast": (pictures, setting("contrast", factor=0.5), "noise", "`contrast`"),
    "default momentum": (tabular, setting("norm", momentum=0.99), "momentum", "0.99"),
    "torch's momentum": (tabular, setting("norm", momentum=0.1), "momentum", "but had 0.9"),
    "constraint lost": (tabular, setting("second", bias_constraint=None), "constraints", "NonNeg"),
    "default norm": (
        *(tabular, setting("first", kernel_constraint=made(K.MaxNorm()))),
        *("constraints", "max_value=2"),
    ),
    "norm over the other axis": (
        *(tabular, setting("first", kernel_constraint=made(K.MaxNorm(3, axis=1)))),
        *("constraints", "axis=1"),
    ),
    "small penalty lost": (
        *(tabular, setting("first", kernel_regularizer=None)),
        *("regularizers", "l2=1e-07"),
    ),
    "l1 for l2": (
        *(tabular, setting("first", kernel_regularizer=made(keras.regularizers.L1(1e-7)))),
        *("regularizers", "l1=1e-07"),
    ),
    "metrics dropped": (text, compiled(metrics=None), "metrics", "Precision"),
    "default threshold": (
        *(text, compiled(metrics=[keras.metrics.Precision(0.5, name="precision")])),
        *("metrics", "thresholds=0.5"),
    ),
    "class for the string": (
        *(tabular, compiled(metrics=[keras.metrics.Accuracy(), TOP2(2, name="top2")])),
        *("metrics", "Accuracy(name=accuracy)` is new"),
    ),
    "metric renamed": (tabular, compiled(metrics=["accuracy", TOP2(2)]), "metrics", "name=top2"),
    "metric on the other output": (pictures, compiled(metrics=[[], ["mae"]]), "metrics", "is new"),
    "smoothing lost": (tabular, compiled(loss="categorical_crossentropy"), "loss", "but was"),
    "loss weights lost": (pictures, compiled(loss_weights=None), "loss", "but was"),
    "losses swapped": (pictures, compiled(loss=["mse", "huber"]), "loss", "but was"),
    "base thawed": (pictures, setting("base", trainable=True), "trainable", "was frozen"),
    "default slope": (tabular, setting("leaky", negative_slope=0.3), "predictions", "output 1"),
    "torch's epsilon": (tabular, setting("norm", epsilon=1e-5), "predictions", "output 1"),
    "scaling lost": (pictures, setting("scale", scale=1.0), "predictions", "output"),
    "mask lost": (text, setting("words", mask_zero=False), "predictions", "padded rows"),
    "kernel transposed": (tabular, in_model(transpose_a_kernel), "weights", "second/kernel"),
    "statistics swapped": (tabular, in_model(swap_the_statistics), "predictions", "output 1"),
    "slots emptied": (pictures, in_model(empty_the_slots), "slots", "momentum"),
    "default beta": (tabular, optimizer(beta_2=0.999), "settings", "beta_2"),
    "clipping lost": (tabular, optimizer(clipnorm=None), "settings", "clipnorm"),
}
TRAINING_ONLY = {"dropout", "noise", "momentum", "constraints", "regularizers", "metrics"}


@pytest.mark.parametrize(
    ("make", "covered"),
    [
        (tabular, TRAINING_ONLY),
        (text, {"dropout", "metrics"}),
        (pictures, {"noise", "metrics", "trainable"}),
    ],
)
def test_a_true_conversion_raises_no_alarm(make, covered, files):
    found = verify(*files(make), steps=1)
    assert found.ok, having("different", found)
    assert having("same", found).keys() >= {"predictions", "loss", "gradients", *covered}


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=needs_fixed_flags if " training" in words else ())
        for name, (*_, words) in MUTANTS.items()
    ],
)
def test_a_mistake_is_caught_by_its_own_check(name, files, tmp_path):
    make, mutate, cause, words = MUTANTS[name]
    source, good = files(make)
    mutate(good, tmp_path / "bad.keras")
    found = verify(source, tmp_path / "bad.keras", steps=1)
    different = having("different", found)
    assert not found.ok and words in different.get(cause, ""), different
    assert different.keys() & TRAINING_ONLY <= {cause}
    if cause in TRAINING_ONLY:
        assert different.keys() == {cause}
