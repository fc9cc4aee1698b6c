"""Where tf-keras differs from an older release, and which of those differences stay."""

from collections.abc import Mapping

from optcatalog.eras import TF215, Era
from optcatalog.traits import Part, Trait

NOT_REPRODUCED: Mapping[Trait, str] = {
    Trait.DEBIASED_MOVING_AVERAGES: "the correction of moving averages",
    Trait.SAMPLE_VARIANCE_IN_BATCH_NORM: "the scale of the moving variance",
}
"""The traits that have no correction, each with what a report calls it."""


def differences(era: Era) -> frozenset[Trait]:
    """The traits that either the era's release or tf-keras has, and the other has not."""
    return era.traits ^ TF215.traits


def runs_programs_of(era: Era) -> bool:
    """For standalone Keras, tf-keras can compute a saved model but cannot run a whole program."""
    return not era.standalone


def left_as_is(era: Era, *parts: Part) -> list[str]:
    """For a report: the differences in these parts that no correction undoes."""
    found = differences(era)
    return [what for one, what in NOT_REPRODUCED.items() if one in found and one.part in parts]
