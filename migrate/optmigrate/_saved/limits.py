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


def weight_limit(saved: SavedState) -> int:
    """How many elements the variables of the saved model may have."""
    return 2 * _elements(saved) + SPARE_WEIGHTS


def _elements(saved: SavedState) -> int:
    return sum(math.prod(tensor.shape) for tensor in saved.weights)


def too_many_weights(saved: SavedState, asked: int) -> SourceError:
    return SourceError(
        f"The model config of {saved.path} asks for at least {asked:,} weights, and the "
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


def damaged(path: Path, detail: object) -> SourceError:
    text = " ".join(str(detail).split()).rstrip(".")[:300]
    return SourceError(
        f"{path} is damaged or cut short: {text}.",
        "Copy or download it again, or use an earlier checkpoint.",
    )
