"""The generations of Keras that code was written for, with their signatures and defaults."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from optmigrate._errors import UsageError


@dataclass(frozen=True)
class Signature:
    positional: tuple[str, ...]
    defaults: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Era:
    """One row of optcompat's `eras.toml`, which explains the fields."""

    name: str
    title: str
    global_clipnorm: bool
    sparse_as_dense: bool
    ignores_lr: bool
    classes: Mapping[str, Signature]


def _read() -> dict[str, Era]:
    spec = find_spec("optcompat")  # Finds the package without running it.
    assert spec is not None and spec.origin is not None
    table = tomllib.loads(Path(spec.origin).with_name("eras.toml").read_text("utf-8"))
    eras = {}
    for name, row in table.items():
        classes = {
            class_name: Signature(tuple(entry["positional"]), entry.get("defaults", {}))
            for class_name, entry in row.pop("classes").items()
        }
        eras[name] = Era(name=name, classes=classes, **row)
    return eras


ERAS = _read()
DEFAULT_ERA = "tf2.10"


def era_named(name: str) -> Era:
    if name not in ERAS:
        raise UsageError(f"`{name}` is not an era.", f"Use one of {', '.join(ERAS)}.")
    return ERAS[name]
