"""Lambda layers, whose functions Keras 2 saved as Python bytecode."""

from collections.abc import Callable
from typing import Any

import keras

from optmigrate._errors import UnsafeSourceError
from optmigrate._model_config.context import Context, keras3_name


def rebuild(config: dict[str, Any], context: Context) -> Callable[..., Any]:
    name = config["name"]
    function = context.custom(name)
    if function is None:
        raise UnsafeSourceError(f"layer `{name}` is a Lambda, saved as Python bytecode.", "")
    return keras.layers.Lambda(function, arguments=config.get("arguments"), name=keras3_name(name))
