"""Differences in what was skipped or switched off: settings, far-ahead rates, and chance."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from optmigrate._compare.report import Cause, Difference
from optmigrate._compare.wording import is_in_each
from optmigrate._trial.trace import Stretch, Trace

_RATE = 1e-4
_MONITORED = 2e-3


def pairs(old: Trace, new: Trace) -> list[tuple[Stretch, Stretch]]:
    """The stretches of training that both sides began at the same update."""
    by_start = {stretch.first: stretch for stretch in new.stretches}
    return [(one, by_start[one.first]) for one in old.stretches if one.first in by_start]


def settings(old: Trace, new: Trace) -> Iterator[Difference]:
    for a, b in pairs(old, new):
        if a.how == b.how and (lines := [*_of_call(a, b), *_of_callbacks(a, b)]):
            yield Difference(a.first, Cause.SETTINGS, "\n".join([f"At {b.place}:", *lines]))


def _of_call(old: Stretch, new: Stretch) -> list[str]:
    ours, theirs = dict(old.settings), dict(new.settings)
    loops = [side.pop("rounds of the loops") for side in (ours, theirs)]
    lines = _changed(ours, theirs)
    # Where nothing was skipped, the updates themselves have been counted.
    if (old.skipped or new.skipped) and len(loops[0]) == len(loops[1]):
        for rounds in zip(*loops, strict=True):
            lines += _changed(*({"the number of a loop's rounds": n} for n in rounds))
    return lines


def _of_callbacks(old: Stretch, new: Stretch) -> Iterator[str]:
    for name in {**old.callbacks, **new.callbacks}:
        if name not in old.callbacks or name not in new.callbacks:
            yield f"Only Keras {2 if name in old.callbacks else 3} has {name}."
            continue
        a, b = dict(old.callbacks[name]), dict(new.callbacks[name])
        monitors = a.pop("monitor", None), b.pop("monitor", None)
        if monitors[0] and not _watch_the_same(*monitors):
            watched = (
                f"`{one['name']}`" + (" (which the logs lack)" if one["value"] is None else "")
                for one in monitors
            )
            yield f"{name}'s monitor {is_in_each(*watched)}."
        yield from _changed(*({_title(name, key): v for key, v in s.items()} for s in (a, b)))


def _title(callback: str, setting: str) -> str:
    return (
        f"whether {callback} maximizes" if setting == "maximizes" else f"{callback}'s `{setting}`"
    )


def _watch_the_same(old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    """A metric may go by another name, as `acc` does by `accuracy`."""
    if old["value"] is None or new["value"] is None:
        return old["value"] == new["value"]
    return old["name"] == new["name"] or math.isclose(
        old["value"], new["value"], rel_tol=_MONITORED
    )


def _changed(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """None stands for a value that is not known."""
    return [
        f"{name[0].upper()}{name[1:]} {is_in_each(value, new[name])}."
        for name, value in old.items()
        if value is not None and new.get(name) is not None and value != new[name]
    ]


def shuffling(old: Trace, new: Trace) -> Iterator[Difference]:
    for a, b in pairs(old, new):
        if lines := _changed(a.shuffling or {}, b.shuffling or {}):
            yield Difference(a.first, Cause.SHUFFLING, "\n".join([f"At {b.place}:", *lines]))


def rates_ahead(old: Trace, new: Trace) -> Iterator[Difference]:
    for a, b in pairs(old, new):
        last = a.first + a.made - 1
        if a.made != b.made or _differ(old.rate(last), new.rate(last), 0):
            continue  # Either is reported already, or the port's rule has a factor of the rate.
        ahead = [("epoch", dict(a.rates_by_epoch), dict(b.rates_by_epoch))]
        ahead += [("update", *both) for both in zip(a.scheduled, b.scheduled, strict=False)]
        for unit, ours, theirs in ahead:
            largest = max(ours.values(), default=0)
            for at in sorted(ours.keys() & theirs.keys()):
                if _differ(ours[at], theirs[at], largest):
                    detail = f"The learning rate {is_in_each(ours[at], theirs[at])}."
                    yield Difference(last, Cause.RATE, f"Ahead, at {unit} {at:.0f}: {detail}")


def _differ(old: float, new: float, largest: float) -> bool:
    """A schedule that nears zero is only as exact as the rate that it started from."""
    return abs(new - old) > _RATE * max(abs(old), largest / 10)


def augmentation(old: Trace, new: Trace) -> Iterator[Difference]:
    ours, theirs = old.facts("augmentation"), new.facts("augmentation")
    only = [
        (step, f"Only Keras {version} runs {text}.")
        for version, here, there in ((2, ours, theirs), (3, theirs, ours))
        for text, step in here.items()
        if text not in there
    ]
    if only:
        yield Difference(min(only)[0] + 1, Cause.AUGMENTATION, "\n".join(line for _, line in only))


def noise(old: Trace, new: Trace) -> Iterator[Difference]:
    for here, there, versions in ((old, new, (2, 3)), (new, old, (3, 2))):
        drawn = {**there.facts("own noise"), **there.facts("noise of a layer")}
        for kind, step in here.facts("own noise").items():
            if kind not in drawn:
                detail = (
                    "Keras {} draws new {kind} noise at each step. Keras {} has the same, or none."
                )
                yield Difference(step + 1, Cause.NOISE, detail.format(*versions, kind=kind))
