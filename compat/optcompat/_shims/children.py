"""Tells the Python processes that the program starts which shims are on, through the environment.

`optcompat_startup` is the other end.
"""

import json
import os
import site
import subprocess
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import optcompat_startup
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat_startup import IGNORES_LEGACY_KERAS, VARIABLE

_SITE = str(Path(optcompat_startup.__file__).with_name("site"))


@dataclass(frozen=True)
class Inheritance:
    era: str
    shims: list[str]
    keras3: list[str]
    rewritten: list[str]
    then: str = ""
    """`run`'s function for the rest of its changes, as `module:name`. It returns its `Patches`."""
    options: dict[str, Any] = field(default_factory=dict)
    """The keywords for that function."""

    @classmethod
    def from_environment(cls) -> Self | None:
        text = os.environ.get(VARIABLE, "").removeprefix(IGNORES_LEGACY_KERAS)
        return cls(**json.loads(text)) if text else None

    def leave(self, patches: Patches) -> None:
        """For every process that is started until the patches are undone."""
        text = (IGNORES_LEGACY_KERAS if self.then else "") + json.dumps(asdict(self))
        for name, value in _needed(dict(os.environ), text).items():
            patches.set_item(os.environ, name, value)


def reach_own_environments(patches: Patches) -> None:
    """`Popen(..., env={...})` may leave out the program's own environment."""

    @patches.wrap(subprocess.Popen, "__init__")
    def start(stock: Stock, process: object, /, *args: Any, **kwargs: Any) -> None:
        env = kwargs.get("env")
        if env is not None and (text := env.get(VARIABLE, os.environ.get(VARIABLE))):
            kwargs["env"] = {**env, **_needed(env, text)}
        stock(process, *args, **kwargs)


def _needed(env: dict[str, str], text: str) -> dict[str, str]:
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    search_path = env.get("PYTHONPATH", "")
    if _SITE in search_path or any(Path(f, "optcompat_startup.pth").exists() for f in folders):
        return {VARIABLE: text}
    return {VARIABLE: text, "PYTHONPATH": os.pathsep.join(filter(None, [_SITE, search_path]))}
