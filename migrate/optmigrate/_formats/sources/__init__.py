"""One module for each format that is read. Content decides, except for a checkpoint's parts."""

import os
import tempfile
import weakref
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from optmigrate._errors import MissingSourceError, OptmigrateError, SourceError
from optmigrate._formats import remote
from optmigrate._formats.interface import Probe, Source, defined_in
from optmigrate._formats.parsing import bundle, non_models
from optmigrate._saved.limits import damaged
from optmigrate._saved.names import MODEL_SUFFIXES
from optmigrate._saved.state import SavedState


def read(
    path: str | os.PathLike[str], before_tensorflow: Callable[[], None] = lambda: None
) -> SavedState:
    """Read any source. Only URLs, checkpoints and SavedModels make this import TensorFlow."""
    if remote.is_url(path):
        before_tensorflow()
        folder = tempfile.TemporaryDirectory(prefix="optmigrate-")
        saved = replace(read(remote.fetch(str(path), Path(folder.name))), origin=str(path))
        weakref.finalize(saved, folder.cleanup)
        return saved
    path = Path(path)
    try:
        source, probe = _recognised(Probe(path))
        if source.needs_tensorflow:
            before_tensorflow()
        return source.read(probe)
    except (OptmigrateError, ImportError):
        raise
    except PermissionError as error:
        raise SourceError(f"{path} cannot be read: {error}.", "Check its permissions.") from error
    except Exception as error:  # Damage can lie in any field, and each fails in its own way.
        raise damaged(path, f"{type(error).__name__}: {error}") from error


def _format_of(probe: Probe) -> Source | None:
    return next((one for one in defined_in(__name__, "SOURCE") if one.recognises(probe)), None)


def _recognised(probe: Probe) -> tuple[Source, Probe]:
    path = probe.path
    if probe.is_file:
        non_models.refuse(path)
        non_models.refuse_zip(path, probe.zip_names)
    if source := _format_of(probe):
        return source, probe
    if probe.is_folder or probe.head.startswith(b"model_checkpoint_path"):
        return _recognised(Probe(bundle.latest_in(path if probe.is_folder else path.parent)))
    if probe.is_file:
        raise SourceError(
            f"{path} is in no format that optmigrate reads, or its start is damaged.",
            "Give an .h5 or .keras file, a checkpoint, a SavedModel or a saved list of weights.",
        )
    if path.exists():
        raise SourceError(f"{path} is not a regular file.", "Save its content to a file first.")
    raise MissingSourceError(
        f"{path} does not exist.", "Give a file, a folder, or the prefix of a checkpoint."
    )


def is_one_source(path: Path, *, or_several: bool = False) -> bool:
    """Whether `path` is a source itself, and not a folder of them.

    A folder of checkpoints stands for its latest, unless the caller would take them all.
    """
    if not os.path.isdir(path) or _is_listed(path):
        return True
    found = list(sources_in(path))
    checkpoints = all(source.parent == path and not source.exists() for source in found)
    return checkpoints and not or_several and (len(found) == 1 or (path / "checkpoint").is_file())


def sources_in(folder: Path) -> Iterator[Path]:
    """The sources below a folder: what has a model's content, or is named as if it had."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if not path.is_dir() and (prefix := bundle.prefix_of(path)):
            yield from [prefix] if path.suffix == ".index" else []
        elif _is_listed(path) or (path.suffix in MODEL_SUFFIXES and not path.is_dir()):
            yield path
        elif path.is_dir() and not path.is_symlink() and os.access(path, os.R_OK):
            yield from sources_in(path)


def _is_listed(path: Path) -> bool:
    try:
        source = _format_of(Probe(path))
    except Exception:  # It cannot be read, or is a damaged zip.
        return False
    return source is not None and source.in_folders
