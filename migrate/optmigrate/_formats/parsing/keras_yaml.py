"""Keras's YAML, whose tags name Python objects. They are read as data, and nothing is called."""

from pathlib import Path
from typing import Any

import numpy as np
import yaml

from optmigrate._errors import SourceError, UnsafeSourceError
from optmigrate._saved import configs

_PYTHON = "tag:yaml.org,2002:python/"


class _Loader(yaml.SafeLoader):
    pass


class _OtherObject(Exception):
    pass


def _python(loader: _Loader, tag: str, node: Any) -> Any:
    if tag.startswith("name:"):  # A function, which JSON has by its name.
        return tag.rpartition(".")[2]
    if isinstance(node, yaml.ScalarNode):
        text = loader.construct_scalar(node)
        return int(text) if tag in ("long", "int") else float(text) if tag == "float" else text
    if isinstance(node, yaml.SequenceNode):
        arguments, rest = loader.construct_sequence(node, deep=True), {}
    else:
        rest = loader.construct_mapping(node, deep=True)
        arguments = rest.get("args", [])
    name = tag.rpartition(".")[2].lstrip("_")
    if tag == "tuple":
        return arguments
    if name in ("ListWrapper", "TupleWrapper", "TensorShape"):
        return rest.get("listitems") or (arguments[0] if arguments else [])
    if name in ("DictWrapper", "OrderedDict"):
        return rest.get("dictitems") or dict(*arguments[:1])
    if name == "Dimension":
        return arguments[0]
    if name == "dtype":
        return f"{rest['state'][1]}{arguments[0]}"
    if name == "scalar":
        return np.frombuffer(arguments[1], arguments[0]).item()
    if name == "reconstruct":
        _, shape, dtype, _, data = rest["state"]
        return np.frombuffer(data, dtype).reshape(shape).tolist()
    raise _OtherObject(tag.partition(":")[2])


_Loader.add_multi_constructor(_PYTHON, _python)


def as_json(path: Path, text: str) -> str:
    remedy = "In the environment that saved it, load it and write `model.to_json()`."
    try:
        config = yaml.load(text, _Loader)
    except _OtherObject as name:
        raise UnsafeSourceError(
            f"{path} asks for `{name}`, and only data is read.", remedy
        ) from None
    except yaml.YAMLError as error:
        detail = " ".join(str(error).split())[:200]
        raise SourceError(f"{path} is neither JSON nor YAML ({detail}).", remedy) from None
    return configs.as_json(path, config)
