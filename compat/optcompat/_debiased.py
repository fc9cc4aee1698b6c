"""Keras 2.2's moving average, which is corrected for its start at zero as Adam's moments are."""

from collections.abc import Hashable
from typing import Any

import keras
from keras import ops

from optcompat._backend import engine
from optcompat._keras.scopes import outside_any_call


class Debiased:
    """The two variables behind one average. As in Keras 2.2 they are not saved, so the first step
    after loading replaces the average by that batch's value."""

    def __init__(self, average: Any) -> None:
        options = {"dtype": average.dtype, "trainable": False, "autocast": False}
        with outside_any_call(), engine.outside_tracing():
            self._biased = keras.Variable("zeros", tuple(average.shape), name="biased", **options)
            self._steps = keras.Variable("zeros", (), name="local_step", **options)

    @classmethod
    def of(cls, average: Any, site: Hashable = None) -> "Debiased":
        """Each place that moves an average has its own, and the last one to write wins."""
        by_site: dict[Hashable, Debiased] = vars(average).setdefault("debiased_by_site", {})
        if site not in by_site:
            by_site[site] = cls(average)
        return by_site[site]

    @property
    def variables(self) -> list[keras.Variable]:
        return [self._biased, self._steps]

    def add(self, value: Any, momentum: float) -> Any:
        """The new average."""
        biased, steps = self._biased * momentum + value * (1 - momentum), self._steps + 1
        self._biased.assign(biased)
        self._steps.assign(steps)
        return biased / (1 - ops.power(momentum, steps))
