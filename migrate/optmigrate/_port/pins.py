"""Brings a project's requirements on Keras and TensorFlow up to date."""

import json
import re
from collections.abc import Iterator
from importlib.metadata import requires
from pathlib import Path

from packaging.requirements import Requirement

from optmigrate._codemod.source.writing import Change

_FILES = (
    *("*require*.txt", "requirements/*.txt", "*require*.in", "env*.y*ml", "conda*.y*ml"),
    *("Pipfile", "pyproject.toml", "setup.cfg", "setup.py"),
)
_NAME = r"(?i:(?P<name>keras|tensorflow)(?P<variant>[-_](?:gpu|cpu|macos))?)"
_BOUND = r"[ \t]*(?:[=<>~!]=|[=<>])[ \t]*\d[\w.*+]*"
_REQUIREMENT = re.compile(
    rf"(?<![\w./-]){_NAME}(?P<extras>\[[\w,-]+\])?{_BOUND}(?:[ \t]*,{_BOUND})*"
)
_IN_A_TABLE = re.compile(
    rf"""(?m)^{_NAME}(?P<between>[ \t]*=[ \t]*)(?P<quote>["'])[^"'\n]*\d[^"'\n]*["']"""
)
_TIED_TO_THE_OLD = re.compile(
    r"(?i)(?<![\w./-])(numpy|h5py|protobuf|tensorboard|tensorflow[-_](?:addons|estimator)|tf[-_]keras"
    r"|keras[-_](?:applications|preprocessing))[ \t]*(?:==|<|~=)"
)


def changes(root: Path, *, needs_us: bool) -> Iterator[tuple[Change, list[str]]]:
    """Each change, with the other pins in its file that may stand in the way of the new ones."""
    for path in sorted({path for pattern in _FILES for path in root.glob(pattern)}):
        before = path.read_bytes()
        encoding = json.detect_encoding(before)
        old = before.decode(encoding, "surrogateescape")
        new = _REQUIREMENT.sub(_raised, _IN_A_TABLE.sub(_raised_in_a_table, old))
        if needs_us and path.name == "requirements.txt" and "optmigrate" not in new:
            end = "\r\n" if "\r\n" in new else "\n"
            new = f"{new.rstrip()}{end}optmigrate{end}".lstrip()
        if new != old:
            others = list(dict.fromkeys(_TIED_TO_THE_OLD.findall(new)))
            yield Change(path, before, new.encode(encoding, "surrogateescape")), others


def _least(found: re.Match[str]) -> str:
    """The oldest release that optmigrate itself admits."""
    ours = map(Requirement, requires("optmigrate") or ())
    bounds = next(one.specifier for one in ours if one.name == found["name"].lower())
    return next(bound.version for bound in bounds if bound.operator == ">=")


def _name(found: re.Match[str]) -> str:
    """`tensorflow-gpu` ended with 2.12, and `tensorflow` has taken its place."""
    return found["name"] + (found["variant"] if (found["variant"] or "").endswith("cpu") else "")


def _raised(found: re.Match[str]) -> str:
    return f"{_name(found)}{found['extras'] or ''}>={_least(found)}"


def _raised_in_a_table(found: re.Match[str]) -> str:
    least, quote = _least(found), found["quote"]
    return f"{_name(found)}{found['between']}{quote}>={least}{quote}"
