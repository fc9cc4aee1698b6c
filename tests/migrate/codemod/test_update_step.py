"""OM401 on the `update_step` of tf.keras 2.11 to 2.15. tests/surface checks the numbers."""

import pytest

from tests.migrate.codemod.rewriting import TF, code

PLAIN = code("""
    class Sign(tf.keras.optimizers.Optimizer):
        def __init__(self, learning_rate=0.1, jit_compile=True, name="Sign", **kwargs):
            super().__init__(name, jit_compile=jit_compile, **kwargs)
            self._learning_rate = self._build_learning_rate(learning_rate)
        def build(self, var_list):
            super().build(var_list)
            self.sums = [self.add_variable_from_reference(v, variable_name="s") for v in var_list]
        def update_step(self, gradient, variable):
            total = self.sums[self._index_dict[self._var_key(variable)]]
            variable.assign_sub(self.learning_rate * tf.sign(total.assign_add(gradient)))
        def get_config(self):
            return {"learning_rate": self._serialize_hyperparameter(self._learning_rate)}
""")
PORTED = code("""
    class Sign(tf.keras.optimizers.Optimizer):
        def __init__(self, learning_rate=0.1, jit_compile=True, name="Sign", **kwargs):
            super().__init__(name=name, **kwargs, learning_rate=learning_rate)
        def build(self, var_list):
            super().build(var_list)
            self.sums = [self.add_variable_from_reference(v, name="s") for v in var_list]
        def update_step(self, gradient, variable, learning_rate):
            total = self.sums[self._get_variable_index(variable)]
            variable.assign_sub(self.learning_rate * tf.sign(total.assign_add(gradient)))
        def get_config(self):
            return {"learning_rate": super().get_config()["learning_rate"]}
""")


def test_a_plain_class_is_ported_to_keras_3_s_base(rewrite):
    assert rewrite(f"{TF}{PLAIN}Sign(0.5)\n").text == f"{TF}{PORTED}Sign(0.5)\n"


@pytest.mark.parametrize(
    "text",
    [
        PLAIN + "Sign(1)\n",
        PLAIN + "Sign(use_ema=True)\n",
        PLAIN + "Sign().minimize(loss, [w])\n",
        PLAIN + "class Child(Sign): ...\n",
        PLAIN + "tf.keras.layers.Embedding(4, 4)\n",
        PLAIN.replace("total.assign_add", "total.scatter_add"),
        PLAIN.replace('variable_name="s"', '"s", initial_value=v'),
        PLAIN.replace("(name, jit", "(name, use_ema=True, jit"),
        PLAIN.replace("def get_config", "def _clip_gradients"),
        PLAIN.replace("optimizers.Optimizer", "optimizers.experimental.Adam"),
    ],
)
def test_any_other_keeps_its_body_and_gets_our_base(rewrite, text):
    result = rewrite(TF + text)
    assert "class Sign(optcompat.experimental." in result.text and not result.manual
    assert "def update_step(self, gradient, variable):" in result.text


def test_it_is_reported_where_only_stock_keras_is_wanted(rewrite):
    result = rewrite(TF + PLAIN + "Sign(1)\n", target="keras")
    assert result.manual == [("OM401", 2)] and "third parameter" in result.said
