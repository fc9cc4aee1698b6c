"""The era that code was written for, from its pins, its code and its saved files."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path

from optcatalog.eras import (
    DEFAULT_ERA,
    ERAS,
    EVERY_ERA,
    KERAS22,
    KERAS23,
    RELEASES,
    TF215,
    Era,
    Release,
)
from optmigrate._project.clues import Clue
from optmigrate._project.pins import Pin, Pins
from optmigrate._project.saved_files import saved_files

Cite = Callable[[Clue | str], str | None]
"""Gives the wording and the place of a clue, or of an era's spelling, if the code has it."""

_PRETRAINED = re.compile("dim_ordering|notop|imagenet")  # Keras's downloads, saved long before.
_FILES_AT_MOST = 5
_BY_SPELLING = {era.spelling: era for era in (*RELEASES, *EVERY_ERA)}


class Basis(Enum):
    STATED = auto()
    PIN = auto()
    CODE = auto()
    SAVED_FILE = auto()
    ASSUMED = auto()


@dataclass(frozen=True)
class Chosen:
    era: Era
    why: str
    basis: Basis
    doubts: tuple[str, ...] = ()
    """Sentences on evidence that says otherwise, or could not be read."""
    can_be_standalone: bool = False


def uses_keras_package(own: Cite, anywhere: Cite) -> bool | None:
    """Whether the code is on `keras`, as against `tf.keras`; None if nothing tells."""
    for cite in (own, anywhere):
        if cite(Clue.KERAS_PACKAGE) or cite(Clue.TF_KERAS):
            return bool(cite(Clue.KERAS_PACKAGE))
    return None


def usable_pins(pins: Pins, on_keras: bool | None) -> list[Pin]:
    """The pins that tell this code's era, those of `keras` before those of `tensorflow`.

    A pin of `keras` below 2.4 says nothing of code on `tf.keras`: it was another package then.
    """
    keras = [pin for pin in pins.found if pin.package == "keras"]
    tensorflow = [pin for pin in pins.found if pin.package == "tensorflow"]
    if on_keras is False:
        return [pin for pin in keras if pin.newest >= (2, 4)] + tensorflow
    if any(pin.newest < (2, 4) for pin in keras):
        return keras
    # `keras` 2.4, the first to be tf.keras, needs TensorFlow 2.2. An older one says nothing of it.
    return keras + [pin for pin in tensorflow if not on_keras or pin.newest >= (2, 2)]


def choose_era(folder: Path, pins: Pins, own: Cite, anywhere: Cite) -> Chosen:
    """`own` has the clues of the file in question, and `anywhere` those of its project."""
    on_keras = uses_keras_package(own, anywhere)
    chosen = (
        _from_enabling(anywhere)
        or _from_pins(pins, on_keras)
        or _from_code(own, anywhere, on_keras)
        or _from_code(anywhere, anywhere, on_keras)
        or _from_saved_files(folder, anywhere, on_keras)
        or _assumed(pins, anywhere, on_keras)
    )
    unread = [f"A pin of Keras may be missed in {file}." for file in pins.unreadable]
    return replace(chosen, doubts=(*chosen.doubts, *unread), can_be_standalone=bool(on_keras))


def _from_enabling(cite: Cite) -> Chosen | None:
    for spelling, era in _BY_SPELLING.items():
        if why := cite(spelling):
            return Chosen(era, why, Basis.STATED)
    return None


def _from_pins(pins: Pins, on_keras: bool | None) -> Chosen | None:
    # `keras` 2.4 only hands on the installed TensorFlow's Keras, whichever release that is.
    usable = sorted(
        usable_pins(pins, on_keras), key=lambda p: (p.package, p.newest[:2]) == ("keras", (2, 4))
    )
    pin = next((pin for pin in usable if pin.era), None)
    if pin is None or (era := pin.era) is None:
        return None
    doubts = tuple(
        f"The pins conflict: {other.text} means {other.era.spelling if other.era else 'Keras 3'}, "
        f"but {pin.text} was taken. --from names the right era."
        for other in usable
        if other.era != era
    )
    return Chosen(era, pin.text, Basis.PIN, doubts)


def _standalone(anywhere: Cite, why: str, basis: Basis) -> Chosen:
    if newer := anywhere(Clue.SINCE_2_3):
        return Chosen(KERAS23, f"{why}, and {newer}", basis)
    return Chosen(KERAS22, why, basis)


def _from_code(cite: Cite, anywhere: Cite, on_keras: bool | None) -> Chosen | None:
    if on_keras is not False and (why := cite(Clue.STANDALONE)):
        return _standalone(anywhere, why, Basis.CODE)
    return Chosen(TF215, why, Basis.CODE) if (why := cite(Clue.SINCE_2_11)) else None


def _from_saved_files(folder: Path, cite: Cite, on_keras: bool | None) -> Chosen | None:
    """Code is no older than the newest file that it saved."""
    files = [file for file in saved_files(folder) if not _PRETRAINED.search(file.path.name)]
    possible = [era for era in EVERY_ERA if on_keras or not era.standalone]
    if cite(Clue.BEFORE_2_11):
        possible.remove(TF215)
    written = []
    for file in files[:_FILES_AT_MOST]:
        shimmed = file.shimmed_for
        release = Release.parse(shimmed.spelling) if shimmed else file.release
        if release and release.era and release.era in possible:
            version = ".".join(map(str, release.version))
            who = f"code for {shimmed.spelling}" if shimmed else f"Keras {version}"
            written.append((release.version, f"{who} saved {file.path.name}", release.era))
    if not written:
        return None
    _, why, era = max(written, key=lambda entry: entry[0])
    return Chosen(era, why, Basis.SAVED_FILE)


def _assumed(pins: Pins, cite: Cite, on_keras: bool | None) -> Chosen:
    old = next((p for p in pins.found if p.package == "tensorflow" and p.newest < (2, 2)), None)
    if on_keras and old:
        why = f"assumed, since the `keras` package was standalone beside {old.text}"
        if old.newest >= (2,):  # 2.3 was the first to run on TensorFlow 2.
            return Chosen(KERAS23, why, Basis.ASSUMED)
        return _standalone(cite, why, Basis.ASSUMED)
    if on_keras and (gone := cite(Clue.BEFORE_2_9)):
        return _standalone(cite, f"assumed, since {gone}", Basis.ASSUMED)
    why = "assumed, since nothing tells; --from names another"
    return Chosen(ERAS[DEFAULT_ERA], why, Basis.ASSUMED)
