"""What `--old-python` runs: `python start.py FOLDER` answers the job in that folder."""

import importlib
import os
import sys
from typing import Any, Dict


def _keras(standalone: bool) -> Any:
    import tensorflow as tf

    if standalone:
        return importlib.import_module("keras")
    is_keras3 = tuple(int(part) for part in tf.__version__.split(".")[:2]) >= (2, 16)
    return importlib.import_module("tf_keras") if is_keras3 else tf.keras


def _members(place: str) -> Dict[str, Any]:
    is_file = place.endswith(".py")
    sys.path.insert(0, os.path.dirname(os.path.abspath(place)) if is_file else os.getcwd())
    return vars(importlib.import_module(os.path.basename(place)[:-3] if is_file else place))


def _answer(folder: str, job: Dict[str, Any], answer: Dict[str, Any]) -> None:
    import numpy as np
    from model import loading as jobs  # type: ignore[import-not-found]
    from model import trials

    keras = _keras(job["standalone"])
    backend = getattr(keras.backend, "backend", lambda: "tensorflow")()
    version = getattr(keras, "__version__", None) or sys.modules["tensorflow"].__version__
    answer.update(version=version, backend=backend)
    found = {}  # type: Dict[str, Any]
    for place in job["modules"]:
        found.update(jobs.objects_of(_members(place)))
    build = job["builder"] and _members(job["builder"][0])[job["builder"][1]]
    own = jobs.wanted(job["own"], found)
    subject = jobs.load(
        keras,
        job,
        lambda number: np.load(os.path.join(folder, "{}.npy".format(number))),
        own,
        build,
    )
    subject.always_trace = True
    answer["no_step"] = jobs.compile_as_saved(subject, job, own)
    answer["trials"] = trials.run(subject, job["data"])


def main(folder: str) -> None:
    # The folder above does not stay on the path, since its modules could hide the user's.
    sys.path[0] = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    importlib.import_module("model")
    del sys.path[0]
    from model import exchange, trials

    answer = {}  # type: Dict[str, Any]
    try:
        _answer(folder, exchange.load(os.path.join(folder, "job.npz")), answer)
    except Exception as error:
        is_ours = type(error).__module__.startswith("model")
        answer["failure"] = [
            type(error).__name__,
            error.args[0] if is_ours else trials.describe(error),
        ]
    exchange.save(os.path.join(folder, "answer.npz"), answer)


if __name__ == "__main__":
    main(sys.argv[1])
