"""Subclasses on the `update_step` of tf.keras 2.11 to 2.15, on our bases and on tf-keras's."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import optcompat
from fixtures.scripts.written import softsign
from optcompat import experimental
from tests.compat.running import run, worst_gap
from tests.compat.test_saving import step, trained
from tests.compat.toy import assert_same, fitted


def own_base(home, package):
    rate = package.optimizers.schedules.InverseTimeDecay(0.05, 1, 0.5)
    return softsign(home.Optimizer, "state")(rate, weight_decay=0.1, clipnorm=2.0, use_ema=True)


def around_the_built_in_step(home, package):
    class Centered(home.Adam):
        def update_step(self, gradient, variable):
            if not isinstance(gradient, tf.IndexedSlices):
                gradient = gradient - tf.reduce_mean(gradient)
            super().update_step(gradient, variable)

    return Centered(0.01, amsgrad=True)


def on_the_built_in_slots(home, package):
    class Signed(home.RMSprop):
        def build(self, var_list):
            super().build(var_list)
            if not hasattr(self, "seen"):
                self.seen = tf.Variable(1.0)

        def update_step(self, gradient, variable):
            velocity = self._velocities[self._index_dict[self._var_key(variable)]]
            velocity.assign(self.rho * velocity + tf.convert_to_tensor(gradient))
            if self.momentum == 0:  # A plain number, even in a graph.
                variable.assign_sub(self.lr * tf.sign(velocity) / self.seen.assign_add(1))

    return Signed(0.01, rho=0.5)


def with_other_hooks(home, package):
    class Spared(home.AdamW):
        def _use_weight_decay(self, variable):
            return variable.shape.rank > 1

        def _clip_gradients(self, grads):
            return [tf.clip_by_norm(gradient, 0.1) for gradient in grads]

    optimizer = Spared(0.01)
    optimizer.weight_decay = 0.5
    return optimizer


KINDS = [own_base, around_the_built_in_step, on_the_built_in_slots, with_other_hooks]


@pytest.mark.parametrize("kind", KINDS)
def test_fit_ends_where_it_did_in_keras_2(kind):
    ours = fitted(keras, kind(experimental, keras), epochs=1)
    theirs = fitted(tf_keras, kind(tf_keras.optimizers, tf_keras), epochs=1)
    assert_same(ours.get_weights(), theirs.get_weights())
    assert float(ours.optimizer.lr) == pytest.approx(float(theirs.optimizer.lr))


def test_a_class_on_a_legacy_base_gets_the_base_that_it_was_written_for():
    ours = softsign(optcompat.Optimizer)()
    theirs = softsign(tf_keras.optimizers.Optimizer)()
    assert worst_gap(run(ours, 4, mode="eager"), run(theirs, 4, mode="eager")) < 1e-5
    assert_same(ours.variables(), theirs.variables)
    with pytest.raises(KeyError, match="all the variables"):
        ours.apply_gradients([(1.0, tf.Variable(1.0))])


@pytest.mark.parametrize(
    ("kind", "form"),
    [(own_base, "keras"), (own_base, "checkpoint"), (on_the_built_in_slots, "weights")],
)
def test_a_subclass_resumes_from_its_saved_state(kind, form, tmp_path):
    built = trained(kind(experimental, keras))
    again = trained(kind(experimental, keras), seed=1, steps=0)
    if form == "keras":
        cls = type(built.optimizer)
        built.save(tmp_path / "model.keras")
        again = keras.saving.load_model(tmp_path / "model.keras", {cls.__name__: cls})
    elif form == "weights":
        built.save_weights(tmp_path / "model.weights.h5")
        again.load_weights(tmp_path / "model.weights.h5")
    else:
        path = tf.train.Checkpoint(model=built).write(str(tmp_path / "ckpt"))
        tf.train.Checkpoint(model=again).read(path).expect_partial()
    assert_same(step(again), step(built), 1e-7)


def test_state_is_made_outside_the_loss_scale_s_branch():
    w = tf.Variable([1.0])
    optimizer = optcompat.LossScaleOptimizer(softsign(experimental.Optimizer)(0.5))
    tf.function(lambda: optimizer.minimize(lambda: w * 100, [w]), autograph=False)()
    assert np.isclose(w, 1 - 0.5 * 1 / (1 + 1))


def test_keras_3_s_update_step_on_one_of_our_bases_is_refused():
    class Newer(optcompat.SGD):
        def update_step(self, gradient, variable, learning_rate):
            variable.assign_sub(gradient * learning_rate)

    with pytest.raises(optcompat.UnsupportedError, match="Keras 3's `update_step`"):
        Newer()
