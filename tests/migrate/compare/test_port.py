"""`port` leaves as little of ours as its runs allow, and never less."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from optmigrate._port import pins
from tests.compat.old_runs import FIXTURES

pytestmark = pytest.mark.slow

START = """\
import numpy as np
import tensorflow as tf
from tensorflow import keras

x, y = np.random.rand(16, 3).astype("float32"), np.random.rand(16, 1).astype("float32")
given = keras.Input((3,))
inner = keras.layers.Dense(2, name="inner")
model = keras.Model(given, keras.layers.Dense(1)(inner(given)))
"""
FIT = 'model.compile("sgd", "mse")\nmodel.fit(x, y, batch_size=8, verbose=0)\n'


def files():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def ported(port, text, *options):
    for name in ("train.py", "network.py"):
        Path(name).unlink()
    Path("main.py").write_text(text)
    return port("--write", *options, "main.py"), Path("main.py").read_text()


def test_the_tutorial_takes_the_example_from_its_first_error_to_a_passing_port(port):
    page = (FIXTURES.parent / "docs/tutorial.md").read_text()
    sessions = re.findall(r"```console\n\$ (.*?)\n(.*?)```", page, re.S)
    before = files()
    for line, shown in sessions:
        program, *words = shlex.split(line)
        if program == "optmigrate":
            said = port(*words[1:], verb=words[0]).output
        else:
            done = subprocess.run([sys.executable, "-B", *words], capture_output=True, text=True)
            said = done.stdout + done.stderr
        for part in filter(None, map(str.strip, shown.split("..."))):
            assert part in said, line
        assert (files() == before) == (sessions.index((line, shown)) < 2)
    assert len(sessions) == 4


def test_a_plain_program_is_left_with_nothing_of_ours(port):
    done, text = ported(port, START + FIT)
    assert (done.status, text) == (0, START + FIT), done.output
    assert "Nothing of optmigrate is left" in done.output and "In 2 runs" in done.output
    assert Path("requirements.txt").read_text().startswith("tensorflow>=2.")


def test_a_model_that_is_frozen_after_compile_gets_a_class_and_no_switch(port):
    done, text = ported(
        port, START + FIT.replace("\nmodel.fit", "\ninner.trainable = False\nmodel.fit")
    )
    assert done.status == 0, done.output
    assert 'keras2_model(model, "tf2.10").compile(' in text and "enable" not in text
    assert "moves in Keras 2 and never in Keras 3" in done.output


def test_a_loss_that_only_keras_3_would_log_is_a_difference(port):
    step = (
        "class Scorer(keras.Model):\n"
        "    def test_step(self, data):\n"
        "        self.compiled_metrics.update_state(data[1], self(data[0]))\n"
        "        return {one.name: one.result() for one in self.metrics}\n"
        "scorer = Scorer(model.input, model.output)\n"
        "scorer.compile(metrics=['mae'])\n"
        "print(scorer.predict(x), scorer.evaluate(x, y, return_dict=True))\n"
    )
    done, text = ported(port, START + step)
    assert done.status == 0 and "keras2_model(scorer" in text, done.output
    assert "Only Keras 3 has `loss`" in done.output and "1 log, 1 prediction" in done.output


def test_a_layer_whose_default_changed_gets_a_class_and_no_switch(port):
    layer = "keras.layers.ConvLSTM1D(2, 1)(keras.layers.Reshape((3, 1, 1))(given))"
    done, text = ported(port, START + f"print(keras.Model(given, {layer}).predict(9 * x))")
    assert done.status == 0, done.output
    assert 'ConvLSTM1D(2, 1, era="tf2.10")' in text and "enable" not in text
    assert "With Keras 3's own layers" in done.output


def test_only_the_behaviour_that_is_needed_is_switched_on_and_other_entries_stay_safe(port):
    Path("other.py").write_text(START + FIT)
    done, text = ported(
        port, START + "print(model.predict(x) + keras.Model(given, tf.exp(given))(x))"
    )
    assert done.status == 0, done.output
    assert 'optcompat.enable("symbolic_functions", era="tf2.10")' in text
    assert "losses_and_metrics" in Path("other.py").read_text()
    assert "keep the safe form: other.py" in done.output


def test_what_no_short_run_can_show_stays(port):
    stop = (
        "callbacks=[keras.callbacks.EarlyStopping('loss', patience=3, restore_best_weights=True)]"
    )
    done, text = ported(port, START + FIT.replace("verbose=0", f"verbose=0, {stop}"))
    assert done.status == 0 and '"monitors"' in text, done.output


def test_target_keras_leaves_nothing_and_gives_the_drift(port):
    text = START + FIT.replace('"sgd"', '"nadam"')
    done, text = ported(port, text, "--target", "keras")
    assert "optcompat" not in text and "The drift is" in done.output
    assert done.status == 1


def test_a_held_model_is_converted_beside_its_original(port):
    shutil.copy(FIXTURES / "tf210/deep.h5", "old.h5")
    loads = "model = keras.models.load_model('old.h5')\nprint(model.predict(np.ones((2, 4))))\n"
    done, text = ported(port, START + loads)
    assert done.status == 0, done.output
    assert "old.keras" in text and Path("old.keras").exists() and Path("old.h5").exists()


def test_the_commands_of_the_settings_include_tests(port):
    Path("test_network.py").write_text(
        "import numpy as np\nfrom network import build\n\n\n"
        "def test_shape():\n    assert build().predict(np.ones((2, 64))).shape == (2, 10)\n"
    )
    Path("pyproject.toml").write_text('[tool.optmigrate]\ncommands = ["-m pytest test_network.py"]')
    done = port("--write")
    assert done.status == 0 and "1 prediction" in done.output, done.output
    assert "keep the safe form: train.py" in done.output


@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_tensorflow_s_functions_move_to_another_backend(port, backend):
    pytest.importorskip(backend)
    loss = "lambda y, out: tf.reduce_mean(tf.square(y - out), axis=-1)"
    done, text = ported(port, START + FIT.replace('"mse"', loss), "--backend", backend)
    assert done.status == 0 and f"with {backend}" in done.output, done.output
    assert "ops.mean(ops.square(y - out), axis=-1)" in text


def test_nothing_is_written_for_a_program_that_no_port_mends(port):
    broken = START + FIT + "assert not hasattr(keras, 'ops')\n"
    done, text = ported(port, broken)
    assert (done.status, text) == (1, broken) and "Nothing was written" in done.output


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        (
            "requirements.txt",
            "Keras==2.2.4\r\nkeras-tuner==1.0\r\n",
            "Keras>=3.10\r\nkeras-tuner==1.0\r\n",
        ),
        ("setup.py", "['tensorflow-gpu>=1.14,<2', 'numpy']", "['tensorflow>=2.19', 'numpy']"),
        ("Pipfile", 'tensorflow = "==2.4.1"\n', 'tensorflow = ">=2.19"\n'),
        ("environment.yml", "  - keras=2.3\n", "  - keras>=3.10\n"),
    ],
)
def test_pins_are_raised(tmp_path, name, old, new):
    (tmp_path / name).write_bytes(old.encode())
    [(change, _)] = pins.changes(tmp_path, needs_us=False)
    assert change.after == new.encode()
