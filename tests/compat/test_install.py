import importlib
import pickle
import sys
import warnings
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from tf_keras.optimizers import legacy

import optcompat
from tests.compat.toy import FIT, assert_same, data, fitted, model


@pytest.fixture
def installed():
    with optcompat.install() as installation:
        yield installation


def evaluate(statement):
    names = {}
    exec(statement, names)
    return names["found"]


@pytest.mark.parametrize(
    "statement",
    [
        "import tensorflow as tf; found = tf.keras.optimizers.Adam",
        "import tensorflow as tf; found = tf.keras.optimizers.legacy.Adam",
        "import tensorflow as tf; found = tf.optimizers.Adam",
        "import tensorflow as tf; found = tf.optimizers.legacy.Adam",
        "import tensorflow.compat.v2 as tf; found = tf.keras.optimizers.Adam",
        "import tensorflow.compat.v2 as tf; found = tf.optimizers.Adam",
        "import tensorflow as tf; found = tf.compat.v1.keras.optimizers.Adam",
        "import keras; found = keras.optimizers.Adam",
        "import keras.optimizers.legacy; found = keras.optimizers.legacy.Adam",
        "from keras.optimizers import Adam as found",
        "from keras.optimizers import adam as found",
        "from keras.optimizers import *; found = Adam",
        "from keras.optimizers import adam_v2; found = adam_v2.Adam",
        "from keras.optimizers.legacy import Adam as found",
        "from keras.optimizers.optimizer_v2.adam import Adam as found",
        "from keras.optimizer_v2.adam import Adam as found",
        "from keras.optimizer_v2 import adam; found = adam.Adam",
        "from tensorflow import keras; found = keras.optimizers.Adam",
        "from tensorflow.keras import optimizers; found = optimizers.Adam",
        "from tensorflow.keras.optimizers import Adam as found",
        "from tensorflow.keras.optimizers.legacy import Adam as found",
        "from tensorflow.optimizers import Adam as found",
        "from keras.src.optimizers.legacy.adam import Adam as found",
        "from tensorflow.python.keras.optimizers import Adam as found",
        "from tensorflow.python.keras.optimizer_v2.adam import Adam as found",
        "from tensorflow.python.keras.optimizer_v2 import adam; found = adam.Adam",
        "from keras.optimizers.adam import Adam as found",
        "from keras.optimizers import adam_legacy; found = adam_legacy.Adam",
        "from keras.api._v2.keras.optimizers import Adam as found",
        "from tensorflow.compat.v1.keras.optimizers import Adam as found",
        "from tensorflow.compat.v2.optimizers.legacy import Adam as found",
        "from tensorflow.contrib.keras.optimizers import Adam as found",
        "from tensorflow_core.python.keras.optimizers import Adam as found",
        "import keras; found = type(keras.optimizers.get('adam'))",
        "import keras; o = keras.optimizers; found = type(o.deserialize(o.serialize(o.Adam())))",
    ],
)
def test_every_old_way_in_gives_the_legacy_class(installed, statement):
    assert evaluate(statement) is optcompat.Adam


@pytest.mark.parametrize(
    "statement",
    [
        "from tensorflow.keras.optimizers import Optimizer as found",
        "from keras.optimizers.legacy import Optimizer as found",
        "from keras.optimizer_v2.optimizer_v2 import OptimizerV2 as found",
        "from tensorflow.python.keras.optimizer_v2.optimizer_v2 import OptimizerV2 as found",
    ],
)
def test_every_old_base_is_the_legacy_base(installed, statement):
    assert evaluate(statement) is optcompat.Optimizer


def test_a_subclass_written_as_tensorflow_s_own_source_was_trains(installed):
    from tensorflow.python.distribute import distribution_strategy_context
    from tensorflow.python.framework import ops
    from tensorflow.python.keras.optimizer_v2 import optimizer_v2
    from tensorflow.python.ops import control_flow_ops
    from tensorflow.python.training import training_ops
    from tensorflow.python.training.tracking import base

    class Alternating(optimizer_v2.OptimizerV2):
        def _resource_apply_dense(self, grad, var):
            rate = control_flow_ops.cond(self.iterations % 2 == 0, lambda: 0.5, lambda: 0.25)
            rate = ops.convert_to_tensor_v2(rate)
            return training_ops.resource_apply_gradient_descent(var.handle, rate, grad)

    w, optimizer = tf.Variable(1.0), Alternating("Alternating")
    for _ in range(2):
        optimizer.apply_gradients([(1.0, w)])
    assert float(w) == 0.25
    assert isinstance(optimizer, base.Trackable)
    assert not distribution_strategy_context.has_strategy()


@pytest.mark.parametrize("home", ["keras.optimizers", "tensorflow.python.keras"])
def test_the_base_class_s_helpers_can_be_imported(installed, home):
    base, utils = (
        importlib.import_module(f"{home}.optimizer_v2.{name}") for name in ("optimizer_v2", "utils")
    )
    a, b = tf.Variable(1.0), tf.Variable(1.0)
    assert base._var_key(a) != base._var_key(b)
    summed, rows = base._deduplicate_indexed_slices(tf.constant([1.0, 2.0]), tf.constant([4, 4]))
    assert (list(summed), list(rows)) == ([3], [4])
    with warnings.catch_warnings(action="ignore"):
        assert len(utils.filter_empty_gradients([(None, a), (a, b)])) == 1
    with pytest.raises(ValueError, match="Invalid type int32"):
        base.OptimizerV2("Any")._assert_valid_dtypes([a, tf.constant(1)])


@pytest.mark.parametrize("release", ["keras224", "tf210", "tf215"])
def test_a_tokenizer_that_an_old_release_pickled_works(installed, release):
    file = Path(__file__).parents[2] / "fixtures" / release / "tokenizer.pkl"
    tokenizer = pickle.loads(file.read_bytes())
    assert tokenizer.texts_to_sequences(["b A c e"]) == [[3, 2, 1, 1]]
    assert tokenizer.sequences_to_texts([[2, 1]]) == ["a ?"]


def test_a_string_in_compile_trains_as_it_did(installed):
    ours, theirs = fitted(keras, "nadam"), fitted(tf_keras, legacy.Nadam())
    assert_same(ours.get_weights(), theirs.get_weights())


def test_compile_takes_metrics_third(installed):
    built = model(keras)
    built.compile("sgd", "mse", ["mae"])
    assert set(built.evaluate(*data(), verbose=0, return_dict=True)) == {"loss", "mae"}


@pytest.mark.parametrize("module", ["keras.backend", "tensorflow.keras.backend"])
def test_the_backend_reads_and_sets_hyperparameters(installed, module):
    backend, optimizer = importlib.import_module(module), keras.optimizers.SGD(lr=0.5, momentum=0.1)
    backend.set_value(optimizer.lr, backend.get_value(optimizer.lr) / 2)
    backend.set_value(optimizer.momentum, 0.5)
    backend.set_value(optimizer.iterations, 7)
    read = [backend.eval(v) for v in (optimizer.lr, optimizer.momentum, optimizer.iterations)]
    assert read == [0.25, 0.5, 7]


def test_variables_have_their_keras_2_names_and_the_rate_is_logged_as_lr(installed):
    runs = []
    for package, home in ((keras, optcompat), (tf_keras, legacy)):
        halving = package.callbacks.LearningRateScheduler(lambda epoch, rate: rate / 2)
        built = fitted(package, home.SGD(0.5), callbacks=[halving])
        runs.append(([v.name for v in built.trainable_variables], built.history.history["lr"]))
    assert runs[0] == runs[1]


@pytest.mark.parametrize(
    ("era", "rate", "decay"),
    [("keras2.2", 1.0, 0.5), ("keras2.3", 1.0, 0), ("tf2.10", 0.001, 0), ("tf2.15", 0.001, None)],
)
def test_the_era_picks_defaults_and_argument_order(era, rate, decay):
    with optcompat.install(era):
        assert float(keras.optimizers.get("adadelta").lr) == pytest.approx(rate)
        assert keras.optimizers.SGD(0.1, 0.9, 0.5).get_config().get("decay") == decay
        assert keras.optimizers.legacy.Adadelta is optcompat.Adadelta


def test_standalone_keras_clips_the_global_norm_first():
    a, b = tf.Variable(0.0), tf.Variable(0.0)
    optimizer = optcompat.keras22.SGD(lr=1, clipnorm=1.0, clipvalue=0.7)
    optimizer.apply_gradients([(3.0, a), (4.0, b)])
    assert [float(a), float(b)] == pytest.approx([-0.6, -0.7])


def test_a_variable_of_zeros_is_true_as_it_was_in_keras_2_2():
    with optcompat.install("keras2.2"):
        assert keras.layers.Layer().add_weight("bias", (2,), initializer="zeros")


def test_lr_is_ignored_where_tf_2_15_ignored_it():
    with optcompat.install("tf2.15"), pytest.warns(UserWarning, match="`lr` is ignored"):
        assert float(keras.optimizers.Adam(lr=0.5).lr) == pytest.approx(0.001)


def test_install_twice_is_undone_by_one_uninstall():
    def snapshot():
        held = (keras.optimizers, tf.keras.optimizers, keras.backend, keras.Model, keras.Variable)
        return [dict(vars(thing)) for thing in held], list(sys.meta_path)

    optcompat.install().__exit__()  # Imports what it needs, which is there to stay.
    before = snapshot()
    optcompat.install("keras2.2")
    optcompat.install()
    optcompat.uninstall()
    assert snapshot() == before
    assert "keras.optimizer_v2" not in sys.modules
    assert keras.optimizers.Adam.__module__.startswith("keras.")


def test_an_inner_with_statement_leaves_the_outer_installation_on():
    with optcompat.install("keras2.2"):
        with optcompat.install():
            assert keras.optimizers.Adam is optcompat.keras22.Adam
        assert keras.optimizers.Adam is optcompat.keras22.Adam
    assert keras.optimizers.Adam.__module__.startswith("keras.")


def test_enable_switches_on_only_what_it_names():
    with optcompat.enable("optimizer_names", era="keras2.2"):
        built = model(keras)
        built.compile("adam", "mse")
        assert type(built.optimizer) is optcompat.keras22.Adam
        assert keras.optimizers.Adam.__module__.startswith("keras.")
        assert built.weights[0].name == "embeddings"
        with optcompat.enable("variable_names"):
            built.compile("adam", "mse")
            assert type(built.optimizer) is optcompat.keras22.Adam
            assert built.weights[0].name.endswith("/embeddings:0")
        assert built.weights[0].name == "embeddings"


def test_an_unknown_behaviour_is_refused():
    with pytest.raises(ValueError, match=r"`freezing` is no behaviour.*logged_lr"):
        optcompat.enable("freezing")


def test_an_unknown_era_is_refused():
    with pytest.raises(ValueError, match="not an era"):
        optcompat.install("tf3")


def written_for_keras_3():
    class Sign(keras.optimizers.Optimizer):
        def __init__(self, learning_rate=0.01, **kwargs):
            super().__init__(learning_rate=learning_rate, **kwargs)

        def build(self, variables):
            super().build(variables)
            self.sums = [self.add_variable_from_reference(v, "sum") for v in variables]

        def update_step(self, gradient, variable, learning_rate):
            total = self.sums[self._get_variable_index(variable)]
            self.assign_add(total, gradient)
            self.assign_sub(variable, learning_rate * keras.ops.tanh(total))

    return Sign()


@pytest.mark.parametrize("make", [written_for_keras_3, lambda: keras.optimizers.Lion()])
def test_optimizers_written_for_keras_3_work_beside_it(make, tmp_path):
    want = fitted(keras, make(), epochs=2).get_weights()
    with optcompat.install():
        built = fitted(keras, make(), epochs=1)
        built.save(tmp_path / "model.keras")
        cls = type(built.optimizer)
        again = keras.saving.load_model(tmp_path / "model.keras", {cls.__name__: cls})
        again.fit(*data(), **FIT)
    assert_same(again.get_weights(), want)


def test_a_subclass_written_for_keras_2_11_gets_that_era_s_base(installed):
    class Plain(keras.optimizers.experimental.Optimizer):
        def update_step(self, gradient, variable):
            variable.assign_sub(gradient * self.learning_rate)

    w, optimizer = tf.Variable(1.0), Plain(name="Plain")
    optimizer._learning_rate = optimizer._build_learning_rate(0.25)
    optimizer.apply_gradients([(2.0, w)])
    assert float(w) == 0.5


def test_a_stock_optimizer_in_a_keras_3_file_stays_stock(tmp_path):
    fitted(keras, keras.optimizers.Adam(), epochs=1).save(tmp_path / "model.keras")
    with optcompat.install():
        optimizer = keras.saving.load_model(tmp_path / "model.keras").optimizer
    assert (type(optimizer), int(optimizer.iterations)) == (keras.optimizers.Adam, 3)


def test_only_the_parts_of_addons_that_are_used_get_imported(installed, tmp_path, monkeypatch):
    package = tmp_path / "tensorflow_addons"
    package.mkdir()
    (package / "__init__.py").write_text("from tensorflow_addons import layers, optimizers")
    (package / "layers.py").write_text("raise RuntimeError('layers was imported')")
    (package / "optimizers.py").write_text(
        "import tensorflow as tf\nclass Mine(tf.keras.optimizers.legacy.SGD): pass"
    )
    monkeypatch.syspath_prepend(tmp_path)
    try:
        import tensorflow_addons as tfa

        w = tf.Variable(1.0)
        tfa.optimizers.Mine(lr=0.25).minimize(lambda: w * w, [w])
        assert np.isclose(w, 0.5)
        with pytest.raises(RuntimeError, match="layers was imported"):
            _ = tfa.layers
    finally:
        for name in [name for name in sys.modules if name.startswith("tensorflow_addons")]:
            del sys.modules[name]
