"""`run`, `compare` and `rewrite` read a project as the same era."""

import json
import shutil

import pytest

from optmigrate._project.program import era_of_program
from tests.compat.old_runs import FIXTURES
from tests.migrate.codemod.rewriting import create, rewrite_in_place

ON_KERAS = "import keras\nkeras.optimizers.SGD(lr=0.1)\n"
ON_TF = "import tensorflow as tf\ntf.keras.optimizers.SGD(lr=0.1)\n"
LOCK = '[[package]]\r\nname = "keras"\r\nversion = "2.2.4"\r\n'


@pytest.fixture
def chosen(tmp_path):
    def by_both(files, script=ON_KERAS):
        create(tmp_path, {".git/HEAD": "", "train.py": script, **files})
        found = era_of_program(tmp_path / "train.py", None)
        outcomes = rewrite_in_place(tmp_path, report_only=True)
        [outcome] = [o for o in outcomes if o.path.name == "train.py"]
        assert outcome.chosen_era.era.spelling == found.era.spelling
        assert outcome.chosen_era.doubts == found.doubts
        return found

    return by_both


@pytest.mark.parametrize(
    ("name", "content", "era"),
    [
        ("poetry.lock", LOCK, "keras2.2"),
        ("uv.lock", "\ufeff" + LOCK, "keras2.2"),
        ("Pipfile.lock", json.dumps({"default": {"keras": {"version": "==2.3.1"}}}), "keras2.3"),
        ("Pipfile", '[packages]\ntensorflow = {extras = ["x"], version = "==2.15.0"}', "tf2.15"),
        ("environment.yml", "dependencies:\n  - keras 2.2.4\n", "keras2.2"),
        ("environment.yml", "dependencies:\n  - conda-forge::keras=2.3.1=py37_0\n", "keras2.3"),
        ("environment.yml", "dependencies:\n  - pip:\n    - 'keras==2.2.4'\n", "keras2.2"),
        ("requirements.txt", "keras==2.2.4 \\\n  --hash=sha256:ab\n", "keras2.2"),
        ("requirements.txt", "tensorflow[and-cuda]==2.14.0rc1; os_name=='posix'", "tf2.15"),
        ("requirements.txt", "tensorflow-gpu==1.15.2\n", "keras2.2"),
        ("requirements.txt", "tensorflow==2.1\n", "keras2.3"),
        ("pyproject.toml", '[tool.poetry.dependencies]\nkeras = "~2.2.4"', "keras2.2"),
        ("pyproject.toml", '[tool.poetry.dependencies]\nkeras = "^2.12"', "tf2.15"),
        (
            "pyproject.toml",
            '[project]\ndescription = "Keras=2.2"\ndependencies = ["tensorflow==2.13.0"]',
            "tf2.15",
        ),
        ("setup.cfg", "[options]\ninstall_requires =\n    keras>=2.0,<2.3\n", "keras2.2"),
        ("Dockerfile", 'FROM python\nRUN pip install numpy \\\n  "keras==2.2.4"', "keras2.2"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_pin_is_read_in_its_own_format(chosen, name, content, era, line_end):
    if name != "Pipfile.lock":
        content = content.replace("\n", "\n# a comment\n", "\\" not in content)
        content = content if content[0] == "\ufeff" else f"# a comment\n{content}"
    found = chosen({name: content.replace("\r\n", "\n").replace("\n", line_end)})
    assert (found.era.name, found.doubts) == (era, ())


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_notebook_s_pin_is_read(tmp_path, line_end):
    source = line_end.join(["# setup", "!pip install keras==2.3.1", *ON_KERAS.splitlines()])
    notebook = json.dumps({"cells": [{"cell_type": "code", "source": source}]})
    create(tmp_path, {".git/HEAD": "", "a.ipynb": notebook})
    [outcome] = rewrite_in_place(tmp_path, report_only=True)
    assert outcome.era == era_of_program(tmp_path / "a.ipynb", None).era.name == "keras2.3"


def test_a_script_with_carriage_returns_and_a_comment_tells_its_era(chosen):
    script = '# train\rimport keras.engine.topology\ropen("a", encoding=name)\r'
    assert chosen({}, script).era.name == "keras2.2"


def test_an_included_requirements_file_is_read(chosen):
    files = {"requirements.txt": "-r deps/base.txt\n", "deps/base.txt": "-r base.txt\nkeras==2.3.1"}
    assert chosen(files).why == "keras==2.3.1 in base.txt"


@pytest.mark.parametrize("line", ["keras==2,2,4", "keras=>2.2"])
def test_a_mistyped_pin_is_named(chosen, line):
    found = chosen({"requirements.txt": line})
    assert line in found.doubts[0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("Dockerfile", "FROM nvcr.io/nvidia/tensorflow:21.02-tf2-py3\n"),
        ("Dockerfile", "FROM example/tensorflow:2.15\n"),
        ("setup.py", 'setup(description="Keras 2.2")'),
        ("requirements.txt", "tensorflow>=2.4\n"),
        ("._requirements.txt", "keras==2.2.4\n"),
    ],
)
def test_what_is_no_pin_tells_nothing(chosen, name, content):
    assert "nothing tells" in chosen({name: content}).why


def test_the_settings_come_before_the_pins(tmp_path):
    table = '[tool.optmigrate]\nfrom = "keras2.3"'
    create(tmp_path, {"pyproject.toml": table, "requirements.txt": "keras==2.2.4", "a.py": ""})
    assert era_of_program(tmp_path / "a.py", None).era.name == "keras2.3"
    assert era_of_program(tmp_path / "a.py", "tf2.15").era.name == "tf2.15"


def test_pins_that_conflict_are_both_named(chosen):
    found = chosen({"requirements.txt": "keras==2.2.4", "setup.py": 'setup(x=["keras==2.3.1"])'})
    [doubt] = found.doubts
    assert found.era.name == "keras2.2" and "setup.py" in doubt and "requirements.txt" in doubt


def test_a_file_of_pins_that_cannot_be_parsed_is_named(chosen):
    assert "Pipfile" in chosen({"Pipfile": "[packages\nkeras = 1"}).doubts[0]


@pytest.mark.parametrize(
    ("code", "era"),
    [
        ("from keras.layers.normalization import BatchNormalization", "keras2.2"),
        ("from keras.layers.advanced_activations import PReLU", "keras2.2"),
        ("import keras.backend as K\nK.set_image_dim_ordering('th')", "keras2.2"),
        ("import keras.engine.topology\nkeras.optimizers.Adam(learning_rate=1)", "keras2.3"),
        ("m.compile(metrics=['accuracy'])\nh.history['val_acc']", "keras2.2"),
        ("m.compile(metrics=['acc'])\nh.history['val_acc']", "tf2.10"),
        ("try:\n  import keras.engine.topology\nexcept ImportError:\n  pass", "tf2.10"),
        ("keras.optimizers.Adam(use_ema=True)", "tf2.15"),
        ("import optcompat\noptcompat.install('keras2.3')", "keras2.3"),
    ],
)
@pytest.mark.parametrize("imported", [False, True])
def test_code_that_only_one_era_had_tells_it(chosen, code, era, imported):
    files = {"lib/nets.py": f"import keras\n{code}\n"} if imported else {}
    script = ON_KERAS + ("from lib import nets" if imported else code)
    assert chosen(files, script).era.name == era


@pytest.mark.parametrize(
    ("folder", "script", "era"),
    [
        ("keras224", ON_KERAS, "keras2.2"),
        ("keras224", ON_TF, "tf2.10"),
        ("tf215", ON_TF, "tf2.15"),
        ("tf215", ON_TF.replace("lr", "decay"), "tf2.10"),
    ],
)
def test_a_saved_file_tells_the_era(chosen, tmp_path, folder, script, era):
    create(tmp_path, {".gitignore": "*.h5", "models/pointer.h5": "version 1"})
    shutil.copy(min((FIXTURES / folder).glob("*.h5")), tmp_path / "models/m.h5")
    assert chosen({}, script).era.name == era


def test_the_attribute_files_of_macos_are_skipped(tmp_path):
    create(tmp_path, {"._train.py": b"\0\5\26\7", "__MACOSX/a.py": b"\0", "train.py": ""})
    assert [outcome.path.name for outcome in rewrite_in_place(tmp_path)] == ["train.py"]


@pytest.mark.parametrize(
    ("files", "line", "spelling"),
    [
        ({}, "optcompat.enable('masks', era='keras2.1.2')", "keras2.1.2"),
        ({"requirements.txt": "keras==2.1.2"}, "optcompat.install('tf2.4')", "tf2.4"),
        ({"requirements.txt": "keras==2.4.3\ntensorflow==2.3.0"}, "", "tf2.3"),
        ({"requirements.txt": "keras==2.4.3"}, "", "tf2.4"),
    ],
)
def test_a_single_release_is_followed(chosen, files, line, spelling):
    assert chosen(files, f"import optcompat\n{line}\n{ON_KERAS}").era.spelling == spelling
