"""A model that is loaded changes only what it can reach, and a file that is there is converted."""

import shlex

import pytest

from tests.compat.old_runs import FIXTURES
from tests.migrate.codemod.rewriting import TF
from tests.surface import forks

DENSE, WORDS = ((FIXTURES / f"tf210/{n}.h5").read_bytes() for n in ("adam", "nadam_words"))
LOAD = "tf.keras.models.load_model"
COMPILE = 'm.compile(tf.keras.optimizers.Adam(0.1), "mse")\n'
ROOT = {"setup.py": ""}


@pytest.mark.parametrize(
    "files",
    [
        {"demo.py": f"{TF}m = {LOAD}(p)\nshow(m)\n"},
        {"nets.py": f"{TF}def build(): ...\ndef ask(p):\n  m = {LOAD}(p)\n  m.predict(x)\n"},
        {"nets.py": f'{TF}def build(): return {LOAD}("m.h5")\n', "m.h5": DENSE},
    ],
    ids=["another program", "only predicts", "the file has no embedding"],
)
def test_a_load_that_gives_no_sparse_gradient_leaves_the_optimizer_stock(rewrite, files):
    train = f"{TF}import nets\nm = nets.build()\n{COMPILE}"
    assert (
        rewrite({**ROOT, "nets.py": "def build(): ...", **files, "train.py": train}).text == train
    )


@pytest.mark.parametrize(
    "files",
    [
        {"nets.py": f"{TF}def build(): return {LOAD}(p)\n"},
        {"nets.py": f'{TF}def build(): return {LOAD}("m.h5")\n', "m.h5": WORDS},
        {"main.py": f"{TF}import train\ntrain.tune({LOAD}(p))\n"},
    ],
    ids=["unseen", "the file has an embedding", "passed in"],
)
def test_a_load_that_can_reach_the_optimizer_keeps_it_legacy(rewrite, files):
    train = f"{TF}import nets\ndef tune(m=nets.build()):\n  {COMPILE}"
    result = rewrite({**ROOT, "nets.py": "def build(): ...", **files, "train.py": train})
    assert "optcompat.Adam" in result.text


@pytest.mark.parametrize("optimizer", ['"adam"', "tf.keras.optimizers.Adam(0.1)"])
@pytest.mark.parametrize(("use", "legacy"), [("old.load_weights(w)", 1), ("m.add(old)", 2)])
def test_a_loaded_model_that_stays_by_itself_concerns_only_its_own_optimizer(
    rewrite, optimizer, use, legacy
):
    compiles = (f'{name}.compile({optimizer}, "mse")\n' for name in ("m", "old"))
    text = f"{TF}m = tf.keras.Sequential()\nold = {LOAD}(p)\n{use}\n{''.join(compiles)}"
    after = rewrite(text).text
    assert "old.compile(optcompat.Adam(" in after and after.count("optcompat.Adam") == legacy


@pytest.mark.parametrize(
    ("text", "manual"),
    [
        (f'{LOAD}("run")', [("OM501", 2)]),
        (f'import nets\n{LOAD}("run")', []),
        (f'{LOAD}("m.h5")', []),
    ],
)
def test_a_folder_cannot_be_loaded_without_the_project_s_own_classes(rewrite, text, manual):
    nets = f"{TF}class Net(tf.keras.Model): ...\n"
    assert rewrite({**ROOT, "nets.py": nets, "demo.py": f"{TF}{text}\n"}).manual == manual


def test_a_held_file_is_converted_once_and_then_loads_on_plain_keras(rewrite):
    demo = f"""{TF}import os
m = {LOAD}(os.path.join("models", "m.h5"))
result = [m.optimizer.iterations.numpy()]
"""
    save = f'{TF}m = tf.keras.Sequential()\nm.save("models/m.h5")\n'
    result = rewrite({**ROOT, "demo.py": demo, "train.py": save, "models/m.h5": WORDS})
    assert result["demo.py"] == demo.replace(".h5", ".keras")
    assert result.text == save.replace(".h5", ".keras")

    [[command]] = [f.details for f in result.findings if f.action == "manual"]
    assert forks.optmigrate(result.folder, *shlex.split(command)[1:]).status == 0
    again = rewrite({})
    assert not again.manual and "import optcompat" in again["demo.py"]  # It holds a legacy Nadam.
    assert list(forks.python(result.folder, "demo.py").result.values()) == [[6]]


def test_a_file_for_predictions_is_converted_without_its_optimizer(rewrite):
    result = rewrite({**ROOT, "train.py": f'{TF}{LOAD}("m.h5").predict(x)\n', "m.h5": DENSE})
    assert "m.keras --weights-only" in result.said
    assert rewrite({}).manual == [("OM506", 2)]  # Until the file is converted.


@pytest.mark.parametrize(
    "other",
    [
        'm.load_weights("m.h5")',
        'upload("m.h5")',
        'm.save("m.h5", include_optimizer=False)',
        'm.save(f"{name}.h5")',
        f'{LOAD}("m.h5", custom_objects=mine)',
    ],
)
def test_a_name_that_other_code_needs_stays(rewrite, other):
    files = {"train.py": f'{TF}{LOAD}("m.h5")\n', "other.py": f"{TF}{other}\n", "m.h5": DENSE}
    assert 'optmigrate.load_model("m.h5")' in rewrite({**ROOT, **files}).text
