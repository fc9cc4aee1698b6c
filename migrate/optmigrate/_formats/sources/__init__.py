"""One reader for each format. A source is recognised by its content, never by its name."""

import os
import re
import tempfile
import weakref
import zipfile
from collections.abc import Iterator
from pathlib import Path

from optmigrate._errors import MissingSourceError, OptmigrateError, SourceError
from optmigrate._formats import remote
from optmigrate._formats.parsing import bundle, hdf5, non_models, object_graph, saver
from optmigrate._formats.sources import keras_h5, keras_zip, saved_model, weight_list
from optmigrate._saved.limits import damaged
from optmigrate._saved.state import SavedState

_ZIP_MAGIC = b"PK\x03\x04"
_PICKLE_START = re.compile(rb"\x80[\x02-\x05]|\([ld]p\d|[\]}]q[\x00\x01]|c(numpy|copy_reg)")


def read(path: str | os.PathLike[str]) -> SavedState:
    """Read any source. Only checkpoints and SavedModels make this import TensorFlow."""
    if remote.is_url(path):
        folder = tempfile.TemporaryDirectory(prefix="optmigrate-")
        saved = read(remote.fetch(str(path), Path(folder.name)))
        weakref.finalize(saved, folder.cleanup)
        return saved
    path = Path(path)
    try:
        return _read(path)
    except OptmigrateError:
        raise
    except PermissionError as error:
        raise SourceError(f"{path} cannot be read: {error}.", "Check its permissions.") from error
    except ImportError:
        raise
    except Exception as error:  # Damage can lie in any field, and each fails in its own way.
        raise damaged(path, f"{type(error).__name__}: {error}") from error


def _read(path: Path) -> SavedState:
    if Path(f"{path}.index").is_file():
        return _read_checkpoint(path)
    if path.is_dir():
        if keras_zip.is_unzipped(path):
            return keras_zip.read_folder(path)
        if _is_saved_model(path):
            return saved_model.read(path)
        return _read_checkpoint(_latest_in(path))
    if path.is_file():
        return _read_file(path)
    if shards := bundle.files_of(path):
        raise SourceError(f"{path}.index is missing.", f"Put it beside {shards[0].name}.")
    if path.exists():
        raise SourceError(f"{path} is not a regular file.", "Save its content to a file first.")
    raise MissingSourceError(
        f"{path} does not exist.", "Give a file, a folder, or the prefix of a checkpoint."
    )


def _ends(path: Path) -> tuple[bytes, bytes]:
    with path.open("rb") as stream:
        head = stream.read(256)
        stream.seek(max(0, path.stat().st_size - len(bundle.TABLE_MAGIC)))
        return head, stream.read()


def _read_file(path: Path) -> SavedState:
    head, tail = _ends(path)
    if bundle.SHARD.search(path.name):
        return _read(path.with_name(bundle.SHARD.sub("", path.name)))
    non_models.refuse(path)
    if head.startswith(hdf5.MAGIC):
        file = hdf5.open_hdf5(path)
        if keras_h5.recognises(file):
            return keras_h5.read(path, file)
        if keras_zip.recognises(file):
            return keras_zip.read_weights(path, file)
        raise SourceError(
            f"{path} is an HDF5 file, but holds no Keras model or weights.",
            "Give a file that `model.save` or `model.save_weights` wrote.",
        )
    if head.startswith(_ZIP_MAGIC):
        return _read_zip(path)
    if head.startswith(weight_list.NPY_MAGIC):
        return weight_list.read_npy(path)
    if tail == bundle.TABLE_MAGIC or path.suffix == ".index":
        return _read_checkpoint(path.with_name(path.name.removesuffix(".index")))
    if _PICKLE_START.match(head):
        return weight_list.read_pickle(path)
    in_saved_model = path.suffix == ".pb" and _is_saved_model(path.parent)
    if in_saved_model or head.startswith(b"model_checkpoint_path"):
        return _read(path.parent)
    if path.suffix == ".meta" and path.with_suffix(".index").is_file():
        return _read_checkpoint(path.with_suffix(""))
    raise SourceError(
        f"{path} is in no format that optmigrate reads, or its start is damaged.",
        "Give an .h5 or .keras file, a checkpoint, a SavedModel or a saved list of weights.",
    )


def _read_zip(path: Path) -> SavedState:
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        if any(name.endswith("/data.pkl") for name in names):
            raise SourceError(f"{path} {non_models.TORCH[0]}.", non_models.TORCH[1])
        keras_zip.check_members(path, archive)
        if names and all(name.endswith(".npy") for name in names):
            return weight_list.read_npz(path, archive)
        if {"config.json", keras_zip.WEIGHTS} & set(names):
            return keras_zip.read_zip(path, archive)
    raise SourceError(f"{path} is a zip archive, but no .keras or .npz file.", "Unpack it first.")


def _read_checkpoint(prefix: Path) -> SavedState:
    opened = bundle.open_bundle(prefix)
    return (object_graph if object_graph.GRAPH_KEY in opened.tensors else saver).read(opened)


def _is_saved_model(folder: Path) -> bool:
    return any(os.path.isfile(folder / name) for name in (saved_model.GRAPH, "saved_model.pbtxt"))


def _latest_in(folder: Path) -> Path:
    """The prefix that a CheckpointManager's state file names, or the folder's only one."""
    state = folder / "checkpoint"
    text = state.read_text("utf-8", "replace") if state.is_file() else ""
    if found := re.match(r'model_checkpoint_path: "(.*)"', text):
        # The path is often that of another machine, and must not lead out of the folder.
        name = found[1].encode().decode("unicode_escape").encode("latin-1").decode()
        prefix = folder / re.split(r"[/\\]", name)[-1]
        if Path(f"{prefix}.index").is_file() or prefix.is_file():  # Saver's first format has none.
            return prefix
        raise SourceError(
            f"{state} names {prefix.name}, which is not in that folder.",
            "Give the prefix of a checkpoint that is.",
        )
    indexes = sorted(folder.glob("*.index"))
    if len(indexes) != 1:
        raise SourceError(
            f"{folder} is no SavedModel, and holds {len(indexes)} checkpoints.",
            "Give one file, or one checkpoint's prefix.",
        )
    return indexes[0].with_suffix("")


def needs_tensorflow(path: Path) -> bool:
    """Whether reading `path` can import TensorFlow."""
    if path.is_dir() or Path(f"{path}.index").is_file():
        return True
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    head, tail = _ends(path)
    named = path.suffix in (".index", ".pb", ".meta") or bundle.SHARD.search(path.name)
    return bool(named) or tail == bundle.TABLE_MAGIC or head.startswith(b"model_checkpoint_path")


def is_one_source(path: Path, *, or_several: bool = False) -> bool:
    """Whether `path` is a source itself, and not a folder of them.

    A folder of checkpoints stands for its latest, unless the caller would take them all.
    """
    if not os.path.isdir(path) or Path(f"{path}.index").is_file() or _is_a_model(path):
        return True
    found = list(sources_in(path))
    checkpoints = all(source.parent == path and not source.exists() for source in found)
    return checkpoints and not or_several and (len(found) == 1 or (path / "checkpoint").is_file())


def _is_a_model(folder: Path) -> bool:
    return _is_saved_model(folder) or keras_zip.is_unzipped(folder)


_MODEL_SUFFIXES = (".h5", ".hdf5", ".hdf", ".keras")


def sources_in(folder: Path) -> Iterator[Path]:
    """The sources below a folder: what has a model's content, or is named as if it had."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_dir():
            if _is_a_model(path):
                yield path
            elif not path.is_symlink() and os.access(path, os.R_OK):
                yield from sources_in(path)
        elif path.suffix == ".index":
            yield path.with_suffix("")
        elif path.suffix in _MODEL_SUFFIXES or _starts_as_a_model(path):
            yield path


def _starts_as_a_model(path: Path) -> bool:
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    head = _ends(path)[0]
    return head.startswith(hdf5.MAGIC) or (head.startswith(_ZIP_MAGIC) and b"metadata.json" in head)
