import os
from pathlib import Path

import keras
import numpy as np
import pytest

import optcompat
from optcompat._algorithms import CLASSES
from tests.compat import addons_cases
from tests.compat.old_runs import CONVERTED, FIXTURES, assert_resumes
from tests.compat.toy import FIT, assert_same, data, fitted, flat, model
from tests.compat.trajectories import (
    CONFIGURATIONS,
    KINDS,
    NAMES,
    PORTABLE_STEPS,
    as_dense,
    configured,
    gap,
    gradients,
    start,
)

BACKEND = keras.backend.backend()
pytestmark = pytest.mark.filterwarnings("ignore:Nadam ignores")


def stepper(optimizer, variables):
    """A function from gradients to new weights: under `jit` on JAX, a plain loop elsewhere."""
    optimizer.build(variables)
    if BACKEND != "jax":
        return lambda grads: optimizer.apply(grads) or [v.numpy() for v in variables]
    import jax

    apply = jax.jit(optimizer.stateless_apply)
    state = [[v.value for v in variables], [v.value for v in optimizer.variables]]

    def step(grads):
        state[:] = apply(state[1], grads, state[0])
        return state[0]

    return step


def loop(optimizer, kinds=KINDS, steps=PORTABLE_STEPS):
    names = NAMES[: len(kinds)]
    step = stepper(optimizer, [keras.Variable(start(), name=name) for name in names])
    given = [zip(*gradients(kind, steps), strict=True) for kind in kinds]
    run = [np.array(step([as_dense(*one) for one in batch])) for batch in zip(*given, strict=True)]
    return np.stack(run, axis=1)


@pytest.mark.parametrize("label", CONFIGURATIONS)
def test_a_custom_loop_follows_the_legacy_class(label, reference):
    for got, want in zip(loop(configured(optcompat, label)), reference[label], strict=True):
        assert gap(got, want, start()) < 1e-5


@pytest.mark.skipif(BACKEND == "tensorflow", reason="test_addons.py gives it sparse gradients.")
@pytest.mark.parametrize("label", addons_cases.CASES)
def test_a_custom_loop_follows_addons(label):
    optimizer = addons_cases.CASES[label](optcompat.addons, optcompat, keras)
    ends = loop(optimizer, steps=addons_cases.STEPS)[:, -1]
    for got, want in zip(ends, np.load(FIXTURES / "addons/steps.npz")[label], strict=True):
        assert gap(got, want, start()) < 2e-5


@pytest.mark.parametrize("name", CLASSES)
def test_fit_ends_on_the_legacy_weights(name, reference):
    built = fitted(keras, getattr(optcompat, name)(0.05))
    assert_same([flat(built.get_weights())], [reference[f"fit {name}"]])


@pytest.mark.parametrize("option", ["clipvalue", "clipnorm", "global_clipnorm"])
def test_clipping_follows_the_legacy_class(option, reference):
    kinds = KINDS[:3]  # Keras 2 clipped repeated rows before it summed them; here they come summed.
    got = loop(configured(optcompat, "SGD", **{option: 1.5}), kinds)
    assert_same(got, reference[option])


@pytest.mark.parametrize("name", CONVERTED)
def test_a_converted_file_resumes(name, reference, tmp_path):
    converted = Path(os.environ["LEGACY_REFERENCE"]).with_name(f"{name}.keras")
    keras.saving.load_model(converted).save(tmp_path / "again.keras")
    assert_resumes(keras.saving.load_model(tmp_path / "again.keras"), name)


def test_callbacks_and_unfreezing_work(reference):
    built, optimizer = model(keras), optcompat.Adam(0.05, decay=0.1)
    halving = keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate / 2)
    for frozen in ("words", "second"):
        for layer in built.layers:
            layer.trainable = layer.name != frozen
        built.compile(optimizer, "mse")
        built.fit(*data(), epochs=2, callbacks=[halving], **FIT)
    assert_same([flat(built.get_weights())], [reference["unfrozen"]])


@pytest.mark.skipif(BACKEND == "tensorflow", reason="About the other backends.")
def test_a_subclass_on_tensorflow_ops_is_refused_and_one_on_keras_ops_trains():
    class OnTensorFlow(optcompat.SGD):
        def _resource_apply_dense(self, grad, var):
            var.assign_sub(self._decayed_lr(var.dtype.base_dtype) * grad)

    class OnKeras(optcompat.SGD):
        def _resource_apply_dense(self, grad, var):
            var.assign_sub(self._decayed_lr(var.dtype) * keras.ops.sign(grad))

    with pytest.raises(optcompat.UnsupportedError, match="written on TensorFlow ops"):
        OnTensorFlow()
    step = stepper(OnKeras(0.25), [keras.Variable([1.0])])
    assert_same(step([np.float32([7])]), [[0.75]])


@pytest.mark.skipif(BACKEND != "jax", reason="keras.distribution is for JAX.")
@pytest.mark.parametrize("sharded", [False, True])
def test_slots_follow_a_keras_distribution(sharded, reference):
    distribution = keras.distribution
    mesh = distribution.DeviceMesh((2, 2), ["batch", "model"], distribution.list_devices())
    layouts = distribution.LayoutMap(mesh)
    layouts["first/kernel"], layouts["words/embeddings"] = (None, "model"), ("model", None)
    chosen = distribution.ModelParallel(layout_map=layouts, batch_dim_name="batch")
    with (chosen if sharded else distribution.DataParallel()).scope():
        built = fitted(keras, optcompat.Nadam(0.05))
    for variable in built.trainable_variables:
        placement = built.optimizer.get_slot(variable, "m").value.sharding
        assert placement.is_equivalent_to(variable.value.sharding, variable.ndim)
    kernel_slot = built.optimizer.get_slot(built.get_layer("first").kernel, "v").value
    assert (len(kernel_slot.devices()), kernel_slot.is_fully_replicated) == (4, not sharded)
    assert_same([flat(built.get_weights())], [reference["fit Nadam"]])
