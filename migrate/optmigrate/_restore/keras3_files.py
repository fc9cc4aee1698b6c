"""Files that Keras 3 wrote itself, which a migrated script reads back beside its old ones."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from optmigrate._errors import (
    MismatchError,
    ModelError,
    OptmigrateError,
    UnsafeSourceError,
    UsageError,
)
from optmigrate._restore import keras_private
from optmigrate._saved.configs import objects_in
from optmigrate._saved.state import Format, SavedState

_SUFFIXES = {Format.KERAS_ZIP: ".keras", Format.H5_PATHS: ".weights.h5"}


@contextmanager
def _as(kind: type[OptmigrateError], what: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except OptmigrateError:
        raise
    except Exception as error:
        text = " ".join(str(error).split())[:400].rstrip(".")
        raise kind(f"{what} ({type(error).__name__}: {text}).", remedy) from error


def load(saved: SavedState, custom_objects: Any, *, compile: bool, allow_code: bool) -> Any:
    """A `.keras` file whole; an .h5 file uncompiled, since Keras 3 loses its optimizer's state."""
    configs = [saved.model_config, saved.training_config]
    if not allow_code and any(entry["class_name"] == "__lambda__" for entry in objects_in(configs)):
        raise UnsafeSourceError(
            f"{saved.path} holds the bytecode of a lambda, which is not run unasked.",
            "If you trust the file, pass --allow-code, or allow_code=True.",
        )
    remedy = "Give the definitions of your own classes in custom_objects."
    with _as(ModelError, f"Keras 3 wrote {saved.path}, but cannot load it", remedy):
        if saved.format is Format.KERAS_ZIP:
            return keras_private.load_zip(saved.path, custom_objects, compile, not allow_code)
        return keras_private.load_h5(saved.path, custom_objects, not allow_code)


def restores(saved: SavedState) -> bool:
    """Whether Keras 3 or TensorFlow does the restoring."""
    return saved.by_keras3 and saved.format in (*_SUFFIXES, Format.CHECKPOINT)


def restore(
    saved: SavedState, given: Mapping[str, Any], *, weights_only: bool, skip_mismatch: bool
) -> None:
    remedy = "Build the model and the optimizer as they were when the file was saved."
    with _as(MismatchError, f"{saved.path} does not match the model", remedy):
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
        raise UsageError(f"{saved.path} holds one model.", "Pass it as model=.")
    has_state = any(one.iterations is not None for one in saved.optimizers)
    if weights_only or not has_state:
        optimizer = None
    has_slots = any(tensor.shape for one in saved.optimizers for tensor in one.tensors())
    if optimizer is not None and has_slots and not optimizer.built:
        optimizer.build(model.trainable_variables)  # Or Keras would warn, and skip it.
    had_one = "optimizer" in vars(model)
    vars(model)["optimizer"] = optimizer
    try:
        suffix = _SUFFIXES[saved.format]
        keras_private.load_weights(model, saved.path, suffix, skip_mismatch=skip_mismatch)
    finally:
        vars(model)["optimizer"] = own
        if not had_one:
            del vars(model)["optimizer"]
