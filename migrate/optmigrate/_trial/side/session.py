"""One side from start to end: import Keras, wait for its turn, watch, and run the program."""

from __future__ import annotations

import builtins
import importlib
import os
import runpy
import signal
import sys
import threading
import traceback
import types
from contextlib import suppress
from dataclasses import replace
from importlib.machinery import SourceFileLoader
from typing import Any, Callable

from ..._reference.portable import keras2
from ..._reference.portable.patching import find, is_library, wrap, wrap_subclasses
from . import outcomes
from .job import Job
from .record import Record

_TESTS_FAILED = 1
"""pytest's exit status. The failures are recorded one by one."""


def main(folder: str) -> None:
    _import_keras(Job.read(folder))
    _wait_for_turn()
    job = Job.read(folder)  # The parent may have changed it meanwhile.

    from .recorder import Recorder

    recorder = Recorder(job)
    _watch(job, recorder)
    runs_tests = job.is_module and job.target == "pytest"
    if runs_tests:
        outcomes.record = Record(job.folder)
        job = replace(job, args=[*outcomes.OPTIONS, *job.args])
    try:
        _run(job)
    except SystemExit as stop:
        if stop.code not in (None, 0) and not (runs_tests and stop.code == _TESTS_FAILED):
            recorder.end("crashed", f"SystemExit: {stop.code}")
    except BaseException as error:
        recorder.end("crashed", _traceback(error, job), _place_of(error))
    for thread in threading.enumerate():  # As Python does; one of them may be training.
        if not thread.daemon and thread is not threading.current_thread():
            thread.join()
    recorder.snapshot("end")
    recorder.end("finished")


def _import_keras(job: Job) -> None:
    importlib.import_module("tensorflow")
    if job.old_release:
        keras2.make_importable(job.old_release)
    for name in ("keras", "h5py"):  # Up to TensorFlow 2.5, tf.keras needed neither.
        with suppress(ImportError):
            importlib.import_module(name)


def _wait_for_turn() -> None:
    """The parent sends a byte when the side may start. If the parent goes, so does the side."""
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    if not os.read(pipe, 1):
        os._exit(1)

    def end_with_parent() -> None:
        os.read(pipe, 1)
        if sys.platform != "win32":
            os.killpg(0, signal.SIGKILL)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _watch(job: Job, recorder: Any) -> None:
    from . import buckets, noise, other_backends, own_code, shuffling, standalone, streams
    from .augmentation import Augmentation
    from .exports import Exports
    from .files import Files
    from .inference import Inference
    from .training import Training
    from .updates import Updates
    from .weights import ON_TENSORFLOW

    inference = Inference(recorder)
    updates = Updates(recorder, inference)
    outermost = Training(recorder), inference, Augmentation(recorder), Exports(recorder)

    def get_outermost() -> None:
        for watcher in outermost:
            watcher.install()

    def after_keras2_model(cls: type) -> None:
        """The model's own class is made last, when its base has all its stages."""
        if "keras3_class" in vars(cls):
            get_outermost()

    noise.install(recorder)
    shuffling.install(recorder.progress)
    if ON_TENSORFLOW:
        updates.install()
    else:
        other_backends.install(recorder)
    standalone.install(updates)
    Files(job, recorder).install()
    buckets.install(recorder)
    # `run`, or the program itself, may yet put shims around Keras's calls.
    get_outermost()
    recorder.weights.install(on_new_layer=get_outermost)
    _after_importing_keras(get_outermost)
    for model in find("keras.Model"):
        wrap_subclasses(model, after_keras2_model)
    streams.install()
    own_code.install(recorder)


def _after_importing_keras(action: Callable[[], None]) -> None:
    """Run `action` within each of the program's imports from Keras, before it binds a name."""

    def import_(real: Any, name: str, globals: Any = None, *args: Any, **kwargs: Any) -> Any:
        module = real(name, globals, *args, **kwargs)
        if is_library(name) and globals and not is_library(globals.get("__name__")):
            action()
        return module

    wrap(builtins, "__import__", import_)


def _run(job: Job) -> None:
    path = os.path.abspath(job.target)
    folder = os.getcwd() if job.is_module else os.path.dirname(os.path.realpath(path))
    # Twice, since `run` takes the working folder off the path once.
    sys.path[:0] = [job.first_on_path or folder] * 2
    if job.run_options is not None:
        target = ["-m", job.target] if job.is_module else [job.script or path]
        sys.argv = ["optmigrate", "run", *job.run_options, *target, *job.args]
        runpy.run_module("optmigrate", run_name="__main__")
        return
    sys.argv = [job.target, *job.args]
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    if job.is_module:
        runpy._run_module_as_main(job.target)  # type: ignore[attr-defined]
    else:
        vars(main).update(__file__=path, __builtins__=builtins)
        loader = SourceFileLoader("__main__", job.script or path)
        exec(loader.source_to_code(loader.get_data(loader.path), loader.path), vars(main))


def _traceback(error: BaseException, job: Job) -> str:
    """From the program's first frame on, without ours."""
    ours = tuple(f'  File "{os.path.dirname(file)}' for file in (__file__, keras2.__file__))
    trace = error.__traceback__
    while trace and (
        is_library(trace.tb_frame.f_globals.get("__name__"))
        or trace.tb_frame.f_globals.get("__package__") in ("optmigrate", __package__)
        or trace.tb_frame.f_globals.get("__name__") == "runpy"
    ):
        trace = trace.tb_next
    lines = traceback.format_exception(type(error), error, trace)
    text = "".join(line for line in lines if not line.startswith(ours))
    return (text.replace(job.script, job.target) if job.script else text).rstrip()


def _place_of(error: BaseException) -> str:
    """The last line of the program's own code that it came through."""
    lines = list(traceback.walk_tb(error.__traceback__))
    for frame, number in reversed(lines):
        file = frame.f_code.co_filename
        if not (is_library(frame.f_globals.get("__name__")) or "-packages" in file):
            return f"{os.path.basename(file)}, line {number}"
    return ""
