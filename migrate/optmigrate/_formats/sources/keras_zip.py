"""The `.keras` zip of tf.keras 2.12 and later, and `.weights.h5` files in the same layout."""

import functools
import struct
import zipfile
import zlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from optcatalog.eras import Release
from optmigrate._errors import damaged
from optmigrate._formats.interface import Probe, SourceFormat
from optmigrate._formats.parsing import saved_folder, zip_vocabularies
from optmigrate._formats.parsing.hdf5 import Extent, Hdf5, open_hdf5, scan
from optmigrate._formats.parsing.scratch import Scratch
from optmigrate._formats.sources import unfinished_save
from optmigrate._saved import configs, stamp
from optmigrate._saved.limits import CONFIG_BYTES, open_zip
from optmigrate._saved.notes import Unused
from optmigrate._saved.state import (
    Family,
    Format,
    Layout,
    LossScale,
    Node,
    SavedOptimizer,
    SavedState,
    Tensor,
    step_count,
)

_MEMBERS = saved_folder.KERAS3_FILES
WEIGHTS = _MEMBERS[-1]
_LOCAL_HEADER = struct.Struct("<26xHH")


def recognises(probe: Probe) -> bool:
    if probe.is_folder:
        is_whole = not unfinished_save.recognises(probe)
        return is_whole and saved_folder.has_current_keras3_files(probe.place)
    return len(set(_MEMBERS).intersection(probe.zip_names)) > 1


def read(probe: Probe) -> SavedState:
    if probe.is_folder:
        return _read_folder(probe.path)
    with open_zip(probe.path) as archive:
        return _read_zip(probe.path, archive, probe.scratch)


def _read_zip(path: Path, archive: zipfile.ZipFile, scratch: Scratch) -> SavedState:
    def parsed(name: str) -> dict[str, Any]:
        if archive.getinfo(name).file_size > CONFIG_BYTES:
            raise damaged(path, f"its {name} is past the limit of {CONFIG_BYTES >> 20} MB")
        return configs.parse(path, name, archive.read(name))

    if missing := set(_MEMBERS) - set(archive.namelist()):
        raise damaged(path, f"it has no {min(missing)}")
    saved = _described(path, (path,), parsed("metadata.json"), parsed("config.json"))
    if stamp.FILE in archive.namelist():
        saved = replace(saved, stamp=stamp.Stamp.parse(archive.read(stamp.FILE)))
    names = [name for name in archive.namelist() if name.endswith("vocabulary.txt")]
    if names and saved.model_config and not saved.by_keras3:
        assets = {"/".join(_parts(name)): archive.read(name) for name in names}
        zip_vocabularies.put_into(saved.model_config, assets)
        saved = replace(saved, has_vocabularies=True)
    return _with_tensors(saved, scan(_extent(path, archive, scratch)))


def _read_folder(folder: Path) -> SavedState:
    """What Keras 3 writes with `zipped=False`."""
    files = tuple(folder / name for name in _MEMBERS)
    metadata, config = (configs.parse(folder, file.name, file.read_bytes()) for file in files[:2])
    saved = _described(folder, files, metadata, config)
    if (folder / stamp.FILE).is_file():
        saved = replace(saved, stamp=stamp.Stamp.parse((folder / stamp.FILE).read_bytes()))
    return _with_tensors(saved, open_hdf5(files[2]))


def _described(
    path: Path, files: tuple[Path, ...], metadata: Mapping[str, Any], config: Mapping[str, Any]
) -> SavedState:
    version = str(metadata.get("keras_version"))
    by_keras3 = Release.parse(version).era is None
    training_config = config.get("compile_config")
    return SavedState(
        path,
        Format.KERAS_ZIP,
        Layout.PATHS,
        files,
        version,
        by_keras3,
        config,
        training_config or None,
    )


def has_its_layout(file: Hdf5) -> bool:
    return any(_parts(group)[-1] == "vars" for group in file.groups)


def read_weights(path: Path, file: Hdf5) -> SavedState:
    # Keras 3 lists the learning rate after the step count. Later releases record names too.
    second, third = (file.tensors.get(f"optimizer/vars/{number}") for number in (1, 2))
    has_rate = second is not None and not second.shape and (third is None or bool(third.shape))
    by_keras3 = has_rate or any("name" in attributes for attributes in file.groups.values())
    saved = SavedState(path, Format.H5_PATHS, Layout.PATHS, (path,), by_keras3=by_keras3)
    return _with_tensors(saved, file)


def _extent(path: Path, archive: zipfile.ZipFile, scratch: Scratch) -> Extent:
    member = archive.getinfo(WEIGHTS)
    if member.compress_type != zipfile.ZIP_STORED:
        with archive.open(member) as data:  # Unpacking checks the checksum.
            unpacked = scratch.write(path, data, scratch.folder() / WEIGHTS)
        return Extent(path, unpacked, 0, member.file_size)
    whole_path = path.absolute()
    with path.open("rb") as stream:
        stream.seek(member.header_offset)
        lengths = _LOCAL_HEADER.unpack(stream.read(_LOCAL_HEADER.size))
    start = member.header_offset + _LOCAL_HEADER.size + sum(lengths)

    @functools.cache
    def check_sum() -> None:
        try:
            with zipfile.ZipFile(whole_path) as again, again.open(WEIGHTS) as data:
                while data.read(1 << 22):
                    pass
        except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise damaged(path, f"its weights fail their checksum ({error})") from error

    return Extent(path, whole_path, start, member.file_size, check_sum)


def _parts(key: str) -> list[str]:
    """Windows wrote backslashes, and 2.12 and 2.13 had another name for `layers`."""
    return key.replace("\\", "/").replace("_layer_checkpoint_dependencies", "layers").split("/")


def _with_tensors(saved: SavedState, file: Hdf5) -> SavedState:
    described = configs.optimizer_in(saved.training_config, saved.keras_version)
    manifests = {}
    root = Node()
    weights, skipped = [], {}
    states: dict[str, dict[int, Tensor]] = {}
    for key, tensor in file.tensors.items():
        parts = _parts(key)
        if any("metrics" in part.split("_") for part in parts[:-2]):
            skipped[tensor] = Unused.METRIC_TOTAL
        elif parts[0].endswith("optimizer") and parts[-1] == "manifest":
            manifests[parts[0]] = tensor
        elif parts[0].endswith("optimizer") and parts[-1].isdigit():
            states.setdefault("/".join(parts[:-2]), {})[int(parts[-1])] = tensor
        else:
            node = root
            for part in parts:
                node = node.children.setdefault(part, Node())
            node.tensor = tensor
            weights.append(tensor)

    optimizers = []
    if described is not None:
        states.setdefault("optimizer", {})
    for place, numbered in states.items():
        family = Family.KERAS3 if saved.by_keras3 else Family.NEW
        top = place.partition("/")[0]
        optimizer = (described if top == "optimizer" else None) or SavedOptimizer(top, family)
        if f"{top}/inner_optimizer" in states and optimizer.loss_scale is None:
            # `compile` added the wrapper itself, under float16, so the config does not name it.
            optimizer = replace(optimizer, loss_scale=LossScale(growth_steps=2000))
        if top in manifests:
            if manifests[top].key.startswith(f"{place}/vars/"):
                optimizers.append(_by_manifest(saved.path, optimizer, manifests[top], numbered))
        elif "/" in place:  # A wrapper lists its inner optimizer's variables itself.
            skipped.update(dict.fromkeys(numbered.values(), Unused.STATE_COPY))
        else:
            optimizers.append(_with_state(optimizer, numbered))
    return replace(
        saved, root=root, weights=tuple(weights), optimizers=tuple(optimizers), skipped=skipped
    )


def _by_manifest(
    path: Path, optimizer: SavedOptimizer, manifest: Tensor, numbered: Mapping[int, Tensor]
) -> SavedOptimizer:
    """optcompat's saved form, as far as `inspect` shows it."""
    entries = configs.parse(path, "optimizer manifest", manifest.read().tobytes())
    configs.check_version(path, entries["version"])
    steps = entries["named"].get("iter")
    return replace(
        optimizer,
        class_name=optimizer.class_name or entries["class"],
        iterations=0 if steps is None else step_count(numbered[int(steps)]),
        slot_counts=Counter(name for row in entries["variables"] for name in row["slots"]),
        by_optcompat=True,
    )


def _with_state(optimizer: SavedOptimizer, numbered: Mapping[int, Tensor]) -> SavedOptimizer:
    state = [numbered[number] for number in sorted(numbered)]
    if not state and optimizer.family is Family.V2:
        note = "This format saves none of a legacy optimizer's state, so nothing can recover it."
        return replace(optimizer, notes=(note,))
    if state and not state[0].shape and state[0].dtype.kind in "iu":
        optimizer = replace(optimizer, iterations=step_count(state.pop(0)))
    return replace(optimizer, unbound=tuple(state))


SOURCE = SourceFormat(recognises, read)
