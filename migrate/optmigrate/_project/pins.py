"""The release of Keras that a project's requirements name."""

import os
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from optmigrate._project.files import ancestors

KERAS3 = "keras3"
_FILES = re.compile(
    r"(?:.*require.*|constraints)\.(?:txt|in)|pyproject\.toml|setup\.(?:py|cfg)|Pipfile"
    r"|(?:env|conda).*\.ya?ml|Dockerfile.*|(?:poetry|uv)\.lock",
    re.I,
)
_CLAUSE = r"(?:===?|~=|>=|<=|!=|[<>=^~:])\s*\d+(?:\.\d+)*[\w.*]*"
_REQUIREMENT = re.compile(
    rf"""(?<![\w.-])(?P<name>keras|tensorflow)(?:[-_](?:gpu|cpu|macos|rocm|intel|aarch64))?
    (?:\[[\w,\ -]*\])?["']?[ \t]*
    (?:(?:\nversion[ ])?=[ \t]*(?:\{{\s*version\s*=\s*)?["'](?P<bare>\d[\d.]*)?|\()?
    (?P<clauses>(?:[ \t,]*{_CLAUSE})*)""",
    re.I | re.VERBOSE,
)
# The first release of each era. TensorFlow's own Keras had the old optimizers until 1.13.
_ERAS = {
    "keras": {
        (0,): "keras2.2",
        (2, 3): "keras2.3",
        (2, 4): "tf2.10",
        (2, 11): "tf2.15",
        (3,): KERAS3,
    },
    "tensorflow": {(0,): "keras2.2", (1, 14): "tf2.10", (2, 11): "tf2.15", (2, 16): KERAS3},
}
_NEWEST = (99,)


@dataclass(frozen=True)
class Pin:
    package: str
    era: str
    newest: tuple[int, ...]
    """The newest release that it admits."""
    text: str


def _bounds(clauses: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    low: tuple[int, ...] = (0,)
    high: tuple[int, ...] = _NEWEST
    for operator, number in re.findall(r"([<>=!^~:]+)\s*(\d+(?:\.\d+)*)", clauses):
        version = tuple(map(int, number.split(".")))
        if operator in ("==", "===", "=", ":", "~"):
            low, high = version, version if len(version) > 2 else (*version, 99)
        elif operator in ("~=", "^"):
            low, high = (
                version,
                (*version[: 1 if operator == "^" else max(len(version) - 1, 1)], 99),
            )
        elif operator in (">=", ">"):
            low = version
        elif operator == "<=":
            high = version
        elif operator == "<":
            while len(version) > 1 and not version[-1]:
                version = version[:-1]
            high = (*version[:-1], version[-1] - 1, 99)
    return low, high


def pins_in(text: str, where: str) -> list[Pin]:
    """The requirements that admit the releases of one era only."""
    pins = []
    for found in _REQUIREMENT.finditer(re.sub(r"(?m)(?:^|\s)#.*", "", text)):
        package = found["name"].lower()
        clauses = f"=={found['bare']}" if found["bare"] else found["clauses"].strip()
        low, high = _bounds(clauses)
        eras = [
            _ERAS[package][max(s for s in _ERAS[package] if s <= max(v, (0,)))] for v in (low, high)
        ]
        # `tensorflow<2.11` is written by users of 2.10, not of 1.13.
        if clauses and (eras[0] == eras[1] or (low == (0,) and eras[1] in ("tf2.10", "keras2.3"))):
            pins.append(Pin(package, eras[1], high, f"{package}{clauses} in {where}"))
    return pins


def _pins_of(folder: Path) -> list[Pin]:
    try:
        files = [folder / name for name in os.listdir(folder) if _FILES.fullmatch(name)]
        files += (folder / "requirements").glob("*.txt")
    except OSError:
        return []
    pins = []
    for path in sorted(files, key=lambda path: (path.name != "requirements.txt", path.name)):
        try:
            data = path.read_bytes()
        except OSError:
            continue
        # `pip freeze > requirements.txt` writes UTF-16 in PowerShell.
        wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
        pins += pins_in(data.decode("utf-16" if wide else "utf-8-sig", "replace"), path.name)
    return pins


class Requirements:
    def __init__(self) -> None:
        self._found: dict[Path, list[Pin]] = {}

    def nearest(self, folder: Path) -> list[Pin]:
        if folder not in self._found:
            above = list(islice(ancestors(folder), 1, 2))
            self._found[folder] = _pins_of(folder) or (self.nearest(*above) if above else [])
        return self._found[folder]
