"""Options, from the command line and from `[tool.optmigrate]`."""

from optcatalog.eras import ERAS, Era
from optmigrate._errors import UsageError


def era_named(name: str) -> Era:
    if name not in ERAS:
        raise UsageError(f"`{name}` is not an era.", f"Use one of {', '.join(ERAS)}.")
    return ERAS[name]
