"""Why a saved array is left behind, and the wording that several notes share."""

from collections.abc import Iterable
from enum import StrEnum

from optcatalog.eras import Era


class Unused(StrEnum):
    """The values are for display. The first five complete the sentence "each is ..."."""

    METRIC_TOTAL = "a metric's running total"
    STATE_COPY = "a copy of the optimizer's state"
    NOT_A_VARIABLE = "not a variable"
    UNLISTED = "not listed by any layer"
    FIT_POSITION = "a count of how far fit() had come"
    NO_VARIABLE = "no variable takes them"
    NO_OPTIMIZER = "no optimizer takes the state of"
    NOT_TRAINED = "this optimizer does not train their variables"


def some(names: Iterable[str], shown: int = 3) -> str:
    """The first few names, and how many more there are."""
    listed = [f"`{name}`" for name in names]
    more = len(listed) - shown
    return ", ".join(listed[:shown]) + (f" and {more} more" if more > 0 else "")


def drift_note(differences: Iterable[str]) -> str:
    return (
        f"Training will drift: {'; '.join(differences)}. `optmigrate verify` measures by how much."
    )


def how_to_shim(era: Era) -> str:
    return (
        f'To get the maths that it was saved with, call optcompat.install("{era.spelling}") before '
        "loading it, or use `optmigrate run`."
    )
