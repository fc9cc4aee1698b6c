"""`optmigrate rewrite` and `optmigrate explain` as commands."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from optmigrate._cli import build_app
from optmigrate._errors import UsageError
from tests.migrate.codemod.rewriting import create

OLD = "import keras\nopt = keras.optimizers.Nadam(lr=0.1)\nopt.lr = 0.2\n"
NEW = "import optcompat\nopt = optcompat.Nadam(learning_rate=0.1)\nopt.learning_rate = 0.2\n"


@pytest.fixture
def command(project, monkeypatch):
    create(project, {"train.py": OLD})
    monkeypatch.chdir(project)
    app = build_app()
    return lambda line, **kw: CliRunner().invoke(app, line, catch_exceptions=False, **kw)


def train():
    return Path("train.py").read_text()


def test_it_reports_the_reason_the_era_and_the_dependency(command):
    done = command("rewrite -v .")
    assert done.exit_code == 1 and train() == OLD
    for part in ("train.py:2:7: OM201", "schedule_decay", "tf2.10", "assumed", "add `optmigrate`"):
        assert part in done.stdout


def test_write_exits_0_and_then_nothing_is_left(command):
    assert command("rewrite --write .").exit_code == 0 and train() == NEW
    done = command("rewrite .")
    assert done.exit_code == 0 and "Nothing to rewrite" in done.stdout


def test_write_exits_1_if_something_needs_a_person(command):
    Path("old.py").write_text('print "x"\n')
    done = command("rewrite --write .")
    assert done.exit_code == 1 and "old.py:1:1: OM900" in done.stdout and train() == NEW


def test_the_diff_is_alone_on_standard_output(command):
    done = command("rewrite --diff train.py")
    assert done.exit_code == 1 and train() == OLD and "OM201" in done.stderr
    lines = done.stdout.splitlines(keepends=True)
    assert lines[:3] == ["--- a/train.py\n", "+++ b/train.py\n", "@@ -1,3 +1,3 @@\n"]
    assert "".join(line[1:] for line in lines[3:] if line[0] != "-") == NEW


@pytest.mark.parametrize(
    ("text", "status", "written"), [(OLD, 0, NEW), ("x = 1", 0, "x = 1"), ("x = (", 1, "x = (")]
)
def test_standard_input_goes_to_standard_output(command, text, status, written):
    done = command("rewrite --write -", input=text)
    assert (done.exit_code, done.stdout) == (status, written) and train() == OLD


def test_one_file_gets_the_edits_that_it_gets_among_all(command, project):
    script = 'import keras\nfrom nets import build\nbuild().compile("adam", "mse")\n'
    create(project, {"a.py": script, "nets.py": "def build(): return Embedding()\n"})
    assert "optcompat.Adam" in command("rewrite --diff a.py").stdout
    assert (
        "optcompat.Adam" in command("rewrite --write --stdin-filename a.py -", input=script).stdout
    )


def test_a_name_that_the_output_cannot_encode_is_spelled_out(command):
    Path("train.py").rename("学习.py")
    done = CliRunner(charset="cp1252").invoke(build_app(), "rewrite -v .", catch_exceptions=False)
    assert done.stdout.startswith("\\u5b66\\u4e60.py:2:7: OM201")


def test_json_holds_the_findings_and_the_assumptions(command):
    report = json.loads(command("rewrite --json .").stdout)
    places = [(f["path"], f["line"], f["column"], f["code"]) for f in report["findings"]]
    assert places == [("train.py", 2, 7, "OM201"), ("train.py", 3, 1, "OM301")]
    assert report["eras"][0]["era"] == "tf2.10" and report["dependencies"] == ["optmigrate"]
    assert report["changed"] == ["train.py"] and report["written"] is False


def test_github_output_is_one_annotation_for_each_finding(command):
    Path("train.py").rename("a,b.py")
    lines = command("rewrite --format github .").stdout.splitlines()
    assert lines[0].startswith("::warning file=a%2Cb.py,line=2,col=7,title=OM201::")
    assert "%0A" in lines[0] and lines[1].startswith("::warning file=a%2Cb.py,line=3,")


def codes(done):
    return [finding["code"] for finding in json.loads(done.stdout)["findings"]]


@pytest.mark.parametrize(
    ("options", "table", "expected"),
    [
        ("--select OM3", "", ["OM301"]),
        ("--ignore om301,OM1", "", ["OM201"]),
        ("", 'select = ["OM201"]', ["OM201"]),
        ("", 'ignore = ["OM2"]', ["OM301"]),
        ("--select OM2", 'ignore = ["OM2"]', ["OM201"]),
        ("", 'exclude = ["tr*.py"]', []),
    ],
)
def test_rules_and_files_can_be_chosen(command, options, table, expected):
    Path("pyproject.toml").write_text(f"[tool.optmigrate]\n{table}\n")
    assert codes(command(f"rewrite --json {options} train.py")) == expected


def test_options_override_the_table(command):
    Path("pyproject.toml").write_text('[tool.optmigrate]\nfrom = "keras2.2"\ntarget = "keras"\n')
    Path("train.py").write_text("import keras\nkeras.optimizers.Adamax()\n")
    assert "+keras.optimizers.Adamax(learning_rate=0.002)" in command("rewrite --diff .").stdout
    assert "+optcompat.Adamax()" in command("rewrite --diff --from tf2.10 --target compat .").stdout


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (OLD.replace("0.1)", "0.1)  # optmigrate: ignore"), ["OM301"]),
        (OLD.replace("0.1)", "0.1,  # optmigrate: ignore[OM201]\n)"), ["OM301"]),
        (OLD.replace("0.1)", "0.1)  # optmigrate: ignore[OM301]"), ["OM201", "OM301"]),
        (OLD.replace("0.1)", '0.1, name="# optmigrate: ignore")'), ["OM201", "OM301"]),
        ("# optmigrate: ignore-file[OM3]\n" + OLD, ["OM201"]),
        ("# optmigrate: ignore-file\n" + OLD, []),
    ],
)
def test_a_comment_suppresses_a_statement_or_a_file(command, text, expected):
    assert codes(command("rewrite --json -", input=text)) == expected


@pytest.mark.parametrize("option", ["--ignore OM201", "--select OM101"])
def test_an_import_does_not_move_under_a_call_that_is_left(command, option):
    text = "from keras.optimizers.legacy import Nadam\nNadam(lr=0.1)\n"
    done = command(f"rewrite --write {option} -", input=text)
    assert done.stdout == "from optcompat import Nadam\nNadam(lr=0.1)\n"


@pytest.mark.parametrize(
    ("line", "table", "cause"),
    [
        ("rewrite missing.py", "", "missing.py is not a file"),
        ("rewrite --diff --write .", "", "--diff"),
        ("rewrite - .", "", "Standard input"),
        ("rewrite --from tf9 .", "", "`tf9` is not an era"),
        ("rewrite --target tf-keras .", "", "not a target"),
        ("rewrite --select XY1 .", "", "XY1"),
        ("rewrite .", "era = 1", "`era`"),
        ("rewrite .", 'select = "OM2"', "a list of strings"),
        ("rewrite .", "= broken", "cannot be read"),
        ("explain OM000", "", "OM000"),
    ],
)
def test_bad_usage_names_its_cause(command, line, table, cause):
    Path("pyproject.toml").write_text(f"[tool.optmigrate]\n{table}\n")
    with pytest.raises(UsageError, match=cause):
        command(line)
    assert train() == OLD


def test_explain_lists_the_rules_and_shows_one(command):
    assert "OM301  The `.lr` attribute" in command("explain").stdout
    assert "model.optimizer.learning_rate = args.lr" in command("explain om301").stdout


def test_the_pre_commit_hook_rewrites_the_files_that_it_is_given(command):
    hooks = Path(__file__).parents[3] / ".pre-commit-hooks.yaml"
    [entry] = [x for x in hooks.read_text().splitlines() if x.strip().startswith("entry:")]
    _, program, *arguments = shlex.split(entry)
    assert program == "optmigrate" and command([*arguments, "train.py"]).exit_code == 0
    assert train() == NEW


@pytest.mark.parametrize(
    ("arguments", "unwanted"), [("rewrite --write .", ()), ("rewrite --help", ("libcst",))]
)
def test_it_imports_no_framework_and_none_of_the_users_code(project, arguments, unwanted):
    create(project, {"train.py": f"import helper\n{OLD}", "helper.py": "raise SystemExit(9)\n"})
    line = [sys.executable, "-X", "importtime", "-m", "optmigrate", *arguments.split()]
    done = subprocess.run(line, cwd=project, capture_output=True, text=True, check=True)
    imported = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint({"tensorflow", "keras", "optcompat", "numpy", "helper", *unwanted})


def test_json_names_the_era_and_the_pinned_release(command):
    Path("requirements.txt").write_text("tensorflow==2.13.0\n")
    (found,) = json.loads(command("rewrite --json .").stdout)["eras"]
    assert (found["era"], found["release"]) == ("tf2.15", "tf2.13")
