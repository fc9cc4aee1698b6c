"""Measure the saved model in tf-keras, or in the user's old Python.

Either gets a checked config and arrays, and never the source's path.
"""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tf_keras

from optcatalog.eras import TF215, Release
from optcatalog.traits import Trait
from optmigrate._api.users_code import split_builder
from optmigrate._errors import UsageError
from optmigrate._models import lambdas
from optmigrate._models.context import Context
from optmigrate._reference import launching
from optmigrate._reference.allowed import Checker, Lambdas
from optmigrate._reference.blueprint import blueprint_of
from optmigrate._reference.errors import Unavailable
from optmigrate._reference.portable.model import loading, messages, trials
from optmigrate._reference.portable.model.building import Numbered
from optmigrate._reference.portable.model.job import ModelJob
from optmigrate._reference.portable.model.messages import Blueprint, Json, Measurement, describe
from optmigrate._reference.portable.model.subject import Subject, loss_name
from optmigrate._reference.stand_in import corrections
from optmigrate._reference.stand_in.users_code import Importer
from optmigrate._saved.limits import too_many_weights
from optmigrate._saved.options import Options
from optmigrate._saved.state import Layout, SavedState

Data = dict[str, np.ndarray] | None
_GIVE_THE_OLD_PYTHON = "Give --old-python the interpreter of the environment that saved the source."


@dataclass(frozen=True)
class OldNumbers:
    measurement: Measurement
    computed_by: str
    version: str | None = None
    """Of the Keras that computed them, unless tf-keras stood in."""
    translated_lambdas: int = 0


def measure_old_model(
    saved: SavedState, options: Options, first_equal: Sequence[int], data: Data, python: str | None
) -> OldNumbers:
    """`first_equal` has, for each saved array, the number of the first with the same values."""
    can_build = options.code.model and saved.layout not in (Layout.NAMES, Layout.NONE)
    if saved.model_config is None and not can_build:
        raise Unavailable("the source holds no architecture")
    bytecode = Lambdas.KEPT if python else Lambdas.TRANSLATED
    checker = _checker(saved, options, bytecode if options.allow_code else Lambdas.REFUSED)
    blueprint = blueprint_of(saved, options, checker, first_equal)
    with typed_errors(saved):
        if python:
            return _in_old_python(saved, blueprint, options, data, python)
        return _in_tf_keras(saved, blueprint, checker, options, data)


def _checker(saved: SavedState, options: Options, bytecode: Lambdas) -> Checker:
    return Checker(Release.parse(saved.keras_version), options.custom_objects, bytecode)


@contextmanager
def typed_errors(saved: SavedState) -> Iterator[None]:
    """Turn the errors of the portable code, which cannot import ours, into ours."""
    try:
        yield
    except messages.TooManyWeights as error:
        raise too_many_weights(saved, error.args[0]) from None
    except messages.NotMeasured as error:
        raise Unavailable(*error.args) from None
    except messages.UnfitData as error:
        raise UsageError(
            f"The batch of --data does not fit: {error}.",
            "Save it as np.savez(file, x=..., y=...), with x0, x1 and so on for several inputs.",
        ) from None


def _builder(options: Options, blueprint: Blueprint) -> tuple[str, str] | None:
    """The module and the function of `--model`, where there is no config to build from."""
    if blueprint.config is not None or options.code.model is None:
        return None
    return split_builder(options.code.model)


def _in_tf_keras(
    saved: SavedState, blueprint: Blueprint, checker: Checker, options: Options, data: Data
) -> OldNumbers:
    release = Release.parse(saved.keras_version, saved.model_config)
    with corrections.imitating(release.era or TF215):
        own, build = _users_objects(blueprint, checker, options, release)
        subject = loading.load(tf_keras, blueprint, lambda n: saved.weights[n].read(), own, build)
        no_step = loading.compile_as_saved(subject, blueprint, own)
        names, users = map(loss_name, subject.losses or ()), set(map(str.lower, blueprint.own))
        may_be_entropy = any("entropy" in name or name in users for name in names)
        subject.always_trace = may_be_entropy and release.has(Trait.LOGITS_FROM_LAST_OP)
        measurement = Measurement(trials.run(subject, data), no_step)
    return OldNumbers(measurement, "tf-keras", translated_lambdas=len(checker.to_translate))


def _users_objects(
    blueprint: Blueprint, checker: Checker, options: Options, release: Release
) -> tuple[dict[str, object], Callable[[], tf_keras.Model] | None]:
    """The objects that the configs name, and the function that builds the model, for tf-keras."""
    # A function, or a class of tf-keras, serves as it is. A layer of Keras 3 does not.
    found = {
        name: value
        for name, value in options.custom_objects.items()
        if not (isinstance(value, type) and issubclass(value, keras.Layer | keras.losses.Loss))
    }
    importer, builder = Importer(release.era or TF215), _builder(options, blueprint)
    try:
        for place in options.code.custom_objects if blueprint.own else ():
            found |= loading.objects_of(importer.members(place))
        build = importer.members(builder[0])[builder[1]] if builder else None
    except (Exception, SystemExit) as error:
        raise Unavailable(
            f"your code cannot be imported with tf-keras ({describe(error)})"
        ) from error
    context = Context(release, options.custom_objects, allow_code=True)
    translated = {
        name: _translated_lambda(config, context) for name, config in checker.to_translate.items()
    }
    users = loading.wanted(blueprint.own, found)
    return {**corrections.renamed_objects(), **translated, **users}, build


def _translated_lambda(config: Json, context: Context) -> Callable[..., Any]:
    """The converter's translation of the bytecode, as a function of TensorFlow's tensors."""
    translate = lambdas.rebuild(config, context)

    def function(inputs: object, **_: object) -> object:
        symbolic = keras.tree.map_structure(
            lambda x: keras.KerasTensor(x.shape, x.dtype.name), inputs
        )
        return keras.Function(symbolic, translate(symbolic))(inputs)

    return function


def _in_old_python(
    saved: SavedState, blueprint: Blueprint, options: Options, data: Data, python: str
) -> OldNumbers:
    standalone = Release.parse(saved.keras_version).standalone
    modules = list(options.code.custom_objects) if blueprint.own else []
    with tempfile.TemporaryDirectory(prefix="optmigrate-") as folder:
        job = ModelJob(folder, blueprint, standalone, modules, _builder(options, blueprint), data)
        for number, tensor in enumerate(saved.weights):
            if not tensor.dtype.hasobject:
                dtype = "float32" if tensor.dtype.kind == "V" else tensor.dtype
                np.save(job.array_file(number), tensor.read().astype(dtype))
        with launching.started(python, job, env={}) as process:
            process.wait()
        if (answer := job.answer()) is None:
            output = launching.output_of(job).read_text(errors="replace")
            last = output.strip().rpartition("\n")[2]
            raise UsageError(f"{python} gave no answer: {last[:200]}", _GIVE_THE_OLD_PYTHON)
    return OldNumbers(answer.measurement_or_raise(), f"Keras {answer.version}", answer.version)


def tf_keras_subject(model: tf_keras.Model, pairs: Numbered) -> Subject:
    return Subject(tf_keras, model, pairs)


def load_for_tf_keras(file: SavedState, options: Options) -> tf_keras.Model:
    """An .h5 file with its optimizer, which takes its state by position, as on loading."""
    checker = _checker(file, options, Lambdas.REFUSED)
    blueprint = blueprint_of(file, options, checker, range(len(file.weights)))
    with typed_errors(file):
        own, _ = _users_objects(blueprint, checker, options, Release.parse("2.15"))
        model = loading.load(tf_keras, blueprint, lambda n: file.weights[n].read(), own).model
    if file.training_config is None:
        return model
    config = Checker(Release.parse("2.15"), {}).config(file.training_config["optimizer_config"])
    try:
        if blueprint.is_compiled:
            model.loss = loading.deserialized_loss(tf_keras, blueprint.loss, own)
            model.loss_weights = blueprint.loss_weights
        model.optimizer = tf_keras.optimizers.deserialize(config)
        model.optimizer.build(model.trainable_variables)
        model.optimizer.set_weights([tensor.read() for tensor in file.optimizers[0].listed])
    except Exception as error:
        raise Unavailable(f"tf-keras cannot load the file as it is ({describe(error)})") from error
    return model
