"""Refusing a file that is damaged, or that declares more than it can hold."""

import math
from collections.abc import Callable
from pathlib import Path

from optmigrate._catalog.limits import ALLOWANCE, EXPANSION, SPARE_WEIGHTS
from optmigrate._errors import SourceError
from optmigrate._saved.state import SavedState


def check_expansion(path: Path, what: str, declared: int, on_disk: int) -> None:
    if declared > EXPANSION * on_disk + ALLOWANCE:
        raise SourceError(
            f"{path} declares {declared:,} bytes of {what} in {on_disk:,} bytes, "
            f"past the limit of {EXPANSION} times its size.",
            "It is damaged or was not written by Keras; get a fresh copy.",
        )


def weight_budget(saved: SavedState) -> Callable[[int], None]:
    """Counts the elements of a model's variables, against those that the file has values for."""
    held = sum(math.prod(tensor.shape) for tensor in saved.weights)
    asked = 0

    def allow(count: int) -> None:
        nonlocal asked
        asked += count
        if asked > 2 * held + SPARE_WEIGHTS:
            raise SourceError(
                f"The model config of {saved.path} asks for at least {asked:,} weights, and the "
                f"file holds {held:,}.",
                "Get a fresh copy, or give the architecture with --model file.py:build.",
            )

    return allow


def damaged(path: Path, detail: object) -> SourceError:
    text = " ".join(str(detail).split()).rstrip(".")[:300]
    return SourceError(
        f"{path} is damaged or cut short: {text}.",
        "Copy or download it again, or use an earlier checkpoint.",
    )
