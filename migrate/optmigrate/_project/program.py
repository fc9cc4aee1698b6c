"""The era of a program that is about to be started."""

import ast
import warnings
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from optmigrate._errors import UsageError
from optmigrate._project import pins
from optmigrate._project.clues import Clue, clues_in
from optmigrate._project.era import Basis, Chosen, choose_era
from optmigrate._project.files import is_notebook, project_root
from optmigrate._project.notebooks import code_cells, python_of
from optmigrate._project.settings import stated_era


def era_of_program(path: Path, given: str | None) -> Chosen:
    """`path` is a script, a notebook or a folder; `given` is `--from`.

    The code that counts is the program's own, and what it imports from its project.
    """
    path = path.resolve()
    folder = path if path.is_dir() else path.parent
    if stated := stated_era(folder, given):
        return Chosen(stated, "as stated", Basis.STATED)
    roots = [folder, Path.cwd(), project_root(folder) or folder]
    files = [path / "__main__.py" if path.is_dir() else path]
    clues: list[dict[Clue | str, str]] = []
    for file in files:  # It grows as imports are found.
        nodes = _nodes_by_type(file)
        clues.append({})
        for clue, node, text in clues_in(nodes.__getitem__):
            clues[-1].setdefault(clue, f"{text} ({file.name}:{getattr(node, 'lineno', 1)})")
        files += [new for new in _imported(file, nodes, roots) if new not in files]
    anywhere = {clue: text for found in reversed(clues) for clue, text in found.items()}
    pinned = pins.in_notebook("\n".join(_cells(path))) if is_notebook(path) else pins.Pins()
    if pinned == pins.Pins():
        pinned = pins.Requirements().nearest(folder)
    return choose_era(folder, pinned, clues[0].get, anywhere.get)


def path_of_module(name: str) -> Path:
    """Its file or folder. For a module that is installed elsewhere, the current folder."""
    place = Path(*name.split("."))
    return next(filter(Path.exists, (Path(f"{place}.py"), place)), Path())


def _cells(notebook: Path) -> list[str]:
    try:
        return code_cells(notebook, notebook.name)
    except UsageError:  # Starting the program reports what cannot be read.
        return []


def _nodes_by_type(file: Path) -> Mapping[type, list[Any]]:
    nodes = defaultdict(list)
    for cell in _cells(file) if is_notebook(file) else [None]:
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(file.read_bytes() if cell is None else python_of(cell))
        except (OSError, SyntaxError, ValueError, RecursionError):
            continue
        for node in ast.walk(tree):
            nodes[type(node)].append(node)
    return nodes


def _imported(file: Path, nodes: Mapping[type, list[Any]], roots: list[Path]) -> list[Path]:
    wanted = [(alias.name, 0) for statement in nodes[ast.Import] for alias in statement.names]
    for statement in nodes[ast.ImportFrom]:
        module = statement.module or ""
        names = [module, *(f"{module}.{alias.name}" for alias in statement.names)]
        wanted += [(name, statement.level) for name in names]
    found = (
        base.joinpath(*name.split("."), *ending).with_suffix(".py")
        for name, level in wanted
        if name
        for base in (file.parents[level - 1 : level] if level else roots)
        for ending in ((), ("__init__",))
    )
    return [path for path in dict.fromkeys(found) if path.is_file()]
