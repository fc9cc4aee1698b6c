"""OM202 and OM203: optimizers that are named or wrapped."""

import pytest

from tests.migrate.codemod.rewriting import TF, WITH_COMPAT

CHANGED = [
    ('model.compile("RMSprop", "mse")', 'model.compile(optcompat.RMSprop(), "mse")'),
    ("net.compile(optimizer='nadam')", "net.compile(optimizer=optcompat.Nadam())"),
    ('net.compile(loss="mse")', 'net.compile(loss="mse", optimizer=optcompat.RMSprop())'),
    ('o = "nadam"\nnet.compile(o)', 'o = "nadam"\nnet.compile(optcompat.get(o))'),
    ("model.compile(args.opt)", "model.compile(optcompat.get(args.opt))"),
    ('model.compile(cfg["opt"])', 'model.compile(optcompat.get(cfg["opt"]))'),
    (
        'name = "rmsprop"\nmodel.compile(name)',
        'name = "rmsprop"\nmodel.compile(optcompat.get(name))',
    ),
    (
        'def f(opt="adam"):\n    model.compile(opt)\nf("nadam")',
        'def f(opt="adam"):\n    model.compile(optcompat.get(opt))\nf("nadam")',
    ),
    (
        'model.compile({"class_name": "SGD", "config": c})',
        'model.compile(optcompat.get({"class_name": "SGD", "config": c}))',
    ),
    ("tf.keras.optimizers.get(name)", "optcompat.get(name)"),
    ("tf.keras.optimizers.deserialize(config)", "optcompat.deserialize(config)"),
    (
        "tf.keras.mixed_precision.LossScaleOptimizer(tf.optimizers.SGD(), dynamic=False)",
        "optcompat.LossScaleOptimizer(optcompat.SGD(), dynamic=False)",
    ),
    (
        'tf.keras.mixed_precision.experimental.LossScaleOptimizer(opt, loss_scale="dynamic")',
        "optcompat.LossScaleOptimizer(opt)",
    ),
    (
        "tf.keras.mixed_precision.experimental.LossScaleOptimizer(opt, 128)",
        "optcompat.LossScaleOptimizer(opt, initial_scale=128, dynamic=False)",
    ),
]


@pytest.mark.parametrize(("before", "after"), CHANGED)
def test_a_name_or_a_wrapper_keeps_its_maths(rewrite, before, after):
    layer = "tf.keras.layers.Dense(1)\n"
    assert rewrite(f"{TF}{layer}{before}\n").text == f"{WITH_COMPAT}{layer}{after}\n"


@pytest.mark.parametrize(
    "text",
    [
        'model.compile("adam", "mse")',
        'name = "sgd"\nmodel.compile(name)',
        'kw = {"optimizer": "adam"}\nmodel.compile(**kw)',
        'import re\nre.compile("rmsprop")',
        'compile("rmsprop", "<string>", "eval")',
        'import torch\ntorch.compile(model, mode="rmsprop")',
        'print("rmsprop")',
        "model.compile(Mine(0.1))",
        'model.compile("lion")',
        "class M(tf.keras.Model):\n    def compile(self, **kw):\n        super().compile(**kw)",
    ],
)
def test_other_names_and_other_compiles_are_left_alone(rewrite, text):
    assert not rewrite(f"{TF}tf.keras.layers.Dense(1)\n{text}\n").changed


def test_a_name_takes_the_defaults_of_its_era(rewrite):
    text = rewrite('import keras\nmodel.compile("adadelta")\n', era="keras2.2").text
    assert text.endswith("model.compile(keras.optimizers.Adadelta(learning_rate=1.0))\n")


def test_a_name_from_another_file_is_looked_up(rewrite):
    script = "import keras\nfrom config import OPT\nmodel.compile(OPT)\n"
    result = rewrite({"config.py": 'OPT = "rmsprop"\n', "train.py": script})
    assert result.changed == ["train.py"] and "optcompat.get(OPT)" in result.text


@pytest.mark.parametrize(
    "text",
    [
        "tf.keras.mixed_precision.experimental.LossScaleOptimizer(opt, scale)",
        "tf.keras.Model().optimizer.get_scaled_loss(loss)",
    ],
)
def test_loss_scaling_that_cannot_be_translated_needs_a_person(rewrite, text):
    assert rewrite(f"{TF}{text}\n").manual == [("OM203", 2)]


@pytest.mark.parametrize(
    ("line", "is_followed"),
    [
        ('model.compile(**{"optimizer": "adam", "loss": "mse"})', True),
        ('model.compile(args.optimizer, "mse")', True),
        ('model.compile(keras.optimizers.get("adam"), "mse")', True),
        ('kinds = {"adam": keras.optimizers.Adam}', True),
        ("optimizer = keras.optimizers.Adam(**options)", True),
        ('model.compile("adam", "mse")', False),
        ('model.compile(keras.optimizers.Adam(), "mse")', False),
    ],
)
def test_the_epsilon_of_an_early_keras_is_written_out_or_followed(rewrite_whole, line, is_followed):
    result = rewrite_whole(
        {"requirements.txt": "keras==2.1.2\n", "train.py": f"import keras\n{line}\n"}
    )
    assert 'era="keras2.1.2"' in result.text or not is_followed
    assert ("epsilon=1e-08" in result.text) != is_followed
    assert ('"optimizer_names"' in result.text) == line.startswith("model.compile(**")
    assert "will differ" not in result.said


def test_with_stock_classes_the_epsilon_of_an_early_keras_is_noted(rewrite):
    text = 'import keras\nmodel.compile(args.optimizer, "mse")\n'
    result = rewrite(text, era="keras2.1.2", target="keras")
    assert "will differ without `epsilon=1e-08`" in result.said and result.text == text


@pytest.mark.parametrize(
    ("pin", "module", "made", "epsilon", "clipped_alone"),
    [
        ("keras==2.1.2", "keras", "keras.optimizers.Adam(**options)", 1e-8, False),
        ("keras==2.2.4", "keras", "keras.optimizers.Adam(**options)", 1e-7, False),
        (
            "keras==2.1.2",
            "keras",
            "keras.optimizers.Adam(clipnorm=options['clipnorm'])",
            1e-8,
            False,
        ),
        (
            "tensorflow==1.13.2",
            "tensorflow as tf",
            "tf.keras.optimizers.Adam(**options)",
            1e-7,
            True,
        ),
    ],
)
def test_rewritten_code_follows_its_release_once_the_pin_is_gone(
    rewrite_whole, project, pin, module, made, epsilon, clipped_alone
):
    import optcompat

    text = rewrite_whole(
        {"requirements.txt": pin, "train.py": f"import {module}\nmade = {made}\n"}
    ).text
    assert not rewrite_whole({"requirements.txt": "keras>=3"}).changed
    scope = {"options": {"clipnorm": 2.0}}
    try:
        exec(text, scope)
    finally:
        optcompat.uninstall()
    assert scope["made"].epsilon == epsilon
    assert (scope["made"].clipnorm if clipped_alone else scope["made"].global_clipnorm) == 2.0
