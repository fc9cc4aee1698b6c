"""Pickled and joblib models, found anywhere in the pickle's objects.

What stands for a model depends on who pickled it:

- tf.keras 2.12 and later: the bytes of a `.keras` zip.
- tf.keras 2.6 to 2.11, and SciKeras: the bytes of a tar of a SavedModel.
- Standalone Keras 2.2.3 to 2.3: the groups of an .h5 file, as dicts.
- People whose Keras could not pickle: the bytes of an .h5 file, or a config and `get_weights()`.

A pickle without a model is read as an optimizer's list of weights.
"""

import io
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from optmigrate._errors import MissingSourceError, SourceError
from optmigrate._formats.interface import InFolder, Probe, SourceFormat, Unpacked
from optmigrate._formats.parsing import hdf5, pickles
from optmigrate._formats.parsing.pickles import PickledCall, plain
from optmigrate._formats.sources import architecture, archive, keras_h5, weight_list
from optmigrate._saved import configs
from optmigrate._saved.limits import CONFIG_DEPTH
from optmigrate._saved.notes import some
from optmigrate._saved.state import Layout, SavedState, Tensor

Reader = Callable[[Probe], SavedState | Unpacked]
_SIGNS = (b"deserialize_model_from_bytecode", b"unpack_keras_model", b"model_weights", hdf5.MAGIC)
_PLUMBING = ("builtins.", "__builtin__.", "copy_reg.", "copyreg.", "numpy.", "_io.", "dill.")
_REBUILD_A_MODEL = ("deserialize_model_from_bytecode", "unpack_keras_model", "_unpickle_model")


def read(probe: Probe) -> SavedState | Unpacked:
    path = probe.path
    asked: list[str] = []
    try:
        dumped = pickles.load_all(path.read_bytes(), asked)
    except EOFError:
        if any(name.startswith("tensorflow.") for name in _live_models(asked)):
            raise SourceError(
                f"{path} is cut short: pickling a model failed halfway up to tf.keras 2.5.",
                "Nothing can recover it; use a file that `model.save` wrote.",
            ) from None
        raise
    root = dumped[0] if len(dumped) == 1 else dumped
    models, others = _search(root)
    if not models and not probe.member:
        if asked:
            raise _no_model(path, asked)
        return weight_list.state_of(path, dumped[0])
    chosen = [name for name in models if probe.member in ("", name)]
    if len(chosen) != 1:
        kind = SourceError if chosen else MissingSourceError
        what = f"{len(chosen)} models" if chosen else f"no model `{probe.member}`"
        names = ", ".join(f"{path}/{name}".rstrip("/") for name in models)
        raise kind(f"{path} holds {what}.", f"Give one of them as the source: {names}.")
    others += [name for name in models if name not in chosen]
    found = models[chosen[0]](probe)
    notes = (*found.notes, *_what_else(others, asked))
    if isinstance(found, Unpacked):
        return replace(found, notes=notes, stands_for=probe.member)
    origin = f"{path}/{probe.member}" if probe.member else None
    return replace(found, notes=notes, inside=("pickle",), origin=origin)


def _what_else(others: list[str], asked: list[str]) -> Iterator[str]:
    classes = [
        name.rpartition(".")[2]
        for name in asked
        if not name.startswith(_PLUMBING) and not name.endswith(_REBUILD_A_MODEL)
        if not name.startswith("keras.engine.")
    ]
    if others:
        kinds = f" (with {', '.join(dict.fromkeys(classes))})" if classes else ""
        yield (
            f"Only the Keras model is read. The pickle also holds {some(others, 10)}{kinds}; "
            "keep it if the model's inputs or outputs pass through them."
        )


def _live_models(asked: list[str]) -> list[str]:
    return [name for name in asked if re.search(r"keras\..*\.(Sequential|Model|Functional)$", name)]


def _no_model(path: Path, asked: list[str]) -> SourceError:
    if not (live := _live_models(asked)):
        return pickles.refusal(path, asked[0])
    return SourceError(
        f"{path} holds {some(live)} as live Python objects, which only that Keras can revive.",
        "Load it in the environment that made it, and save the model with `model.save`.",
    )


def _parts(value: Any) -> dict[str, Any]:
    """What an object holds, by key, position or attribute."""
    if isinstance(value, PickledCall):
        states = value.state if isinstance(value.state, tuple) else (value.state,)
        parts = _parts(value.arguments) | _parts(value.items)
        for state in map(plain, states):
            parts |= _parts(state) if isinstance(state, dict) else {f"{len(parts)}": state}
        return {name: part for name, part in parts.items() if part is not None}
    if isinstance(value, list | tuple):
        value = dict(enumerate(value))
    items = value.items() if isinstance(value, dict) else ()
    return {_name(key, number): item for number, (key, item) in enumerate(items)}


def _name(key: Any, number: int) -> str:
    if isinstance(key, bytes):
        return key.decode("latin-1")
    return str(key if isinstance(key, str | int) else number)


def _search(root: Any) -> tuple[dict[str, Reader], list[str]]:
    """Each model by its place, such as `steps/1/1`, and the places of what lies beside them."""
    models: dict[str, Reader] = {}
    seen: dict[int, Any] = {}
    parents: dict[str, list[str]] = {}
    queue: list[tuple[str, Any, int]] = [("", root, 0)]
    for place, value, depth in queue:
        if id(value) in seen or depth > CONFIG_DEPTH:
            continue
        seen[id(value)] = value
        parts = _parts(value := plain(value))
        if found := _model(value, parts):
            models[place], used = found
            parts = {name: part for name, part in parts.items() if name not in used}
        names = {name: f"{place}/{name[:80]}".lstrip("/") for name in parts}
        parents[place] = list(names.values())
        queue += [
            (names[name], part, depth + 1)
            for name, part in parts.items()
            if not isinstance(part, int | float | None)
        ]
    on_the_way = {"/".join(m.split("/")[:n]) for m in models for n in range(m.count("/") + 2)}
    beside = (name for place in sorted(on_the_way) for name in parents.get(place, ()))
    return models, [name for name in beside if name not in on_the_way]


def _model(value: Any, parts: Mapping[str, Any]) -> tuple[Reader, list[str]] | None:
    """How to read `value` if it is a model, and which of its parts that takes."""
    if {"model_config", "model_weights"} <= parts.keys() and _is_group(parts["model_weights"]):
        return partial(_from_groups, parts), list(parts)
    if isinstance(value, PickledCall) and (value.name in _REBUILD_A_MODEL or len(parts) == 1):
        first = next(iter(parts.values()), None)
        if isinstance(first, PickledCall) and first.name == "BytesIO":
            first = first.state[0]
        if data := _saved_file(first):
            return partial(_from_file, data), list(parts)
    if data := _saved_file(value):
        return partial(_from_file, data), []
    described = {name: found for name, part in parts.items() if (found := _architecture(part))}
    if len(described) != 1:
        return None
    lists = {name: found for name, part in parts.items() if (found := _weights(name, part))}
    if len(lists) != 1:
        return None
    compiled = {name: part for name, part in parts.items() if _is_training_config(plain(part))}
    found = (next(iter(one.values()), None) for one in (described, lists, compiled))
    return partial(_from_list, *found), [*described, *lists, *compiled]


def _saved_file(value: Any) -> Any:
    """The bytes, if they are those of an .h5 file, a tar or a `.keras` zip."""
    value = plain(value)
    if isinstance(value, np.ndarray) and value.dtype == np.uint8 and value.ndim == 1:
        value = value.data
    elif isinstance(value, str) and value.startswith(hdf5.MAGIC.decode("latin-1")):  # Python 2.
        value = pickles.as_bytes(value)
    if not isinstance(value, bytes | memoryview):
        return None
    head = bytes(value[:512])
    is_zip = head.startswith(b"PK\x03\x04") and b"metadata.json" in head
    return value if is_zip or archive.is_tar(head) or head.startswith(hdf5.MAGIC) else None


def _from_file(data: Any, probe: Probe) -> Unpacked:
    scratch = probe.scratch
    if archive.is_tar(bytes(data[:512])) and not re.search(rb"variables\.index", data):
        raise SourceError(
            f"{probe.path} holds a model without its weights. On Windows, tf.keras 2.6 to 2.10 "
            "left them out of every pickle.",
            "Nothing can recover them; use a file that `model.save` wrote.",
        )
    return Unpacked(
        "pickle", scratch.write(probe.path, io.BytesIO(data), scratch.folder() / "file")
    )


def _is_group(value: Any) -> bool:
    return isinstance(value, dict) and "_is_group" in value


def _from_groups(root: Mapping[str, Any], probe: Probe) -> SavedState:
    """Each array is a pickle of its own, marked by a neighbour `_<name>_pickled`."""
    groups: dict[str, dict[str, Any]] = {}
    tensors: dict[str, Tensor] = {}
    queue, seen = [("", root)], set()
    for place, group in queue:
        if id(group) in seen:
            raise ValueError("a group lies in two places")
        seen.add(id(group))
        attributes = groups.setdefault(place, {})
        for name, value in group.items():
            key = f"{place}/{name}".lstrip("/")
            if _is_group(value):
                queue.append((key, value))
            elif f"_{name}_pickled" in group:
                array = np.asarray(plain(pickles.load(probe.path, pickles.as_bytes(value))))
                tensors[key] = Tensor(key, "", array.shape, array.dtype, array.view)
            elif isinstance(value, list):
                attributes[name] = [_decoded(item) for item in value]
            elif not isinstance(value, bool):
                attributes[name] = _decoded(value)
    return keras_h5.read_groups(probe.path, hdf5.Hdf5(groups, tensors))


def _decoded(value: Any) -> str:
    value = plain(value)
    return value.decode() if isinstance(value, bytes) else value


def _architecture(value: Any) -> Any:
    value = plain(value)
    if isinstance(value, str):
        return value if value.lstrip()[:1] == "{" and '"class_name"' in value else None
    return value if isinstance(value, dict) and architecture.model_in(value) else None


def _weights(name: str, value: Any) -> list[Tensor] | None:
    tensors = None if "opt" in name.lower() else weight_list.tensors_in(plain(value))
    return tensors if tensors and any(tensor.shape for tensor in tensors) else None


def _is_training_config(value: Any) -> bool:
    return isinstance(value, dict) and "optimizer_config" in value


def _from_list(config: Any, weights: list[Tensor], training: Any, probe: Probe) -> SavedState:
    path = probe.path
    model = architecture.model_in(architecture.parse(path, _as_json(path, config)))
    training = training and configs.parse(path, "training config", _as_json(path, training))
    version = model.get("keras_version") if model else None
    optimizer = configs.optimizer_in(training, version)
    return SavedState(
        path,
        "config-and-weights",
        Layout.ORDER,
        (path,),
        version,
        model_config=model,
        training_config=training,
        weights=tuple(weights),
        optimizers=(optimizer,) if optimizer else (),
    )


def _as_json(path: Path, config: Any) -> str:
    def data(value: Any) -> Any:
        if isinstance(value, type):  # A function or a class, which JSON has by its name.
            return value.name  # type: ignore[attr-defined]
        if isinstance(value := plain(value), np.ndarray):
            return value.tolist()
        if not isinstance(value, PickledCall):
            return _decoded(value)
        if value.name.endswith(("ListWrapper", "TupleWrapper", "TensorShape", "Dimension")):
            return value.arguments[0] if value.arguments else list(value.items.values())
        raise pickles.refusal(path, f"{value.module}.{value.name}")

    return config if isinstance(config, str) else configs.as_json(path, config, data)


def in_folder(probe: Probe) -> InFolder:
    """Most pickles beside a model are data, so only those with a sign of one are opened."""
    with probe.place.open("rb") as stream:
        last = b""
        while block := stream.read(1 << 22):
            text, last = last + block, block[-64:]
            if any(sign in text for sign in _SIGNS):
                return InFolder.CONVERT
            if b"class_name" in text:
                return InFolder.MENTION
    return InFolder.IGNORE


SOURCE = SourceFormat(
    lambda probe: pickles.START.match(probe.head), read, has_members=True, in_folder=in_folder
)
