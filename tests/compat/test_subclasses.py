"""The same subclass source on optcompat's bases and on tf-keras's."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from tf_keras.optimizers import legacy

import optcompat
from tests.compat.subclasses import KINDS, with_python_branches
from tests.compat.toy import FIT, assert_same, data, fitted, model


def slowing(package):
    return package.callbacks.LearningRateScheduler(lambda epoch, rate: float(rate) * 0.7)


@pytest.mark.parametrize("kind", KINDS)
def test_fit_ends_where_it_did_in_keras_2(kind):
    ours = fitted(keras, kind(optcompat), callbacks=[slowing(keras)])
    theirs = fitted(tf_keras, kind(legacy), callbacks=[slowing(tf_keras)])
    assert_same(ours.get_weights(), theirs.get_weights())
    assert_same(ours.optimizer.get_weights(), theirs.optimizer.get_weights())


def loop(package, optimizer, wrap):
    built, (x, y) = model(package), data()

    @wrap
    def step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((built(x) - y) ** 2)
        variables = built.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))

    for _ in range(5):
        step()
    return built.get_weights()


@pytest.mark.parametrize("kind", KINDS)
def test_an_eager_loop_ends_where_it_did_in_keras_2(kind):
    ends = [loop(p, kind(h), lambda f: f) for p, h in ((keras, optcompat), (tf_keras, legacy))]
    assert_same(*ends)


def test_autograph_reaches_an_overridden_method():
    ours = loop(keras, with_python_branches(optcompat), tf.function)
    assert_same(ours, loop(tf_keras, with_python_branches(legacy), tf.function))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("form", ["keras", "checkpoint"])
@pytest.mark.slow
def test_a_subclass_resumes_from_its_saved_state(kind, form, tmp_path):
    built = fitted(keras, kind(optcompat), epochs=1)
    if form == "keras":
        built.save(tmp_path / "model.keras")
        cls = type(built.optimizer)
        again = keras.saving.load_model(tmp_path / "model.keras", {cls.__name__: cls})
    else:
        path = tf.train.Checkpoint(model=built).save(str(tmp_path / "ckpt"))
        again = model(keras, seed=1)
        again.compile(kind(optcompat), "mse")
        tf.train.Checkpoint(model=again).restore(path).expect_partial()
    for each in (built, again):
        each.fit(*data(), **FIT)
    assert_same(again.get_weights(), built.get_weights())


def test_a_hyperparameter_keeps_its_kind():
    values = {"flag": True, "count": 3, "share": 0.1, "precise": np.float64(0.1)}
    seen = []
    for home in (optcompat, legacy):
        optimizer = home.SGD()
        for name, value in values.items():
            optimizer._set_hyper(name, value)
        seen.append([optimizer._get_hyper(name).dtype for name in values])
    assert seen[0] == seen[1]
    optimizer = optcompat.SGD(1)
    optimizer.lr = optimizer.lr / 2
    assert float(optimizer.lr) == 0.5


def own_gradients(home):
    class Doubling(home.SGD):
        def _compute_gradients(self, *args, **kwargs):
            pairs = super()._compute_gradients(*args, **kwargs)
            return [(tf.convert_to_tensor(g) * 2, v) for g, v in pairs]

    return Doubling(0.05)


def test_a_hook_that_keras_3_would_skip_is_refused_or_called():
    with pytest.raises(optcompat.UnsupportedError, match="_compute_gradients"):
        fitted(keras, own_gradients(optcompat))
    with optcompat.install():
        ours = fitted(keras, own_gradients(optcompat))
    theirs = fitted(tf_keras, own_gradients(legacy))
    assert_same(ours.get_weights(), theirs.get_weights())
    assert_same(ours.history.history["loss"], theirs.history.history["loss"])


def test_get_updates_reads_everything_before_it_writes():
    class Swap(optcompat.Optimizer):
        def get_updates(self, loss, params):
            (w,), (g,) = params, self.get_gradients(loss, params)
            self.weights = [tf.Variable(10 * w)]
            return [w.assign(self.weights[0] - g), self.weights[0].assign(w + 0)]

    optimizer, w = Swap(), tf.Variable(1.0)
    optimizer.apply_gradients([(tf.constant(0.5), w)])
    assert (w.numpy(), *optimizer.get_weights()) == (9.5, 1.0)


def test_get_updates_that_reads_the_loss_is_never_given_a_wrong_one():
    class Scaled(optcompat.Optimizer):
        def get_updates(self, loss, params):
            return [(params[0], params[0] - loss)]

    with pytest.raises(optcompat.UnsupportedError, match="Scaled reads the value of the loss"):
        Scaled().apply_gradients([(tf.constant(0.5), tf.Variable(1.0))])


def test_a_patched_get_gradients_is_reported():
    with pytest.warns(UserWarning, match="never called"):
        optcompat.Adam().get_gradients = lambda loss, params: []
