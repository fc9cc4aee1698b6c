"""Which strings are keys of the logs."""

import ast

from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.source.syntax import last_name


def is_log_key(values: Values, key: ast.Constant) -> bool:
    """Whether the string is surely looked up in the logs, or in the history that `fit` returns."""
    match values.module.parents[key]:
        case ast.Subscript(value=table) | ast.Call(func=ast.Attribute(attr="get", value=table)):
            origins = values.origins(table)
            return last_name(table) == "logs" or all(
                isinstance(origin, ast.Attribute)
                and origin.attr == "history"
                and last_name(origin.value) != "self"
                for origin in origins
            )
    return False
