"""Files that Keras 3 wrote itself, which a migrated script reads back beside its old ones."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras

from optcatalog.eras import Release
from optcompat import _own_functions
from optcompat._hooks.patches import Patches
from optmigrate._errors import (
    MismatchError,
    ModelError,
    UnsafeSourceError,
    UsageError,
    reported_as,
)
from optmigrate._restore import keras_private
from optmigrate._restore.own_classes import own_classes
from optmigrate._saved.limits import weight_budget
from optmigrate._saved.notes import how_to_shim
from optmigrate._saved.options import Options
from optmigrate._saved.state import Format, SavedState

_SUFFIXES: Mapping[str, str] = {Format.KERAS_ZIP: ".keras", Format.H5_PATHS: ".weights.h5"}
_MOST_SLOTS = 2
"""For `weight_budget`, which doubles it: a model may have up to five slots for each weight."""
_ALLOWED_MODULES = re.compile(
    r"""keras(\.src)?(\.(activations|applications|constraints|dtype_policies|initializers|layers
      |legacy\.layers|losses|metrics|models|ops|optimizers|quantizers|regularizers)\b.*)?""",
    re.VERBOSE,
)
_LOAD_OTHER_PROGRAMS = ("TFSMLayer", "TorchModuleWrapper")
_FIRST_TO_FIX_RECORDED_FLAGS = (3, 16)
"""Earlier releases record a layer's default `training=False`, and override it in `fit`."""


def load(
    saved: SavedState,
    custom_objects: Mapping[str, object] | None,
    *,
    compile: bool,
    allow_code: bool,
) -> keras.Model:
    """A `.keras` file whole; an .h5 file uncompiled, since Keras 3 loses its optimizer's state."""
    saved = saved.model_in or saved
    if not allow_code:
        refuse_risks(saved.name, [saved.model_config, saved.training_config])
    remedy = "Give the definitions of your own classes in custom_objects."
    if saved.path.is_dir():
        custom_objects = own_classes() | dict(custom_objects or {})
    with (
        reported_as(ModelError, f"Keras 3 wrote {saved.name}, but cannot load it", remedy),
        keras_private.blank_weights(weight_budget(saved, _MOST_SLOTS if compile else 0)),
    ):
        if saved.format is Format.KERAS_ZIP:
            model = keras_private.load_zip(saved.path, custom_objects, compile, not allow_code)
        else:
            model = keras_private.load_h5(saved.path, custom_objects, not allow_code)
    if Release.parse(saved.keras_version).version < _FIRST_TO_FIX_RECORDED_FLAGS:
        keras_private.forget_default_flags(model)
    return model


def copy_to_hdf5(saved: SavedState, options: Options, path: Path) -> None:
    custom, compile = options.custom_objects, not options.weights_only
    model = load(saved, custom, compile=compile, allow_code=options.allow_code)
    assert saved.shimmed_for is not None
    with reported_as(ModelError, f"{saved.name} cannot be rebuilt", how_to_shim(saved.shimmed_for)):
        keras_private.save_h5(model, path)


def refuse_risks(name: str, configs: Any) -> None:
    if risk := _risk(configs):
        raise UnsafeSourceError(
            f"{name} {risk}, which is not done unasked.",
            "If you trust the file, pass --allow-code, or allow_code=True.",
        )


def _risk(configs: Any) -> str | None:
    """What Keras 3 would run or open. How much of it safe mode stops depends on the release."""
    queue = [configs]
    for entry in queue:
        if isinstance(entry, dict):
            kind, module = entry.get("class_name"), str(entry.get("module"))
            if kind == "__lambda__" and not _own_functions.is_own(entry):
                return "asks to run the bytecode of a lambda"
            if kind in _LOAD_OTHER_PROGRAMS:
                return f"asks to load another program through {kind}"
            is_allowed = _ALLOWED_MODULES.fullmatch(module) or _own_functions.is_own(entry)
            if module.startswith("keras.") and not is_allowed:
                return f"asks to import from `{module}`"
            if any(isinstance(entry.get(key), str) for key in ("vocabulary", "idf_weights")):
                return "asks to open a vocabulary file"
            queue += entry.values()
        elif isinstance(entry, list):
            queue += entry
    return None


def restores(saved: SavedState) -> bool:
    """Whether Keras 3 or TensorFlow does the restoring."""
    return saved.by_keras3 and saved.format in (*_SUFFIXES, Format.CHECKPOINT)


def restore(
    saved: SavedState, given: Mapping[str, Any], *, weights_only: bool, skip_mismatch: bool
) -> None:
    remedy = "Build the model and the optimizer as they were when the file was saved."
    with reported_as(MismatchError, f"{saved.name} does not match the model", remedy):
        if saved.format is Format.CHECKPOINT:
            _restore_checkpoint(saved, dict(given))
        else:
            _load_weights(saved, given, weights_only, skip_mismatch)


def _restore_checkpoint(saved: SavedState, given: dict[str, Any]) -> None:
    from optmigrate._restore.tensorflow_private import restore_by_tensorflow

    assert saved.root is not None
    is_root = "model" in given and "model" not in saved.root.children
    roots = [given.pop("model")] if is_root else []
    for root in (*roots, *([given] if given else [])):
        restore_by_tensorflow(saved, root)


def _load_weights(
    saved: SavedState, given: Mapping[str, Any], weights_only: bool, skip_mismatch: bool
) -> None:
    model = given.get("model")
    own = getattr(model, "optimizer", None)
    optimizer = given.get("optimizer", own)
    if model is None or given.keys() - {"model", "optimizer"}:
        raise UsageError(f"{saved.name} holds one model.", "Pass it as model=.")
    has_state = any(one.iterations is not None for one in saved.optimizers)
    if weights_only or not has_state:
        optimizer = None
    has_slots = any(tensor.shape for one in saved.optimizers for tensor in one.tensors())
    if optimizer is not None and has_slots and not optimizer.built:
        optimizer.build(model.trainable_variables)  # Or Keras would warn, and skip it.
    with Patches() as patches:
        patches.set_item(vars(model), "optimizer", optimizer)
        suffix = _SUFFIXES[saved.format]
        keras_private.load_weights(model, saved.path, suffix, skip_mismatch=skip_mismatch)
