"""Finding a private name, and what stands for one that is gone."""

import pkgutil
from typing import NoReturn

import keras

from optcompat._errors import UnsupportedError

OLDEST, NEWEST = (3, 10), (3, 16)
"""The series of Keras on which the shims are tested. pyproject.toml admits the same."""
WAY_OUT = (
    f"Run `pip install 'keras>={OLDEST[0]}.{OLDEST[1]},<{NEWEST[0]}.{NEWEST[1] + 1}'`, or upgrade "
    "optmigrate. The optimizers and converted files do not need the shims."
)


def installed_series() -> tuple[int, ...]:
    return tuple(map(int, keras.__version__.split(".")[:2]))


def gone(name: str) -> UnsupportedError:
    return UnsupportedError(
        f"optcompat relies on `{name}`, which this Keras ({keras.__version__}) or its backend does "
        f"not have. {WAY_OUT}"
    )


class Gone(type):
    """A class in the place of a name that is gone. It can be imported and derived from."""

    path: str

    def _refuse(cls, *args: object, **kwargs: object) -> NoReturn:
        raise gone(cls.path)

    __call__ = __instancecheck__ = __getitem__ = _refuse

    def __getattr__(cls, name: str) -> NoReturn:
        raise AttributeError(name) if name.startswith("_") else gone(cls.path)


def find(path: str) -> object:
    """What `module` or `module:name` leads to, or else a `Gone`."""
    try:
        return pkgutil.resolve_name(path if ":" in path else f"{path}:")
    except (ImportError, AttributeError):
        name = path.replace(":", ".")
        return Gone(name.rpartition(".")[2], (), {"path": name, "get_config": None})
