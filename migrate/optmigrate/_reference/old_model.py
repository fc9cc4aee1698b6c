"""Measure the saved model in tf-keras, or in the user's old Python.

Either gets a checked config and arrays, and never the source's path.
"""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tf_keras

from optcatalog.eras import Release
from optmigrate._api.users_code import split_builder
from optmigrate._errors import UsageError
from optmigrate._formats.destinations.tf_keras.whole_model import with_old_defaults
from optmigrate._interpreter import started
from optmigrate._models import lambdas
from optmigrate._models.context import Context
from optmigrate._models.inputs import build_shape
from optmigrate._reference.allowed import Checker, Lambdas
from optmigrate._reference.portable.model import building, exchange, trials
from optmigrate._reference.portable.model import job as start
from optmigrate._reference.portable.model import loading as jobs
from optmigrate._reference.portable.model.subject import loss_name
from optmigrate._reference.portable.model.trials import describe
from optmigrate._reference.stand_in import corrections as stand_in
from optmigrate._reference.stand_in.users_code import Importer
from optmigrate._restore import keras3_files
from optmigrate._saved.limits import too_many_weights, weight_limit
from optmigrate._saved.options import Options
from optmigrate._saved.state import Layout, SavedState
from optmigrate._verify.new_model import Keras3Subject
from optmigrate._verify.report import Unavailable
from optmigrate._verify.weights import Fingerprints

Data = dict[str, np.ndarray] | None
_FAILURES = {
    kind.__name__: kind for kind in (trials.NotMeasured, trials.UnfitData, building.TooManyWeights)
}
_GIVE_THE_OLD_PYTHON = "Give --old-python the interpreter of the environment that saved the source."


@dataclass(frozen=True)
class OldNumbers:
    trials: Sequence[Mapping[str, Any]]
    """As `old_release.trials.run` gives them."""
    computed_by: str
    version: str | None = None
    """Of the Keras in the user's old Python."""
    no_step: str | None = None
    """Why there was no training step."""
    translated_lambdas: int = 0


def measure_old_model(
    saved: SavedState, options: Options, prints: Fingerprints, data: Data, python: str | None
) -> OldNumbers:
    can_build = options.code.model and saved.layout not in (Layout.NAMES, Layout.NONE)
    if saved.model_config is None and not can_build:
        raise Unavailable("the source holds no architecture")
    with _typed_errors(saved):
        if saved.by_keras3:
            return _in_keras3(saved, options, prints, data)
        allowed = Lambdas.KEPT if python else Lambdas.TRANSLATED
        job = _job(saved, options, prints, allowed if options.allow_code else Lambdas.REFUSED)
        if python:
            return _in_old_python(saved, job, options, data, python)
        return _in_tf_keras(saved, job, options, data)


@contextmanager
def _typed_errors(saved: SavedState) -> Iterator[None]:
    try:
        yield
    except building.TooManyWeights as error:
        raise too_many_weights(saved, error.args[0]) from None
    except trials.NotMeasured as error:
        raise Unavailable(*error.args) from None
    except trials.UnfitData as error:
        raise UsageError(
            f"The batch of --data does not fit: {error}.",
            "Save it as np.savez(file, x=..., y=...), with x0, x1 and so on for several inputs.",
        ) from None


def _job(
    saved: SavedState,
    options: Options,
    prints: Fingerprints | None,
    bytecode: Lambdas = Lambdas.REFUSED,
) -> dict[str, Any]:
    """As `old_release.job` describes it."""
    checker = Checker(Release.parse(saved.keras_version), options.custom_objects, bytecode)
    config, training = None, saved.training_config or {}
    if saved.model_config is not None:
        try:
            config = with_old_defaults(checker.config(saved.model_config))
            config["build_input_shape"] = checker.config(build_shape(saved.model_config))
        except Unavailable:
            if not options.code.model:
                raise
    job = {
        "config": config,
        "compiled": False,
        "layout": _layout(saved, options),
        "limit": weight_limit(saved),
        "first_equal": [prints.number(tensor) if prints else 0 for tensor in saved.weights],
        "own": checker.own,
        "to_translate": checker.to_translate,
    }
    if training and not options.weights_only:
        try:
            loss, weights = checker.loss(training.get("loss")), training.get("loss_weights")
            job |= {"compiled": True, "loss": loss, "loss_weights": checker.config(weights)}
        except Unavailable as why:
            job["no_step"] = str(why)
    return job


def _layout(saved: SavedState, options: Options) -> dict[str, Any]:
    arrays = {tensor: number for number, tensor in enumerate(saved.weights)}
    if saved.layout is Layout.ORDER:
        return {"count": len(arrays)}
    if saved.root is None:
        return {"layers": [[one.name, [arrays[w] for w in one.weights]] for one in saved.layers]}
    numbers = {node: number for number, (_, node) in enumerate(saved.root.walk())}
    nodes = [
        [
            arrays.get(node.tensor) if node.tensor else None,
            {name: numbers[child] for name, child in node.children.items()},
        ]
        for node in numbers
    ]
    members = saved.root.children
    roots = [numbers[members[name]] for name in options.objects or members if name in members]
    return {"nodes": nodes, "by_class": saved.layout is Layout.PATHS, "members": roots}


def _builder(options: Options, job: Mapping[str, Any]) -> tuple[str, str] | None:
    """The module and the function of `--model`, where the job needs them."""
    if job["config"] is not None or options.code.model is None:
        return None
    return split_builder(options.code.model)


def _in_tf_keras(
    saved: SavedState, job: dict[str, Any], options: Options, data: Data
) -> OldNumbers:
    release = Release.parse(saved.keras_version)
    with stand_in.imitating(release):
        own, build = _own_for_tf_keras(job, options, release)
        subject = jobs.load(tf_keras, job, lambda n: saved.weights[n].read(), own, build)
        no_step = job.get("no_step") or jobs.compile_as_saved(subject, job, own)
        names = map(loss_name, subject.losses or ())
        entropic = any("entropy" in name or name in map(str.lower, job["own"]) for name in names)
        subject.always_trace = entropic and stand_in.needs_graph(release)
        return OldNumbers(
            trials.run(subject, data), "tf-keras", None, no_step, len(job["to_translate"])
        )


def _own_for_tf_keras(job: Mapping[str, Any], options: Options, release: Release) -> Any:
    """The user's objects, and their function that builds the model."""
    # A function, or a class of tf-keras, serves as it is. A layer of Keras 3 does not.
    found = {
        name: value
        for name, value in options.custom_objects.items()
        if not (isinstance(value, type) and issubclass(value, keras.Layer | keras.losses.Loss))
    }
    importer, builder = Importer(release), _builder(options, job)
    try:
        for place in options.code.custom_objects if job["own"] else ():
            found |= jobs.objects_of(importer.members(place))
        build = builder and importer.members(builder[0])[builder[1]]
    except (Exception, SystemExit) as error:
        raise Unavailable(
            f"your code cannot be imported with tf-keras ({describe(error)})"
        ) from error
    context = Context(release, options.custom_objects, allow_code=True)
    own = {
        name: _translated_lambda(config, context) for name, config in job["to_translate"].items()
    }
    return {**stand_in.renamed_objects(release), **own, **jobs.wanted(job["own"], found)}, build


def _translated_lambda(config: dict[str, Any], context: Context) -> Callable[..., Any]:
    """The converter's translation of the bytecode, as a function of TensorFlow's tensors."""
    translate = lambdas.rebuild(config, context)

    def function(inputs: Any, **_: Any) -> Any:
        symbolic = keras.tree.map_structure(
            lambda x: keras.KerasTensor(x.shape, x.dtype.name), inputs
        )
        return keras.Function(symbolic, translate(symbolic))(inputs)

    return function


def _in_old_python(
    saved: SavedState, job: dict[str, Any], options: Options, data: Data, python: str
) -> OldNumbers:
    job |= {
        "standalone": Release.parse(saved.keras_version).standalone,
        "modules": list(options.code.custom_objects) if job["own"] else [],
        "builder": _builder(options, job),
        "data": data,
    }
    with tempfile.TemporaryDirectory(prefix="optmigrate-") as folder:
        exchange.save(os.path.join(folder, "job.npz"), job)
        for number, tensor in enumerate(saved.weights):
            if not tensor.dtype.hasobject:
                dtype = "float32" if tensor.dtype.kind == "V" else tensor.dtype
                np.save(os.path.join(folder, f"{number}.npy"), tensor.read().astype(dtype))
        log, env = Path(folder, "log"), {"KERAS_BACKEND": "tensorflow"}
        with started(python, Path(start.__file__), [folder], log=log, env=env) as process:
            process.wait()
        if not Path(folder, "answer.npz").exists():
            last = log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise UsageError(f"{python} gave no answer: {last[:200]}", _GIVE_THE_OLD_PYTHON)
        answer = exchange.load(os.path.join(folder, "answer.npz"))
    if "failure" in answer:
        kind, detail = answer["failure"]
        if "version" not in answer:
            raise UsageError(f"{python} cannot import Keras ({detail}).", _GIVE_THE_OLD_PYTHON)
        raise _FAILURES.get(kind, trials.NotMeasured)(detail)
    no_step = job.get("no_step") or answer["no_step"]
    return OldNumbers(answer["trials"], f"Keras {answer['version']}", answer["version"], no_step)


def _in_keras3(saved: SavedState, options: Options, prints: Fingerprints, data: Data) -> OldNumbers:
    """An .h5 file of Keras 3, which loads its model rightly, though not its optimizer."""
    custom, allow_code = options.custom_objects, options.allow_code
    model = keras3_files.load(saved, custom, compile=False, allow_code=allow_code)
    subject = Keras3Subject(model, prints.paired(model.weights))
    no_step = "Keras 3 does not load the loss of its .h5 files rightly"
    return OldNumbers(trials.run(subject, data), "Keras 3", saved.keras_version, no_step)


def load_for_tf_keras(file: SavedState, options: Options) -> Any:
    """An .h5 file with its optimizer, which takes its state by position, as on loading."""
    with _typed_errors(file):
        job = _job(file, options, None)
        own, _ = _own_for_tf_keras(job, options, Release.parse(None))
        model = jobs.load(tf_keras, job, lambda number: file.weights[number].read(), own).model
    if file.training_config is None:
        return model
    checker = Checker(Release.parse("2.15"), {})
    config = checker.config(file.training_config["optimizer_config"])
    try:
        if job["compiled"]:
            model.loss = jobs.deserialized_loss(tf_keras, job["loss"], own)
            model.loss_weights = job["loss_weights"]
        model.optimizer = tf_keras.optimizers.deserialize(config)
        model.optimizer.build(model.trainable_variables)
        model.optimizer.set_weights([tensor.read() for tensor in file.optimizers[0].listed])
    except Exception as error:
        raise Unavailable(f"tf-keras cannot load the file as it is ({describe(error)})") from error
    return model
