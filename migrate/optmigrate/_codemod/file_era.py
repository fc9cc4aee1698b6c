"""The era that a file was written for, unless it is on Keras 3 already."""

from collections.abc import Sequence

from optcatalog.eras import era_named
from optmigrate._codemod.optimizers.signs.era import EraSign
from optmigrate._codemod.project import Project
from optmigrate._codemod.resolve.names import Names
from optmigrate._codemod.resolve.signs import Evidence, Sign, cite
from optmigrate._project import pins
from optmigrate._project.era import Basis, Chosen, Cite, choose_era, usable_pins, uses_keras_package


def _citing(signs: Sequence[Sign]) -> Cite:
    first = {sign.subject: sign for sign in reversed(signs)}
    return lambda clue: cite(first[clue]) if clue in first else None


def era_of_file(
    names: Names,
    evidence: Evidence,
    project: Project,
    requirements: pins.Requirements,
    stated: str | None,
) -> tuple[Chosen, bool]:
    """The file's era, and whether it is on Keras 3 instead, in which case `why` is about that."""
    if stated:
        return Chosen(era_named(stated), "as stated", Basis.STATED), False
    source, folder = names.module.source, names.path.parent
    pinned = pins.in_notebook(source.text) if source.code != source.text else pins.Pins()
    if pinned == pins.Pins():
        pinned = requirements.nearest(folder)
    clues = [*evidence.every(EraSign.CLUE), *evidence.every(EraSign.NAMED_ERA)]
    own, anywhere = _citing([s for s in clues if s.path == names.path]), _citing(clues)
    chosen = choose_era(folder, pinned, own, anywhere)
    runs_old_code = any(sign.kind is EraSign.OUTDATED for sign in evidence.program)
    if evidence.own(EraSign.OUTDATED) or (runs_old_code and not evidence.own(EraSign.KERAS3)):
        return chosen, False
    usable = usable_pins(pinned, uses_keras_package(own, anywhere))
    if sign := evidence.own(EraSign.KERAS3) or (None if usable else project.on_keras3(names.path)):
        return Chosen(chosen.era, cite(sign), Basis.CODE), True
    if usable and usable[0].era is None:
        return Chosen(chosen.era, usable[0].text, Basis.PIN), True
    return chosen, False
