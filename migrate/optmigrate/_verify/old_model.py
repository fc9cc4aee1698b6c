"""The saved model in tf-keras, where that is both harmless and faithful to the release."""

import json
from typing import Any

import tf_keras

from optcompat._layers.tf_op import is_allowed
from optmigrate._formats.destinations.tf_keras.whole_model import with_old_defaults
from optmigrate._saved.configs import objects_in, release
from optmigrate._saved.state import Format, SavedState

_PLACES = (
    *(tf_keras.layers, tf_keras.activations, tf_keras.initializers, tf_keras.regularizers),
    *(tf_keras.constraints, tf_keras.losses, tf_keras.metrics, tf_keras.optimizers.schedules),
)
_NOT_EXPORTED = {
    *("Functional", "Sequential", "Model", "Policy", "AddLoss", "AddMetric"),
    *("TFOpLambda", "SlicingOpLambda"),
}


class Unavailable(Exception):
    """The message says why a check cannot be made."""


def brief(error: Exception) -> str:
    """The first sentence; Keras goes on with advice that does not apply here."""
    text = " ".join(str(error).split()).partition(". ")[0]
    return f"{type(error).__name__}: {text[:160].rstrip('.')}"


def require_harmless(config: Any) -> None:
    """tf-keras runs the bytecode, imports the modules and opens the files that a config names."""
    queue = [config]
    for value in queue:
        if isinstance(value, dict) and (risk := _risk(value)):
            raise Unavailable(f"tf-keras would {risk}")
        if isinstance(value, dict | list):
            queue += value.values() if isinstance(value, dict) else value


def _risk(entry: dict[str, Any]) -> str | None:
    kind, module = entry.get("class_name"), entry.get("module")
    if kind in ("Lambda", "__lambda__"):
        return "run the bytecode of a Lambda layer"
    if any(isinstance(entry.get(key), str) for key in ("vocabulary", "idf_weights")):
        return "open a vocabulary file"
    function = entry.get("function")
    if isinstance(entry.get("node_def"), dict):
        function = f"raw_ops.{entry['node_def'].get('op')}"
    if isinstance(function, str) and not is_allowed(function):
        return f"call `tf.{function}`"
    if module is None:
        return None  # The name is then looked up among Keras's own layers, losses and so on.
    name = str(entry.get("config") if kind == "function" else kind)
    is_own = name in _NOT_EXPORTED or any(hasattr(place, name) for place in _PLACES)
    is_own &= str(module).partition(".")[0] in ("keras", "tf_keras", "builtins")
    # Failing the name, tf-keras looks in the module for the registered one.
    is_own &= entry.get("registered_name") in (None, "function", name, f"Custom>{name}")
    return None if is_own and name[:1] != "_" else f"import `{name}` from `{module}`"


def load_old_model(saved: SavedState) -> Any:
    """The uncompiled model with its weights, both loaded by tf-keras."""
    if saved.model_config is None:
        raise Unavailable("the source holds no architecture")
    require_harmless({**saved.model_config, "compile_config": None})
    _require_faithful(saved)
    try:
        if saved.format is Format.KERAS_ZIP:
            return tf_keras.models.load_model(str(saved.path), compile=False, safe_mode=True)
        config = {key: saved.model_config[key] for key in ("class_name", "config")}
        model = tf_keras.models.model_from_json(json.dumps(with_old_defaults(config)))
        if saved.format is Format.SAVED_MODEL:
            # The graph in saved_model.pb is code, so only the variables are read.
            status = model.load_weights(str(saved.path / "variables" / "variables"))
            status.expect_partial().assert_existing_objects_matched()
        else:
            model.load_weights(str(saved.path))
    except Exception as error:
        raise Unavailable(f"tf-keras cannot load the old model ({brief(error)})") from error
    return model


def is_standalone(saved: SavedState) -> bool:
    version = saved.keras_version or ""
    return () < release(version) < (2, 4) and "tf" not in version


def _require_faithful(saved: SavedState) -> None:
    if any("Theano" in note for note in saved.notes):
        raise Unavailable("tf-keras does not mirror the kernels that Theano saved")
    configs = (entry.get("config") for entry in objects_in(saved.model_config))
    options = (config.get("interpolation") for config in configs if isinstance(config, dict))
    if is_standalone(saved) and "bilinear" in options:
        raise Unavailable("tf-keras upsamples differently from standalone Keras")
