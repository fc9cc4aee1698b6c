"""Files that hold Addons' optimizers, or a class on the `update_step` of tf.keras 2.15."""

import keras
import pytest
import tensorflow as tf

import optcompat
import optmigrate
from fixtures.scripts.written import softsign
from optcompat import addons
from tests.migrate.support import FIXTURES, assert_resumes, converted, mlp, said

Softsign = softsign(optcompat.experimental.Optimizer)


@pytest.mark.parametrize("name", ["lamb", "sgdw", "ranger"])
def test_a_model_with_an_optimizer_of_addons_converts_without_addons(name, tmp_path):
    model, report = converted(f"addons/{name}.h5", tmp_path)
    assert type(model.optimizer).__name__ in addons.__all__ and not said(report, "lacks")
    assert_resumes(model, f"addons/{name}")


def test_a_checkpoint_of_addons_names_what_it_lacks(tmp_path):
    model, report = converted("addons/sgdw", tmp_path, build=mlp)
    assert said(report, "lacks nesterov, exclude_from_weight_decay")
    assert_resumes(model, "addons/sgdw")


def test_a_checkpoint_of_lookahead_goes_into_the_optimizer_that_the_user_built(tmp_path):
    with pytest.raises(optmigrate.ModelError, match="Lookahead"):
        converted("addons/ranger", tmp_path, build=mlp)
    model = mlp()
    model.compile(addons.Lookahead(addons.RectifiedAdam(total_steps=1), 4), "mse")
    optmigrate.restore(FIXTURES / "addons/ranger", model=model, optimizer=model.optimizer)
    assert_resumes(model, "addons/ranger")


@pytest.mark.parametrize("suffix", [".h5", ".keras"])
def test_a_class_on_update_step_gets_its_state(suffix, tmp_path):
    model, _ = converted(f"tf215/softsign{suffix}", tmp_path, custom_objects={"Softsign": Softsign})
    assert_resumes(model, "tf215/softsign")


class Ported(keras.optimizers.Optimizer):
    """The same class on Keras 3's own base."""

    def build(self, variables):
        super().build(variables)
        self.state = [[self.add_variable_from_reference(v) for _ in range(2)] for v in variables]
        self.calls = self.add_variable([])

    def update_step(self, gradient, variable, learning_rate):
        trace, origin = self.state[self._get_variable_index(variable)]
        trace.assign(0.8 * trace + 0.1 * (variable - origin) + tf.tanh(gradient))
        variable.assign_sub(learning_rate * trace / (tf.abs(trace) + 1 / self.calls))
        self.calls.assign_add(0.1)


@pytest.mark.parametrize("cls", [Softsign, Ported])
def test_its_checkpoint_goes_into_the_class_whether_or_not_that_was_ported(cls):
    model = mlp()
    model.compile(cls(0.5, weight_decay=0.1), "mse")
    optmigrate.restore(FIXTURES / "tf215/softsign", model=model, optimizer=model.optimizer)
    assert_resumes(model, "tf215/softsign")
