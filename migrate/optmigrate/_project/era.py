"""The era that code was written for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from optcatalog.eras import DEFAULT_ERA, ERAS, Era, era_of_release
from optmigrate._project.pins import Pin, Requirements
from optmigrate._project.settings import stated_era


@dataclass(frozen=True)
class Chosen:
    era: Era
    why: str


ASSUMED = Chosen(ERAS[DEFAULT_ERA], "assumed, since nothing tells; --from names another")


def deciding_pin(pins: Sequence[Pin], *, standalone: bool) -> Pin | None:
    """Keras's pin comes first. But up to 2.3, that package was not TensorFlow's Keras."""
    usable = [
        p for p in pins if standalone or p.package == "tensorflow" or not p.era.startswith("keras2")
    ]
    return min(usable, key=lambda pin: pin.package != "keras", default=None)


def from_pin(pin: Pin | None, *, standalone: bool) -> Chosen | None:
    era = pin and era_of_release(pin.package, pin.newest)
    if not (pin and era):
        return None
    if pin.package == "tensorflow" and not standalone:
        era = replace(era, global_clipnorm=False)  # tf.keras never had the global norm.
    return Chosen(era, pin.text)


def era_of_program(path: Path, given: str | None) -> Chosen:
    """`path` is a script, a notebook or the folder to start from; `given` is `--from`."""
    folder = path.resolve() if path.is_dir() else path.resolve().parent
    if stated := stated_era(folder, given):
        return Chosen(stated, "as stated")
    pin = deciding_pin(Requirements().nearest(folder), standalone=True)
    return from_pin(pin, standalone=True) or ASSUMED
