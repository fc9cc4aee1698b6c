"""`install` and `enable` only add, in any order, and leave other code alone."""

import functools
import sys
import types

import keras
import numpy as np
import pytest

import optcompat
from optcatalog.api import rows_of
from optcatalog.api.rows import Behaviour
from optcatalog.eras import ERAS
from optcompat._hooks import order, patches

X = np.ones((2, 1), "float32")


def stages():
    return {(id(owner), name): hook.shims for (owner, name), hook in patches._HOOKS.items()}


@pytest.mark.parametrize("era", ERAS)
def test_the_stages_have_one_order_however_they_are_switched_on(era):
    with optcompat.install(era):
        at_once = stages()
    names = ["old_names", "old_members", *(row.name for row in rows_of(Behaviour)), "old_arguments"]
    with optcompat.enable(era=era):
        for name in reversed(names):
            optcompat.enable(name)
        assert {key: stages()[key] for key in at_once if len(at_once[key]) > 1} == {
            key: shims for key, shims in at_once.items() if len(shims) > 1
        }
        assert keras.backend.mean(keras.Input((3,)), axis=1).shape == (None,)


def test_two_behaviours_cannot_wrap_a_method_without_a_stated_order():
    with pytest.raises(LookupError, match="State their order"):
        order.outermost_first("Layer.count_params", [("masks", 1), ("seeds", 2)])


def test_another_s_wrapper_outlives_enable_and_uninstall(monkeypatch):
    calls = []
    with optcompat.enable("trainable_at_compile"):
        inner = keras.Model.fit

        @functools.wraps(inner)
        def tracked(*args, **kwargs):
            calls.append(1)
            return inner(*args, **kwargs)

        monkeypatch.setattr(patches.owner_of(keras.Model, "fit"), "fit", tracked)
        optcompat.enable("fit_inputs")
        model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
        model.compile("sgd", "mse")
        model.fit([1.0, 2.0], [1.0, 2.0], verbose=0)  # Plain Keras 3 takes no lists.
    model.fit(X, X, verbose=0)
    assert calls == [1, 1]


@pytest.mark.parametrize("second", ["keras2.3", "tf2.15", "tf2.3"])
def test_a_second_era_is_an_error_and_leaves_the_first_on(second):
    with optcompat.enable("hard_sigmoid", era="tf2.10"):
        with pytest.raises(optcompat.UnsupportedError, match=r"on for tf2\.10"):
            optcompat.enable("logged_lr", era=second)
        assert float(keras.activations.hard_sigmoid(np.float32(1))) == pytest.approx(0.7)


def test_the_optimizers_follow_a_release_and_its_era_s_name_fits_it():
    with optcompat.enable(era="keras2.1.2"), optcompat.enable("logged_lr", era="keras2.2"):
        assert optcompat.keras22.Adam().epsilon == 1e-8
    assert optcompat.keras22.Adam().epsilon == 1e-7


BLOCK = """
import keras
from keras import ops

class Block(keras.layers.Layer):
    def __init__(self):
        super().__init__()
        self.inner = keras.layers.Dense(1)

    def call(self, x):
        return {}
"""


def model_with_a_block(monkeypatch, result):
    monkeypatch.setitem(sys.modules, "blocks", module := types.ModuleType("blocks"))
    exec(BLOCK.format(result), vars(module))
    return keras.Sequential([keras.Input((1,)), module.Block()])


@pytest.mark.parametrize(
    ("result", "named"),
    [
        ("ops.tanh(self.inner(x))", ()),
        ("keras.ops.tanh(self.inner(x))", ()),
        ("self.inner(x)", ["blocks"]),
    ],
)
def test_the_inner_layers_of_a_keras_3_layer_train_under_keras_2_2(monkeypatch, result, named):
    with optcompat.install("keras2.2", keras3=named):
        assert len(model_with_a_block(monkeypatch, result).trainable_weights) == 2


def test_inner_layers_that_keras_2_2_did_not_train_are_named(monkeypatch):
    with optcompat.install("keras2.2"), pytest.warns(UserWarning, match=r"keras3=\['blocks'\]"):
        assert model_with_a_block(monkeypatch, "self.inner(x)").trainable_weights == []
