"""The program's own layers and models, for a folder that stands for a SavedModel.

Keras 2 loaded a SavedModel without `custom_objects`, from its traced graphs. A folder that
`save_model` wrote on Keras 3 needs the classes, so those that the program has defined are used.
"""

import inspect
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import keras

_ADDED_BY_KERAS = ("dtype", "name", "trainable")
_INSTALLED = {"dist-packages", "site-packages"}


class _Maker:
    """Stands for a class in `custom_objects`. Its constructor may lack Keras's usual keywords."""

    def __init__(self, cls: Any) -> None:
        self._cls = cls

    def from_config(self, config: dict[str, Any]) -> Any:
        signature = inspect.getfullargspec(self._cls.__init__)
        taken = {*signature.args, *signature.kwonlyargs}
        left_out = set() if signature.varkw else set(_ADDED_BY_KERAS) - taken
        layer = self._cls.from_config({k: v for k, v in config.items() if k not in left_out})
        if "trainable" in left_out and config.get("trainable") is False:
            layer.trainable = False
        return layer


def own_classes() -> dict[str, Any]:
    """By name. Classes of installed packages are left out, since a file must not choose those."""
    classes: list[type] = [keras.Layer]
    by_name: dict[str, dict[str, type]] = defaultdict(dict)
    for cls in classes:
        classes += cls.__subclasses__()
        file = Path(getattr(sys.modules.get(cls.__module__), "__file__", None) or "")
        is_ours = cls.__module__.partition(".")[0] in ("keras", "optcompat", "optmigrate")
        if not is_ours and _INSTALLED.isdisjoint(file.parts):
            # A notebook's cell that is run again defines its class again. The later one counts.
            by_name[cls.__name__][cls.__module__] = cls
    return {
        name: _Maker(*found.values())
        for name, found in by_name.items()
        if len(found) == 1
        and not (keras.saving.get_registered_object(name) or hasattr(keras.layers, name))
    }
