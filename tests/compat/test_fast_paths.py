"""Compiled and traced steps give the legacy numbers, and get out of the way where they must."""

from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest
import tensorflow as tf
from tf_keras.optimizers import legacy

import optcompat
from optcompat._keras import optional
from optcompat._tensorflow import eager, steps
from tests.compat.toy import assert_same

LARGE = (steps._COMPILE_FROM_SIZE // 8, 8)


def train(optimizer, wrap, count=6):
    rng = np.random.RandomState(0)
    dense, table = (tf.Variable(rng.randn(*LARGE).astype("float32")) for _ in range(2))

    @wrap
    def step(rows):
        sparse = tf.IndexedSlices(tf.gather(table, rows), rows)
        optimizer.apply_gradients([(tf.sin(dense), dense), (sparse, table)])

    for number in range(count):
        step(tf.constant(rng.randint(0, 9, 3 + number)))
        optimizer.lr = 0.1 / (number + 1)
    return [dense.numpy(), table.numpy(), *optimizer.get_weights()]


def traced(function):
    return tf.function(function, input_signature=[tf.TensorSpec([None], tf.int64)])


def plain(function):
    return function


@pytest.mark.parametrize("wrap", [plain, traced])
@pytest.mark.parametrize("name", ["Nadam", "RMSprop", "Adam"])
def test_large_variables_follow_the_legacy_class(name, wrap):
    got = train(getattr(optcompat, name)(0.1), wrap)
    assert_same(got, train(getattr(legacy, name)(0.1), plain))


def test_without_xla_nothing_is_compiled(monkeypatch):
    function = tf.function

    def no_compiler(python_function, jit_compile=None, **options):
        if jit_compile:
            return function(lambda x: tf.debugging.check_numerics(x / 0, "no XLA"))
        return function(python_function, **options)

    steps._compiled.cache_clear()
    steps.has_xla.cache_clear()
    monkeypatch.setattr(tf, "function", no_compiler)
    got = train(optcompat.Nadam(0.1), plain)
    monkeypatch.undo()
    steps.has_xla.cache_clear()
    assert steps._compiled.cache_info().currsize == 0
    assert_same(got, train(legacy.Nadam(0.1), plain))


def test_changing_rates_and_batch_sizes_trace_once(monkeypatch):
    traces, trace = [], eager._trace
    monkeypatch.setattr(eager, "_trace", lambda *args: traces.append(1) or trace(*args))
    steps._compiled.cache_clear()
    train(optcompat.Nadam(0.1), plain, count=10)
    assert (len(traces), steps._compiled.cache_info().currsize) == (1, 2)


def test_settings_that_change_the_equations_take_effect_after_tracing():
    ends = []
    for home in (optcompat, legacy):
        optimizer, w = home.SGD(0.1, momentum=0.9), tf.Variable([1.0])
        for number in range(10):
            optimizer.nesterov = number > 4
            optimizer.minimize(lambda w=w: w**2, [w])
        ends.append(w.numpy())
    assert_same(*ends)


def test_the_python_of_an_overridden_hook_runs_at_every_eager_step():
    calls = []

    class Counting(optcompat.Adam):
        def _resource_apply_dense(self, grad, var, apply_state=None):
            calls.append(float(grad[0, 0]))
            return super()._resource_apply_dense(grad, var, apply_state)

    train(Counting(0.1), plain)
    assert len(set(calls)) == 6


def test_a_value_read_between_sparse_steps_stays_as_it_was():
    table, optimizer = tf.Variable([[1.0], [2.0]]), optcompat.SGD(1.0, momentum=0.5)
    seen = []
    for _ in range(4):
        optimizer.apply_gradients([(tf.IndexedSlices(tf.ones((1, 1)), tf.constant([0])), table)])
        seen.append(table.read_value())
    assert [float(value[0, 0]) for value in seen] == [0, -1.5, -3.25, -5.125]


def test_tensorflow_s_private_names_still_mean_what_is_assumed():
    w = tf.Variable(1.0, name="before")
    optional.rename(w, "after:0")
    assert w.name == "after:0"
    assert optional.unique_id(w) != optional.unique_id(tf.Variable(1.0, name="before"))
    inside = [tf.function(optional.in_xla_function, jit_compile=jit)() for jit in (False, True)]
    assert inside == [False, True]
    settled = tf.function(optional.settled, jit_compile=True, autograph=False)
    assert "opt-barrier" in settled.experimental_get_compiler_ir({"m": tf.ones(2)})("hlo")
    assert not optional.needs_merge_call()
    with tf.GradientTape() as tape, optional.without_tapes():
        square = w * w
    assert tape.gradient(square, w) is None
    add = tf.function(lambda x: w.assign_add(x)).get_concrete_function(tf.TensorSpec(()))
    optional.call_flat(add, [tf.constant(2.0)])
    assert float(w) == 3


@pytest.mark.parametrize(
    "name",
    ["_barrier", "_stop_recording", "_eager_context", "_xla_context", "_can_skip_merge_call"],
)
def test_a_private_name_that_is_gone_does_not_change_the_numbers(name, monkeypatch):
    assert getattr(optional, name) is not None
    monkeypatch.setattr(optional, name, optional._find(".python.moved:away"))
    steps._compiled.cache_clear()
    wrap = traced if name == "_xla_context" else plain
    got = train(optcompat.Adam(0.1), wrap, count=3)
    steps._compiled.cache_clear()
    assert_same(got, train(legacy.Adam(0.1), plain, count=3))


def test_threads_that_train_their_own_rows_lose_no_step():
    table = tf.Variable(tf.zeros((500, 8)))
    # Without momentum, and with so large an epsilon, a step moves its row by 0.001.
    optimizer = optcompat.Adam(1e3, beta_1=0.0, beta_2=0.0, epsilon=1e6)

    @traced
    def step(rows):
        optimizer.apply_gradients([(tf.IndexedSlices(tf.ones((1, 8)), rows), table)])

    step([9])
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda row: [step([row]) for _ in range(100)], range(4)))
    np.testing.assert_allclose(table[:4], -0.1, rtol=1e-3)


def test_the_slots_do_not_make_fit_trace_its_step_again():
    traces = []

    class Counting(keras.Sequential):
        def train_step(self, data):
            traces.append(data)
            return super().train_step(data)

    model = Counting([keras.Input((1,)), keras.layers.Dense(1, None, False, "ones")])
    model.compile(optcompat.SGD(0.25, momentum=0.5), "mse")
    model.fit(np.ones((2, 1)), np.zeros((2, 1)), batch_size=1, verbose=0)
    # The gradient is 2w, so the velocity is -0.5 and then 0.5 * -0.5 - 0.25.
    assert model.get_weights()[0].item() == 1 - 0.5 - 0.5
    assert len(traces) == 1


def test_a_step_of_the_users_is_traced_as_often_as_with_the_legacy_class():
    def drawn_while_tracing(optimizer):
        rng, weight = np.random.RandomState(0), tf.Variable(0.0)

        @tf.function
        def step():
            optimizer.apply_gradients([(tf.constant(rng.rand()), weight)])

        step()
        return weight.numpy()

    assert drawn_while_tracing(optcompat.SGD(1.0)) == drawn_while_tracing(legacy.SGD(1.0))
