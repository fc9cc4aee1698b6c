"""The models of `keras.applications` have the layers and the names that they had.

Programs freeze layers by position, and find them by name.
"""

import importlib
import re
from functools import partial
from typing import Any

import keras

from optcatalog.eras import TF215, Era
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import mobilenet_v3
from optcompat._shims.modules import TF_KERAS, load, wrap_everywhere

_BLOCK = r"(expanded_conv(?:_\d+)?)_"
_OLD_NAMES: dict[str, dict[str, Any]] = {
    "DenseNet": {r"^conv1_(conv|bn|relu)$": r"conv1/\1"},
    "MobileNetV3": {
        r"^(conv|logits|predictions)": lambda found: found[1].capitalize(),
        rf"^{_BLOCK}add$": r"\1/Add",
        r"squeeze_excite_avg_pool$": "squeeze_excite/AvgPool",
        r"squeeze_excite_(\w+)": lambda found: f"squeeze_excite/{found[1].capitalize()}",
        rf"^{_BLOCK}(?=[a-z])": r"\1/",
        r"_bn$": "/BatchNorm",
        r"_pad$": "/pad",
    },
}
"""For the start of a function's name: what to replace in the names of its layers, in order."""
_OLD_TITLES = {"NASNet": "NASNet", "MobileNetV3Small": "MobilenetV3small"}
_OLD_TITLES |= {"MobileNetV3Large": "MobilenetV3large"}
_OTHER_ARCHITECTURES = {
    **dict.fromkeys(("DenseNet121", "DenseNet169", "DenseNet201"), "densenet"),
    "MobileNet": "mobilenet",
    "MobileNetV2": "mobilenet_v2",
    "ResNet50": "resnet50",
    **dict.fromkeys(("ResNet50V2", "ResNet101V2", "ResNet152V2"), "resnet_v2"),
    **dict.fromkeys(("ResNet101", "ResNet152"), "resnet"),
}
"""Those that the package `keras_applications` builds otherwise, each with its module there."""


def install(patches: Patches, era: Era) -> None:
    patches.replace(mobilenet_v3, hard_swish=_hard_swish)
    stages = {}
    for name, function in vars(keras.applications).items():
        if name in _OTHER_ARCHITECTURES and era.has(Trait.APPLICATIONS_AS_A_PACKAGE):
            stages[function] = partial(_from_the_package, name)
        elif name.startswith((*_OLD_NAMES, *_OLD_TITLES, "InceptionResNetV2")):
            stages[function] = partial(_renamed, name, era)
    wrap_everywhere(patches, stages)


def _hard_swish(x: keras.KerasTensor) -> keras.KerasTensor:
    return keras.layers.Multiply()([x, mobilenet_v3.hard_sigmoid(x)])


def _renamed(name: str, era: Era, stock: Stock, *args: Any, **kwargs: Any) -> keras.Model:
    model = stock(*args, **kwargs)
    for layer in model.layers:
        for family, changes in _OLD_NAMES.items():
            for pattern, replacement in changes.items() if name.startswith(family) else ():
                layer.name = re.sub(pattern, replacement, layer.name)
        if layer.name.startswith("custom_scale_layer") and era != TF215:
            layer.name = layer.input[1]._keras_history.operation.name.removesuffix("_conv")
    titles = (title for family, title in _OLD_TITLES.items() if name.startswith(family))
    model.name = kwargs.get("name") or next(titles, model.name)
    return model


def _from_the_package(name: str, stock: Stock, *args: Any, **kwargs: Any) -> keras.Model:
    module = importlib.import_module(f"keras_applications.{_OTHER_ARCHITECTURES[name]}")
    parts = {part: load(f"{TF_KERAS}.{part}") for part in ("backend", "layers", "models", "utils")}
    return getattr(module, name)(*args, **parts, **kwargs)
