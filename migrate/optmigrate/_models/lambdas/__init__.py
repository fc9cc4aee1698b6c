"""Lambda layers, whose functions Keras 2 saved as the bytecode of whichever Python it ran on.

Today's Python cannot run that bytecode. On request, a function without branches or loops is
followed step by step on symbolic tensors, which leaves ops in the model and no code.
"""

from collections.abc import Callable
from typing import Any

import keras

from optcatalog.api.layer_names import keras3_name
from optmigrate._errors import ModelError, UnsafeSourceError
from optmigrate._models.context import Context
from optmigrate._models.definitions import lambda_name
from optmigrate._models.lambdas.interpreter import follow
from optmigrate._models.lambdas.marshalled import Unreadable, read_code
from optmigrate._models.nodes import single


def rebuild(config: dict[str, Any], context: Context) -> Callable[..., Any]:
    """A Lambda layer around the user's function, or a function of symbolic tensors."""
    name, saved = keras3_name(config["name"]), config["function"]
    arguments = config.get("arguments") or {}
    wanted = lambda_name(config)
    if function := context.custom(wanted) or context.custom(name):
        return keras.layers.Lambda(function, arguments=arguments, name=name)
    by_hand = f"Define a function `{wanted}` in a module and pass it with --custom-objects"
    if config.get("function_type") == "function":
        raise ModelError(f"the Lambda layer `{name}` calls `{saved}`.", f"{by_hand}.")
    if not context.allow_code:
        raise UnsafeSourceError(
            f"layer `{name}` is a Lambda, saved as Python bytecode, which is not loaded unasked.",
            f"{by_hand}, or pass --allow-code if you trust the file.",
        )

    def call(inputs: Any, **_: Any) -> Any:
        try:
            if config.get("mask") is not None:
                raise Unreadable("it computes a mask")
            text, defaults, closure = (saved, (), ()) if isinstance(saved, str) else saved
            code = read_code(text)
            return follow(code, single(inputs), arguments, defaults or (), closure or (), context)
        except Unreadable as error:
            raise ModelError(
                f"the bytecode of the Lambda layer `{name}` cannot be translated: {error}.",
                f"{by_hand}.",
            ) from error

    return call
