"""The era that a file was written for."""

import re
from dataclasses import dataclass

from optcatalog.eras import ERAS, Era
from optmigrate._catalog.import_paths import below_keras
from optmigrate._codemod.optimizers.signs.era import Dated
from optmigrate._codemod.project import Project
from optmigrate._codemod.resolve.names import Names
from optmigrate._codemod.resolve.signs import Evidence, cite
from optmigrate._project.era import ASSUMED, deciding_pin, from_pin
from optmigrate._project.pins import KERAS3, Requirements, pins_in

_TELLING = re.compile("optimizer|layers|models|Model|Sequential")


@dataclass(frozen=True)
class Dating:
    """The era that a file is read as, and why."""

    era: Era | None
    """None if the file is already on Keras 3."""
    why: str
    from_code: bool = False
    """Whether `why` cites a line of code, and not a pin or an option."""
    lasting: bool = True
    """False if rewriting can remove the evidence, so that a second run would assume the default."""


def date(
    names: Names,
    evidence: Evidence,
    project: Project,
    requirements: Requirements,
    stated: str | None,
) -> Dating:
    if stated:
        return Dating(ERAS[stated], "as stated")
    source = names.module.source
    pins = requirements.nearest(names.path.parent)
    if source.code != source.text:
        installs = re.findall(r"(?m)^\s*[!%]?\s*(?:pip3?|conda) install.*", source.text)
        pins = pins_in("\n".join(installs), "the notebook") or pins
    standalone = _can_be_standalone(names)
    pin = deciding_pin(pins, standalone=standalone)

    current = evidence.own(Dated.KERAS3)
    if not current and not pin:
        current = project.on_keras3(names.path)
    if not evidence.own(Dated.OUTDATED):
        if current:
            return Dating(None, cite(current), from_code=True)
        if pin and pin.era == KERAS3:
            return Dating(None, pin.text)
    if pinned := from_pin(pin, standalone=standalone):
        return Dating(pinned.era, pinned.why)
    if standalone and (sign := evidence.find(Dated.STANDALONE)):
        return Dating(ERAS["keras2.2"], cite(sign), from_code=True)
    if sign := evidence.find(Dated.NEW_OPTIMIZERS):
        return Dating(ERAS["tf2.15"], cite(sign), from_code=True, lasting=False)
    return Dating(ASSUMED.era, ASSUMED.why)


def _can_be_standalone(names: Names) -> bool:
    """Whether the file's optimizers and models can come from the `keras` package itself."""
    paths = [path for _, path in names.chains]
    telling = [path for path in paths if _TELLING.match(below_keras(path) or "")]
    used = telling or [path for path in (*paths, *names.imported) if below_keras(path) is not None]
    return not used or any(re.match(r"keras\b(?!\.(?:api|src)\b)", path) for path in used)
