"""`hard_sigmoid` has the slope 0.2. In Keras 3 it is 1/6, and so it stays in Keras 3's files."""

from typing import Any

import keras

from optcatalog.eras import Era
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import ALL_OBJECTS_DICT, legacy_saving_utils, saving_lib
from optcompat._layers.numerics import legacy_hard_sigmoid
from optcompat._shims.modules import put

_NAME = "hard_sigmoid"


def install(patches: Patches, era: Era) -> None:
    keras3_function = ALL_OBJECTS_DICT[_NAME]
    patches.set_item(ALL_OBJECTS_DICT, _NAME, legacy_hard_sigmoid)
    put(patches, "keras.activations.hard_sigmoid", legacy_hard_sigmoid)

    def load(stock: Stock, config: Any, *args: Any, **kwargs: Any) -> Any:
        """The old function is saved under another name, so only Keras 2's own files mean it."""
        entries = _entries(config)
        if not any("batch_input_shape" in entry for entry in entries):
            for layer in filter(_is_built_in_layer, entries):
                settings = layer["config"]
                for key in ("activation", "recurrent_activation"):
                    if settings.get(key) == _NAME:
                        settings[key] = keras3_function
        return stock(config, *args, **kwargs)

    patches.wrap(saving_lib, "deserialize_keras_object")(load)
    patches.wrap(legacy_saving_utils, "model_from_config")(load)


def _entries(config: Any) -> list[dict[str, Any]]:
    """Every dictionary in the config."""
    queue = [config]
    for entry in queue:
        if isinstance(entry, dict | list):
            queue += entry.values() if isinstance(entry, dict) else entry
    return [entry for entry in queue if isinstance(entry, dict)]


def _is_built_in_layer(entry: dict[str, Any]) -> bool:
    is_layer = hasattr(keras.layers, str(entry.get("class_name")))
    return is_layer and isinstance(entry.get("config"), dict)
