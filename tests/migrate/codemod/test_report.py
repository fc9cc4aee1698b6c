"""The report is short, hides nothing that bears on the results, and ends with what to do."""

import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

from optmigrate._cli import build_app
from tests.migrate.codemod.rewriting import TF, create

ROUTINE = TF + "m.compile(tf.keras.optimizers.SGD(lr=0.1, decay=0.1))\n" * 40


@pytest.fixture
def report(project, monkeypatch):
    monkeypatch.chdir(project)

    def lines(files, *options):
        create(Path(), files)
        command = ["rewrite", *options, "."]
        return CliRunner().invoke(build_app(), command, catch_exceptions=False).stdout.splitlines()

    return lines


def test_routine_edits_are_counted_and_a_person_s_items_come_last(report):
    lines = report({"a.py": 'print "old"', "train.py": ROUTINE}, "--from", "tf2.10")
    assert len(lines) < 17 and any(line.split()[:2] == ["40", "OM201"] for line in lines)
    assert lines[-4].startswith("a.py:1:1: OM900 needs a person")
    assert lines[-1] == "Next: optmigrate rewrite --write --from tf2.10 ."
    assert sum(": OM201 " in line for line in report({}, "--verbose")) == 40


def test_after_writing_it_gives_the_command_that_compares(report):
    lines = report({".git/HEAD": "", "train.py": ROUTINE}, "--write")
    assert lines[-1].endswith("optmigrate compare --from tf2.10 --rev HEAD train.py")


def test_the_script_to_compare_may_leave_keras_to_a_module(report):
    library = "import keras\ndef train(m, x):\n    m.compile('sgd', 'mse')\n    m.fit_generator(x)"
    files = {".git/HEAD": "", "net.py": library, "main.py": "import net\nnet.train(m, x)"}
    lines = report(files, "--write", "--from", "keras2.2")
    assert lines[-1].startswith("Next, to check it: optmigrate compare --from keras2.2")
    assert lines[-1].endswith("--rev HEAD main.py")


def test_a_script_that_fits_only_a_scaler_is_not_the_one_to_compare(report):
    predicts = (
        "from keras.models import load_model\nfrom sklearn.preprocessing import MinMaxScaler\n"
        "load_model('m.h5').predict(MinMaxScaler().fit(x).transform(x))"
    )
    lines = report({".git/HEAD": "", "main.py": predicts, "train.py": ROUTINE}, "--write")
    assert lines[-1].endswith("--rev HEAD train.py")


def test_what_will_differ_is_in_the_short_report(report):
    lines = report({"train.py": TF + "tf.keras.optimizers.Nadam()"}, "--target", "keras")
    assert any("will differ" in line for line in lines)


def test_an_assumed_era_that_changes_the_rate_is_said(report):
    script = 'import keras\nkeras.Sequential().compile("adadelta")'
    said = "    with --from keras2.2, Adadelta's `learning_rate` is 1.0, not 0.001"
    assert said in report({"train.py": script})
    assert said not in report({"requirements.txt": "keras==2.10.0"})


def test_pins_that_conflict_are_in_the_report(report):
    files = {"requirements.txt": "tensorflow==2.10.1\nkeras==2.15.0", "train.py": ROUTINE}
    assert any(line.startswith("The pins conflict") for line in report(files))


@pytest.mark.parametrize("options", [(), ("--verbose",), ("--format", "github")])
@pytest.mark.parametrize("control", ["\n", "\r", "\x1b", "\x85", "\u2028"])
def test_a_control_character_in_a_name_starts_no_line(report, control, options):
    script = "import keras\nkeras.optimizers.AdamW(lr=0.1)\nkeras.backend.gone()\n"
    lines = report({f"a{control}::error::b.py": script}, *options)
    assert any("read as tf2.15" in line and "::error::b.py:2)" in line for line in lines)
    assert all(line.isprintable() and not line.startswith("::error::") for line in lines)


def test_the_diff_of_a_file_with_a_newline_in_its_name_applies(project, monkeypatch):
    monkeypatch.chdir(project)
    name = 'a\n+++ "\u00e9.py'
    create(project, {name: TF + "tf.keras.optimizers.SGD(lr=0.1)\n"})
    diff = CliRunner().invoke(build_app(), ["rewrite", "--diff", "."]).stdout_bytes
    subprocess.run(["git", "apply"], input=diff, check=True)
    assert Path(name).read_text() == TF + "tf.keras.optimizers.SGD(learning_rate=0.1)\n"


def test_the_command_that_compares_names_the_pinned_release(report):
    files = {".git/HEAD": "", "requirements.txt": "tensorflow==2.3.1", "train.py": ROUTINE}
    lines = report(files, "--write")
    assert "read as tf2.3 (" in lines[0] and "compare --from tf2.3 " in lines[-1]
