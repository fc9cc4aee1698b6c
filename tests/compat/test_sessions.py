"""Optimizers in a TF1 graph, against the legacy classes' eager steps."""

import numpy as np
import pytest
import tensorflow as tf
from tf_keras.optimizers import legacy

import optcompat
from tests.compat.toy import assert_same

v1 = tf.compat.v1


def problem():
    w, table = tf.Variable([0.5, -1.0]), tf.Variable([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])
    return [w, table], lambda: tf.reduce_sum(tf.sin(tf.gather(table, [0, 0, 2]) * w))


def eager_end(name):
    (variables, loss), optimizer = problem(), getattr(legacy, name)(0.1, clipnorm=1.0)
    for number in range(4):
        optimizer.minimize(loss, variables)
        optimizer.lr = 0.1 / (number + 2)
    return [*(variable.numpy() for variable in variables), *optimizer.get_weights()]


STEPS = {
    "minimize": lambda optimizer, loss, variables: optimizer.minimize(loss, variables),
    "get_updates": lambda optimizer, loss, variables: optimizer.get_updates(loss(), variables),
    "apply_gradients": lambda optimizer, loss, variables: optimizer.apply_gradients(
        zip(optimizer.get_gradients(loss(), variables), variables, strict=True)
    ),
}


@pytest.mark.parametrize(
    ("name", "way", "scaled"),
    [
        ("Nadam", "minimize", False),
        ("Adam", "get_updates", False),
        ("RMSprop", "apply_gradients", False),
        ("Adagrad", "get_updates", True),
    ],
)
def test_a_session_takes_the_legacy_steps(name, way, scaled):
    with tf.Graph().as_default(), v1.Session() as session:
        (variables, loss), optimizer = problem(), getattr(optcompat, name)(0.1, clipnorm=1.0)
        optimizer = optcompat.LossScaleOptimizer(optimizer) if scaled else optimizer
        step = STEPS[way](optimizer, loss, variables)
        session.run(v1.global_variables_initializer())
        session.graph.finalize()
        for number in range(4):
            session.run(step)
            optimizer.lr = 0.1 / (number + 2)
        got = [*session.run(variables), *optimizer.get_weights()]
    assert_same(got, eager_end(name))


def test_a_saver_stores_the_state_under_the_legacy_names():
    names = []
    for home in (optcompat, legacy):
        with tf.Graph().as_default():
            w = tf.Variable([1.0], name="w")
            home.Nadam().minimize(lambda w=w: w * w, [w])
            names.append(sorted(variable.name for variable in v1.global_variables()))
    assert names[0] == names[1]


def test_what_needs_a_session_or_a_graph_says_so():
    with tf.Graph().as_default():
        w, optimizer = tf.Variable(1.0), optcompat.Adam(0.25)
        optimizer.minimize(lambda: w * w, [w])
        assert optimizer.get_config()["learning_rate"] == 0.25
        with pytest.raises(optcompat.UnsupportedError, match="as_default"):
            optimizer.lr = 0.5
        with pytest.raises(ValueError, match="`None` for gradient"):
            optimizer.get_gradients(tf.constant(np.float32(1)), [w])
    with pytest.raises(optcompat.UnsupportedError, match="computed eagerly"):
        optcompat.Adam().get_updates(tf.constant(1.0), [tf.Variable(1.0)])
