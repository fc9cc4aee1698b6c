"""A shell does the damage here, so that nothing in Python can be what protects the files."""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from optmigrate._errors import UsageError
from optmigrate._trial.isolation import choosing, scratch, writes
from optmigrate._trial.isolation.plan import Method, Plan

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="overlays and Landlock are Linux's")

SOMEBODY = 54321
# Imports come first: another user may be unable to read this Python.
LAUNCH = """
import ctypes, os, sys
from optmigrate._trial.isolation import launcher, plan
user = int(sys.argv[1])
if user != os.geteuid():
    os.setgroups([]), os.setgid(user), os.setuid(user)
    ctypes.CDLL(None).prctl(4, 1)  # As after a login, /proc/self belongs to the user.
launcher.isolate(plan.Plan.read(sys.argv[2]))
os.execv("/bin/sh", ["sh", "-ec", sys.argv[3]])
"""
DAMAGE = """
echo new > scores.json; echo more >> logs/train.log; truncate -s 0 hard; echo new > soft
mv model.h5 model.bak; rm -r samples; mkdir samples; echo new > samples/last.png; mv logs old
sh -c 'echo child > made.txt'; chmod 0 samples
cat scores.json old/train.log kept model.bak made.txt ../outside/table.csv
"""


def contents(folder):
    def content(path):
        if path.is_symlink():
            return os.readlink(path)
        status = path.stat()
        is_small = path.is_file() and status.st_size < 2**20
        return status.st_mode, status.st_mtime_ns, is_small and path.read_bytes()

    return {path: content(path) for path in folder.rglob("*")}


@dataclass
class Machine:
    home: Path
    plan: Plan
    user: int

    def run(self, script):
        os.mkdir(self.plan.folder)
        if self.user != os.geteuid():
            owner = f"{self.user}:{self.user}"
            subprocess.run(["chown", "-hR", owner, self.home.parent], check=True)
        before = contents(self.home)
        done = subprocess.run(
            [sys.executable, "-c", LAUNCH, str(self.user), self.plan.write(), script],
            cwd=self.home / "my, project:1",
            env={**os.environ, "HOME": str(self.home)},
            capture_output=True,
            text=True,
        )
        assert contents(self.home) == before
        return done


@pytest.fixture(params=[Method.OVERLAY, Method.LANDLOCK])
def method(request, tmp_path):
    plan = Plan(request.param, str(tmp_path / "probe"), [])
    if refusal := choosing._refusal(plan):
        assert refusal != "a write got through"
        pytest.skip(f"this machine refuses it: {refusal}")
    return request.param


@pytest.fixture(params=["as it is", "not root"])
def machine(request, method):
    if request.param == "not root" and os.geteuid():
        pytest.skip("the other case is not root either")
    top = Path(tempfile.mkdtemp()).resolve()  # Only its owner can enter pytest's folder.
    home, project = top / "home", top / "home" / "my, project:1"
    for name in ("scores.json", "logs/train.log", "model.h5", "samples/last.png", "kept"):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(f"{name}\n")
    (home / "outside").mkdir()
    for name in ("table.csv", "linked"):
        (home / "outside" / name).write_text(f"{name}\n")
    (project / "hard").hardlink_to(home / "outside" / "linked")
    (project / "soft").symlink_to(project / "kept")
    (project / "away").symlink_to(home / "outside")
    (top / "scratch").mkdir()
    plan = Plan(method, str(top / "scratch" / "1"), [str(project)], [str(home)])
    yield Machine(home, plan, SOMEBODY if request.param == "not root" else os.geteuid())
    scratch.remove(str(top))


def test_the_program_sees_its_own_changes_and_the_files_stay(machine):
    done = machine.run(DAMAGE)
    seen = "new\nlogs/train.log\nmore\nnew\nmodel.h5\nchild\ntable.csv\n"
    assert (done.stdout, done.stderr) == (seen, "")


@pytest.mark.parametrize(
    ("command", "path"),
    [
        ("echo new > '{}'", "{home}/outside/table.csv"),
        ("rm '{}'", "away/table.csv"),
        ("truncate -s 0 '{}'", "../outside/table.csv"),
    ],
)
def test_a_write_outside_the_project_is_diverted_or_stopped_and_is_named(machine, command, path):
    done = machine.run(command.format(path.format(home=machine.home)))
    if machine.plan.method is Method.OVERLAY:
        assert writes.diverted(machine.plan) == [f"{machine.home}/outside/table.csv"]
    else:
        assert "table.csv" in writes.refusals_in(done.stderr, machine.plan)[0]


def test_an_absolute_path_into_the_project_does_not_reach_it(machine):
    path = f"{machine.plan.projects[0]}/scores.json"
    done = machine.run(f"echo new > '{path}'; cat scores.json")
    assert done.stdout == ("new\n" if machine.plan.method is Method.OVERLAY else "")


@pytest.mark.slow
def test_a_data_set_is_read_in_its_place(machine):
    project = Path(machine.plan.projects[0])
    with open(project / "data.bin", "wb") as data:
        data.seek(100 * 2**30)
        data.write(b"end")
    (project / "images").mkdir()
    (project / "images" / "0").write_text("0")
    for number in range(1, 10_001):
        os.link(project / "images" / "0", project / "images" / str(number))
    done = machine.run("tail -c 3 data.bin; ls images/ | wc -l")
    assert done.stdout == "end10001\n"
    in_scratch = Path(machine.plan.changes + str(project))
    copied = [os.path.join(top, name) for top, _, names in os.walk(in_scratch) for name in names]
    assert len(copied) < 20
    assert sum(os.lstat(path).st_size for path in copied) < 2**20


def test_a_revision_s_files_take_the_place_of_the_working_tree_s(machine):
    project, old = machine.plan.projects[0], str(machine.home / "outside" / "table.csv")
    replaced = {f"{project}/soft": old, f"{project}/gone/a.py": old, f"{project}/hard": None}
    machine.plan = replace(machine.plan, replaced=replaced)
    done = machine.run("cat soft gone/a.py kept; test ! -e hard")
    assert (done.returncode, done.stdout) == (0, "table.csv\ntable.csv\nkept\n")


def test_nothing_runs_where_no_guard_holds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(choosing, "_METHODS", {"linux": (Method.UNGUARDED, Method.SEATBELT)})
    with pytest.raises(UsageError, match=r"a write got through; seatbelt: .*--unguarded"):
        choosing.plan_for([], [], tempfile.mkdtemp(dir=tmp_path), unguarded=False)


def test_windows_is_refused(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(UsageError, match="WSL 2"):
        choosing.check_platform()


def test_the_scratch_folder_goes_after_kill_9(tmp_path):
    program = (
        "import os; from optmigrate._trial.isolation.scratch import scratch_folder\n"
        "with scratch_folder() as folder:\n"
        "    os.makedirs(folder + '/a/b'); os.chmod(folder + '/a', 0); os.kill(os.getpid(), 9)"
    )
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    # The process that removes it holds standard error open until it is done.
    done = subprocess.run([sys.executable, "-c", program], env=env, stderr=subprocess.PIPE)
    assert (done.returncode, list(tmp_path.iterdir())) == (-9, [])
