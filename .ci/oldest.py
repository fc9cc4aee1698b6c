"""Prints each dependency at the oldest release series that pyproject.toml admits."""

import re
import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
for requirement in project["dependencies"]:
    sys.stdout.write(re.sub(r">=([\d.]+).*", r"==\1.*", requirement) + "\n")
