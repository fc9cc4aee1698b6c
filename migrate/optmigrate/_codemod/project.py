"""The signs that bear on one file, and the era that it was written for."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from optcatalog.eras import DEFAULT_ERA, ERAS, Era, era_of_release
from optmigrate._catalog.import_paths import below_keras
from optmigrate._codemod.optimizers.signs import Kind, Sign
from optmigrate._codemod.requirements import KERAS3, Pin, Requirements, pins_in
from optmigrate._codemod.resolve.layout import Layout, reachable
from optmigrate._codemod.resolve.names import Names
from optmigrate._codemod.resolve.reach import ANYTHING
from optmigrate._codemod.source.discovery import is_notebook
from optmigrate._codemod.survey import Survey

Position = tuple[int, int]
_TELLING = re.compile("optimizer|layers|models|Model|Sequential")


def shown(path: Path) -> str:
    """A path as messages give it."""
    here = Path.cwd()
    return (path.relative_to(here) if path.is_relative_to(here) else path).as_posix()


def cite(sign: Sign) -> str:
    cell = f":cell {sign.cell}" if sign.cell else ""
    return f"{sign.text} ({shown(sign.path)}{cell}:{sign.line})"


class Evidence:
    def __init__(
        self, path: Path, own: Sequence[Sign], shared: Mapping[Kind, Sequence[Sign]]
    ) -> None:
        self.path = path
        self._own = own
        self._shared = shared

    def own(self, kind: Kind) -> Sign | None:
        return next((sign for sign in self._own if sign.kind is kind), None)

    def every(self, kind: Kind) -> list[Sign]:
        return [*(sign for sign in self._own if sign.kind is kind), *self._shared.get(kind, ())]

    def find(self, kind: Kind, site: Position | None = None) -> Sign | None:
        """The nearest sign of a kind that can concern the optimizer made at `site`."""
        for sign in self.every(kind):
            if sign.sites is None or (sign.path == self.path and site in sign.sites):
                return sign
        return None


@dataclass(frozen=True)
class Dating:
    """The era that a file is read as, and why."""

    era: Era | None
    """None if the file is already on Keras 3."""
    why: str
    lasting: bool = True
    """False if rewriting can remove the evidence, so that a second run would assume the default."""


class Project:
    """Evidence is shared by all files, except that scripts which nothing imports keep their own."""

    def __init__(self, layout: Layout, surveys: Mapping[Path, Survey]) -> None:
        self._layout = layout
        self._surveys = surveys
        self._graph: dict[str, set[str]] = {}
        self._requirements = Requirements()
        self._all: dict[Kind, list[Sign]] = {}
        self._library: dict[Kind, list[Sign]] = {}
        for path in sorted(surveys):
            shared = not self._is_script(path)
            for table in (self._all, self._library) if shared else (self._all,):
                for sign in surveys[path].signs:
                    if sign.sites is None:
                        table.setdefault(sign.kind, []).append(sign)
            for owner, mentioned in surveys[path].mentions.items() if shared else ():
                self._graph.setdefault(owner, set()).update(mentioned)

    def _is_script(self, path: Path) -> bool:
        trains = any(sign.kind is Kind.TRAINS for sign in self._surveys[path].signs)
        return is_notebook(path) or (trains and path not in self._layout.exported)

    def evidence(self, path: Path) -> Evidence:
        staying = self._linked(path, Kind.STAYS_ON_KERAS2)
        shared = {**self._shared(path), Kind.STAYS_ON_KERAS2: staying}
        return Evidence(path, self._surveys[path].signs, shared)

    def _linked(self, path: Path, kind: Kind) -> list[Sign]:
        signs = self._all.get(kind, [])
        files = self._layout.linked(path) if signs else ()
        return [sign for sign in signs if sign.path in files]

    def _on_keras3(self, path: Path) -> Sign | None:
        """A sign in another file counts unless old code stands nearer, or as near."""
        if Kind.KERAS3 not in self._all or Kind.OUTDATED not in self._all:
            return next(iter(self._all.get(Kind.KERAS3, ())), None)
        signs = [] if self._linked(path, Kind.OUTDATED) else self._linked(path, Kind.KERAS3)
        return next(iter(signs), None)

    def _shared(self, path: Path) -> Mapping[Kind, Sequence[Sign]]:
        own = self._surveys[path].signs
        if not self._is_script(path):
            return self._all
        alone = (
            any(sign.kind is Kind.MODEL for sign in own)
            and path not in self._layout.imported
            and "*" not in self._layout.interfaces[path].imports
        )
        if alone:
            return {}
        mentioned = (name for names in self._surveys[path].mentions.values() for name in names)
        used = reachable(["", *mentioned], self._graph)
        sparse = [
            sign
            for sign in self._library.get(Kind.SPARSE, ())
            # How a file that nothing imports is used cannot be seen.
            if sign.owner in used or ANYTHING in used or sign.path not in self._layout.exported
        ]
        return {**self._library, Kind.SPARSE: sparse}

    def date(self, names: Names, evidence: Evidence, stated: str | None) -> Dating:
        if stated:
            return Dating(ERAS[stated], "as stated")
        source = names.module.source
        pins = self._requirements.nearest(names.path.parent)
        if source.code != source.text:
            installs = re.findall(r"(?m)^\s*[!%]?\s*(?:pip3?|conda) install.*", source.text)
            pins = pins_in("\n".join(installs), "the notebook") or pins
        standalone = _can_be_standalone(names)
        pins = sorted(pins, key=lambda pin: pin.package != "keras")
        pin = next((p for p in pins if _applies(p, standalone=standalone)), None)

        current = evidence.own(Kind.KERAS3)
        if not current and not pin:
            current = self._on_keras3(names.path)
        if not evidence.own(Kind.OUTDATED):
            if current:
                return Dating(None, cite(current))
            if pin and pin.era == KERAS3:
                return Dating(None, pin.text)
        if pin and pin.era != KERAS3:
            era = era_of_release(pin.package, pin.newest)
            assert era is not None
            if pin.package == "tensorflow" and not standalone:
                era = replace(era, global_clipnorm=False)  # tf.keras never had the global norm.
            return Dating(era, pin.text)
        if standalone and (sign := evidence.find(Kind.STANDALONE)):
            return Dating(ERAS["keras2.2"], cite(sign))
        if sign := evidence.find(Kind.NEW_OPTIMIZERS):
            return Dating(ERAS["tf2.15"], cite(sign), lasting=False)
        return Dating(ERAS[DEFAULT_ERA], "assumed, since nothing tells; --from names another")


def _can_be_standalone(names: Names) -> bool:
    """Whether the file's optimizers and models can come from the `keras` package itself."""
    paths = [path for _, path in names.chains]
    telling = [path for path in paths if _TELLING.match(below_keras(path) or "")]
    used = telling or [path for path in (*paths, *names.imported) if below_keras(path) is not None]
    return not used or any(re.match(r"keras\b(?!\.(?:api|src)\b)", path) for path in used)


def _applies(pin: Pin, *, standalone: bool) -> bool:
    """Up to 2.3, the `keras` package was not TensorFlow's Keras."""
    return standalone or pin.package == "tensorflow" or not pin.era.startswith("keras2")
