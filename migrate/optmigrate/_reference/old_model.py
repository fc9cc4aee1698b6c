"""Measure the saved model in tf-keras, or in the user's old Python.

Either gets a checked config and arrays, and never the source's path.
"""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any
from unittest import mock
from weakref import WeakKeyDictionary

import keras
import numpy as np
import tf_keras

from optcatalog.eras import TF215, Release
from optcatalog.traits import Trait
from optmigrate._api.users_code import split_builder
from optmigrate._errors import UsageError
from optmigrate._models import lambdas
from optmigrate._models.context import Context
from optmigrate._reference import launching, traced
from optmigrate._reference.allowed import Checker, Lambdas
from optmigrate._reference.blueprint import blueprint_of
from optmigrate._reference.errors import GIVE_THE_MODEL, Unavailable
from optmigrate._reference.portable.model import chance, loading, messages
from optmigrate._reference.portable.model.building import Numbered
from optmigrate._reference.portable.model.job import ModelJob
from optmigrate._reference.portable.model.messages import (
    Blueprint,
    Json,
    Measurement,
    Observation,
    describe,
)
from optmigrate._reference.portable.model.subject import Subject, loss_name
from optmigrate._reference.portable.patching import wrapped
from optmigrate._reference.stand_in import corrections
from optmigrate._reference.stand_in.users_code import Importer
from optmigrate._saved.limits import too_many_weights
from optmigrate._saved.options import Options
from optmigrate._saved.state import Format, SavedState

Data = dict[str, np.ndarray] | None
TRACED = "its traced functions"
_GIVE_THE_OLD_PYTHON = "Give --old-python the interpreter of the environment that saved the source."


@dataclass(frozen=True)
class OldNumbers:
    measurement: Measurement
    computed_by: str
    version: str | None = None
    """Of the Keras that computed them, unless tf-keras stood in."""
    translated_lambdas: int = 0
    traced: Sequence[Observation] = ()
    """The same trials on a SavedModel's traced functions, which give only predictions."""


def measure_old_model(
    saved: SavedState, options: Options, first_equal: Sequence[int], data: Data, python: str | None
) -> OldNumbers:
    """`first_equal` has, for each saved array, the number of the first with the same values."""
    if saved.format != Format.SAVED_MODEL:
        return _rebuilt(saved, options, first_equal, data, python)
    try:
        numbers = _rebuilt(saved, options, first_equal, data, python)
    except Unavailable as not_rebuilt:
        try:
            with typed_errors(saved):
                seen = traced.observe(saved, first_equal, (), data)
        except Unavailable as not_run:
            reason, remedy = f"{not_rebuilt}, and {not_run}", not_run.remedy or not_rebuilt.remedy
            raise Unavailable(reason, remedy) from None
        return OldNumbers(Measurement(seen, str(not_rebuilt)), TRACED, saved.keras_version, 0, seen)
    given = [seen.trial for seen in numbers.measurement.observations]
    with suppress(Unavailable):  # The report says who computed the predictions.
        return replace(numbers, traced=traced.observe(saved, first_equal, given, data))
    return numbers


def _rebuilt(
    saved: SavedState, options: Options, first_equal: Sequence[int], data: Data, python: str | None
) -> OldNumbers:
    """From the saved config, or from the user's function."""
    if saved.model_config is None and options.build is None:
        raise Unavailable("the source holds no architecture", GIVE_THE_MODEL)
    bytecode = Lambdas.KEPT if python else Lambdas.TRANSLATED
    checker = _checker(saved, options, bytecode if options.allow_code else Lambdas.REFUSED)
    blueprint = blueprint_of(saved, options, checker, first_equal)
    try:
        with typed_errors(saved):
            if python:
                return _in_old_python(saved, blueprint, options, data, python)
            return _in_tf_keras(saved, blueprint, checker, options, data)
    except Unavailable as why:
        other = (
            "Leave out --old-python, so that tf-keras tries." if python else _GIVE_THE_OLD_PYTHON
        )
        raise Unavailable(str(why), why.remedy or other) from None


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
        subject, own = _loaded(saved, blueprint, checker, options, release)
        no_step = loading.compile_as_saved(subject, blueprint, own)
        names, users = map(loss_name, subject.losses or ()), set(map(str.lower, blueprint.own))
        may_be_entropy = any("entropy" in name or name in users for name in names)
        subject.always_trace = may_be_entropy and release.has(Trait.LOGITS_FROM_LAST_OP)
        with chance.fixed_draws() as drawn:
            measurement = loading.measured(subject, data, no_step)
    measurement = replace(measurement, has_drawn=bool(drawn))
    return OldNumbers(measurement, "tf-keras", translated_lambdas=len(checker.to_translate))


def _loaded(
    saved: SavedState, blueprint: Blueprint, checker: Checker, options: Options, release: Release
) -> tuple[Subject, dict[str, object]]:
    """The model in tf-keras, and the objects that its configs name."""

    def load(importer: Importer) -> tuple[Subject, dict[str, object]]:
        own, build = _users_objects(importer, blueprint, checker, options, release)
        with _as_in_a_new_process():
            return loading.load(tf_keras, blueprint, read, own, build), own

    def read(number: int) -> np.ndarray:
        return saved.weights[number].read()

    # A second import of a library is slow and can fail, so it is tried only if it is needed.
    first = Importer(release.era or TF215)
    try:
        return load(first)
    except (Unavailable, messages.NotMeasured):
        if not first.passed_over_a_library:
            raise
    return load(Importer(release.era or TF215, libraries=True))


@contextmanager
def _as_in_a_new_process() -> Iterator[None]:
    """Layers get the names that they got when the source was saved: `dense`, `dense_1`.

    Of the builder's `compile`, only the loss counts. Its optimizer may be one for Keras 3.
    """

    def compile(
        real: Callable[..., None], model: object, optimizer: object = None, loss: object = None,
        *_: object, **more: object,
    ) -> None:  # fmt: skip
        real(model, "sgd", loss, loss_weights=more.get("loss_weights"))

    with (
        mock.patch.object(tf_keras.src.backend, "PER_GRAPH_OBJECT_NAME_UIDS", WeakKeyDictionary()),
        wrapped(tf_keras.Model, "compile", compile),
    ):
        yield


def _users_objects(
    importer: Importer, blueprint: Blueprint, checker: Checker, options: Options, release: Release
) -> tuple[dict[str, object], Callable[[], tf_keras.Model] | None]:
    """The objects that the configs name, and the function that builds the model, for tf-keras."""
    found: dict[str, object] = {}
    try:
        for place in options.code.custom_objects if blueprint.own else ():
            found |= loading.objects_of(importer.members(place))
        for name in set(blueprint.own.values()) - found.keys():
            value = options.custom_objects[name]
            found[name] = importer.twin(value) if _is_for_keras3(value) else value
        if builder := _builder(options, blueprint):
            build = importer.members(builder[0])[builder[1]]
        else:
            build = importer.twin(options.build) if blueprint.config is None else None
    except (Exception, SystemExit) as error:
        raise Unavailable(
            f"your code cannot be imported with tf-keras ({describe(error)})",
            "Put it in a file that Keras 2 can import, and give that to `optmigrate verify` with "
            "--model or --custom-objects.",
        ) from error
    context = Context(release, options.custom_objects, allow_code=True)
    translated = {
        name: _translated_lambda(config, context) for name, config in checker.to_translate.items()
    }
    usable = {name: value for name, value in found.items() if not _is_for_keras3(value)}
    users = loading.wanted(blueprint.own, usable)
    return {**corrections.renamed_objects(), **translated, **users}, build


def _is_for_keras3(value: object) -> bool:
    """A function, or a class of tf-keras, serves tf-keras as it is. These classes do not."""
    return isinstance(value, type) and issubclass(value, keras.Layer | keras.losses.Loss)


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
    if blueprint.config is None and options.code.model is None:
        raise Unavailable("the old Python cannot be given a function", GIVE_THE_MODEL)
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
    """What `--target tf-keras` wrote. An .h5 file's optimizer takes its state by position."""
    if file.model_config is None and options.build is None:
        raise Unavailable("a checkpoint holds no model to restore it into", GIVE_THE_MODEL)
    checker = _checker(file, options, Lambdas.REFUSED)
    blueprint = blueprint_of(file, options, checker, range(len(file.weights)))
    with typed_errors(file):
        subject, own = _loaded(file, blueprint, checker, options, Release.parse("2.15"))
    model = subject.model
    model.optimizer = None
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
