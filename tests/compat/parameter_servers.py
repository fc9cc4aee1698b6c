"""Trains, saves and resumes on two parameter servers and a worker, all on this machine's loopback.

It runs in a process of its own, since connecting to a cluster cannot be undone.
"""

import socket

import numpy as np
import tensorflow as tf
from tf_keras.optimizers import legacy

import optcompat


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def learner(optimizer):
    root = tf.Module()
    root.table = tf.Variable(np.linspace(-1, 1, 12, dtype="float32").reshape(6, 2), name="table")
    root.scale, root.optimizer = tf.Variable(0.5, name="scale"), optimizer
    return root


def step(root):
    with tf.GradientTape() as tape:
        rows = tf.nn.embedding_lookup(root.table, tf.constant([0, 0, 4]))
        loss = tf.reduce_sum(tf.sin(rows * root.scale))
    root.optimizer.minimize(loss, [root.table, root.scale], tape=tape)


def train_on_servers(shards, restore=None):
    partitioner = tf.distribute.experimental.partitioners.FixedShardsPartitioner(shards)
    strategy = tf.distribute.ParameterServerStrategy(resolver, partitioner)
    coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
    with strategy.scope():
        root = learner(optcompat.Nadam(0.1, clipvalue=0.9))
    if restore:
        tf.train.Checkpoint(root).read(restore).assert_consumed()
    remote = tf.function(lambda: strategy.run(lambda: step(root)), autograph=False)
    for _ in range(2):
        coordinator.schedule(remote)
        coordinator.join()
    assert len(root.table.variables) == shards and "/job:ps" in root.table.variables[0].device
    return root


alone = learner(legacy.Nadam(0.1, clipvalue=0.9))
for _ in range(4):
    step(alone)
want = alone.table.numpy()

cluster = tf.train.ClusterSpec({"worker": [free_address()], "ps": [free_address(), free_address()]})
servers = [
    tf.distribute.Server(cluster, job, task, protocol="grpc")
    for job in cluster.jobs
    for task in range(cluster.num_tasks(job))
]
resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(cluster, rpc_layer="grpc")
path = tf.train.Checkpoint(train_on_servers(2)).write("ckpt")
slots = [shape for key, shape in tf.train.list_variables(path) if ".OPTIMIZER_SLOT" in key]
assert sorted(slots) == [[], [], [6, 2], [6, 2]], slots
resumed = train_on_servers(3, restore=path)
np.testing.assert_allclose(tf.concat(resumed.table.variables, 0), want, atol=1e-6)
result = [want]
