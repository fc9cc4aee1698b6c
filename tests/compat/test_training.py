"""The training shims beside code for Keras 3. Their numbers are tested in tests/surface."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import optcompat
from optcatalog.api import callbacks, training
from optcatalog.api.rows import Behaviour
from optcompat._model import seeds
from tests.compat.toy import assert_same

X = np.linspace(-1, 1, 24, dtype="float32").reshape(8, 3)
Y = X[:, :1] * 2
OURS = [row for row in (*training.ROWS, *callbacks.ROWS) if isinstance(row, Behaviour)]


@pytest.fixture(autouse=True)
def uninstalled_afterwards():
    yield
    optcompat.uninstall()


def linear(cls=keras.Model, **options):
    given = keras.Input((3,))
    model = cls(given, keras.layers.Dense(1, kernel_initializer="ones")(given))
    model.compile(keras.optimizers.SGD(0.1), "mse", **{"run_eagerly": True, **options})
    return model


@pytest.mark.parametrize("row", OURS, ids=lambda row: row.name)
def test_each_works_alone_and_leaves_a_plain_program_as_it_is(row):
    optcompat.enable(row.name, era=row.eras[0].name)
    stop = keras.callbacks.EarlyStopping("loss", patience=1)
    loss = linear().fit(X, Y, callbacks=[stop], verbose=0).history["loss"]
    assert loss == pytest.approx([np.mean((X.sum(1, keepdims=True) - Y) ** 2)])


@pytest.mark.parametrize("era", ["keras2.2", "tf2.10"])
def test_plain_keras_3_loads_and_trains_what_was_saved_under_the_shims(era, tmp_path):
    sgd = keras.optimizers.SGD(0.1)
    with optcompat.install(era):
        model = linear()
        model.compile(sgd, "mse", metrics=["mae"], run_eagerly=True)
        model.fit(X, Y, verbose=0)
        model.save(tmp_path / "model.keras")
        want = model.train_on_batch(X, Y)
    assert_same(keras.models.load_model(tmp_path / "model.keras").train_on_batch(X, Y), want)


def test_steps_written_for_keras_3_log_what_they_do_without_the_shims():
    class OwnLoss(keras.Model):
        def compute_loss(self, x, y, y_pred, sample_weight=None, training=True):
            return keras.ops.mean(keras.ops.abs(y - y_pred))

    class OwnStep(keras.Model):
        def test_step(self, data):
            predicted = self(data[0])
            loss = self.compute_loss(y=data[1], y_pred=predicted)
            for metric in self.metrics:
                metric.update_state(*([loss] if metric.name == "loss" else [data[1], predicted]))
            return {metric.name: metric.result() for metric in self.metrics}

    def logs():
        models = [linear(cls, metrics=["mae"]) for cls in (OwnLoss, OwnStep)]
        return [model.evaluate(X, Y, verbose=0, return_dict=True) for model in models]

    want = logs()
    optcompat.install()
    assert logs() == [pytest.approx(each) for each in want]


def test_xla_is_off_on_a_gpu_unless_asked_for(monkeypatch):
    gpu = tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind=None: [gpu])
    assert linear(run_eagerly=False).jit_compile
    optcompat.enable("no_xla")
    assert not linear(run_eagerly=False).jit_compile
    assert linear(run_eagerly=False, jit_compile=True).jit_compile


def test_seeds_use_up_none_of_numpy_s_numbers():
    want = np.random.RandomState(5).rand(1000)
    np.random.seed(5)
    drawn, got = set(), []
    for _ in range(1000):  # Past several refills of the generator's 624 words.
        drawn |= {seeds.from_numpy().random(), seeds.from_numpy().random()}
        got.append(np.random.rand())
    assert got == list(want)
    assert len(drawn) == 2000


def test_tensorflow_s_seed_repeats_the_weights_and_the_shuffling():
    def trained(seed):
        tf.random.set_seed(seed)
        model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
        model.compile("sgd", "mse", run_eagerly=True)
        model.fit(X, Y, batch_size=4, verbose=0)
        return model.get_weights()[0].tolist()

    optcompat.install()
    try:
        assert trained(1) == trained(1) != trained(2)
    finally:
        tf.random.set_seed(None)


def test_a_generator_that_runs_out_ends_the_training_with_a_warning():
    optcompat.install()
    with pytest.warns(UserWarning, match="ran out after 1 batches"):
        history = linear().fit(iter([(X, Y)] * 3), steps_per_epoch=2, epochs=9, verbose=0)
    assert history.epoch == [0, 1]


@pytest.mark.parametrize("era", ["keras2.2", "tf2.10"])
def test_a_tracker_that_wrapped_fit_earlier_reads_and_changes_the_program_s_data(era, monkeypatch):
    stock = keras.Model.fit

    def on_six_rows(model, x, y, **options):
        return stock(model, x[:6], y[:6], **options | {"shuffle": False})

    monkeypatch.setattr(keras.Model, "fit", on_six_rows)
    with optcompat.install(era):
        model = linear()
        model.optimizer.learning_rate = 0.0
        history = model.fit(X, Y, validation_split=0.5, verbose=0).history
    errors = (X.sum(1, keepdims=True) - Y) ** 2
    assert history["loss"] == pytest.approx([errors[:3].mean()])
    assert history["val_loss"] == pytest.approx([errors[3:6].mean()])


def test_several_workers_keep_a_sequence_s_order():
    class Rows(keras.utils.Sequence):
        def __len__(self):
            return len(X)

        def __getitem__(self, index):
            return X[index : index + 1]

    optcompat.install()
    predicted = linear().predict(Rows(workers=3, max_queue_size=2), verbose=0)
    assert_same(predicted, X.sum(1, keepdims=True))


def test_targets_may_change_their_rank_between_calls():
    optcompat.install()
    model = linear(run_eagerly=False)
    assert model.test_on_batch(X, Y) == model.test_on_batch(X, Y[:, 0])


def test_standalone_keras_s_metrics_can_be_given_to_another_compile():
    optcompat.install("keras2.2")
    model = linear(metrics=["mae"])
    model.compile(model.optimizer, model.loss, metrics=model.metrics)
    assert model.metrics_names == ["loss", "mean_absolute_error"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"y": Y[:5]}, r"different numbers of samples: \[5, 8\]"),
        ({"y": {"head": Y}}, "no output called 'head'"),
        ({"y": Y > 0, "class_weight": {0: 1.0}}, r"classes \[1\], which `class_weight` lacks"),
        ({"y": None}, "no loss to minimize"),
    ],
)
def test_data_that_does_not_fit_is_named(options, said):
    optcompat.install()
    with pytest.raises(ValueError, match=said):
        linear().fit(X, verbose=0, **options)
