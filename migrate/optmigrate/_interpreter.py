"""Running a script of ours in another Python, such as the one of the user's old environment."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import optcompat_startup
from optmigrate._errors import UsageError

_IN_AN_ENVIRONMENT = ("bin/python", "Scripts/python.exe", "python.exe")


def find_python(given: str) -> str:
    """The interpreter that a file, an environment's folder or a name on the PATH stands for."""
    for candidate in (given, *(os.path.join(given, inside) for inside in _IN_AN_ENVIRONMENT)):
        if found := shutil.which(candidate):
            return os.path.abspath(found)  # Following a link would leave the environment.
    raise UsageError(
        f"{given} is no Python that can be started.",
        "Give --old-python the interpreter of the old environment, such as old-venv/bin/python.",
    )


@contextmanager
def started(
    python: str,
    script: Path,
    args: Sequence[str],
    *,
    log: Path,
    env: Mapping[str, str],
    through: Sequence[str] = (),
) -> Iterator["subprocess.Popen[bytes]"]:
    """Yield the process, whose input is a pipe. On leaving, end it and all that it has started."""
    environment = {**os.environ, optcompat_startup.VARIABLE: "", **env}
    if python != sys.executable:
        environment.pop("PYTHONHOME", None)
        # Importing our TensorFlow sets this, and it would make TensorFlow 1 run eagerly.
        environment.pop("TF2_BEHAVIOR", None)
    with ExitStack() as cleanup:
        with _interrupts_held(), log.open("wb") as output:
            try:
                process = subprocess.Popen(
                    [*through, python, str(script), *args],
                    stdin=subprocess.PIPE,
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    env=environment,
                    bufsize=0,
                    start_new_session=True,
                )
            except OSError as error:
                raise UsageError(
                    f"{python} could not be started: {error.strerror}.",
                    "Check that it is a Python interpreter, and that it runs by itself.",
                ) from error
            cleanup.callback(_end, process)
        yield process


def _end(process: "subprocess.Popen[bytes]") -> None:
    with process:
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Put off Ctrl-C until the block ends. Inside `Popen`, it would lose the new process."""
    arrived: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()  # No other is interrupted.
    with ExitStack() as restore:
        for number in signal.Signals if is_main else ():
            if signal.getsignal(number) is signal.default_int_handler:
                restore.callback(signal.signal, number, signal.default_int_handler)
                signal.signal(number, lambda number, _: arrived.append(number))
        yield
    if arrived:
        raise KeyboardInterrupt
