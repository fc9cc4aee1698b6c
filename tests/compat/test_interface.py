"""OptimizerV2's public interface, against tf-keras's legacy classes."""

import copy
import gc
import json
import pickle
import weakref

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from tf_keras.optimizers import legacy

import optcompat
from optcompat._algorithms import CLASSES
from tests.compat.toy import FIT, assert_same, data, fitted, model
from tests.compat.trajectories import CONFIGURATIONS


def pair():
    return [tf.Variable([1.0, -2.0], name="a"), tf.Variable([[0.5], [3.0]], name="b")]


def descend(optimizer, variables, steps=1):
    for _ in range(steps):
        optimizer.minimize(lambda: sum(tf.reduce_sum(v**3) for v in variables), variables)
    return [v.numpy() for v in variables]


def agree(scenario):
    assert_same(scenario(optcompat), scenario(legacy))


@pytest.mark.parametrize("label", CONFIGURATIONS)
def test_weights_slots_and_config_are_the_legacy_ones(label):
    name, options = CONFIGURATIONS[label]
    seen = []
    for home in (optcompat, legacy):
        optimizer, variables = getattr(home, name)(clipnorm=3.0, **options), pair()
        descend(optimizer, variables[:1])
        descend(optimizer, variables)
        slots = [
            optimizer.get_slot(v, s).name for v in variables for s in optimizer.get_slot_names()
        ]
        config = optimizer.get_config()
        config.pop("is_legacy_optimizer", None)
        names = [[w.name for w in listed] for listed in (optimizer.weights, optimizer.variables())]
        seen.append((names, slots, config))
    (names, slots, config), want = seen
    assert (names, slots) == want[:2]
    assert config == pytest.approx(want[2])


@pytest.mark.parametrize("label", CONFIGURATIONS)
def test_a_config_round_trips_through_json(label):
    name, options = CONFIGURATIONS[label]
    optimizer = getattr(optcompat, name)(0.25, clipvalue=2, **options)
    want = descend(optimizer, pair(), 3)
    copied = optcompat.deserialize(json.loads(json.dumps(optcompat.serialize(optimizer))))
    assert_same(descend(copied, pair(), 3), want)


@pytest.mark.parametrize("name", CLASSES)
def test_a_legacy_list_of_weights_resumes(name):
    theirs, variables = getattr(legacy, name)(0.1), pair()
    descend(theirs, variables, 3)
    ours, twins = getattr(optcompat, name)(0.1), [tf.Variable(v) for v in variables]
    ours.build(twins)
    ours.set_weights(theirs.get_weights())
    assert_same(descend(ours, twins, 2), descend(theirs, variables, 2))


def test_set_weights_assigns_nothing_unless_all_fits():
    optimizer = optcompat.Adam()
    descend(optimizer, pair())
    before = optimizer.get_weights()
    with pytest.raises(ValueError, match="expecting 5 weights"):
        optimizer.set_weights(before[:2])
    with pytest.raises(ValueError, match="not compatible"):
        optimizer.set_weights([np.array(9), *before[1:-1], np.zeros(7)])
    assert_same(optimizer.get_weights(), before)


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize("name", CLASSES)
def test_hyperparameters_set_in_mid_training_take_effect(name, traced):
    def scenario(home):
        options = {"momentum": 0.5} if name in ("SGD", "RMSprop") else {}
        optimizer, variables = getattr(home, name)(0.1, **options), pair()

        def step():
            optimizer.apply_gradients([(v * v, v) for v in variables])

        step = tf.function(step) if traced else step
        for number in range(6):
            step()
            if number == 3:
                optimizer.lr = 0.02
                for hyper in ("beta_1", "rho", "momentum", "l2_regularization_strength"):
                    if hasattr(optimizer, hyper):
                        setattr(optimizer, hyper, 0.7)
            if number == 4:
                optimizer.learning_rate.assign(0.3)
        return [*(v.numpy() for v in variables), optimizer.lr.numpy()]

    agree(scenario)


@pytest.mark.parametrize("kind", ["int", "numpy", "tensor", "callable", "variable"])
def test_a_hyperparameter_may_be_of_any_legacy_kind(kind):
    def scenario(home):
        shared, box = tf.Variable(0.5), [0.5]
        value = {
            "int": 1,
            "numpy": np.float64(0.5),
            "tensor": tf.constant(0.5),
            "callable": lambda: box[0],
            "variable": shared,
        }[kind]
        optimizer, variables = home.Adam(value, beta_1=0 if kind == "int" else value), pair()
        descend(optimizer, variables, 4)
        box[0] = 0.1
        shared.assign(0.1)
        return descend(optimizer, variables, 2)

    agree(scenario)


def test_lr_reads_as_the_undecayed_rate():
    optimizer = optcompat.SGD(lr=0.5, decay=1.0)
    descend(optimizer, pair(), 3)
    assert (float(optimizer.lr), float(optimizer.learning_rate)) == (0.5, 0.5)
    assert float(optimizer._decayed_lr(tf.float32)) == 0.125


def test_minimize_takes_a_tape_a_callable_list_and_grad_loss():
    def scenario(home):
        optimizer, variables = home.RMSprop(0.1), pair()
        with tf.GradientTape() as tape:
            loss = variables[0] ** 2
        optimizer.minimize(loss, variables[:1], grad_loss=tf.constant([1.0, -3.0]), tape=tape)
        optimizer.minimize(lambda: variables[1] ** 3, lambda: {"only": variables[1]})
        return [v.numpy() for v in variables]

    agree(scenario)
    with pytest.raises(ValueError, match="`tape` is required"):
        optcompat.SGD().minimize(tf.constant(1.0), pair())


def test_transformers_run_after_the_aggregator():
    def scenario(home):
        optimizer = home.SGD(
            0.1,
            gradient_aggregator=lambda pairs: [(g + 1, v) for g, v in pairs],
            gradient_transformers=[lambda pairs: [(g * 3, v) for g, v in pairs]],
        )
        variables = pair()
        descend(optimizer, variables)
        optimizer.apply_gradients(
            [(v, v) for v in variables], name="plain", experimental_aggregate_gradients=False
        )
        return [v.numpy() for v in variables]

    agree(scenario)


def test_missing_gradients_warn_and_all_missing_is_an_error():
    optimizer, (a, b) = optcompat.Adam(), pair()
    with pytest.warns(UserWarning, match=r"Gradients do not exist for variables \['b:0'\]"):
        optimizer.apply_gradients([(a, a), (None, b)])
    assert [w.name for w in optimizer.weights] == ["Adam/iter:0", "Adam/a/m:0", "Adam/a/v:0"]
    with pytest.raises(ValueError, match="No gradients provided for any variable"):
        optimizer.apply_gradients([(None, a)])
    optimizer.apply_gradients([])
    assert int(optimizer.iterations) == 1


def test_a_limit_of_zero_stops_the_weights():
    assert_same(descend(optcompat.SGD(1.0, clipvalue=0), pair()), [v.numpy() for v in pair()])


def test_constraints_follow_the_update():
    ends = []
    for home, package in ((optcompat, keras), (legacy, tf_keras)):
        built = model(package, kernel_constraint=package.constraints.UnitNorm())
        built.compile(home.Adam(0.1), "mse")
        built.fit(*data(), **FIT)
        ends.append(built.get_weights())
    assert_same(*ends)
    assert np.linalg.norm(ends[0][-2]) == pytest.approx(1)
    bare = tf.Variable([[1.0]], constraint=lambda v: v * 0)
    assert descend(optcompat.SGD(), [bare]) == [0]
    with pytest.raises(RuntimeError, match="constraint function on a sparse variable"):
        optcompat.SGD().minimize(lambda: tf.gather(bare, [0]), [bare])


def test_an_optimizer_goes_on_after_unfreezing_and_recompiling():
    ends = []
    for home, package in ((optcompat, keras), (legacy, tf_keras)):
        built, optimizer = model(package), home.Nadam(0.05)
        for frozen in ("words", "second"):
            for layer in built.layers:
                layer.trainable = layer.name != frozen
            built.compile(optimizer, "mse")
            built.fit(*data(), **FIT)
        ends.append([w.numpy() for layer in built.layers for w in layer.weights])
        ends[-1] += optimizer.get_weights()
    assert_same(*ends)


@pytest.mark.parametrize("how", [copy.deepcopy, lambda o: pickle.loads(pickle.dumps(o))])
@pytest.mark.parametrize("wrap", [lambda o: o, optcompat.LossScaleOptimizer])
def test_a_copy_goes_on_alike_and_apart(how, wrap):
    optimizer, variables = wrap(optcompat.Nadam(0.1)), pair()
    now = descend(optimizer, variables, 4)
    twin = how(optimizer)
    got = descend(twin, variables, 4)
    assert int(optimizer.iterations) == 4
    for variable, value in zip(variables, now, strict=True):
        variable.assign(value)
    assert_same(got, descend(optimizer, variables, 4))


def test_a_compiled_model_can_be_copied():
    built = fitted(keras, optcompat.Adam(0.05), epochs=1)
    twin = copy.deepcopy(built)
    for each in (built, twin):
        each.fit(*data(), **FIT)
    assert_same(twin.get_weights(), built.get_weights())


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (lambda: optcompat.Adam(momentum=0.9), TypeError, "Unexpected keyword.*momentum"),
        (lambda: optcompat.Adam(decay=-1), ValueError, "decay >= 0"),
        (lambda: optcompat.SGD(momentum=2), ValueError, "between 0 and 1"),
        (lambda: optcompat.Adam(clipnorm=1, global_clipnorm=1), ValueError, "both"),
        (lambda: optcompat.Adam(clipnorm=1, gradient_transformers=[abs]), ValueError, "cannot be"),
        (lambda: optcompat.get("adamm"), ValueError, "Unknown optimizer"),
        (lambda: optcompat.get(0.1), ValueError, "Could not interpret"),
    ],
)
def test_bad_arguments_are_named(make, error, text):
    with pytest.raises(error, match=text):
        make()


def test_a_copy_keeps_the_rate_that_it_shares_with_its_owner():
    rate = tf.Variable(0.1)
    optimizer, twin_rate, w = copy.deepcopy([optcompat.SGD(rate), rate, tf.Variable(1.0)])
    twin_rate.assign(0.5)
    optimizer.apply_gradients([(1.0, w)])
    assert (float(w), float(rate)) == (0.5, pytest.approx(0.1))


def test_a_trained_variable_is_not_kept_alive():
    optimizer, variables = optcompat.Adam(), pair()
    descend(optimizer, variables, 4)
    references = [weakref.ref(variable) for variable in variables]
    del variables
    gc.collect()
    assert [reference() for reference in references] == [None, None]
    assert not optimizer._traced_steps._functions


def test_legacy_code_may_replace_a_schedule_after_fit_has_logged_it():
    optimizer = optcompat.SGD(keras.optimizers.schedules.ExponentialDecay(0.5, 1, 0.5))
    assert np.array(optimizer.lr) == 0.5
    optimizer.finalize_variable_values([])
    optimizer.lr = 0.125
    assert float(optimizer.lr) == 0.125
