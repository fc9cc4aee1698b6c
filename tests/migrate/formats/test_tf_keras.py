"""What `--target tf-keras` writes is restored by the real 2.11+ optimizers of tf-keras."""

import re
import resource
import tracemalloc
import warnings
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import optmigrate
from fixtures.scripts import zoo
from optmigrate._formats.destinations.tf_keras import checkpoint

ROOT = Path(__file__).parents[3]
FIXTURES = ROOT / "fixtures"
new, legacy, layers = tf_keras.optimizers, tf_keras.optimizers.legacy, tf_keras.layers


def convert(source, destination, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", optmigrate.MigrationWarning)
        done = optmigrate.convert(source, destination, target="tf-keras", **options)
    return " ".join(done.notes)


def assert_resumes(model, expected, ids=False):
    """Eagerly, which takes less than tracing five steps."""
    model.run_eagerly = True
    zoo.train(model, zoo.SAVED_AT, zoo.FURTHER, ids)
    ended = np.load(FIXTURES / f"{expected}.expected.npz")
    for index, weight in enumerate(model.get_weights()):
        np.testing.assert_allclose(weight, ended[f"weight_{index}"], atol=2e-6, rtol=1e-5)


def advised(notes):
    """The optimizer that the notes tell the user to make."""
    source = re.search(r"into (tf_keras\S+\(.*?\))(\.| in) ", notes)[1]
    return eval(source, {"tf_keras": tf_keras, **vars(new.schedules)})


def step(optimizer, variables, seed=0):
    rng = np.random.RandomState(seed)
    optimizer.apply_gradients([(tf.constant(rng.randn(*v.shape), v.dtype), v) for v in variables])


def assert_moments_arrive(old, old_variables, optimizer, variables):
    for index, (before, _) in enumerate(zip(old_variables, variables, strict=True)):
        np.testing.assert_array_equal(optimizer._momentums[index], old.get_slot(before, "m"))
        np.testing.assert_array_equal(optimizer._velocities[index], old.get_slot(before, "v"))


def round_trip(make, tmp_path, **options):
    """Save a model's legacy Adam, convert, and restore into a second model's new Adam."""
    (first, old), (second, optimizer) = (make(), legacy.Adam()), (make(), new.Adam())
    step(old, first.trainable_variables)
    tf.train.Checkpoint(model=first, optimizer=old).write(str(tmp_path / "old"))
    notes = convert(tmp_path / "old", tmp_path / "new", **options)
    optimizer.build(second.trainable_variables)
    status = tf.train.Checkpoint(model=second, optimizer=optimizer).read(str(tmp_path / "new"))
    status.assert_consumed()
    assert_moments_arrive(old, first.trainable_variables, optimizer, second.trainable_variables)
    return notes


def test_the_source_is_what_the_new_optimizer_refuses():
    model = zoo.mlp(tf_keras)
    model.compile(new.Adam(), "mse")
    with pytest.raises(ValueError, match="trying to restore a checkpoint from a legacy"):
        model.load_weights(str(FIXTURES / "tf115/adam/ckpt"))


@pytest.mark.parametrize(
    ("source", "build", "expected"),
    [
        ("tf210/subclassed/ckpt", zoo.subclassed, "tf210/subclassed"),
        ("tf24/saved_model", zoo.words, "tf24/adam_words"),
    ],
)
def test_a_checkpoint_resumes_and_ends_on_the_old_weights(source, build, expected, tmp_path):
    notes = convert(FIXTURES / source, tmp_path / "ckpt")
    model = build(tf_keras)
    model.compile(advised(notes), "mse")
    model.load_weights(str(tmp_path / "ckpt")).expect_partial()
    assert_resumes(model, expected, ids=build is zoo.words)


def test_slots_that_are_made_inside_a_traced_fit_get_their_values(tmp_path):
    convert(FIXTURES / "tf115/adam/ckpt", tmp_path / "ckpt")
    ended = []
    for eagerly in (True, False):
        model = zoo.mlp(tf_keras)
        model.compile(new.Adam(), "mse", run_eagerly=eagerly)
        status = model.load_weights(str(tmp_path / "ckpt"))
        model.train_on_batch(*zoo.batch(0))
        status.assert_consumed()
        ended.append(model.get_weights()[0])
    np.testing.assert_allclose(*ended, rtol=1e-6)


def test_each_optimizer_of_a_sharded_pair_resumes(tmp_path):
    convert(FIXTURES / "tf210/pair", tmp_path / "ckpt")
    generator, critic, epoch = zoo.mlp(tf_keras), zoo.mlp(tf_keras), tf.Variable(0)
    generator.compile(new.Adam(beta_1=0.5), "mse")
    critic.compile(new.RMSprop(epsilon=1e-14), "mse")
    optimizers = {"generator_optimizer": generator.optimizer, "critic_optimizer": critic.optimizer}
    saver = tf.train.Checkpoint(generator=generator, critic=critic, epoch=epoch, **optimizers)
    status = saver.restore(str(tmp_path / "ckpt"))
    assert_resumes(generator, "tf210/pair_generator")
    assert_resumes(critic, "tf210/pair_critic")
    assert int(epoch) == 2
    status.assert_consumed()


def test_the_loss_scale_comes_along(tmp_path):
    convert(FIXTURES / "tf210/loss_scale", tmp_path / "ckpt")
    model = zoo.mlp(tf_keras)
    model.compile(tf_keras.mixed_precision.LossScaleOptimizer(new.Adam(), True, 1.0, 4), "mse")
    model.load_weights(str(tmp_path / "ckpt")).expect_partial()
    assert (float(model.optimizer.loss_scale), int(model.optimizer.dynamic_counter)) == (128, 2)
    assert_resumes(model, "tf210/loss_scale")


def test_a_schedule_goes_on_from_the_saved_step(tmp_path):
    convert(FIXTURES / "tf210/schedule", tmp_path / "ckpt")
    model = zoo.mlp(tf_keras)
    model.compile(new.Adam(new.schedules.ExponentialDecay(0.02, 3, 0.5)), "mse")
    status = model.load_weights(str(tmp_path / "ckpt"))
    assert_resumes(model, "tf210/schedule")
    status.assert_consumed()


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("SGD", {"learning_rate": 0.1}),
        ("SGD", {"momentum": 0.8, "decay": 0.1}),
        ("RMSprop", {"momentum": 0.5, "centered": True}),
        ("Adam", {"amsgrad": True, "beta_1": 0.7}),
        ("Adamax", {}),
        ("Nadam", {"schedule_decay": 1.0}),
        ("Adagrad", {}),
        ("Adadelta", {"learning_rate": 1.0}),
        ("Ftrl", {"l1_regularization_strength": 0.001}),
    ],
)
def test_the_advised_optimizer_takes_the_step_that_the_legacy_one_would(name, settings, tmp_path):
    first, second = tf.Variable([1.0, -2.0, 3.0]), tf.Variable([0.0, 0.0, 0.0])
    old = getattr(legacy, name)(**settings)
    for seed in range(3):
        step(old, [first], seed)
    tf.train.Checkpoint(w=first, optimizer=old).write(str(tmp_path / "old"))
    notes = convert(tmp_path / "old", tmp_path / "new")
    optimizer = advised(notes)
    tf.train.Checkpoint(w=second, optimizer=optimizer).read(str(tmp_path / "new")).expect_partial()
    step(old, [first], 3)
    step(optimizer, [second], 3)
    np.testing.assert_allclose(second, first, rtol=1e-6)
    assert "drift" not in notes


def test_nested_shared_and_frozen_layers_need_no_model_code(tmp_path):
    notes = round_trip(lambda: zoo.deep(tf_keras), tmp_path)
    assert re.search("kernel`, .*bias` had no slots, and are taken to be frozen", notes)


def test_a_traced_saved_model_lists_its_trainable_variables_itself(tmp_path):
    model = tf_keras.Sequential([layers.Input((2,)), layers.Dense(2)])
    model.compile(legacy.Adam(), "mse")
    step(model.optimizer, model.trainable_variables[1:])
    model.save(tmp_path / "saved")
    assert "frozen" not in convert(tmp_path / "saved", tmp_path / "ckpt")
    slots = [
        shape for key, shape in tf.train.list_variables(str(tmp_path / "ckpt")) if "/_var" in key
    ]
    assert slots == [[2, 2], [2, 2], [2], [2]]


def test_the_slots_and_the_product_of_a_saved_model_arrive(tmp_path):
    source = FIXTURES / "tf210/deep_saved_model"
    convert(source, tmp_path / "ckpt")
    first, second = zoo.deep(tf_keras), zoo.deep(tf_keras)
    for model, optimizer, path in (
        (first, legacy.Nadam(), source / "variables/variables"),
        (second, new.Nadam(), tmp_path / "ckpt"),
    ):
        model.compile(optimizer, "mse")
        model.load_weights(str(path)).expect_partial()
    first.optimizer._create_all_weights(first.trainable_variables)
    second.optimizer.build(second.trainable_variables)
    variables = first.trainable_variables, second.trainable_variables
    assert_moments_arrive(first.optimizer, variables[0], second.optimizer, variables[1])
    assert float(second.optimizer._u_product) == float(first.optimizer._m_cache) < 0.01


def test_the_manuals_example_resumes(tmp_path, monkeypatch):
    page = (ROOT / "docs/tf-keras.md").read_text()
    source, destination = re.search(r"\$ optmigrate convert (\S+) (\S+)", page).groups()
    monkeypatch.chdir(tmp_path)
    assert re.search("note: (Restore.*)", page)[1] in convert(ROOT / source, destination)
    names = {"model": zoo.mlp(tf_keras)}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert_resumes(names["model"], "tf115/adam")


def test_attention_and_wrappers_need_no_model_code(tmp_path):
    def make():
        x = layers.Input((3, 4))
        y = layers.Bidirectional(layers.SimpleRNN(2, return_sequences=True))(x)
        y = layers.MultiHeadAttention(1, 4)(y, y)
        return tf_keras.Model(x, layers.TimeDistributed(layers.Dense(4))(y))

    assert "likelier" not in round_trip(make, tmp_path)


class Block(layers.Layer):
    def __init__(self, gain_shape):
        super().__init__()
        self.z, self.a = layers.Dense(4, use_bias=False), layers.Dense(4, use_bias=False)
        self.gain = self.add_weight("gain", gain_shape)

    def call(self, x):
        return self.a(self.z(x)) * self.gain


def with_block(gain_shape):
    return lambda: tf_keras.Sequential([layers.Input((4,)), Block(gain_shape)], name="net")


def test_an_order_that_tf_keras_would_reject_if_wrong_is_noted(tmp_path):
    assert "is the likelier of two" in round_trip(with_block((4,)), tmp_path)


def test_an_order_that_could_be_wrong_unnoticed_needs_the_model(tmp_path):
    with pytest.raises(optmigrate.MismatchError, match=r"does not fix the order.*--model"):
        round_trip(with_block((4, 4)), tmp_path)
    assert not list(tmp_path.glob("new*"))
    round_trip(with_block((4, 4)), tmp_path, build=with_block((4, 4)))


@pytest.mark.parametrize("flavour", [tf_keras, keras])
def test_the_model_tells_a_variable_without_gradients_from_a_frozen_one(flavour, tmp_path):
    first, old = zoo.mlp(tf_keras), legacy.Adagrad(initial_accumulator_value=0.25)
    step(old, first.trainable_variables[2:])
    tf.train.Checkpoint(model=first, optimizer=old).write(str(tmp_path / "old"))
    settings = {"initial_accumulator_value": 0.25}
    convert(tmp_path / "old", tmp_path / "new", build=lambda: zoo.mlp(flavour), settings=settings)
    second, optimizer = zoo.mlp(tf_keras), new.Adagrad()
    optimizer.build(second.trainable_variables)
    tf.train.Checkpoint(model=second, optimizer=optimizer).read(str(tmp_path / "new"))
    np.testing.assert_array_equal(optimizer._accumulators[0], np.full((4, 4), 0.25))
    saved = old.get_slot(first.trainable_variables[2], "accumulator")
    np.testing.assert_array_equal(optimizer._accumulators[2], saved)


def test_one_optimizer_of_two_models_needs_their_order(tmp_path):
    def build():
        return {"encoder": zoo.mlp(tf_keras), "decoder": zoo.mlp(tf_keras, ("a", "b", "c"))}

    def variables(models):
        return models["encoder"].trainable_variables + models["decoder"].trainable_variables

    first, second, old, optimizer = build(), build(), legacy.Adam(), new.Adam()
    step(old, variables(first))
    tf.train.Checkpoint(optimizer=old, **first).write(str(tmp_path / "old"))
    with pytest.raises(optmigrate.MismatchError, match="trains `decoder`, `encoder`"):
        convert(tmp_path / "old", tmp_path / "new")
    convert(tmp_path / "old", tmp_path / "new", build=build)
    optimizer.build(variables(second))
    tf.train.Checkpoint(optimizer=optimizer, **second).read(str(tmp_path / "new"))
    assert_moments_arrive(old, variables(first), optimizer, variables(second))


def test_a_rate_that_is_the_users_own_variable_stays_in_the_checkpoint(tmp_path):
    weight, rate = tf.Variable([1.0]), tf.Variable(0.25)
    step(old := legacy.Adam(rate), [weight])
    tf.train.Checkpoint(w=weight, rate=rate, optimizer=old).write(str(tmp_path / "old"))
    convert(tmp_path / "old", tmp_path / "new")
    rate, optimizer = tf.Variable(0.0), new.Adam()
    tf.train.Checkpoint(rate=rate, optimizer=optimizer).read(str(tmp_path / "new")).expect_partial()
    assert float(rate) == float(optimizer.learning_rate) == 0.25


def test_weights_only_leaves_no_optimizer_to_refuse(tmp_path):
    convert(FIXTURES / "tf115/adam/ckpt", tmp_path / "ckpt", weights_only=True)
    keys = [key for key, _ in tf.train.list_variables(str(tmp_path / "ckpt"))]
    assert not [key for key in keys if "optimizer" in key.lower()]
    assert sum("kernel" in key for key in keys) == 3


@pytest.mark.parametrize(
    "name", ["keras224/adadelta", "tf210/sgd", "tf210/schedule", "tf210/unnamed", "tf24/restored"]
)
def test_a_whole_model_file_loads_with_the_new_optimizer_and_resumes(name, tmp_path):
    convert(FIXTURES / f"{name}.h5", tmp_path / "model.h5")
    model = tf_keras.models.load_model(tmp_path / "model.h5")
    assert isinstance(model.optimizer, new.Optimizer)
    assert_resumes(model, name, ids=name.endswith("unnamed"))


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("nadam", r"drift: .*schedule_decay.*_u_product.assign\(0.008375"),
        ("ftrl_words", "drift: .*rows of an embedding"),
        ("clipped", "drift: .*by value and by norm"),
        ("thawed", "Left behind the slots of `down/down/kernel"),
        ("loss_scale", r"LossScaleOptimizer\(model.optimizer\)"),
    ],
)
def test_what_the_new_optimizer_cannot_continue_is_said(name, said, tmp_path):
    assert re.search(said, convert(FIXTURES / f"tf210/{name}.h5", tmp_path / "model.h5"))


@pytest.mark.parametrize(
    ("source", "destination", "said"),
    [
        ("tf210/adam.h5", "ckpt", "like model.h5"),
        ("tf210/deep", "model.keras", "Give a prefix"),
        ("tf210/deep_weights.h5", "model.h5", "none of them"),
        ("tf210/custom.h5", "model.h5", "no 2.11\\+ optimizer like `Trend`"),
    ],
)
def test_what_does_not_suit_is_refused_and_leaves_nothing(source, destination, said, tmp_path):
    with pytest.raises(optmigrate.UsageError, match=said):
        convert(FIXTURES / source, tmp_path / destination)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("room", [1000, 7000])
@pytest.mark.parametrize(("source", "name"), [("deep", "ckpt"), ("deep.h5", "model.h5")])
def test_a_write_that_runs_out_of_space_changes_nothing(source, name, room, tmp_path):
    convert(FIXTURES / "tf210" / source, tmp_path / name)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(optmigrate.DestinationError, match="free space"):
            convert(FIXTURES / "tf210" / source, tmp_path / name, force=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("name", ["ckpt", "model.h5"])
def test_memory_follows_the_largest_tensor_and_not_the_file(name, tmp_path, monkeypatch):
    largest = 256 * 256 * 4
    model = tf_keras.Sequential([layers.Input((256,)), *(layers.Dense(256) for _ in range(16))])
    model.compile(legacy.Adam(), "mse")
    step(model.optimizer, model.trainable_variables)
    (model.save if name.endswith(".h5") else model.save_weights)(str(tmp_path / name))
    monkeypatch.setattr(checkpoint, "SHARD_BYTES", largest)
    tracemalloc.start()
    convert(tmp_path / name, tmp_path / f"new-{name}")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * largest, "the file holds 48 such arrays"
    # TensorFlow's own buffers are not traced, but it holds one shard at a time.
    assert all(shard.stat().st_size < 3 * largest for shard in tmp_path.glob("new-*.data-*"))
    if name == "ckpt":
        model.compile(new.Adam(), "mse")
        model.optimizer.build(model.trainable_variables)
        model.load_weights(str(tmp_path / "new-ckpt")).assert_consumed()
