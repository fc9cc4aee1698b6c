"""`optmigrate.model_from_json` and `model_from_config`."""

import json
from collections.abc import Mapping
from typing import Any

import keras

from optmigrate._models import Purpose, build_model
from optmigrate._restore.keras3_files import refuse_risks
from optmigrate._saved.report import warn


def model_from_json(
    json_string: str | bytes,
    custom_objects: Mapping[str, Any] | None = None,
    *,
    allow_code: bool = False,
) -> Any:
    """The model that `to_json` described, in Keras 2 or 3. It has fresh weights.

    What was assumed or changed is given as a `MigrationWarning`.

    Args:
        json_string: The text, not the path of its file.
        custom_objects: Keras 3 definitions of the user's layers, by name.
        allow_code: Run the bytecode of its Lambda layers.
    """
    return model_from_config(json.loads(json_string), custom_objects, allow_code=allow_code)


def model_from_config(
    config: Mapping[str, Any],
    custom_objects: Mapping[str, Any] | None = None,
    *,
    allow_code: bool = False,
) -> Any:
    """As `model_from_json`, for a dict with `class_name` and `config`."""
    if _is_from_keras3(config):
        if not allow_code:
            refuse_risks("The model's description", dict(config))
        layers = config["config"].get("layers") or [{}]
        shape = layers[0].get("config", {}).get("batch_shape")
        # Without this, Keras 3 leaves a Sequential model unbuilt.
        defaults = {"module": "keras", "build_config": shape and {"input_shape": shape}}
        return keras.saving.deserialize_keras_object(
            {**defaults, **config}, custom_objects, safe_mode=not allow_code
        )
    rebuilt = build_model(
        config,
        keras_version=config.get("keras_version"),
        custom_objects=custom_objects,
        allow_code=allow_code,
        purpose=Purpose.THIS_PROCESS,
    )
    warn(rebuilt.notes)
    return rebuilt.model


def _is_from_keras3(config: Mapping[str, Any]) -> bool:
    """Keras 3 gives no version, and names the module of each layer."""
    inner = config.get("config")
    layers = inner.get("layers", ()) if isinstance(inner, Mapping) else ()
    return "keras_version" not in config and any("module" in part for part in (config, *layers))
