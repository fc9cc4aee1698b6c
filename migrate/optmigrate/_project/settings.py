"""Options, from the command line and from `[tool.optmigrate]`."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from optcatalog import eras
from optcatalog.eras import Era
from optmigrate._errors import UsageError
from optmigrate._project.files import Ignores, ancestors, patterns

TARGETS = ("auto", "keras", "compat")
_KEYS = {
    "from": str,
    "target": str,
    "select": list,
    "ignore": list,
    "exclude": list,
    "commands": list,
}


@dataclass(frozen=True)
class Proof:
    """What runs of a project are to show, or have shown, of the files that they reach."""

    reached: frozenset[Path]
    for_the_process: frozenset[str] = frozenset()
    """The behaviours that stay switched on."""
    for_models: frozenset[str] = frozenset()
    """Those that each compiled model gets for itself."""
    for_layers: frozenset[str] = frozenset()
    """Those that the layers which they are about get by a class."""
    stock_optimizers: bool = False
    """A legacy class stays only where its maths differs, not where that cannot be ruled out."""
    has_sparse_gradients: bool = True
    leaves_nothing: bool = False
    """No file gets a switch or a legacy class, reached or not."""
    backend: str = "tensorflow"
    held_files: Literal["stock", "ours", "unconverted"] = "stock"
    """What the project's old model files become: their converted forms may name our classes."""


@dataclass(frozen=True)
class Settings:
    era: str | None = None
    target: str = "auto"
    select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    exclude: Ignores = ()
    report_only: bool = False
    """Whether the new text of the files is not wanted."""
    commands: tuple[str, ...] = ()
    """What `port` runs."""
    proof: Proof | None = None


def era_named(name: str) -> Era:
    try:
        return eras.era_named(name)
    except ValueError as error:
        raise UsageError(f"`{name}` is not an era.", f"Use {eras.HOW_TO_NAME}.") from error


def _table(folder: Path) -> tuple[Path, dict[str, Any]]:
    for place in ancestors(folder):
        file = place / "pyproject.toml"
        try:
            tools = tomllib.loads(file.read_text("utf-8-sig")).get("tool")
        except FileNotFoundError:
            continue
        except (OSError, ValueError) as error:
            raise UsageError(f"{file} cannot be read: {error}.", "Mend it first.") from error
        table = tools.get("optmigrate") if isinstance(tools, dict) else None
        if table is None:
            continue
        if not isinstance(table, dict):
            raise UsageError(f"{file} has `optmigrate` as a value.", "Make it [tool.optmigrate].")
        for key, value in table.items():
            if key not in _KEYS:
                raise UsageError(
                    f"{file} has `{key}` in [tool.optmigrate].", f"The keys are {', '.join(_KEYS)}."
                )
            if not isinstance(value, _KEYS[key]) or not all(isinstance(v, str) for v in value):
                shape = "a string" if _KEYS[key] is str else "a list of strings"
                raise UsageError(
                    f"{file} has `{key} = {value!r}` in [tool.optmigrate].", f"Make it {shape}."
                )
        return place, table
    return folder, {}


def stated_era(folder: Path, given: str | None) -> Era | None:
    """The era that `--from` names, or else `from` in the nearest table."""
    name = given or _table(folder)[1].get("from")
    return era_named(name) if name else None


def _codes(given: Sequence[str], known: Sequence[str]) -> tuple[str, ...]:
    codes = tuple(
        code.strip().upper() for item in given for code in item.split(",") if code.strip()
    )
    for code in codes:
        if not any(rule.startswith(code) for rule in known):
            raise UsageError(f"No rule has the code `{code}`.", "`optmigrate explain` lists them.")
    return codes


def load_settings(
    folder: Path,
    known_codes: Sequence[str],
    *,
    era: str | None = None,
    target: str | None = None,
    select: Sequence[str] = (),
    ignore: Sequence[str] = (),
    report_only: bool = False,
) -> Settings:
    """The nearest table at or above `folder`, overridden by the options that were given."""
    place, table = _table(folder)
    stated = stated_era(folder, era)
    target = target or table.get("target", "auto")
    if target not in TARGETS:
        raise UsageError(
            f"`{target}` is not a target of rewrite.", f"Use one of {', '.join(TARGETS)}."
        )
    return Settings(
        era=stated.spelling if stated else None,
        target=target,
        select=_codes(select or table.get("select", ()), known_codes),
        ignore=_codes([*ignore, *(() if select else table.get("ignore", ()))], known_codes),
        exclude=patterns(place, table.get("exclude", ())),
        report_only=report_only,
        commands=tuple(table.get("commands", ())),
    )
