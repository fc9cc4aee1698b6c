"""A converted fixture, trained further in Keras 3, ends where the release that wrote it did."""

import keras
import numpy as np
import pytest
import tf_keras

import optcompat
import optmigrate
from fixtures.scripts import zoo
from optcatalog.optimizers import CLASSES
from tests.migrate import users_code
from tests.migrate.support import (
    FIXTURES,
    assert_resumes,
    converted,
    deep,
    edited,
    expected,
    gap,
    mlp,
    said,
    subclassed,
    train,
)

EIGHT = [name.lower() for name in CLASSES]


@pytest.mark.parametrize("name", EIGHT)
@pytest.mark.parametrize("target", ["auto", "compat"])
def test_each_optimizer_resumes(name, target, tmp_path):
    model, report = converted(f"tf210/{name}.h5", tmp_path, target=target)
    stock = target == "auto" and name not in ("nadam", "rmsprop")
    assert isinstance(model.optimizer, optcompat.Optimizer) != stock
    assert (report.losses, report.metrics) == (("mean_squared_error",), ("mae",))
    assert_resumes(model, f"tf210/{name}")
    assert "mae" in model.get_metrics_result()


@pytest.mark.parametrize("name", EIGHT)
def test_each_optimizer_resumes_with_an_embedding(name, tmp_path):
    model, report = converted(f"tf210/{name}_words.h5", tmp_path)
    assert "sparse gradient" in report.reason
    assert_resumes(model, f"tf210/{name}_words", ids=True)


WHOLE = [
    *("keras205/rmsprop", "keras214/rmsprop", "keras231/rmsprop"),
    *(f"keras224/{name}" for name in ("rmsprop", "plain_sgd", "adagrad", "adadelta", "frozen")),
    *("tf115/adam", "tf24/restored"),
    *(f"tf210/{name}" for name in ("clipped", "schedule", "renamed")),
    *(f"tf215/{name}" for name in ("sgd", "plain_sgd", "rmsprop", "adamw", "adamax", "adadelta")),
    *("tf215/lion", "tf215/legacy", "tf215/ema", "tf210/loss_scale", "tf215/loss_scale"),
]


@pytest.mark.parametrize("name", WHOLE)
def test_whole_models_of_every_release_resume(name, tmp_path):
    assert_resumes(converted(f"{name}.h5", tmp_path)[0], name)


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("keras224/sgd_words.h5", "keras224/sgd_words"),
        ("tf24/adam_words.h5", "tf24/adam_words"),
        ("tf24/saved_model", "tf24/adam_words"),
        ("tf210/deep.h5", "tf210/deep"),
        ("tf210/unnamed.h5", "tf210/unnamed"),
        ("tf210/deep_saved_model", "tf210/deep"),
        ("tf215/deep.h5", "tf215/deep"),
        ("tf215/deep.keras", "tf215/deep"),
    ],
)
def test_embeddings_and_shared_nested_and_frozen_layers_resume(source, name, tmp_path):
    assert_resumes(converted(source, tmp_path)[0], name, ids=True)


@pytest.mark.parametrize(
    "source", ["tf210/assorted.h5", "tf210/assorted", "tf215/assorted.keras", "tf215/assorted"]
)
def test_layers_that_keras_3_lays_out_differently_resume(source, tmp_path):
    build = None if "." in source else lambda: zoo.assorted(keras)
    model, report = converted(source, tmp_path, build=build, settings={"momentum": 0.9})
    assert_resumes(model, source.partition(".")[0])
    assert not said(report, "Left behind")


def test_an_adapted_vocabulary_comes_along(tmp_path):
    model, _ = converted("tf215/text.keras", tmp_path)
    got = model(keras.ops.convert_to_tensor([["not to say"]]))
    np.testing.assert_array_equal(got, expected("tf215/text")["prediction"])


def test_load_model_is_ready_for_fit():
    model = optmigrate.load_model(FIXTURES / "tf210/nadam_words.h5")
    batches = [zoo.batch(step, ids=True) for step in range(zoo.SAVED_AT, zoo.SAVED_AT + 5)]
    x, y = (np.concatenate(part) for part in zip(*batches, strict=True))
    model.fit(x, y, batch_size=8, shuffle=False, verbose=0)
    assert gap(model, "tf210/nadam_words", ids=True) < 5e-6


@pytest.mark.parametrize(
    "name", [f"keras{release}/adam" for release in (205, 214, 224, 231)] + ["keras224/nadam"]
)
def test_unnamed_slots_of_standalone_keras_land_on_their_variables(name):
    model, record = optmigrate.load_model(FIXTURES / f"{name}.h5", target="compat"), expected(name)
    assert int(model.optimizer.iterations) == 6
    for variable in model.trainable_variables:
        key = ".".join(variable.path.split("/")[-2:])
        for slot in "mv":
            held = model.optimizer.get_slot(variable, slot)
            np.testing.assert_array_equal(held, record[f"{slot}.{key}"])


def test_nadams_product_is_derived_from_the_step_count(tmp_path):
    model, report = converted("keras224/nadam.h5", tmp_path)
    by_hand = np.prod([0.9 * (1 - 0.5 * 0.96 ** (0.004 * t)) for t in range(1, 7)])
    assert float(model.optimizer.weights[1]) == pytest.approx(by_hand, rel=1e-6)
    assert said(report, "Derived Nadam's momentum product")


def test_the_slots_of_a_layer_that_is_frozen_for_now_are_kept(tmp_path):
    model, report = converted("tf210/thawed.h5", tmp_path)
    assert "frozen layer" in report.reason
    model.get_layer("down").trainable = True
    model.compile(model.optimizer, "mse")
    assert_resumes(model, "tf210/thawed")


def test_an_untrained_model_starts_afresh(tmp_path):
    model, report = converted("tf210/untrained.h5", tmp_path)
    assert said(report, "starts afresh")
    assert_resumes(model, "tf210/untrained", start=0)


def test_custom_layer_loss_schedule_and_optimizer_resume(tmp_path):
    names = {name: getattr(users_code, name) for name in ("Gate", "quartic", "Warmup", "Trend")}
    assert_resumes(converted("tf210/custom.h5", tmp_path, custom_objects=names)[0], "tf210/custom")


def test_a_wrapper_with_its_own_from_config_gets_the_inner_config(tmp_path):
    class Wrapper(optcompat.Adam):
        @classmethod
        def from_config(cls, config, custom_objects=None):
            return super().from_config(config["optimizer"]["config"])

    def wrap(config):
        inner = config["optimizer_config"]
        config["optimizer_config"] = {"class_name": "Wrapper", "config": {"optimizer": inner}}

    source = edited("tf210/adam.h5", tmp_path, training_config=wrap)
    assert_resumes(optmigrate.load_model(source, {"Wrapper": Wrapper}), "tf210/adam")


def test_a_class_of_the_users_comes_before_the_built_in_one_of_its_name():
    class Adam(optcompat.Adam):
        pass

    model = optmigrate.load_model(FIXTURES / "tf210/adam.h5", {"Adam": Adam})
    assert type(model.optimizer) is Adam
    assert_resumes(model, "tf210/adam")


@pytest.mark.parametrize("source", ["tf210/addons_adamw.h5", "tf210/addons_adamw"])
def test_addons_adamw_is_not_taken_for_the_class_of_keras(source, tmp_path):
    stock = {"AdamW": keras.optimizers.AdamW}
    model, _ = converted(source, tmp_path, build=mlp, custom_objects=stock)
    assert type(model.optimizer) is optcompat.addons.AdamW
    assert_resumes(model, "tf210/addons_adamw")
    model, report = converted(source, tmp_path, build=mlp, optimizer="AdamW")
    assert said(report, "so it became 2,")
    assert_resumes(model, "tf210/addons_adamw")


def test_a_stand_in_class_takes_a_custom_optimizers_state(tmp_path):
    model, report = converted("tf210/addons.h5", tmp_path, optimizer="Adam")
    assert said(report, "Addons>LazyAdam")
    assert_resumes(model, "tf210/addons")


RATE = {"learning_rate": 0.01}
DECAYING = {
    "class_name": "ExponentialDecay",
    "config": {"initial_learning_rate": 0.02, "decay_steps": 3, "decay_rate": 0.5},
}
WITHOUT_ARCHITECTURE = {
    "tf115/adam/ckpt": ("tf115/adam", {}),
    "tf115/single_file": ("tf115/train_adagrad", {"settings": {"lr": 0.05}}),
    "tf115/late": ("tf115/late", {}),
    "tf115/adam_saver/ckpt": ("tf115/adam", {}),
    "tf115/train_adam": ("tf115/train_adam", {"settings": RATE}),
    "tf115/train_rmsprop": ("tf115/train_rmsprop", {"settings": RATE}),
    "tf115/train_centered": ("tf115/train_centered", {"settings": {**RATE, "momentum": 0.5}}),
    "tf115/train_adagrad": ("tf115/train_adagrad", {"settings": {"lr": 0.05}}),
    "tf115/train_adadelta": ("tf115/train_adadelta", {"settings": {"lr": 1.0}}),
    "tf115/train_ftrl": ("tf115/train_ftrl", {"settings": {"lr": 0.1}}),
    "tf115/train_momentum": ("tf115/train_momentum", {"settings": {"lr": 0.05, "momentum": 0.9}}),
    "tf210/schedule/ckpt.index": ("tf210/schedule", {"settings": {"learning_rate": DECAYING}}),
    "tf210/renamed/ckpt": ("tf210/renamed", {"optimizer": "adamax"}),
    "tf210/loss_scale": ("tf210/loss_scale", {"settings": {"dynamic_growth_steps": 4}}),
    "tf210/pair": ("tf210/pair_generator", {"objects": ["generator"]}),
    "tf210/pair/ckpt-2": ("tf210/pair_critic", {"objects": ["critic"]}),
    "tf215/loss_scale/ckpt": ("tf215/loss_scale", {"optimizer": "Adam"}),
    "tf215/saved_model": ("tf215/saved_model", {}),
}


@pytest.mark.parametrize("source", WITHOUT_ARCHITECTURE)
@pytest.mark.parametrize("target", ["auto", "compat"])
@pytest.mark.slow
def test_checkpoints_resume_in_the_users_model(source, target, tmp_path):
    name, options = WITHOUT_ARCHITECTURE[source]
    assert_resumes(converted(source, tmp_path, build=mlp, target=target, **options)[0], name)


@pytest.mark.parametrize(
    ("source", "name", "options"),
    [
        ("tf210/deep/ckpt", "tf210/deep", {}),
        ("tf215/deep/ckpt", "tf215/deep", {}),
        ("tf215/deep.weights.h5", "tf215/deep", {"optimizer": "Adam", "settings": RATE}),
    ],
)
def test_a_functional_model_of_the_users_takes_nested_and_shared_state(
    source, name, options, tmp_path
):
    assert_resumes(converted(source, tmp_path, build=deep, **options)[0], name, ids=True)


@pytest.mark.parametrize("target", ["keras", "compat"])
def test_a_subclassed_model_resumes_from_a_weights_file(target, tmp_path):
    new = tmp_path / "new.weights.h5"
    optmigrate.convert(FIXTURES / "tf210/subclassed", new, build=subclassed, target=target)
    model = subclassed()
    model.compile({"keras": keras.optimizers, "compat": optcompat}[target].Adam(), "mse")
    if target == "keras":
        model.optimizer.build(model.trainable_variables)
    model.load_weights(new)
    assert_resumes(model, "tf210/subclassed")


@pytest.mark.parametrize(
    ("source", "name", "options"),
    [
        ("tf210/list_with_config.pkl", "tf210/list", {}),
        ("tf210/list.pkl", "tf210/list", {"optimizer": "Nadam", "settings": RATE}),
        ("tf210/list.npy", "tf210/list", {"optimizer": "Nadam", "settings": RATE}),
        ("tf210/list.npz", "tf210/list", {"optimizer": "Nadam", "settings": RATE}),
        ("tf215/list.npz", "tf215/saved_model", {"optimizer": "Adam", "settings": RATE}),
        ("keras224/list.npz", "keras224/adadelta", {"optimizer": "Adadelta"}),
    ],
)
def test_saved_lists_of_weights_resume(source, name, options, tmp_path):
    def build():
        model = mlp()
        optmigrate.restore((FIXTURES / source).with_name("list_weights.h5"), model)
        return model

    assert_resumes(converted(source, tmp_path, build=build, **options)[0], name)


def test_the_optimizer_of_a_compiled_model_tells_what_the_file_lacks(tmp_path):
    def build():
        model = mlp()
        rate = keras.optimizers.schedules.ExponentialDecay(0.02, 3, 0.5)
        model.compile(keras.optimizers.Adam(rate), "mse")
        return model

    model, report = converted("tf210/schedule", tmp_path, build=build)
    assert report.notes == ()
    assert_resumes(model, "tf210/schedule")


def test_target_keras_says_that_it_drifts_and_does(tmp_path):
    model, report = converted("tf210/nadam.h5", tmp_path, target="keras")
    assert type(model.optimizer) is keras.optimizers.Nadam
    assert said(report, "Training will drift")
    assert float(model.optimizer.learning_rate) == pytest.approx(0.01)
    assert 1e-4 < gap(train(model), "tf210/nadam") < 0.05


def test_a_loss_scale_that_compile_added_comes_along(tmp_path):
    tf_keras.mixed_precision.set_global_policy("mixed_float16")
    try:
        old = zoo.mlp(tf_keras)
        old.compile(tf_keras.optimizers.Adam(), "mse", run_eagerly=True)
    finally:
        tf_keras.mixed_precision.set_global_policy("float32")
    zoo.train(old, 0, 1)
    old.save(tmp_path / "old.keras")
    with pytest.warns(optmigrate.MigrationWarning, match="current loss scale"):
        model = optmigrate.load_model(tmp_path / "old.keras")
    assert isinstance(model.optimizer, keras.optimizers.LossScaleOptimizer)


@pytest.mark.parametrize(("steps", "is_stock"), [(3, False), (40, True)])
def test_a_nadam_of_2_15_goes_on_as_its_fit_would(steps, is_stock, tmp_path):
    x = np.sin(np.arange(12.0)).reshape(4, 3)
    old = tf_keras.Sequential([tf_keras.layers.Dense(1, input_shape=(3,))])
    old.compile(tf_keras.optimizers.Nadam(0.01), "mse")
    old.fit(x, x[:, 0], epochs=steps, verbose=0)
    old.save(tmp_path / "old.h5")
    model = optmigrate.load_model(tmp_path / "old.h5")
    assert isinstance(model.optimizer, optcompat.Optimizer) != is_stock
    for one in (old, model):
        one.fit(x, x[:, 0], epochs=3, verbose=0)
    np.testing.assert_allclose(model.get_weights()[0], old.get_weights()[0], atol=2e-6)
