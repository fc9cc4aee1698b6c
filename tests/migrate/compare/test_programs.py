"""What can be compared, and what a trial run leaves behind."""

import ast
import json
import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from optmigrate._trial import side
from optmigrate._trial.isolation import choosing
from optmigrate._trial.isolation.plan import Method, Plan

pytestmark = pytest.mark.slow


def git(*arguments):
    identity = ("-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false")
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


def files(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(params=[Method.OVERLAY, Method.LANDLOCK])
def method(request, monkeypatch, tmp_path):
    if refusal := choosing._refusal(Plan(request.param, str(tmp_path / "probe"), [])):
        pytest.skip(f"this machine refuses it: {refusal}")
    monkeypatch.setattr(choosing, "_METHODS", {"linux": (request.param,)})
    return request.param


def test_saves_are_read_back_and_the_user_s_files_stay(compare, project, method):
    for name in ("best.h5", "epoch01.h5", "logs/history.csv", "run/ckpt-7.index", "old/a/b"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("the user's")
    paths = ("model_checkpoint_path", "all_model_checkpoint_paths")
    Path("run/checkpoint").write_text("".join(f'{key}: "ckpt-7"\n' for key in paths))
    for name in ("new.h5", "large.log"):
        Path(name).write_bytes(b"x" * 2**21)
    before = files(project)
    with open("data.bin", "wb") as data:
        data.truncate(100 * 2**30)
    done = compare("saves.py")
    assert done.status == 0, done.output
    with open("data.bin", "rb") as data:
        assert data.read(1) == b"\0"
    os.remove("data.bin")
    assert files(project) == before


def test_a_write_outside_the_project_is_named(compare, tmp_path, method):
    outside = tmp_path / "scores.txt"
    outside.write_text("the user's")
    program = Path("descent.py").read_text() + f"open({str(outside)!r}, 'w').close()"
    Path("writes.py").write_text(program)
    done = compare("--new", "writes.py", "writes.py")
    assert outside.read_text() == "the user's"
    assert done.status == (0 if method is Method.OVERLAY else 1)
    words = "discarded" if method is Method.OVERLAY else "after a write was stopped"
    assert f"{words}: {outside}" in done.output


def test_nothing_is_saved_to_a_bucket(compare):
    saves = (
        "model.save('bucket://b/model')",
        "model.save_weights('bucket://b/weights')",
        "tf.summary.create_file_writer('bucket://b/logs')",
        "tf.io.gfile.GFile('bucket://b/scores?token', 'w').write('1')",
        "tf.io.gfile.rmtree('bucket://b/old')",
        "tf.io.TFRecordWriter('bucket://b/records')",
    )
    lines = [
        "import pytest",
        "model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])",
    ]
    lines += [f"with pytest.raises(Exception, match='may not write'): {save}" for save in saves]
    Path("saves.py").write_text(Path("descent.py").read_text() + "\n".join(lines))
    done = compare("--new", "descent.py", "saves.py")
    assert done.status == 0, done.output
    assert "These writes were stopped: bucket://b/" in done.output


def test_a_revision_s_code_runs_beside_the_working_tree_s_data(compare, method):
    package = Path("my project", "training")
    package.mkdir(parents=True)
    os.chdir(package.parent)
    main = Path("../descent.py").read_text().replace("RATE = 0.1", "from .old import RATE")
    main = main.replace("3.0", "float(open(__file__ + '.data').read())")
    Path("training/main.py").write_text(main)
    Path("training/old.py").write_text("RATE = 0.1")
    git("init")
    git("add", ".")
    git("commit", "-m", "Keras 2")
    Path("training/main.py.data").write_text("3")
    Path("training/old.py").unlink()
    Path("training/new.py").write_text("RATE = 0.25")
    Path("training/main.py").write_text(main.replace(".old", ".new"))
    done = compare("--rev", "HEAD", "-m", "training.main")
    assert "The learning rate of SGD is 0.1 in Keras 2 and 0.25 in Keras 3." in done.output


def test_a_revision_has_its_own_settings_and_submodules(compare, project):
    Path("shared").mkdir()
    Path("shared/factor.py").write_text("FACTOR = 1")
    git("-C", "shared", "init")
    git("-C", "shared", "add", ".")
    git("-C", "shared", "commit", "-m", "Keras 2")
    Path("rate.json").write_text("0.1")
    rate = "from shared.factor import FACTOR\nRATE = FACTOR * float(open('rate.json').read())"
    Path("train.py").write_text(Path("descent.py").read_text().replace("RATE = 0.1", rate))
    git("init")
    git("add", ".")
    git("commit", "-m", "Keras 2")
    Path("rate.json").write_text("0.2")
    Path("shared/factor.py").write_text("FACTOR = 2")
    os.utime("fit.py", (0, 0))  # `git diff` would now write to the index.
    before = files(project)
    done = compare("--rev", "HEAD", "train.py")
    assert "is 0.1 in Keras 2 and 0.4 in Keras 3." in done.output
    assert files(project) == before


def test_a_notebook_runs_without_its_magics_and_gets_its_arguments(compare):
    Path("helper.py").write_text("import sys; STEPS = int(sys.argv[2])")
    cells = [
        "%matplotlib inline\n!touch shell\nfrom helper import STEPS\ndisplay(STEPS)",
        "%%bash\ntouch shell",
        "%%time\n" + Path("descent.py").read_text().replace("range(4)", "range(STEPS)"),
    ]
    notebook = {"cells": [{"cell_type": "code", "source": cell} for cell in cells]}
    Path("train.ipynb").write_text(json.dumps(notebook))
    done = compare("train.ipynb", "--steps", "3")
    assert "The same. Compared 3 updates" in done.output, done.output
    assert not Path("shell").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.py"], "missing.py does not exist"),
        (["--new", "missing.py", "fit.py"], "missing.py does not exist"),
        (["-m", "missing"], "No module named missing"),
        (["--steps", "0", "fit.py"], "--steps"),
        (["--from", "tf9", "fit.py"], "tf9"),
        (["--old-python", "no/python", "fit.py"], "no/python is no Python"),
        (["--rev", "no-such-revision", "fit.py"], "git says"),
        (["--plot", "drift.txt", "fit.py"], "no name for a picture"),
        (["cut.ipynb"], "cannot be read as a notebook"),
    ],
)
def test_bad_usage(command, arguments, cause):
    Path("cut.ipynb").write_text('{"cells": [')
    done = command(*arguments)
    assert (done.status, done.output) == (2, "")
    assert cause in done.messages


def old_python(text):
    Path("python").write_text(f"#!/bin/sh\n{text}\n")
    Path("python").chmod(0o755)
    return "./python"


def test_an_environment_that_cannot_start_is_shown(command):
    python = old_python("echo \"No module named 'tensorflow'\" >&2; exit 1")
    done = command("--old-python", python, "fit.py")
    assert done.status == 1
    assert "No module named 'tensorflow'" in done.output


def test_ctrl_c_ends_the_sides_and_what_they_started(project, tmp_path):
    # Only a side's own folder, which holds its TMPDIR, is shared with the world outside.
    wait = '(echo up; exec sleep 600) > "$TMPDIR/alive" & wait'
    python = old_python(f'echo new > fit.py; mkfifo "$TMPDIR/alive"; {wait}')
    before = files(project)
    (tmp_path / "scratch").mkdir()
    process = subprocess.Popen(
        [sys.executable, "-m", "optmigrate", "compare", "--old-python", python, "fit.py"],
        env={**os.environ, "TMPDIR": str(tmp_path / "scratch")},
        stderr=subprocess.DEVNULL,
        # A shell's background job starts with this signal ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not (pipes := list(tmp_path.glob("scratch/*/2/tmp/alive"))):
        assert process.poll() is None
        time.sleep(0.05)
    with open(os.open(pipes[0], os.O_RDONLY | os.O_NONBLOCK)) as alive:
        assert select.select([alive], [], [], 60)[0]
        assert alive.readline() == "up\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert select.select([alive], [], [], 60)[0]
        assert alive.read() == ""  # The last process that held the pipe has ended.
    assert not list((tmp_path / "scratch").iterdir())
    assert files(project) == before


@pytest.mark.parametrize(
    "file", sorted(Path(side.__file__).parent.glob("*.py")), ids=lambda f: f.name
)
def test_a_side_needs_only_python_3_7_and_tensorflow(file):
    allowed = {*sys.stdlib_module_names, "numpy", "tensorflow", "tf_keras"}
    for node in ast.walk(ast.parse(file.read_text(), feature_version=(3, 7))):
        if isinstance(node, ast.Import):
            assert {alias.name.partition(".")[0] for alias in node.names} <= allowed
        elif isinstance(node, ast.ImportFrom) and not node.level:
            assert node.module.partition(".")[0] in allowed
