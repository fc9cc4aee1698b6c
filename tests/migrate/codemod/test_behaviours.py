"""OM305 to OM308: the line that switches behaviours on, and the edits that make it needless."""

import re
import textwrap

import pytest

from tests.migrate.codemod.rewriting import code

KERAS = "from tensorflow import keras\n"
BY_FULL_NAME = 'wanted = [v for v in model.weights if v.name.endswith(":0")]\n'
LINE = 'import optcompat\noptcompat.enable("variable_names", era="tf2.10")\n'


def enabled(text):
    call = re.search(r"optcompat\.enable\((.*?)era=", text, re.S)
    return set(re.findall(r"\w+", call[1])) if call else set()


@pytest.mark.parametrize(
    "text",
    [
        """
        model = keras.Sequential([keras.layers.Dense(8, "relu", input_shape=(4,)), keras.layers.Dense(3, "softmax")])
        model.compile("adam", "categorical_crossentropy", metrics=["accuracy"])
        model.fit(x, y, epochs=3, validation_split=0.1)
        model.save("model.h5")
        """,  # noqa: E501
        """
        model = keras.applications.ResNet50(weights="imagenet")
        print(keras.applications.resnet50.decode_predictions(model.predict(x)))
        """,
        """
        model = keras.Sequential([keras.layers.Dense(1, input_shape=(4,))])
        model.load_weights("weights.h5")
        model.predict(x)
        """,
        """
        model = keras.Model(given, output)
        model.compile("sgd", "mse")
        encoder = keras.Model(given, [output, state])
        encoder.predict(x)
        """,
        'path = keras.utils.get_file("words.txt", origin=url)',
    ],
    ids=["a classifier", "an application", "old weights", "outputs never trained", "a download"],
)
def test_a_simple_program_needs_nothing_of_ours(rewrite, text):
    assert not rewrite(KERAS + code(text)).changed


def test_the_line_stands_at_the_entry_after_the_environment_and_before_keras(rewrite):
    head = '"""Doc."""\nimport os\nos.environ["CUDA_VISIBLE_DEVICES"] = ""\nimport plots\n'
    files = {
        "train.py": f"{head}from nets import model\n",
        "nets.py": KERAS + BY_FULL_NAME,
        "plots.py": "import json\n",
        "other.py": KERAS,
    }
    result = rewrite(files)
    assert result.changed == ["train.py"]
    assert result.text == f"{head}{LINE}from nets import model\n"


def test_an_installed_package_gets_the_line_for_its_users(rewrite):
    files = {"setup.py": "", "nets/__init__.py": "", "nets/a.py": KERAS + BY_FULL_NAME}
    files["tests/test_a.py"] = "from nets import a\n"
    result = rewrite(files)
    assert result.changed == ["nets/__init__.py"] and result["nets/__init__.py"] == LINE


def test_keras_that_is_imported_late_is_not_imported_sooner(rewrite):
    head = "def main(gpu):\n    choose(gpu)\n"
    text = rewrite(head + textwrap.indent(KERAS + BY_FULL_NAME, "    ")).text
    assert text.startswith(head + textwrap.indent(LINE + KERAS, "    "))


def test_a_module_that_is_imported_by_name_counts(rewrite):
    main = f"import importlib\n{KERAS}importlib.import_module(name)\nmodel.compile('sgd', 'mse')\n"
    assert "variable_names" in enabled(rewrite({"train.py": main, "a.py": BY_FULL_NAME}).text)


def test_an_existing_line_is_added_to(rewrite):
    text = f'import optcompat\noptcompat.enable("old_members", era="tf2.10")\n{KERAS}{BY_FULL_NAME}'
    assert enabled(rewrite(text).text) == {"old_members", "variable_names"}


def test_a_stated_era_replaces_the_one_on_the_line(rewrite):
    result = rewrite(LINE + KERAS + BY_FULL_NAME, era="tf2.15")
    assert result.text.startswith(LINE.replace("2.10", "2.15")) and "old code" in result.said


def test_optcompat_is_imported_once(rewrite):
    text = rewrite(f"{KERAS}import optcompat\n{BY_FULL_NAME}keras.optimizers.Nadam()\n").text
    assert text.startswith(LINE) and text.count("import optcompat") == 1


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("keras.layers.LSTM(3, batch_input_shape=(8, 4, 1))", "old_arguments"),
        ("keras.layers.Dense(**{'output_dim': 3})", "old_arguments"),
        (
            "class L(keras.layers.Layer):\n    def __init__(self, **kw): ...\nL(weights=w)",
            "old_arguments",
        ),
        ("def reset(net): net.reset_states()", "old_members"),
        ("model = joblib.load(p)\nmodel.predict_proba(x)", "old_members"),
        ("getattr(keras.layers, name)", "old_names"),
        ("options = {'optimizer': 'nadam'}\nmodel.compile(**options)", "optimizer_names"),
        ("keras.layers.Dense(1, name=f'{block}/dense')", "slashes_in_names"),
    ],
)
def test_what_cannot_be_edited_is_left_to_a_shim(rewrite, text, name):
    result = rewrite(f"{KERAS}{text}\n", era="keras2.2")
    assert name in enabled(result.text) and result.text.endswith(f"{text}\n") and not result.manual


GAN = """
def critic():
    model = keras.Sequential()
    model.compile("adam", "mse")
    return model
def stack(maker, judge):
    judge.trainable = False
    model = keras.Sequential([maker, judge])
    model.compile("adam", "mse")
"""
FINE_TUNING = """
base = keras.applications.VGG16()
for layer in base.layers:
    layer.trainable = False
model.compile("adam", "mse")
model.fit(x, y)
for layer in model.layers[-4:]:
    layer.trainable = False
model.compile("adam", "mse")
"""
BY_A_HELPER = """
from helpers import prepare
model = keras.Sequential()
prepare(model)
model.trainable = False
model.fit(x, y)
"""


@pytest.mark.parametrize(
    ("text", "is_needed"),
    [(GAN, True), (GAN[GAN.index("def stack") :], True), (BY_A_HELPER, True), (FINE_TUNING, False)],
)
def test_only_a_switch_that_can_follow_compile_needs_the_old_freezing(rewrite, text, is_needed):
    result = rewrite({"train.py": KERAS + text, "helpers.py": "def prepare(model): ...\n"})
    assert ("trainable_at_compile" in enabled(result.text)) == is_needed


def test_accuracy_keeps_its_key_in_a_project_that_gets_the_old_logs(rewrite):
    reads = "import keras\nmodel.compile('sgd', loss, metrics=['acc'])\nrun.history['val_acc']\n"
    files = {"train.py": reads.replace("loss", "'sparse_categorical_crossentropy'")}
    assert "'val_accuracy'" in rewrite(files, era="keras2.2").text
    result = rewrite(files | {"b.py": reads + "model.metrics_names\n"}, era="keras2.2")
    assert "'val_acc'" in result.text and "losses_and_metrics" in enabled(result.text)


@pytest.mark.parametrize(
    ("start", "arguments"),
    [
        ("0.5", "shape=(), initializer=tf.keras.initializers.Constant(0.5)"),
        ("make(shape=(2, n), dtype='float32')", "shape=(2, n), initializer=make"),
        ("table", None),
        ("1", None),
    ],
)
def test_a_layers_variable_becomes_a_weight_where_its_start_is_plain(rewrite, start, arguments):
    text = code(f"""
        import tensorflow as tf
        class L(tf.keras.layers.Layer):
            def build(self, shape):
                make = tf.random_normal_initializer()
                self.w = tf.Variable({start}, trainable=True)
    """)
    new = f"self.add_weight({arguments}," if arguments else f"tf.Variable({start},"
    assert f"self.w = {new} trainable=True)" in rewrite(text).text


def test_of_several_own_losses_the_first_is_cited(rewrite):
    losses = [f"loss_{n}" for n in range(30)]
    text = f"from losses import {', '.join(losses)}\nmodel.compile('sgd', [{', '.join(losses)}])\n"
    said = rewrite(KERAS + text, era="keras2.2").said
    assert set(re.findall(r"for `(loss_\d+)`", said)) == {"loss_0"}
