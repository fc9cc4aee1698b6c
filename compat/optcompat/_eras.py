"""`eras.toml`, and binding a call by an era's signature."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any


@dataclass(frozen=True)
class Era:
    global_clipnorm: bool
    sparse_as_dense: bool
    ignores_lr: bool
    positional: Mapping[str, Sequence[str]]
    defaults: Mapping[str, Mapping[str, float]]


ERAS = {
    name: Era(
        row["global_clipnorm"],
        row["sparse_as_dense"],
        row["ignores_lr"],
        {cls: entry["positional"] for cls, entry in row["classes"].items()},
        {cls: entry.get("defaults", {}) for cls, entry in row["classes"].items()},
    )
    for name, row in tomllib.loads((files("optcompat") / "eras.toml").read_text("utf-8")).items()
}


def bind_arguments(
    class_name: str, order: Sequence[str], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    """All arguments as keywords."""
    if len(args) > len(order):
        raise TypeError(f"{class_name} takes {len(order)} positional arguments, not {len(args)}.")
    bound = dict(zip(order, args, strict=False))
    if twice := bound.keys() & kwargs.keys():
        raise TypeError(f"{class_name} got multiple values for argument '{min(twice)}'.")
    return {**bound, **kwargs}
