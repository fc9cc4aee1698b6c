"""OM404, and what OM403 does with the rest of Addons."""

import pytest

from tests.migrate.codemod.rewriting import TF

TFA = "import tensorflow_addons as tfa\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("AdamW(1e-4, 0.01)", "AdamW(weight_decay=1e-4 / 0.01, learning_rate=0.01)"),
        ("AdamW(weight_decay=0.1, clipnorm=1.0)", "AdamW(weight_decay=0.1 / 0.001, clipnorm=1.0)"),
        ("LAMB(0.01)", "Lamb(learning_rate=0.01, epsilon=1e-6)"),
    ],
)
def test_the_stock_class_is_taken_where_it_is_exact(rewrite, old, new):
    use = "tf.ones(1)\n"
    text = rewrite(f"{TF}{TFA}{use}tfa.optimizers.{old}\n").text
    assert text == f"{TF}{use}tf.keras.optimizers.{new}\n"


@pytest.mark.parametrize(
    ("made", "rest"),
    [
        ("AdamW(0.1)", "tf.keras.callbacks.ReduceLROnPlateau()\n"),
        ("AdamW(0.1)", "tf.keras.layers.Embedding(4, 4)\n"),
        ("AdamW(decay, 0.1)", ""),
        ("AdamW(0.1, lr=0.1)", ""),
        ("AdamW(**options)", ""),
        ("AdamW.from_config(config)", ""),
        ("LAMB(weight_decay=0.1)", ""),
        ("SGDW(0.1)", ""),
        ("extend_with_decoupled_weight_decay(base)", ""),
    ],
)
def test_elsewhere_ours_is_taken_with_the_same_arguments(rewrite, made, rest):
    text = rewrite(f"{TF}{TFA}tfa.optimizers.{made}\n{rest}").text
    assert f"optcompat.addons.{made}\n" in text and "tfa" not in text and "install" not in text


def test_an_optimizer_inside_lookahead_is_a_legacy_one(rewrite):
    old = "from tensorflow_addons.optimizers.lookahead import Lookahead\n"
    text = rewrite(f"{TF}{old}Lookahead(tf.keras.optimizers.SGD(0.1))\n").text
    assert "from optcompat.addons import Lookahead\n" in text
    assert "Lookahead(optcompat.SGD(0.1))" in text


@pytest.mark.parametrize(
    ("use", "manual"),
    [("", []), ("tfa.activations.mish(x)\n", []), ("tfa.layers.GELU()\n", ["OM403"])],
)
def test_an_import_of_addons_that_stays_is_prepared_for(rewrite, use, manual):
    result = rewrite(TFA + use)
    assert result.text == f"import optcompat\noptcompat.install()\n{TFA}{use}"
    assert [rule for rule, _ in result.manual] == manual
