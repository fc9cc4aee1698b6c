"""What kind of thing a learning rate is. Keras 3 takes only a float, a schedule or a function."""

import ast
from enum import Enum, auto
from functools import cache

from optmigrate._codemod.resolve.roots import below_keras
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.source.syntax import last_name


class Rate(Enum):
    FLOAT = auto()
    NUMBER = auto()
    """An int or a NumPy scalar, which `float()` makes acceptable."""
    SCHEDULE = auto()
    """One of Keras's own."""
    LIVE = auto()
    """A variable, a function or the project's own schedule, which Keras 3 reads differently."""
    UNKNOWN = auto()


@cache
def is_schedule(path: str) -> bool:
    return any(word in (below_keras(path) or "") for word in ("schedule", "CosineDecay"))


def rate_kinds(values: Values, node: ast.AST, depth: int = 0) -> set[Rate]:
    return {_kind(values, origin, depth) for origin in values.origins(node)}


def _kind(values: Values, node: ast.AST, depth: int) -> Rate:
    match node:
        case ast.Constant(value=float()) | ast.Call(func=ast.Name(id="float")):
            return Rate.FLOAT
        case ast.Constant(value=int()) | ast.Call(func=ast.Name(id="int" | "range")):
            return Rate.NUMBER
        case ast.Lambda() | ast.FunctionDef():
            return Rate.LIVE
        case ast.BinOp(op=ast.Pow(), left=ast.Constant(), right=ast.UnaryOp(op=ast.USub())):
            return Rate.FLOAT
        case ast.BinOp() if depth < 8:
            sides = [rate_kinds(values, side, depth + 1) for side in (node.left, node.right)]
            kinds = sides[0] | sides[1]
            if Rate.LIVE in kinds:
                return Rate.LIVE
            plain = all(
                isinstance(origin, ast.Constant | ast.BinOp)
                for side, found in zip((node.left, node.right), sides, strict=True)
                if Rate.NUMBER in found
                for origin in values.origins(side)
            )
            if plain and (isinstance(node.op, ast.Div) or {Rate.FLOAT} in sides):
                return Rate.FLOAT
            return Rate.NUMBER if Rate.NUMBER in kinds else Rate.FLOAT
        case ast.Subscript() if depth < 8:
            return (
                Rate.NUMBER
                if Rate.NUMBER in rate_kinds(values, node.value, depth + 1)
                else Rate.UNKNOWN
            )
        case ast.Attribute(attr="lr" | "learning_rate") if last_name(node.value) == "optimizer":
            return Rate.UNKNOWN if values.is_settings(node) else Rate.LIVE
        case ast.Call():
            return _made_by(values, node)
    return Rate.UNKNOWN


def _made_by(values: Values, call: ast.Call) -> Rate:
    paths = values.names.paths(call.func)
    packages = values.names.packages(call.func)
    if "numpy" in packages or last_name(call.func) in ("numpy", "get_value", "eval"):
        return Rate.NUMBER if packages or isinstance(call.func, ast.Attribute) else Rate.UNKNOWN
    if last_name(call.func) == "epsilon":
        return Rate.FLOAT
    if any(map(is_schedule, paths)):
        return Rate.SCHEDULE
    if values.names.lineage(call.func).methods:
        return Rate.LIVE
    live = packages & {"tensorflow", "keras", "functools", "tensorflow_addons", "transformers"}
    return Rate.LIVE if live else Rate.UNKNOWN
