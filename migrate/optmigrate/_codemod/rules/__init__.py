"""Each file here defines one `RULE`. Their order does not matter."""

import importlib
import pkgutil
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from optmigrate._codemod.rule import RewriteRule


@cache
def all_rules() -> dict[str, "RewriteRule"]:
    modules = (
        importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)
    )
    return dict(sorted((module.RULE.code, module.RULE) for module in modules))
