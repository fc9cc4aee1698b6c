"""What `model.to_json()` and `model.to_yaml()` wrote: an architecture without weights."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from optmigrate._errors import SourceError
from optmigrate._formats.interface import InFolder, Probe, SourceFormat
from optmigrate._saved import configs
from optmigrate._saved.limits import CONFIG_BYTES
from optmigrate._saved.state import Layout, SavedState

SUFFIXES = (".json", ".yaml", ".yml")
_START = re.compile(
    r"""\s*("?\{.*?"(class_name|keras_version|backend|layers|modelTopology)\\?"\s*:
      |((---|\#).*?\n\s*)*(backend|class_name|config):\s)""",
    re.VERBOSE | re.DOTALL,
)
_REMEDY = "Give the file that `model.to_json()` or `model.to_yaml()` was written to."


def _text(data: bytes, errors: str = "strict") -> str:
    return data.decode(json.detect_encoding(data), errors)


def recognises(probe: Probe) -> object:
    return _START.match(_text(probe.head, "ignore"))


def read(probe: Probe) -> SavedState:
    path = probe.path
    if path.stat().st_size > CONFIG_BYTES:
        raise SourceError(f"{path} is past the limit of {CONFIG_BYTES >> 20} MB.", _REMEDY)
    config = model_in(parse(path, _text(path.read_bytes())))
    if config is None:
        raise SourceError(f"{path} describes no Keras model.", _REMEDY)
    version = config.get("keras_version")
    version = None if version is None else str(version)
    return SavedState(path, "architecture", Layout.NONE, (path,), version, model_config=config)


def parse(path: Path, text: str) -> dict[str, Any]:
    if text.lstrip().startswith('"'):  # `json.dump(model.to_json(), file)` encodes it twice.
        text = json.loads(text)
    if not text.lstrip().startswith("{"):
        from optmigrate._formats.parsing import keras_yaml

        text = keras_yaml.as_json(path, text)
    return configs.parse(path, "architecture", text)


def model_in(config: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """`{"class_name", "config"}`, also from `get_config()` or from TensorFlow.js's model.json."""
    if isinstance(topology := config.get("modelTopology"), dict):
        config = {**topology, **topology.get("model_config", {})}
    if "class_name" not in config and isinstance(layers := config.get("layers"), list):
        if not all(isinstance(layer, dict) and "class_name" in layer for layer in layers):
            return None
        return {
            "class_name": "Model" if "input_layers" in config else "Sequential",
            "config": config,
        }
    inner = config.get("config")
    has_layers = isinstance(inner, list) or (isinstance(inner, dict) and "layers" in inner)
    return config if "class_name" in config and (has_layers or "keras_version" in config) else None


SOURCE = SourceFormat(recognises, read, in_folder=lambda probe: InFolder.IGNORE)
