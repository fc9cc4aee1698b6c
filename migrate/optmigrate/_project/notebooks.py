"""A notebook's cells as Python, to run or to read. The codemod has to keep its JSON as well."""

import ast
import json
import re
from pathlib import Path

from optmigrate._errors import UsageError
from optmigrate._text import with_line_feeds

# `%matplotlib inline`, `!pip install x`, `files = !ls`, `model.fit?`
_IPYTHON_LINE = re.compile(r"^([ \t]*)(?:[%!](?![ =(])|!\s|[\w, ]+=\s*[%!]|[\w.]+\?+\s*$).*$", re.M)
_CELL_MAGICS_AROUND_PYTHON = ("%%time", "%%capture", "%%prun")


def code_cells(path: Path, name: str) -> list[str]:
    try:
        cells = json.loads(path.read_bytes())["cells"]
        return [with_line_feeds("".join(c["source"])) for c in cells if c["cell_type"] == "code"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UsageError(
            f"{name} cannot be read as a notebook: {error!r}.", "Open it in Jupyter and save it."
        ) from error


def python_of(cell: str) -> str:
    """Shell commands and magics are left out, except for the Python that `%time` runs."""
    if cell.lstrip().startswith("%%"):
        magic, _, rest = cell.lstrip().partition("\n")
        cell = rest if magic.split()[0] in _CELL_MAGICS_AROUND_PYTHON else ""
    try:
        ast.parse(cell)
    except (SyntaxError, ValueError):
        cell = re.sub(r"(?m)^([ \t]*(?:[\w, ]+=\s*)?)%time\s+", r"\1", cell)
        return _IPYTHON_LINE.sub(r"\1pass", cell)
    return cell
