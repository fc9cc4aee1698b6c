"""tf.distribute on logical CPUs, against tf-keras's legacy classes."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from tf_keras.optimizers import legacy

import optcompat
import optmigrate
from fixtures.scripts import zoo
from optcompat._algorithms import CLASSES
from optcompat._keras import optional
from tests.compat import replicas
from tests.compat.old_runs import FIXTURES, assert_resumes
from tests.compat.subclasses import as_a_wrapper, of_a_built_in, with_a_mixin
from tests.compat.toy import FIT, assert_same, data, fitted, model
from tests.surface import forks

pytestmark = pytest.mark.slow


def agree(strategy, make, **options):
    assert_same(*(replicas.train(strategy, home, make, **options) for home in (optcompat, legacy)))


@pytest.mark.parametrize("name", CLASSES)
def test_gradients_are_summed_and_then_clipped(strategy, name):
    options = {"momentum": 0.5} if name == "SGD" else {}
    agree(strategy, lambda home: getattr(home, name)(0.1, clipnorm=1.0, **options))


def test_two_replicas_step_by_the_limit_and_not_by_twice_it(strategy):
    with strategy.scope():
        w, optimizer = tf.Variable(0.0), optcompat.SGD(1.0, clipnorm=1.0)
    strategy.run(lambda: optimizer.apply_gradients([(tf.constant(3.0), w)]))
    assert [float(copy) for copy in w.values] == [-1, -1]


@pytest.mark.parametrize("kind", [of_a_built_in, with_a_mixin, as_a_wrapper])
def test_subclasses_work_on_replicas(strategy, kind):
    agree(strategy, kind)


def test_the_sum_can_be_left_to_the_caller_or_to_an_aggregator(strategy):
    agree(strategy, lambda home: home.Nadam(0.1, global_clipnorm=1.0), own_sum=True)
    agree(strategy, lambda home: home.SGD(0.1, gradient_aggregator=replicas.mean))


@pytest.mark.filterwarnings("ignore:LossScaleOptimizer is given gradients")
def test_the_loss_scale_skips_a_step_on_all_replicas(strategy):
    agree(strategy, replicas.scaled, overflow_at=1)


@pytest.mark.filterwarnings("ignore:LossScaleOptimizer is given gradients")
def test_replicas_that_meet_through_merge_call_give_the_same():
    on_one = tf.distribute.ReductionToOneDevice()
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"], cross_device_ops=on_one)
    with strategy.scope():
        assert optional.needs_merge_call()
    agree(strategy, replicas.scaled, overflow_at=1)
    agree(strategy, lambda home: home.Nadam(0.1, clipnorm=1.0))
    accumulating = replicas.train(
        strategy, optcompat, lambda home: home.Nadam(0.1, gradient_accumulation_steps=2)
    )
    assert accumulating[4:6] == [2, 2]


def test_fit_resumes_from_a_file_inside_a_scope(strategy, tmp_path):
    fitted(keras, optcompat.Nadam(0.05, clipnorm=0.2), epochs=1).save(tmp_path / "model.keras")
    with strategy.scope():
        ours = keras.saving.load_model(tmp_path / "model.keras")
    ours.fit(*data(), **FIT)
    kernel = ours.get_layer("head").kernel
    devices = [copy.device for copy in ours.optimizer.get_slot(kernel, "m").values]
    assert devices == [copy.device for copy in kernel.value.values]
    with strategy.scope():
        theirs = model(tf_keras)
        theirs.compile(legacy.Nadam(0.05, clipnorm=0.2), "mse")
    alone = fitted(tf_keras, legacy.Nadam(0.05, clipnorm=0.2), epochs=1)
    with strategy.scope():
        theirs.set_weights(alone.get_weights())
        theirs.optimizer._create_all_weights(theirs.trainable_variables)
        theirs.optimizer.set_weights(alone.optimizer.get_weights())
    theirs.fit(*data(), **FIT)
    assert_same(ours.get_weights(), theirs.get_weights())
    assert_same(ours.optimizer.get_weights(), theirs.optimizer.get_weights())


@pytest.mark.parametrize("how", ["load_model", "restore", "Checkpoint"])
def test_old_state_converted_inside_a_scope_is_mirrored(strategy, how):
    old = FIXTURES / "tf210"
    with strategy.scope():
        if how == "load_model":
            built = optmigrate.load_model(old / "renamed.h5", target="compat")
        else:
            built = zoo.mlp(keras)
            built.compile(optcompat.Adamax(), "mse")
        if how == "restore":
            optmigrate.restore(old / "renamed" / "ckpt", built, built.optimizer)
        if how == "Checkpoint":
            optmigrate.Checkpoint(built).read(old / "renamed" / "ckpt")
    assert_resumes(built, "renamed")
    assert [len(weight.values) for weight in built.optimizer.weights] == [2] * 13


def test_slots_restored_from_a_checkpoint_are_mirrored(strategy, tmp_path):
    saved = tf.train.Checkpoint(w=tf.Variable([1.0]), optimizer=legacy.Adam())
    saved.optimizer.minimize(lambda: saved.w**2, [saved.w])
    with strategy.scope():
        root = tf.train.Checkpoint(w=tf.Variable([0.0]), optimizer=optcompat.Adam())
        root.restore(saved.save(str(tmp_path / "ckpt"))).assert_consumed()
    assert_same(root.optimizer.get_slot(root.w, "m").values, [[0.2], [0.2]])


def test_the_legacy_refusals_stay(strategy):
    central = tf.distribute.experimental.CentralStorageStrategy(["CPU:0", "CPU:1"])
    with pytest.raises(ValueError, match="not supported with CentralStorageStrategy"):
        replicas.train(central, optcompat, lambda home: home.SGD(clipnorm=1.0))
    with pytest.raises(NotImplementedError, match="experimental_aggregate_gradients"):
        replicas.train(central, optcompat, lambda home: home.SGD(), own_sum=True)
    outside = tf.Variable(1.0)
    with strategy.scope():
        with pytest.raises(RuntimeError, match="cross-replica context"):
            optcompat.SGD().apply_gradients([(1.0, tf.Variable(1.0))])
        with pytest.raises(ValueError, match="same strategy"):
            optcompat.Adam().build([outside])


def test_central_storage_trains_without_clipping():
    central = tf.distribute.experimental.CentralStorageStrategy(["CPU:0", "CPU:1"])
    agree(central, lambda home: home.Adam(0.1))


def test_two_worker_processes_follow_the_legacy_classes(tmp_path, pytestconfig):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in held]}
    workers = [
        subprocess.Popen(
            [sys.executable, "-m", replicas.__name__, tmp_path / f"{index}.npz"],
            cwd=pytestconfig.rootpath,
            env={
                **os.environ,
                "no_grpc_proxy": "127.0.0.1",
                "TF_CONFIG": json.dumps(
                    {"cluster": cluster, "task": {"type": "worker", "index": index}}
                ),
            },
        )
        for index in range(2)
    ]
    try:
        assert [worker.wait(timeout=240) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    first, second = (np.load(tmp_path / f"{index}.npz") for index in range(2))
    for case in replicas.WORKER_CASES:
        for results in (first, second):
            assert_same([results[f"{case} ours"]], [first[f"{case} legacy"]])


def test_sharded_variables_train_save_and_resume_on_parameter_servers(tmp_path):
    finished = forks.python(tmp_path, str(Path(__file__).with_name("parameter_servers.py")))
    assert finished.status == 0, finished.output
