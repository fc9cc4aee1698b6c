"""The converted file, loaded as its user would load it."""

import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from optmigrate._errors import MismatchError, UsageError
from optmigrate._formats.destinations.tf_keras import successor
from optmigrate._reference.errors import Unavailable
from optmigrate._reference.old_model import load_for_tf_keras
from optmigrate._reference.optimizers.interface import (
    Variable,
)
from optmigrate._reference.optimizers.keras3 import Keras3Handle
from optmigrate._reference.optimizers.newer import NewerHandle, start_newer
from optmigrate._reference.optimizers.schedules import rate_for_tf_keras
from optmigrate._reference.portable.model.messages import describe
from optmigrate._restore import keras3_files, keras_private
from optmigrate._restore.optimizers.complete import complete
from optmigrate._restore.transfer import Transfer, dtype_of, name_of
from optmigrate._restore.whole_model import load
from optmigrate._saved.options import Options
from optmigrate._saved.slots_by_position import tie_slots
from optmigrate._saved.state import Family, Format, Layout, SavedState, label
from optmigrate._verify.contents import Attached, Contents, HeldWeight
from optmigrate._verify.memory import LARGE
from optmigrate._verify.report import Check, Finding


def loader_for(file: SavedState) -> Callable[[SavedState, SavedState, Options], Contents]:
    """The function that loads `file`, given the source and `file`."""
    if file.by_keras3 and file.layout is Layout.PATHS:
        return _keras_file if file.model_config else _weights_file
    all_new = all(optimizer.family is Family.NEW for optimizer in file.optimizers)
    if not file.by_keras3 and all_new and file.format in (Format.H5_MODEL, Format.CHECKPOINT):
        return _for_tf_keras
    raise UsageError(
        f"{file.name} is not a file that `optmigrate convert` writes.",
        "Give the old file first, and the converted one second.",
    )


def _of_model(model: Any) -> Contents:
    holders: dict[int, set[str]] = {}
    for layer in model._flatten_layers():
        for variable in layer.weights:
            holders.setdefault(id(variable), set()).add(layer.name)
    weights = [
        HeldWeight(_name(variable), variable, frozenset(holders[id(variable)]))
        for variable in model.weights
    ]
    if (optimizer := getattr(model, "optimizer", None)) is None:
        return Contents(weights, (), model)
    trainable = set(map(id, model.trainable_variables))
    trained = [weight for weight in weights if id(weight.variable) in trainable]
    handle = (Keras3Handle if isinstance(model, keras.Layer) else NewerHandle)(optimizer)
    return Contents(weights, [Attached(handle, trained)], model)


def _name(variable: Variable) -> str:
    return name_of(variable).removesuffix(":0")


def _keras_file(source: SavedState, file: SavedState, options: Options) -> Contents:
    custom = dict(options.custom_objects)
    if options.build is not None:  # Its classes are those that the file names.
        classes = set(map(type, options.call_build()._flatten_layers()))
        custom |= {c.__name__: c for c in classes if not c.__module__.startswith("keras.")}
    with tempfile.TemporaryDirectory(prefix="optmigrate-") as folder, keras_private.lazy_zeros():
        # Keras would hold all of a zipped file in memory, beside the model that it fills.
        if file.path.is_file() and file.path.stat().st_size > LARGE:
            with zipfile.ZipFile(file.path) as archive:
                archive.extractall(folder)
            file = replace(file, path=Path(folder), origin=file.name)
        model = keras3_files.load(file, custom, compile=True, allow_code=options.allow_code)
    return _of_model(model)


def _weights_file(source: SavedState, file: SavedState, options: Options) -> Contents:
    """`load_weights` needs a model and an optimizer. The converter makes them; Keras fills them."""
    if file.optimizers:  # Only stock Keras 3 saves a bare list.
        options = replace(options, target="keras" if file.optimizers[0].unbound else "compat")
    else:
        options = options.without_optimizer()
    loaded = load(source, options, Transfer())
    model = loaded.model
    if loaded.choice is None:
        model.optimizer = None
    for variable in (*model.weights, *(model.optimizer.variables if loaded.choice else ())):
        variable.assign(keras.ops.zeros(variable.shape, dtype_of(variable)))
    try:
        keras_private.load_weights(model, file.path, ".weights.h5", skip_mismatch=False)
    except Exception as error:
        raise MismatchError(
            f"{file.name} does not fit the model of {source.name} ({describe(error)}).",
            "Give the options that it was converted with.",
        ) from error
    return replace(_of_model(model), has_settings=False)


def _for_tf_keras(source: SavedState, file: SavedState, options: Options) -> Contents:
    why = "the slots were read from the checkpoint, and not restored by tf-keras"
    try:
        if file.format is Format.H5_MODEL:
            return _of_model(load_for_tf_keras(file, options))
        config, version = source.model_config, source.keras_version
        restored = load_for_tf_keras(
            replace(file, model_config=config, keras_version=version), options
        )
    except Unavailable as error:
        restored = error
        why = str(error) if file.format is Format.H5_MODEL else why
    weights = {
        tensor: HeldWeight(label(tensor), tf.Variable(tensor.read()))
        for tensor in file.weights
        if not tensor.dtype.hasobject
    }
    sources = {optimizer.path: optimizer for optimizer in source.optimizers}
    attached, caveats = [], []
    for saved in (one for one in file.optimizers if one.path in sources):
        old = sources[saved.path]
        name = options.optimizer or (None if old.class_name else saved.class_name)
        old = complete(source, old, name, options.settings)
        if saved.unbound:  # Two variables have one name, so the order has to tell.
            keys = {tensor.key for tensor in old.weights_with_slots()}
            listed = [[tensor] for tensor in weights if tensor.key in keys]
            named = replace(saved, class_name=old.class_name, settings=old.settings)
            saved = replace(tie_slots(named, listed), settings=saved.settings)
        if saved.unbound:
            detail = f"the names in {file.path.name} do not tie its slots to variables"
            caveats.append(Check("slots", Finding.NOT_CHECKED, detail, saved.path))
            continue
        # The settings that the conversion told the user to give, under those that the file holds.
        settings = {**successor.arguments(old), **saved.settings}
        settings["learning_rate"] = _rate(settings["learning_rate"], options)
        trained = {tensor: weights[tensor] for tensor in saved.weights_with_slots()}
        variables = {tensor: weight.variable for tensor, weight in trained.items()}
        handle = start_newer(str(old.class_name), settings, list(variables.values()))
        handle.take_state(saved, variables)
        handle.loss_scale = saved.loss_scale
        attached.append(Attached(handle, list(trained.values()), saved.path))
    if attached:
        caveats.append(Check("slot order", Finding.NOT_CHECKED, why))
    has_settings = file.format is Format.H5_MODEL
    return Contents(list(weights.values()), attached, None, has_settings, caveats, restored)


def _rate(rate: Any, options: Options) -> Any:
    try:
        return rate_for_tf_keras(rate, options.custom_objects)
    except Unavailable:
        return 0.0  # The checks that need the schedule say that they could not be made.
