"""Limits on what a file may declare, set well above real models. docs/convert.md lists them."""

import math
import zipfile
from collections.abc import Callable
from pathlib import Path

from optmigrate._errors import SourceError
from optmigrate._saved.state import SavedState

EXPANSION = 200
"""Arrays, and the members of a zip, may add up to this many times the file's size ..."""
ALLOWANCE = 64 << 20
"""... plus this many bytes, so that a small file of zeros can compress as well as it likes."""
SPARE_WEIGHTS = 16_000_000
"""A config may ask for twice the weights that the file holds, and this many more."""
ARCHIVE_MEMBERS = 100_000
ARCHIVE_DEPTH = 4
"""Archives and pickles inside each other. A compressed pickle of a tar takes three."""
CONFIG_BYTES = 256 << 20
CONFIG_DEPTH = 100
"""Levels of JSON. Each model inside another adds three; a plain model needs under ten."""


def check_expansion(path: Path, what: str, declared: int, on_disk: int) -> None:
    if declared > EXPANSION * on_disk + ALLOWANCE:
        raise SourceError(
            f"{path} declares {declared:,} bytes of {what} in {on_disk:,} bytes, "
            f"past the limit of {EXPANSION} times its size.",
            "It is damaged or was not written by Keras; get a fresh copy.",
        )


def open_zip(path: Path) -> zipfile.ZipFile:
    with zipfile.ZipFile(path) as archive:
        declared = sum(member.file_size for member in archive.infolist())
    check_expansion(path, "zipped data", declared, path.stat().st_size)
    return zipfile.ZipFile(path)


def weight_limit(saved: SavedState) -> int:
    """How many elements the variables of the saved model may have."""
    return 2 * _elements(saved) + SPARE_WEIGHTS


def _elements(saved: SavedState) -> int:
    return sum(math.prod(tensor.shape) for tensor in saved.weights)


def too_many_weights(saved: SavedState, asked: int) -> SourceError:
    return SourceError(
        f"The model config of {saved.name} asks for at least {asked:,} weights, and the "
        f"file holds {_elements(saved):,}.",
        "Get a fresh copy, or give the architecture with --model file.py:build.",
    )


def weight_budget(saved: SavedState, slots: int = 0) -> Callable[[int], None]:
    """Counts the elements of a model's variables, and of `slots` slots for each, as they come."""
    limit, asked = (1 + slots) * weight_limit(saved), 0

    def allow(count: int) -> None:
        nonlocal asked
        asked += count
        if asked > limit:
            raise too_many_weights(saved, asked)

    return allow
