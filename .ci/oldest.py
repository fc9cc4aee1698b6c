"""Prints each dependency at the oldest release series that pyproject.toml admits.

With --earlier-keras, prints each admitted series of Keras but the newest instead.
"""

import re
import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
for requirement in project["dependencies"]:
    if "--earlier-keras" not in sys.argv:
        sys.stdout.write(re.sub(r">=([\d.]+).*", r"==\1.*", requirement) + "\n")
    elif bounds := re.fullmatch(r"keras>=3\.(\d+),<3\.(\d+)", requirement):
        sys.stdout.writelines(f"3.{n}\n" for n in range(int(bounds[1]), int(bounds[2]) - 1))
