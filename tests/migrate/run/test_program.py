"""`run` starts a program as `python` does. The right answers come from `python` itself."""

import signal
import subprocess
import sys

import pytest

# The command itself, without the seconds that starting TensorFlow takes.
LAUNCHER = """
import sys, types
from optmigrate._cli import main, startup
startup.start_tensorflow = lambda **options: None
environment = sys.modules["optmigrate._run.environment"] = types.ModuleType("environment")
environment.Environment = lambda *args: types.SimpleNamespace(enter=lambda: None)
main()
"""
FACTS = """
import atexit, pickle, sys, neighbour
class Mine: pass
atexit.register(lambda: print(len(pickle.dumps(Mine()))))
print(sys.argv, __name__, sys.path[0], __file__, __package__, neighbour.VALUE, input())
"""


@pytest.fixture
def both(tmp_path):
    """Runs the same arguments under `python` and under `optmigrate run`."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/optmigrate").write_text(LAUNCHER)
    for folder in (tmp_path, tmp_path / "project"):
        folder.mkdir(exist_ok=True)
        (folder / "neighbour.py").write_text(f"VALUE = {folder.name!r}")

    def run(source, *arguments):
        for name in ("train.py", "__main__.py"):
            (tmp_path / "project" / name).write_text(source)
        outcomes = []
        for start in ([], ["bin/optmigrate", "run", "--from", "tf2.10"]):
            done = subprocess.run(
                [sys.executable, *start, *arguments],
                cwd=tmp_path,
                input="typed\n",
                capture_output=True,
                text=True,
            )
            outcomes.append((done.returncode, done.stdout, done.stderr))
        return outcomes

    return run


@pytest.mark.parametrize("target", [["project/train.py"], ["-m", "project.train"], ["project"]])
def test_the_program_sees_what_it_would_under_python(both, target):
    want, got = both(FACTS, *target, "--from", "x", "-m", "--help", "--", "a b")
    assert got == want
    assert want[0] == 0


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("import sys; sys.exit(7)", 7),
        ("raise SystemExit('goodbye')", 1),
        ("def fail():\n    return 1 / 0\nfail()", 1),
        ("print('unclosed'", 1),
        ("import signal\nsignal.raise_signal(signal.SIGINT)", -signal.SIGINT),
    ],
)
def test_it_ends_as_it_would_under_python(both, source, status):
    want, got = both(source, "project/train.py")
    assert got == want
    assert got[0] == status


@pytest.mark.parametrize("target", [["absent.py"], ["-m", "absent"]])
def test_a_missing_program_is_bad_usage(both, target):
    status, _, said = both("", *target)[1]
    assert status == 2
    assert said.startswith("error: ")
    assert "absent" in said
