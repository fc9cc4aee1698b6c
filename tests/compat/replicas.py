"""A few steps on replicas with different gradients. Run as a module, it is one of two workers."""

import sys
import warnings

import numpy as np
import tensorflow as tf
import tf_keras
from tf_keras.optimizers import legacy

import optcompat
from tests.compat.toy import flat


def reduced(operation, pairs):
    context = tf.distribute.get_replica_context()
    return [(context.all_reduce(operation, tf.convert_to_tensor(g)), v) for g, v in pairs]


def mean(pairs):
    return reduced("MEAN", pairs)


def train(strategy, home, make, own_sum=False, overflow_at=-1, steps=4):
    """Every local copy of the weights and of the optimizer's state, at the end."""
    with strategy.scope():
        table = tf.Variable(np.linspace(1, 2, 12, dtype="float32").reshape(6, 2), name="table")
        dense, unused = tf.Variable([0.5, -1.5], name="second"), tf.Variable(1.0, name="unused")
        optimizer = make(home)
        if home is legacy:  # It cannot copy a variable into a new slot from inside a replica.
            getattr(optimizer, "inner_optimizer", optimizer)._create_all_weights([table, dense])

    def on_replica(number):
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        factor = tf.where((number == overflow_at) & (replica == 1), np.inf, 1.0)
        with tf.GradientTape() as tape:
            rows = tf.gather(table, [number % 4, replica, 1])
            loss = factor * tf.reduce_sum((rows * dense) ** 2)
        pairs = list(zip(tape.gradient(loss, [table, dense]), [table, dense], strict=True))
        if own_sum:
            optimizer.apply_gradients(reduced("SUM", pairs), experimental_aggregate_gradients=False)
        else:
            optimizer.apply_gradients([*pairs, (None, unused)])

    step = tf.function(lambda number: strategy.run(on_replica, (number,)), autograph=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Gradients do not exist")
        for number in range(steps):
            step(tf.constant(number))
    state = [table, dense, *optimizer.weights]
    return [copy.numpy() for v in state for copy in strategy.experimental_local_results(v)]


def scaled(home):
    wrapper = optcompat if home is optcompat else tf_keras.mixed_precision
    return wrapper.LossScaleOptimizer(home.Nadam(0.1))


WORKER_CASES = {
    "clipped": (lambda home: home.Nadam(0.1, clipnorm=1.0), {}),
    "by rows": (lambda home: home.SGD(0.01, momentum=0.5, global_clipnorm=2.0), {}),
    "own sum": (lambda home: home.Adam(0.1), {"own_sum": True}),
    "aggregator": (lambda home: home.Adagrad(0.1, gradient_aggregator=mean), {}),
    "overflow": (scaled, {"overflow_at": 1}),
}

if __name__ == "__main__":
    workers = tf.distribute.MultiWorkerMirroredStrategy()
    results = {
        f"{case} {side}": flat(train(workers, home, make, **more))
        for case, (make, more) in WORKER_CASES.items()
        for side, home in (("ours", optcompat), ("legacy", legacy))
    }
    np.savez(sys.argv[1], **results)
