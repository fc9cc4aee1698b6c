"""Only the intended bytes change, and a file is replaced whole or not at all."""

import errno
import os
import signal
import subprocess
import sys

import pytest

from optmigrate._codemod import engine
from optmigrate._codemod.source import writing
from optmigrate._errors import DestinationError
from optmigrate._project.settings import Settings
from tests.migrate.codemod.rewriting import code, create

OLD = "import keras\nopt = keras.optimizers.Nadam(lr=0.1)\n"
NEW = "import optcompat\nopt = optcompat.Nadam(learning_rate=0.1)\n"
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes, links and signals")

FORMS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "mixed line ends": lambda text: f"a = 1\r\n{text}b = 2\r\n".encode(),
    "no last line end": lambda text: text.rstrip().encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "latin-1": lambda text: f"# coding: latin-1\n# é\n{text}".encode("latin-1"),
    "GBK": lambda text: f"#!/bin/python\n# -*- coding: gbk -*-\n# 学习\n{text}".encode("gbk"),
    "line separators in a string": lambda text: f"a = '\u2028\x0c\x85'\n{text}".encode(),
    "space before a colon": lambda text: f"{text}try: pass\nexcept E : pass\n".encode(),
    "form feed": lambda text: f"\x0cx = 1\n{text}\x0c\ny = 2\n".encode(),
    "lone backslash": lambda text: f"{text}x = \\\n\\\n1\n".encode(),
    "tabs": lambda text: f"if 1:\n{text}".replace("\n", "\n\t").encode(),
    "invalid escape": lambda text: f"{text}x = '\\d'\n".encode(),
    "nested lists": lambda text: f"{text}x = {'[' * 150}{']' * 150}\n".encode(),
    "chained calls": lambda text: f"{text}x = a{'.f()' * 200}\n".encode(),
    "elifs": lambda text: (f"{text}if a: pass\n" + "elif a: pass\n" * 400).encode(),
    "long sum as the rate": lambda text: text.replace("0.1", "0.1" + " + a" * 500).encode(),
}


@pytest.mark.filterwarnings("ignore:invalid escape")
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_only_the_intended_bytes_change(rewrite, project, form):
    rewrite(form(OLD))
    assert (project / "train.py").read_bytes() == form(NEW)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (OLD.encode() + b'print "x"\n', "not valid Python 3"),
        (OLD.encode() + b"# \xe9\n", "encoding"),
        (b"# coding: klingon\n" + OLD.encode(), "encoding"),
        (OLD.encode("utf-16"), "UTF-16"),
        (OLD.encode() + b"\0", "null bytes"),
    ],
)
def test_an_unreadable_file_is_left_and_named_and_the_rest_go_on(rewrite, project, content, cause):
    result = rewrite({"bad.py": content, "empty.py": "", "train.py": OLD})
    assert (project / "bad.py").read_bytes() == content and result.text == NEW
    assert [rule for rule, _ in result.manual] == ["OM900"] and cause in result.said


def test_an_unreadable_file_is_named_if_the_file_to_rewrite_imports_it(project):
    old = 'print "python 2"\n'
    create(project, {"train.py": "import keras, nets\n", "nets.py": old, "other.py": old})
    outcomes = engine.rewrite([project / "train.py"], Settings())
    named = [(o.path.name, f.code, f.action) for o in outcomes for f in o.findings]
    assert named == [("nets.py", "OM900", "manual")]


def test_folders_respect_gitignore_and_skip_environments(rewrite):
    skipped = ["build/a.py", "src/x_gen.py", "src/local.py", "env/bin/a.py", "conda/a.py"]
    skipped += [".ipynb_checkpoints/a.py", "lib/site-packages/a.py", "notes.txt"]
    taken = ["LOUD.PY", "local.py", "src/a.py", "src/keep_gen.py"]
    marks = {"env/pyvenv.cfg": "", "conda/conda-meta/history": ""}
    ignores = {
        ".gitignore": "build/\n*_gen.py\n",
        "src/.gitignore": "!keep_gen.py\r\n/local.py\r\n",
    }
    assert rewrite({**dict.fromkeys(skipped + taken, OLD), **marks, **ignores}).changed == taken


def changes(project, names=("a.py", "b.py")):
    create(project, dict.fromkeys(names, OLD))
    return [writing.Change(project / name, OLD.encode(), NEW.encode()) for name in names]


def contents(project):
    return {path.name: path.read_text() for path in project.iterdir() if path.name != ".git"}


@posix
def test_modes_stay(project):
    planned = changes(project)
    (project / "a.py").chmod(0o755)
    (project / "b.py").chmod(0o440)
    writing.write(planned)
    assert contents(project) == {"a.py": NEW, "b.py": NEW}
    assert [change.path.stat().st_mode & 0o777 for change in planned] == [0o755, 0o440]


@posix
def test_a_link_stays_a_link_and_one_that_leaves_the_folder_is_not_followed(
    rewrite, project, tmp_path_factory
):
    outside = tmp_path_factory.mktemp("outside") / "other.py"
    outside.write_text(OLD)
    (project / "inner.py").symlink_to("train.py")
    (project / "outer.py").symlink_to(outside)
    assert rewrite(OLD).changed == ["train.py"]
    assert (project / "inner.py").is_symlink() and outside.read_text() == OLD


def test_a_file_that_was_edited_meanwhile_is_not_overwritten(project):
    planned = changes(project)
    (project / "b.py").write_text("newer")
    with pytest.raises(DestinationError, match="changed while"):
        writing.write(planned)
    assert contents(project) == {"a.py": OLD, "b.py": "newer"}


def test_a_disk_that_fills_up_at_the_second_file_changes_none(project, monkeypatch):
    planned, synced = changes(project), []

    def fsync(descriptor):
        synced.append(descriptor)
        if len(synced) > 1:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(DestinationError, match=r"b\.py.*No space left"):
        writing.write(planned)
    assert contents(project) == {"a.py": OLD, "b.py": OLD}


def write_under_a_size_limit(project, on_overflow):
    """The kernel stops the write of the long file part of the way through."""
    program = code(f"""
        import resource, signal
        from optmigrate._cli import main
        signal.signal(signal.SIGXFSZ, signal.{on_overflow})
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        main()
    """)
    command = [sys.executable, "-B", "-c", program, "rewrite", "--write", "."]
    return subprocess.run(command, cwd=project, capture_output=True, text=True)


LONG = {"a.py": OLD, "b.py": OLD + "# padding\n" * 1000}


@posix
def test_a_write_that_runs_out_of_room_ends_in_one_message_and_changes_nothing(project):
    create(project, LONG)
    done = write_under_a_size_limit(project, "SIG_IGN")
    assert done.returncode == 2 and "b.py could not be written" in done.stderr
    assert "Traceback" not in done.stderr and contents(project) == LONG


@posix
def test_a_kill_in_mid_write_leaves_every_file_whole_and_a_new_run_finishes(rewrite, project):
    create(project, LONG)
    assert write_under_a_size_limit(project, "SIG_DFL").returncode == -signal.SIGXFSZ
    assert [path.stat().st_size for path in project.glob(".optmigrate-*/b.py")] == [4096]
    assert {name: (project / name).read_text() for name in LONG} == LONG
    assert rewrite({}).changed == ["a.py", "b.py"]
