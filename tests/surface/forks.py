"""A fresh process for each command, forked from one that has already imported TensorFlow."""

import gc
import json
import multiprocessing
import os
import runpy
import signal
import sys
import traceback
import warnings
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from tests.surface.record import plain

ROOT = Path(__file__).resolve().parents[2]
TIME_LIMIT = 300
IMPORTED_ONCE = [
    "tensorflow.keras",
    "optmigrate._cli",
    "optmigrate._codemod.engine",
    "optmigrate._run.environment",
    __name__,
]


@dataclass(frozen=True)
class Outcome:
    status: int
    output: str
    result: dict | None  # What the script left in `result`.


def optmigrate(folder, *arguments):
    """`optmigrate ARGUMENTS` in that folder."""
    return _in_a_fork(folder, _command, arguments)


def python(folder, script):
    """`python SCRIPT` in that folder."""
    return _in_a_fork(folder, _script, (script,))


class Prepared:
    """A process that has called `prepare(*arguments)` once. Each script gets a fork of it."""

    def __init__(self, prepare, *arguments):
        self._pipe, other_end = multiprocessing.Pipe()
        self._process = _start(_serve, other_end, self._pipe, prepare, arguments)
        other_end.close()

    def python(self, folder, script):
        """`python SCRIPT` in that folder. If `prepare` failed, this raises, and is no outcome."""
        self._pipe.send((folder, _script, (script,)))
        return _outcome(folder, self._pipe.recv())

    def close(self):
        self._process.kill()
        self._process.join()
        self._pipe.close()


def _serve(pipe, other_end, prepare, arguments):
    other_end.close()  # So that `recv` fails, and ends this process, if the tests are killed.
    prepare(*arguments)
    gc.freeze()
    while True:
        job = pipe.recv()
        with warnings.catch_warnings(action="ignore"):
            child = os.fork()
        if not child:
            signal.alarm(TIME_LIMIT)
            _child(*job)
        pipe.send(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def _command(*arguments):
    from optmigrate._cli import main

    sys.argv = ["optmigrate", *arguments]
    main()
    return vars(sys.modules["__main__"])


def _script(script):
    sys.argv = [script]
    sys.path.insert(0, os.getcwd())
    return runpy.run_path(script, run_name="__main__")


def _processes():
    """TensorFlow's threads do not survive a fork, so only a process without them can be copied."""
    eager = sys.modules.get("tensorflow.python.eager.context")
    if eager and not getattr(eager.context_safe(), "_initialized", False):
        return multiprocessing.get_context("fork")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(IMPORTED_ONCE)
    return context


def _start(function, *arguments):
    process = _processes().Process(target=function, args=arguments)
    # The server of Python 3.11 imports from its own path, not from this process's.
    path = mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path))
    with path, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*fork")  # About threads that the child does not need.
        process.start()
    return process


def _in_a_fork(folder, function, arguments):
    process = _start(_child, folder, function, arguments)
    process.join(TIME_LIMIT)
    process.kill()
    process.join()
    return _outcome(folder, process.exitcode)


def _outcome(folder, status):
    result = folder.with_suffix(".result")
    left = json.loads(result.read_text()) if result.exists() else None
    return Outcome(status, folder.with_suffix(".log").read_text(), left)


def _child(folder, function, arguments):
    output, result = folder.with_suffix(".log"), folder.with_suffix(".result")
    result.unlink(missing_ok=True)
    os.chdir(folder)
    os.environ["FIXTURES"] = str(ROOT / "fixtures")
    with output.open("w", buffering=1) as file, warnings.catch_warnings():
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
        sys.stdout = sys.stderr = file
        warnings.resetwarnings()
        warnings.showwarning = lambda message, kind, *_: print(f"{kind.__name__}: {message}")
        try:
            names = function(*arguments)
            result.write_text(json.dumps(plain(names["result"])))
            status = 0
        except SystemExit as end:
            status = end.code if isinstance(end.code, int) else int(end.code is not None)
        except BaseException:
            traceback.print_exc()
            status = 1
    os._exit(status)
