"""A source together with what the user adds to it: their code, and an architecture of its own."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from optcatalog.eras import Release
from optmigrate._api import users_code
from optmigrate._errors import (
    MismatchError,
    ModelError,
    OptmigrateError,
    SourceError,
    UnsafeSourceError,
    UsageError,
)
from optmigrate._formats.interface import Probe
from optmigrate._formats.reading import read
from optmigrate._formats.sources import architecture
from optmigrate._saved.configs import objects_in
from optmigrate._saved.options import Options
from optmigrate._saved.state import Format, Layout, SavedState
from optmigrate._urls import Location, Url, location


@contextmanager
def prepared(saved: SavedState, options: Options) -> Iterator[tuple[SavedState, Options]]:
    """The user's code works only inside the block, since it may need Keras 2's names."""
    with users_code.imported(with_model_classified(options), saved) as (options, era):
        if era:
            note = (
                f"Your code ran as code for {era}. Load the result in the same way: under "
                f'`optmigrate run`, after optcompat.install("{era}"), or with that code rewritten.'
            )
            saved = replace(saved, notes=(*saved.notes, note))
        if options.architecture is not None:
            saved = with_architecture(saved, options.architecture)
        elif beside := architectures_beside(saved, options):
            saved = _the_one_that_fits(saved, beside, options)
        with in_readable_form(saved, options) as saved:
            yield saved, options


@contextmanager
def in_readable_form(saved: SavedState, options: Options) -> Iterator[SavedState]:
    """Only Keras 3 can tell whose the arrays in its zip are, so it copies them into HDF5."""
    if not (saved.is_shimmed_network and saved.format is Format.KERAS_ZIP):
        yield saved
        return
    from optmigrate._restore import keras3_files

    with tempfile.TemporaryDirectory(prefix="optmigrate-") as folder:
        keras3_files.copy_to_hdf5(saved, options, copy := Path(folder, "model.h5"))
        yield replace(
            read(copy),
            origin=saved.name,
            files=saved.files,
            stamp=saved.stamp,
            model_in=saved,
            notes=saved.notes,
            check_unchanged=saved.check_unchanged,
        )


def with_model_classified(options: Options) -> Options:
    """`--model model.json` gives an architecture, and `--model net.py:build` gives code."""
    given = options.code.model
    if given is None or given.endswith(".py"):
        return options
    place = location(given)
    if isinstance(place, Url) or place.suffix in architecture.SUFFIXES or os.path.isfile(place):
        return replace(options, architecture=given, code=replace(options.code, model=None))
    return options


def with_architecture(saved: SavedState, path: str | os.PathLike[str]) -> SavedState:
    """Any source that has an architecture can lend it, such as an earlier whole-model file."""
    found = read(path)
    if found.model_config is None:
        raise UsageError(
            f"{found.name} holds no architecture.",
            "Give --model what `model.to_json()` or `to_yaml()` wrote, or FILE.py:FUNCTION.",
        )
    if Release.parse(found.keras_version).era is None and not saved.by_keras3:
        raise UsageError(
            f"Keras 3 wrote {found.name}.",
            "Give --model a function that returns `keras.models.model_from_json` of it.",
        )
    if saved.layout is Layout.NONE and saved.optimizers:
        (listed,) = saved.optimizers
        # Without a config or a step count, the list is the model's and not an optimizer's.
        if not listed.has_config and listed.iterations is None:
            saved = replace(saved, layout=Layout.ORDER, weights=listed.unbound, optimizers=())
    return replace(
        saved,
        model_config=found.model_config,
        has_own_config=False,
        keras_version=found.keras_version or saved.keras_version,
        files=(*saved.files, *(() if found.origin else found.files)),
    )


def architectures_beside(saved: SavedState, options: Options) -> list[Location]:
    """The JSON and YAML files of Keras beside a source that needs one."""
    has_model = saved.model_config or options.build or options.code.model or options.architecture
    if has_model or saved.by_keras3 or saved.folder is None or options.target == "tf-keras":
        return []
    found = []
    try:
        named = sorted(one for one in saved.folder.iterdir() if one.suffix in architecture.SUFFIXES)
    except OSError:
        return []
    for file in named:
        try:
            found += [file] if file.name[0] != "." and architecture.recognises(Probe(file)) else []
        except OSError:
            continue
    return found


def _the_one_that_fits(saved: SavedState, files: list[Location], options: Options) -> SavedState:
    from optmigrate._restore.whole_model import check_fit

    fitting: dict[Location, SavedState] = {}
    unbuilt: dict[Location, OptmigrateError] = {}
    misfits, seen = [], []
    # For `a.h5`, `a.json` is tried first, so that it wins over a copy under another name.
    stem = saved.name.rpartition("/")[2].rpartition(".")[0]
    for file in sorted(files, key=lambda file: file.name.rpartition(".")[0] != stem):
        try:
            joined = with_architecture(saved, file)
            if joined.model_config not in seen:
                seen.append(joined.model_config)
                fitting[file] = joined
                check_fit(joined, options)
        except (ModelError, UnsafeSourceError) as error:
            # An architecture that cannot be built may still be the one for these weights.
            unbuilt[file] = error.with_traceback(None)
        except (MismatchError, SourceError, UsageError):
            fitting.pop(file, None)
            misfits.append(file.name)
    # Models of the same shapes can differ in an activation, so layer and file names decide.
    layers = {layer.name for layer in saved.layers}
    left = [f for f, one in fitting.items() if f not in unbuilt or _has_layers(one, layers)]
    left = left or list(unbuilt)
    left = [file for file in left if file.name.rpartition(".")[0] == stem] or left
    if len(left) == 1 and (why := unbuilt.get(left[0])):
        raise type(why)(f"{left[0].name}, beside {saved.name}: {why.cause}", why.remedy)
    if len(left) == 1:
        joined, note = (
            fitting[left[0]],
            f"The architecture is from {left[0].name}, beside the file.",
        )
        return replace(joined, notes=(*joined.notes, f"{note} --model names another."))
    if left:
        names = ", ".join(file.name for file in left)
        what = f"several beside it may fit: {names}"
    else:
        what = f"those beside it do not fit: {', '.join(misfits)}"
    raise SourceError(
        f"{saved.name} holds no architecture, and {what}.",
        "Give the model with --model model.json or --model file.py:build.",
    )


def _has_layers(saved: SavedState, names: set[str]) -> bool:
    return names <= {entry["config"].get("name") for entry in objects_in(saved.model_config)}
