"""Where a value comes from."""

import ast
import re
from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, TypeVar, TypeVarTuple

from optmigrate._codemod.resolve.names import MOST_SOURCES, Names
from optmigrate._codemod.source.syntax import (
    FUNCTIONS,
    argument,
    defaults_of,
    keyword,
    last_name,
    start_of,
    string,
)

_SETTINGS_NAME = re.compile(
    r"(?:^|_)(?:args?|cfg|conf|configs?|flags|h?params|hps?|hparam|options|opts|settings)$", re.I
)
_NOT_YET = object()
T = TypeVar("T")
Keys = TypeVarTuple("Keys")


class Values:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.module = names.module
        self._origins: dict[ast.AST, list[ast.AST]] = {}
        self._stores: dict[str, dict[ast.AST | None, list[ast.AST]]] = {}
        self.remembered: dict[object, Any] = {}

    def origins(self, node: ast.AST) -> list[ast.AST]:
        """Follow a value back through the file's variables, containers, parameters and returns."""
        if node not in self._origins:
            # This entry ends the recursion for a value that depends on itself, as in `x = x[0]`.
            self._origins[node] = [node]
            found, seen, pending = [], {node}, [node]
            for current in pending:
                sources = self._sources(current)
                if len(seen) + len(sources) > MOST_SOURCES:
                    return [node]
                if not sources or current in sources:
                    found.append(current)
                pending += [source for source in sources if source not in seen]
                seen.update(sources)
            self._origins[node] = found or [node]
        return self._origins[node]

    def _sources(self, node: ast.AST) -> list[ast.AST]:
        match node:
            case ast.Name(ctx=ast.Load()):
                return self.module.reaching(node)
            case ast.Attribute(ctx=ast.Load()):
                return self.stores(node)
            case ast.Name() | ast.Attribute():
                return self._assigned(node)
            case ast.arg():
                return self._passed(node)
            case ast.IfExp():
                return [node.body, node.orelse]
            case ast.BoolOp():
                return list(node.values)
            case ast.NamedExpr():
                return [node.value]
            case ast.Subscript():
                return self._items(node.value, node.slice)
            case ast.Call(func=ast.Attribute(attr="get"), args=[key, *default]):
                items = self._items(node.func.value, key)  # type: ignore[attr-defined]
                return [*items, *default] if items else []
            case ast.Call(func=ast.Name() | ast.Attribute(value=ast.Name(id="self"))):
                return [
                    value
                    for function in self.functions(node.func)
                    for value in self.returns(function)
                ]
        return []

    def stores(self, node: ast.Attribute) -> list[ast.AST]:
        """The assignments to `self.x`, in the same class if it has any."""
        if last_name(node.value) != "self":
            return []
        if node.attr not in self._stores:
            by_class = self._stores.setdefault(node.attr, {None: []})
            for other in sorted(self.module.attributes[node.attr], key=start_of):
                if isinstance(other.ctx, ast.Store) and last_name(other.value) == "self":
                    for key in {None, self.module.enclosing(other, ast.ClassDef)}:
                        by_class.setdefault(key, []).append(other)
        by_class, owner = self._stores[node.attr], self.module.enclosing(node, ast.ClassDef)
        own = (
            [*by_class.get(owner, ()), *self.module.bindings(node.attr).get(owner, ())]
            if owner
            else []
        )
        return own or by_class[None]

    def _assigned(self, target: ast.AST) -> list[ast.AST]:
        parent = self.module.parents[target]
        match parent:
            case ast.Assign() | ast.AnnAssign() | ast.NamedExpr():
                return [parent.value] if parent.value else []
            case ast.For() | ast.comprehension():
                return self._items(parent.iter, None) or [parent.iter]
            case ast.Tuple() | ast.List():
                position = parent.elts.index(target)  # type: ignore[arg-type]
                wholes = [o for whole in self._assigned(parent) for o in self.origins(whole)]
                rows = [w.elts for w in wholes if isinstance(w, ast.Tuple | ast.List)]
                if len(rows) == len(wholes) and all(len(row) == len(parent.elts) for row in rows):
                    return [row[position] for row in rows]
        return []

    def _items(self, container: ast.AST, key: ast.AST | None) -> list[ast.AST]:
        found: list[ast.AST] = []
        wanted = string(key)
        for origin in self.origins(container):
            entries = self.entries(origin)
            if isinstance(origin, ast.List | ast.Tuple | ast.Set):
                found += origin.elts
            elif entries is not None and key is not None:
                found += [
                    value for name, value in entries if wanted is None or name in (wanted, None)
                ]
            else:
                return []
        return found

    def entries(self, node: ast.AST) -> list[tuple[str | None, ast.expr]] | None:
        """The keys and values of a dict display or a `dict(...)` call."""
        if isinstance(node, ast.Dict):
            return [(string(k), v) for k, v in zip(node.keys, node.values, strict=True)]
        if isinstance(node, ast.Call) and last_name(node.func) == "dict" and not node.args:
            return [(item.arg, item.value) for item in node.keywords]
        return None

    def functions(self, node: ast.AST) -> list[ast.FunctionDef]:
        """The functions of this file that `node` names."""
        if isinstance(node, ast.Name):
            found = self.module.reaching(node)
        else:
            found = self.stores(node) if isinstance(node, ast.Attribute) else []
        return [function for function in found if isinstance(function, ast.FunctionDef)]

    @cached_property
    def _returns(self) -> dict[ast.AST, list[ast.expr]]:
        found: dict[ast.AST, list[ast.expr]] = {}
        for node in self.module.all(ast.Return):
            if node.value:
                found.setdefault(self.module.scope_of(node), []).append(node.value)
        return found

    def returns(self, function: ast.AST) -> list[ast.expr]:
        return (
            [function.body] if isinstance(function, ast.Lambda) else self._returns.get(function, [])
        )

    def _passed(self, parameter: ast.arg) -> list[ast.AST]:
        """Its default, what this file's calls pass, and itself if there can be other callers."""
        function = self.module.scope_of(parameter)
        assert isinstance(function, FUNCTIONS)
        signature = function.args
        positional = [*signature.posonlyargs, *signature.args]
        default = defaults_of(signature).get(parameter.arg)
        if parameter in (signature.vararg, signature.kwarg) or isinstance(function, ast.Lambda):
            return []
        owner, name = self.module.parents[function], function.name
        if isinstance(owner, ast.ClassDef):
            positional = [p for p in positional if p.arg not in ("self", "cls")]
            name = owner.name if name == "__init__" else name
        calls = self.module.calls(name)
        if len(calls) > MOST_SOURCES:
            return []
        if parameter in positional:
            given = [argument(call, positional.index(parameter), parameter.arg) for call in calls]
        else:
            given = [keyword(call, parameter.arg) for call in calls]
        found: list[ast.AST] = [value for value in given if value]
        closed = (
            bool(calls)
            and self.names.path not in self.names.layout.exported
            and len(self.module.loads(name)) <= len(calls)
        )
        if default and not (closed and all(given)):
            found.append(default)
        return found if closed and (all(given) or default) else [*found, parameter]

    def constant(self, node: ast.AST) -> tuple[bool, object]:
        """Whether the node always has one literal value, and which."""
        try:
            values = {ast.literal_eval(origin) for origin in self.origins(node)}
        except (ValueError, TypeError, RecursionError):
            return False, None
        return (True, values.pop()) if len(values) == 1 else (False, None)

    def is_settings(self, node: ast.AST) -> bool:
        """Whether this is something like `args`, `cfg.train` or `FLAGS`."""
        while isinstance(node, ast.Attribute | ast.Subscript):
            if _SETTINGS_NAME.search(last_name(node)):
                return True
            node = node.value
        return bool(_SETTINGS_NAME.search(last_name(node))) or any(
            isinstance(origin, ast.Call) and last_name(origin.func).startswith("parse")
            for origin in self.origins(node)
        )


def per_file(function: Callable[[Values, *Keys], T]) -> Callable[[Values, *Keys], T]:
    """Compute a fact about a file only once for each set of further arguments."""

    @wraps(function)
    def once(values: Values, *keys: *Keys) -> T:
        key = (function, keys) if keys else function
        result: T = values.remembered.get(key, _NOT_YET)
        if result is _NOT_YET:
            result = values.remembered[key] = function(values, *keys)
        return result

    return once
