"""OM305 to OM308: the line that switches behaviours on, and the edits that make it needless."""

import os
import re
import subprocess
import sys
import textwrap

import pytest

from optmigrate._codemod import engine
from optmigrate._project.settings import Settings
from tests.migrate.codemod.rewriting import code, create, rewrite_in_place

KERAS = "from tensorflow import keras\n"
BY_FULL_NAME = 'wanted = [v for v in model.weights if v.name.endswith(":0")]\n'
LINE = 'import optcompat\noptcompat.enable("variable_names", era="tf2.10")\n'


@pytest.fixture
def rewrite(rewrite_whole):
    return rewrite_whole


def enabled(text):
    call = re.search(r"optcompat\.enable\((.*?)era=", text, re.S)
    return set(re.findall(r"\w+", call[1])) if call else set()


def test_a_program_without_a_sign_needs_nothing_of_ours(rewrite):
    assert not rewrite(KERAS + "x, y = keras.datasets.mnist.load_data()[0]\n").changed


def test_the_line_stands_at_the_entry_after_the_environment_and_before_keras(rewrite):
    head = '"""Doc."""\nimport os\nos.environ["CUDA_VISIBLE_DEVICES"] = ""\nimport plots\n'
    files = {
        "train.py": f"{head}from nets import model\n",
        "nets.py": KERAS + BY_FULL_NAME,
        "plots.py": "import json\n",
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


def test_a_sign_counts_wherever_it_stands_in_the_project(rewrite):
    thaw = "def thaw(layer):\n    setattr(layer, 'trainable', True)\n"
    result = rewrite({"train.py": KERAS + "model.fit(x, y)\n", "far/away.py": thaw})
    assert "frozen_parents" in enabled(result.text)


@pytest.mark.parametrize(
    "text",
    [
        "from importlib import import_module\nimport_module('tensorflow.keras.' + name)",
        "for save in [model.save]: save('folder')",
        "from keras_contrib.layers import CRF",
        "import tensorflow_hub as hub\nhub.KerasLayer(url)",
        "def logging(base):\n    class L(base):\n        def train_step(self, data): ...",
    ],
)
def test_what_cannot_be_seen_switches_everything_on(rewrite, text):
    result = rewrite(f"{KERAS}{text}\n", era="tf2.15")
    assert result.text.startswith("import optmigrate\noptmigrate.install(")
    assert "tf2.15" in result.text.splitlines()[1] and not result.manual


ENTRIES = {
    "train.py": KERAS + BY_FULL_NAME,
    "score.py": KERAS + "print(keras.activations.hard_sigmoid(1.0))\n",
    "tools/plot.py": KERAS,
}


def test_several_entries_share_one_switch_that_each_of_them_finds(rewrite, project):
    result = rewrite(ENTRIES)
    assert enabled(result["keras2_behaviours.py"]) == {"hard_sigmoid", "variable_names"}
    assert not any("optcompat" in result[name] for name in ENTRIES)
    (project / "optcompat.py").write_text("def enable(*names, era): raise SystemExit(era)")
    for name in ENTRIES:
        env = {**os.environ, "PYTHONPATH": str(project)}
        done = subprocess.run([sys.executable, project / name], env=env, capture_output=True)
        assert done.stderr == b"tf2.10\n"


def test_a_script_in_an_installed_package_needs_no_file_outside_it(rewrite):
    unseen = "import importlib\nkeras = importlib.import_module('keras')\n"
    tool = f"import net\n{KERAS}{BY_FULL_NAME}if __name__ == '__main__':\n    pass\n"
    files = {"setup.py": "", "net/__init__.py": unseen, "net/tool.py": tool, "demo.py": tool}
    result = rewrite(files)
    assert "optmigrate.install(" in result["net/__init__.py"]
    assert result["net/tool.py"] == result["demo.py"] == tool


def test_file_by_file_gives_what_at_once_gives(tmp_path):
    loss = "from tensorflow.keras import backend as K\ndef loss(a, b): return K.mean(a - b)\n"
    train = f"{KERAS}from losses import loss\nmodel.compile('nadam', loss)\n"
    files = {**ENTRIES, "losses.py": loss, "train.py": train, ".git/HEAD": ""}
    once, steps = tmp_path / "once", tmp_path / "steps"
    create(once, files)
    create(steps, files)
    rewrite_in_place(once)
    for name in ("losses.py", "score.py", "tools/plot.py", "train.py"):
        for outcome in engine.rewrite([steps / name], Settings()):
            outcome.path.write_bytes(outcome.after)
    texts = [{p.name: p.read_text() for p in folder.rglob("*.py")} for folder in (once, steps)]
    assert texts[0] == texts[1] and "optcompat.Nadam" in texts[0]["train.py"]


def test_a_private_name_stays_as_it_is_for_the_shim(rewrite):
    text = rewrite("from keras.layers.merge import _Merge\nclass M(_Merge): ...\n").text
    assert "keras.src" not in text and "old_names" in enabled(text)


def test_a_try_that_loses_its_import_goes_whole(rewrite):
    attempt = "try:\n    from keras.optimizers import legacy\nexcept ImportError:\n    pass\n"
    assert "try" not in rewrite(f"import keras\n{attempt}legacy.Nadam()\n").text


def test_a_keyword_of_the_project_s_own_base_is_no_finding(rewrite):
    base = f"{KERAS}class Agent(keras.Model):\n    def __init__(self, capacity): ...\n"
    child = "class Greedy(Agent):\n    def __init__(self): super().__init__(capacity=1)\n"
    assert not rewrite({"base.py": base, "train.py": f"from base import Agent\n{child}"}).manual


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
