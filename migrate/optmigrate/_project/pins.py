"""The releases of Keras that a project's requirements admit."""

import ast
import configparser
import glob
import json
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import islice, product
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet

from optcatalog.eras import KERAS23, TF210, Era, era_of_release
from optcatalog.traits import Version
from optmigrate._project.files import ancestors
from optmigrate._text import with_line_feeds

_PACKAGE = re.compile(r"(keras|tensorflow)(?:[-_](?:gpu|cpu|macos|rocm|intel|aarch64))?", re.I)
# The minor versions that each major one has had. A number beyond these is no release.
_MINORS = {"keras": {1: 3, 2: 16, 3: 40}, "tensorflow": {1: 16, 2: 40}}
# conda writes `keras 2.2.4`, `keras=2.2` or `conda-forge::keras=2.2.4=py36_0`.
_CONDA = re.compile(r"(?:[\w-]+::)?([\w-]+)(?:\s*==?\s*|\s+)(\d+(?:\.\d+)*)(?:\.?\*)?(?:[= ]\S+)?")
_MEANT_AS_PIN = re.compile(rf"{_PACKAGE.pattern}\s*[=<>~!]", re.I)
_INCLUDED = re.compile(r"(?m)^[ \t-]*-(?:r|c|-requirement|-constraint)[ =]*(\S+)")
_INSTALL = re.compile(r"\b(?:pip3?|conda|mamba)\b.*?\binstall\b([^;&|\n]*)")
# Only TensorFlow's own images are tagged with its version. NVIDIA's `21.02` is a date.
_IMAGE = re.compile(r"(?mi)^FROM\s+(?:--\S+\s+)*(?:\S+/)?tensorflow/tensorflow:(\d+(?:\.\d+)+)")


@dataclass(frozen=True)
class Pin:
    """A requirement that admits the releases of one era only."""

    package: str
    newest: Version
    text: str

    @property
    def era(self) -> Era | None:
        """None for Keras 3."""
        return era_of_release(self.package, self.newest)


@cache
def _admitted(package: str, specifier: SpecifierSet) -> list[Version]:
    releases = [
        (major, *rest)
        for major, minors in _MINORS[package].items()
        for rest in product(range(minors), range(10))
    ]
    return [r for r in releases if specifier.contains(".".join(map(str, r)))]


def _pins(requirements: Iterable[str], where: str) -> Iterator[Pin]:
    """Raises ValueError for a requirement on Keras or TensorFlow that is mistyped."""
    for text in filter(_PACKAGE.search, map(str.strip, requirements)):
        conda = _CONDA.fullmatch(text)
        try:
            wanted = Requirement(f"{conda[1]}=={conda[2]}.*" if conda else text)
        except InvalidRequirement:
            if _MEANT_AS_PIN.match(text) and "$" not in text:  # `keras==$VERSION` is no mistake.
                raise ValueError(f"`{text}` is no valid requirement") from None
            continue  # An option, a path or a sentence.
        name = _PACKAGE.fullmatch(wanted.name)
        # A pre-release stands for the release that it led to.
        specifier = SpecifierSet(re.sub(r"\.?(?:a|b|rc|dev|post)\d*", "", str(wanted.specifier)))
        if not (name and (admitted := _admitted(name[1].lower(), specifier))):
            continue
        pin = Pin(name[1].lower(), admitted[-1], f"{text} in {where}")
        # `tensorflow<2.11` is written by users of 2.10, not of 1.13.
        only_a_limit = admitted[0] == (1, 0, 0) and pin.era in (KERAS23, TF210)
        if only_a_limit or era_of_release(pin.package, admitted[0]) == pin.era:
            yield pin


def _lines(text: str) -> list[str]:
    """A requirements file, or the list in a conda environment file."""
    lines = re.sub(r"(?m)(?:^|(?<=\s))#.*|\\\n", " ", text).splitlines()
    return [re.split(";| --", line)[0].strip(" \t-\"'") for line in lines]


def _installs(text: str) -> list[str]:
    commands = _INSTALL.findall(re.sub(r"(?m)^\s*#.*|\\\n", " ", text))
    return [word.strip("\"'") for command in commands for word in command.split()]


def _dockerfile(text: str) -> list[str]:
    return _installs(text) + [f"tensorflow=={tag}" for tag in _IMAGE.findall(text)]


def _from_table(table: Mapping[str, Any]) -> Iterator[str]:
    """Poetry's and Pipenv's `name = "version"` or `name = {version = ...}`."""
    for name, entry in table.items():
        for one in entry if isinstance(entry, list) else [entry]:
            version = one.get("version", "") if isinstance(one, dict) else one
            if caret := re.fullmatch(r"\^\s*((\d+).*)", version):
                version = f">={caret[1]},=={caret[2]}.*"
            elif tilde := re.fullmatch(r"~\s*((\d+(?:\.\d+)?).*)", version):
                version = f">={tilde[1]},=={tilde[2]}.*"
            yield f"{name}{'==' if version[:1].isdigit() else ''}{version}"


def _pyproject(text: str) -> Iterator[str]:
    document = tomllib.loads(text)
    project, poetry = document.get("project", {}), document.get("tool", {}).get("poetry", {})
    groups = {**project.get("optional-dependencies", {}), **document.get("dependency-groups", {})}
    for listed in (project.get("dependencies", []), *groups.values()):
        yield from map(str, listed)
    for group in (poetry, *poetry.get("group", {}).values()):
        yield from _from_table(group.get("dependencies", {}))


def _setup_cfg(text: str) -> list[str]:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(text)
    values = [v for s in parser.sections() if s.startswith("options") for v in parser[s].values()]
    return _lines("\n".join(values))


def _setup_py(text: str) -> list[str]:
    values = (n.value for n in ast.walk(ast.parse(text)) if isinstance(n, ast.Constant))
    strings = "\n".join(value for value in values if isinstance(value, str))
    return [line for line in _lines(strings) if not set(line).isdisjoint("=<>")]


# By the file's name. Of pins that conflict, the one that comes first here is taken.
_READERS: Mapping[str, Callable[[str], Iterable[str]]] = {
    r"requirements\.txt": _lines,
    r"(?:poetry|uv|pdm)\.lock": lambda text: (
        f"{row['name']}=={row.get('version')}" for row in tomllib.loads(text).get("package", ())
    ),
    r"Pipfile\.lock": lambda text: _from_table(json.loads(text).get("default", {})),
    r"(?:.*require.*|constraints)\.(?:txt|in)|(?:env|conda).*\.ya?ml": _lines,
    r"Pipfile": lambda text: _from_table(tomllib.loads(text).get("packages", {})),
    r"pyproject\.toml": _pyproject,
    r"setup\.cfg": _setup_cfg,
    r"setup\.py": _setup_py,
    r"Dockerfile.*|.*\.dockerfile": _dockerfile,
}
_ANY_READER = re.compile("|".join(_READERS), re.I)


@dataclass(frozen=True)
class Pins:
    found: tuple[Pin, ...] = ()
    unreadable: tuple[str, ...] = ()
    """Files that name Keras or TensorFlow and could not be parsed, each with the reason."""


def in_notebook(text: str) -> Pins:
    try:
        return Pins(tuple(_pins(_installs(with_line_feeds(text)), "the notebook")))
    except ValueError as error:
        return Pins(unreadable=(f"the notebook ({error})",))


def _text_of(path: Path) -> str:
    data = path.read_bytes()
    # `pip freeze > requirements.txt` writes UTF-16 in PowerShell.
    return with_line_feeds(data.decode(json.detect_encoding(data), "replace"))


def _pins_of(folder: Path) -> Pins:
    listed = sorted(glob.glob("*", root_dir=folder))
    names = {folder / name: name for name in filter(_ANY_READER.fullmatch, listed)}
    if "requirements" in listed:
        names |= dict.fromkeys(sorted(folder.glob("requirements/[!.]*.txt")), "requirements.in")
    queue = [
        (path, read)
        for pattern, read in _READERS.items()
        for path, name in names.items()
        if re.fullmatch(pattern, name, re.I)
    ]
    found: list[Pin] = []
    unreadable = []
    done: set[str] = set()
    for path, read in queue:  # It grows by the files that `-r other.txt` includes.
        if os.path.realpath(path) in done:
            continue
        done.add(os.path.realpath(path))
        try:
            text = _text_of(path)
            if read is _lines:
                included = (path.parent / name for name in _INCLUDED.findall(text))
                queue += [(file, _lines) for file in included if file.is_file()]
            found += _pins(read(text), path.name) if _PACKAGE.search(text) else ()
        except (OSError, ValueError, SyntaxError, configparser.Error) as error:
            unreadable.append(f"{path.name} ({error})")
        except (AttributeError, KeyError, TypeError):
            unreadable.append(f"{path.name} (it is not laid out as such a file is)")
    return Pins(tuple(found), tuple(unreadable))


class Requirements:
    def __init__(self) -> None:
        self._found: dict[Path, Pins] = {}

    def nearest(self, folder: Path) -> Pins:
        if folder not in self._found:
            pins, above = _pins_of(folder), list(islice(ancestors(folder), 1, 2))
            self._found[folder] = self.nearest(*above) if above and pins == Pins() else pins
        return self._found[folder]
