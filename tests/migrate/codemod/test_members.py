"""OM301 to OM305: what code does with an optimizer once it is made."""

import pytest

from tests.migrate.codemod.rewriting import TF, code

HEAD = TF + "from tensorflow.keras import backend as K\nK.clear_session()\n"
CALLBACK = "tf.keras.callbacks.ReduceLROnPlateau()\n"
RATE = "model.optimizer.learning_rate"

CHANGED = [
    ("model.optimizer.lr = args.lr", f"{RATE} = args.lr"),
    ("model.optimizer.lr *= 0.5", f"{RATE} *= 0.5"),
    ('f"{model.optimizer.lr.numpy():.3f}"', f'f"{{{RATE}.numpy():.3f}}"'),
    ("o = tf.optimizers.SGD()\no.lr", "o = tf.optimizers.SGD()\no.learning_rate"),
    ("def f(o):\n    o.lr.assign(1)", "def f(o):\n    o.learning_rate.assign(1)"),
    ('hasattr(model.optimizer, "lr")', 'hasattr(model.optimizer, "learning_rate")'),
    ("K.set_value(model.optimizer.lr, a + b)", f"{RATE}.assign(a + b)"),
    ("K.set_value(x=model.optimizer.lr, value=a)", f"{RATE}.assign(value=a)"),
    ("-K.get_value(model.optimizer.lr) ** 2", f"-{RATE}.numpy() ** 2"),
    ("tf.keras.backend.eval(model.optimizer.iterations)", "model.optimizer.iterations.numpy()"),
    (
        "K.get_value(a.optimizer.lr if c else b.optimizer.lr)",
        "(a.optimizer.learning_rate if c else b.optimizer.learning_rate).numpy()",
    ),
    (
        "K.set_value(  # why\n    model.optimizer.lr,\n    0.1,  # new\n)",
        f"{RATE}.assign(  # why\n    0.1,  # new\n)",
    ),
    ("if x: K.set_value(model.optimizer.lr, 1); y = 2", f"if x: {RATE}.assign(1); y = 2"),
    (CALLBACK + "run.history['lr']", CALLBACK + "run.history['learning_rate']"),
    (CALLBACK + 'logs.get("lr")', CALLBACK + 'logs.get("learning_rate")'),
]


@pytest.mark.parametrize(("before", "after"), CHANGED)
def test_the_rate_is_reached_as_keras_3_has_it(rewrite, before, after):
    assert rewrite(f"{HEAD}{before}\n").text == f"{HEAD}{after}\n"


@pytest.mark.parametrize(
    "text",
    [
        "args.lr = FLAGS.lr",
        "opt = parser.parse_args()\nopt.lr",
        "cfg.optimizer.lr",
        "class A:\n    def f(self):\n        self.lr = 1",
        "import torch\noptimizer = torch.optim.SGD(p)\noptimizer.lr",
        "class Plain:\n    def step(self): ...\noptimizer = Plain()\noptimizer.lr",
        "def set_value(a, b): ...\nset_value(model.optimizer.learning_rate, 1)",
        CALLBACK + 'config["lr"]',
        CALLBACK + 'logs["lr"] = 1\nrun.history["lr"]',
        CALLBACK + 'logs.update({"lr": 1})\nrun.history["lr"]',
    ],
)
def test_other_rates_and_values_are_left_alone(rewrite, text):
    assert not rewrite(f"{HEAD}{text}\n").changed


def test_where_an_lr_may_be_an_optimizers_the_class_that_has_it_is_taken(rewrite):
    result = rewrite(
        {
            "tools.py": "def halve(thing):\n    thing.lr = thing.lr / 2\n",
            "train.py": TF + "import tools\ntools.halve(tf.optimizers.SGD())\n",
        }
    )
    assert result.changed == ["train.py"] and "optcompat.SGD()" in result.text


def test_an_epoch_schedule_gives_a_float_wherever_it_is_defined(rewrite):
    script = code("""
        from rates import shrink
        tf.keras.callbacks.LearningRateScheduler(shrink)
        cosine = tf.keras.optimizers.schedules.CosineDecay(0.1, 9)
        tf.keras.callbacks.LearningRateScheduler(cosine)
        tf.keras.callbacks.LearningRateScheduler(lambda epoch: 0.1 / (1 + epoch))
    """)
    rates = TF + "def shrink(epoch, rate): return rate * tf.exp(-0.1)\n"
    result = rewrite({"rates.py": rates, "train.py": TF + script})
    assert result["rates.py"].endswith("return float(rate * tf.exp(-0.1))\n")
    assert result.text == TF + script.replace("(cosine)", "(lambda epoch: float(cosine(epoch)))")


def test_the_rate_in_a_config_of_keras_2_2_is_renamed(rewrite):
    text = rewrite('import keras\nmodel.optimizer.get_config()["lr"]\n', era="keras2.2").text
    assert text.endswith('get_config()["learning_rate"]\n')


def test_under_target_keras_each_legacy_use_needs_a_person(rewrite):
    text = TF + "opt = tf.optimizers.SGD()\nopt.minimize(f, [w])\nopt.momentum = 0.5\n"
    assert rewrite(text, target="keras").manual == [("OM303", 3), ("OM303", 4)]
