"""`optmigrate.Checkpoint`."""

import warnings

import keras
import numpy as np
import pytest
import tensorflow as tf

import optcompat
import optmigrate
from fixtures.scripts import zoo
from optmigrate import MigrationWarning
from tests.migrate import users_code
from tests.migrate.support import FIXTURES, assert_resumes, gap, mlp, subclassed, train


def stepper(model, optimizer):
    def step(x, y):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((model(x, training=True) - y) ** 2)
        variables = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))

    return step


@pytest.mark.parametrize("slots_first", [False, True])
@pytest.mark.parametrize("adam", [optcompat.Adam, keras.optimizers.Adam])
def test_a_manager_resumes_an_old_run_before_or_after_the_slots_exist(adam, slots_first):
    generator, critic, epoch = mlp(), mlp(), tf.Variable(0)
    generator.compile(adam(), "mse")
    critic.compile(optcompat.RMSprop(), "mse")
    if slots_first:
        train(generator, 0, 1), train(critic, 0, 1)
    checkpoint = optmigrate.Checkpoint(
        generator=generator,
        critic=critic,
        generator_optimizer=generator.optimizer,
        critic_optimizer=critic.optimizer,
        epoch=epoch,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("error", MigrationWarning)
        tf.train.CheckpointManager(checkpoint, FIXTURES / "tf210/pair", 2).restore_or_initialize()
    assert (int(epoch), int(checkpoint.save_counter)) == (2, 2)
    assert_resumes(generator, "tf210/pair_generator")
    assert_resumes(critic, "tf210/pair_critic")


@pytest.mark.parametrize("how", ["eager", "function", "compiled"])
@pytest.mark.parametrize("adam", [optcompat.Adam, keras.optimizers.Adam])
def test_a_model_that_is_built_later_gets_its_values_then(adam, how):
    model, optimizer = zoo.subclassed(keras, built=False), adam()
    if how == "compiled":
        model.compile(optimizer, "mse")
    status = optmigrate.Checkpoint(model, optimizer=optimizer).restore(
        FIXTURES / "tf210/subclassed/ckpt"
    )
    step = {"compiled": model.train_on_batch}.get(how, stepper(model, optimizer))
    step = tf.function(step) if how == "function" else step
    for number in range(zoo.SAVED_AT, zoo.SAVED_AT + zoo.FURTHER):
        step(*zoo.batch(number))
    assert gap(model, "tf210/subclassed") < 5e-6
    status.assert_consumed()


def test_a_sequential_without_an_input_gets_its_values_when_called():
    layers = [zoo.dense(keras, "a"), zoo.dense(keras, "b"), keras.layers.Dense(1)]
    model = keras.Sequential(layers)
    model.compile(optcompat.Adam(), "mse")
    optmigrate.Checkpoint(model).restore(FIXTURES / "tf115/adam/ckpt")
    assert_resumes(model, "tf115/adam")


def test_an_object_that_is_attached_later_gets_its_values_then():
    checkpoint = optmigrate.Checkpoint()
    checkpoint.restore(FIXTURES / "tf210/pair/ckpt-2").expect_partial()
    checkpoint.epoch = tf.Variable(0)
    checkpoint.critic, checkpoint.critic_optimizer = mlp(), optcompat.RMSprop()
    assert int(checkpoint.epoch) == 2
    checkpoint.critic.compile(checkpoint.critic_optimizer, "mse")
    assert_resumes(checkpoint.critic, "tf210/pair_critic")


def test_a_tf1_checkpoint_is_read_by_name():
    model, optimizer = mlp(), optcompat.Adam()
    optmigrate.Checkpoint(model=model, opt=optimizer).restore(FIXTURES / "tf115/adam_saver/ckpt")
    model.compile(optimizer, "mse")
    assert_resumes(model, "tf115/adam")


def test_what_is_left_over_warns_unless_that_is_expected():
    source, checkpoint = FIXTURES / "tf210/pair/ckpt-2", optmigrate.Checkpoint(critic=mlp())
    with pytest.warns(MigrationWarning, match="Left behind `epoch`"):
        checkpoint.restore(source)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", MigrationWarning)
        checkpoint.restore(source).expect_partial().assert_existing_objects_matched()
    assert not [warning for warning in caught if "Left behind" in str(warning.message)]
    with pytest.raises(AssertionError, match="epoch"):
        checkpoint.restore(source).assert_consumed()


def test_a_wrong_name_does_not_pass_in_silence():
    with pytest.warns(MigrationWarning, match="Nothing was restored.*generator"):
        status = optmigrate.Checkpoint(net=mlp()).restore(FIXTURES / "tf210/pair/ckpt-2")
    with pytest.raises(AssertionError, match="no value for"):
        status.expect_partial().assert_existing_objects_matched()


def test_no_path_restores_nothing_and_a_missing_one_raises_tensorflows_error(tmp_path):
    checkpoint = optmigrate.Checkpoint(step=tf.Variable(3))
    checkpoint.restore(None).expect_partial()
    with pytest.raises(tf.errors.NotFoundError) as caught:
        checkpoint.restore(tmp_path / "ckpt-1")
    assert isinstance(caught.value, optmigrate.SourceError)
    assert int(checkpoint.step) == 3


OPTIMIZERS = {
    "compat": lambda: optcompat.Nadam(0.01),
    "slotless": lambda: optcompat.SGD(0.1, decay=0.5),
    "newer": lambda: optcompat.experimental.AdamW(0.01, use_ema=True),
    "own": lambda: users_code.Trend(users_code.Warmup(0.05)),
    "scaled": lambda: optcompat.LossScaleOptimizer(optcompat.Adam(0.01), True, 4.0, 3),
    "stock": lambda: keras.optimizers.Nadam(0.01),
    "stock slotless": lambda: keras.optimizers.SGD(0.1),
    "stock lamb": lambda: keras.optimizers.Lamb(0.01),
    "stock scaled": lambda: keras.optimizers.LossScaleOptimizer(keras.optimizers.Adam(0.01)),
}


@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_what_it_writes_comes_back_whole(kind, tmp_path):
    def build():
        model = subclassed()
        model.compile(OPTIMIZERS[kind](), "mse")
        return model, optmigrate.Checkpoint(model=model, optimizer=model.optimizer)

    (first, writer), (second, reader) = build(), build()
    train(first, 0, 2)
    tf.train.CheckpointManager(writer, tmp_path, 1).save()
    status = reader.restore(tf.train.latest_checkpoint(tmp_path)).assert_consumed()
    assert status.notes == ()
    for a, b in zip(*(train(m, 2, 2).get_weights() for m in (first, second)), strict=True):
        np.testing.assert_array_equal(a, b)
    assert int(second.optimizer.iterations) == 4
    assert reader.save(tmp_path / "ckpt").endswith("ckpt-2")


def test_a_path_of_one_of_tensorflows_file_systems_is_read(tmp_path):
    path = optmigrate.Checkpoint(step=tf.Variable(3)).save(f"file://{tmp_path}/ckpt")
    for source in (path, f"file://{tmp_path}"):
        checkpoint = optmigrate.Checkpoint(step=tf.Variable(0))
        checkpoint.restore(source).assert_consumed()
        assert int(checkpoint.step) == 3


def test_it_writes_the_keys_that_keras_2_wrote(tmp_path):
    model = zoo.deep(keras)
    model.compile(optcompat.Nadam(), "mse")
    model.optimizer.build(model.trainable_variables)
    written = optmigrate.Checkpoint(model).write(tmp_path / "ckpt")
    ours, old = (
        {key for key, _ in tf.train.list_variables(str(path))}
        for path in (written, FIXTURES / "tf210/deep/ckpt")
    )
    assert old - ours == set()


def test_iterators_tables_metrics_and_random_state_come_back(tmp_path):
    def build():
        module = tf.Module()
        module.nets = [keras.Sequential([keras.Input((4,)), keras.layers.Dropout(0.5)])]
        module.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
        batches, mean = iter(tf.data.Dataset.range(9)), keras.metrics.Mean()
        return optmigrate.Checkpoint(module=module, batches=batches, mean=mean)

    def noise(checkpoint):
        return checkpoint.module.nets[0](np.ones((8, 4)), training=True)

    first, second = build(), build()
    first.module.table.insert("a", 5)
    next(first.batches), noise(first), first.mean(3.0)
    second.restore(first.save(tmp_path / "ckpt")).assert_consumed()
    assert (int(next(second.batches)), float(second.mean.result())) == (1, 3)
    assert int(second.module.table.lookup(tf.constant("a"))) == 5
    np.testing.assert_array_equal(noise(first), noise(second))


def test_a_checkpoint_of_tensorflows_own_class_from_keras_3_is_read(tmp_path):
    first, second, third = zoo.mlp(keras), mlp(), mlp()
    path = tf.train.Checkpoint(model=first).save(tmp_path / "ckpt")
    optmigrate.Checkpoint(model=second).restore(path).assert_consumed()
    optmigrate.restore(path, third)
    for model in (second, third):
        np.testing.assert_array_equal(model.get_weights()[0], first.get_weights()[0])


def test_an_optimizer_that_hands_its_work_to_others_comes_back_with_each_one_s_state(tmp_path):
    class Cases(optcompat.Optimizer):
        def __init__(self):
            super().__init__("Cases")
            self.members = [optcompat.SGD(1.0, momentum=0.5) for _ in range(2)]
            for number, member in enumerate(self.members):
                self._track_trackable(member, name=f"optimizer_{number}")

    def steps(cases, weights, counts):
        for member, weight, count in zip(cases.members, weights, counts, strict=True):
            for _ in range(count):
                member.apply_gradients([(tf.ones(1), weight)])

    old, new = ((Cases(), [tf.Variable([0.0]), tf.Variable([0.0])]) for _ in range(2))
    steps(*old, (1, 2))
    path = optmigrate.Checkpoint(optimizer=old[0], weights=old[1]).save(tmp_path / "ckpt")
    optmigrate.Checkpoint(optimizer=new[0], weights=new[1]).restore(path).assert_consumed()
    steps(*new, (1, 1))
    assert [float(weight[0]) for weight in new[1]] == [-1 - 1.5, -1 - 1.5 - 1.75]
    assert [int(member.iterations) for member in new[0].members] == [2, 3]
