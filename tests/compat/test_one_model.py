"""`keras2_model` gives one model Keras 2's training, and leaves all others Keras 3's."""

import keras
import numpy as np
import pytest

import optcompat
from optcompat.legacy.models import keras2_model

X = np.ones((2, 1), "float32")
WRONG = np.float32([[0, 1], [0, 1]])
CLIPPED, FROM_LOGITS = -np.log(1e-7), 40


def head(units=2, activation="softmax"):
    kernel = keras.initializers.Constant(np.float32([[20, -20]])[:, :units])
    return keras.layers.Dense(units, activation, use_bias=False, kernel_initializer=kernel)


def functional():
    given = keras.Input((1,))
    return keras.Model(given, head()(given))


def sequential():
    return keras.Sequential([keras.Input((1,)), head()])


@keras.saving.register_keras_serializable("tests")
class Subclassed(keras.Model):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.head = head()

    def call(self, x):
        return self.head(x)


def compiled(model):
    model(X)
    model.compile("adam", "categorical_crossentropy", metrics=["accuracy"])
    return model


@pytest.mark.parametrize("make", [functional, sequential, Subclassed])
def test_it_has_the_old_loss_logs_and_optimizer_also_after_loading(make, tmp_path):
    model = compiled(keras2_model(make(), "keras2.2"))
    model.fit(X, WRONG, verbose=0)
    model.save(tmp_path / "model.keras")
    for each in (model, keras.saving.load_model(tmp_path / "model.keras")):
        logs = each.evaluate(X, WRONG, verbose=0, return_dict=True)
        assert logs == pytest.approx({"loss": CLIPPED, "acc": 0})
        assert isinstance(each.optimizer, optcompat.Adam)
        assert int(each.optimizer.iterations.numpy()) == 1


def test_a_plain_model_that_its_callback_evaluates_stays_plain():
    plain, seen = compiled(functional()), []
    look = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: seen.append(plain.evaluate(X, WRONG, verbose=0, return_dict=True))
    )
    compiled(keras2_model(functional(), "keras2.2")).fit(X, WRONG, callbacks=[look], verbose=0)
    assert seen == [pytest.approx({"loss": FROM_LOGITS, "accuracy": 0})]


@pytest.mark.parametrize("for_all", [(), ("trainable_at_compile", "losses_and_metrics")])
def test_it_trains_what_was_trainable_at_compile(for_all):
    critic = keras2_model(keras.Sequential([keras.Input((1,)), head(1, None)]))
    with optcompat.enable(*for_all):
        critic.compile(optcompat.SGD(0.25), "mse")
        critic.trainable = False
        critic.train_on_batch(X, 0 * X)
    assert critic.get_weights()[0].item() == 20 - 0.25 * 2 * 20


def test_another_era_than_the_process_s_is_refused():
    with optcompat.enable(era="tf2.15"), pytest.raises(optcompat.UnsupportedError):
        keras2_model(functional(), "keras2.2")


def test_a_step_of_the_model_s_own_logs_what_compiled_loss_gave():
    class Trainer(keras.Sequential):
        def test_step(self, data):
            x, y = data
            self.compiled_loss(y, self(x))
            return {metric.name: metric.result() for metric in self.metrics}

    model = keras2_model(Trainer([keras.Input((1,)), keras.layers.Rescaling(3.0)]))
    model.compile("sgd", "mse")
    assert model.evaluate(np.ones((2, 1)), np.ones((2, 1)), verbose=0) == (3 - 1) ** 2
