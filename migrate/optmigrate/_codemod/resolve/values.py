"""Where a value comes from, and what kind of thing it is."""

import ast
import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property

from optmigrate._catalog.import_paths import CLASS_NAMES, below_keras, below_tensorflow, classify
from optmigrate._codemod.resolve.layout import LOCAL
from optmigrate._codemod.resolve.names import Names
from optmigrate._codemod.source.module import (
    FUNCTIONS,
    argument,
    keyword,
    last_name,
    start_of,
    string,
)

OPTIMIZER_LIBRARY = re.compile(
    r"tensorflow_addons\.optimizers|adabelief_tf|gradient_accumulator"
    r"|transformers\.(?:optimization_tf|AdamWeightDecay|create_optimizer|GradientAccumulator)"
)
"""Optimizers on PyPI that are written on OptimizerV2."""
_OTHER_FRAMEWORKS = ("torch", "chainer", "mxnet", "paddle", "optax", "mindspore", "fastai", "mlx")
_SETTINGS_NAME = re.compile(
    r"(?:^|_)(?:args?|cfg|conf|configs?|flags|h?params|hps?|hparam|options|opts|settings)$", re.I
)
_OPTIMIZER_NAME = re.compile(r"optimi[sz]er|(?:^|_)(?:opt|optim|sgd|adam|rmsprop)\d*(?:$|_)", re.I)
_COMPILE_ARGUMENTS = {
    *("optimizer", "loss", "metrics", "loss_weights", "weighted_metrics", "run_eagerly"),
    *("steps_per_execution", "jit_compile", "sample_weight_mode", "target_tensors"),
}


class Verdict(Enum):
    """Whether an expression holds a Keras optimizer."""

    YES = auto()
    MAYBE = auto()
    NO = auto()


def is_optimizer_path(path: str) -> bool:
    path = path.removeprefix("=")
    api = classify(path)
    if api:
        return api.kind in ("class", "base", "loss_scale") or api.name in ("get", "deserialize")
    return (
        bool(
            path.startswith("optcompat.")
            or OPTIMIZER_LIBRARY.match(path)
            or re.fullmatch(
                r"optimizers\.(?:[\w.]*\.)?[A-Z]\w*(?:\.from_config)?", below_keras(path) or ""
            )
        )
        and ".schedules." not in path
    )


def is_tf1_optimizer(path: str) -> bool:
    rest = below_tensorflow(path) or ""
    return bool(re.fullmatch(r"(?:train|contrib\.opt|python\.training\.\w+)\.\w*Optimizer", rest))


def looks_like_optimizer(node: ast.AST) -> bool:
    return bool(_OPTIMIZER_NAME.search(last_name(node)))


class Values:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.module = names.module
        self._origins: dict[ast.AST, list[ast.AST]] = {}

    def origins(self, node: ast.AST) -> list[ast.AST]:
        """Follow a value back through the file's variables, containers, parameters and returns."""
        if node not in self._origins:
            self._origins[node] = [node]  # What a value that depends on itself sees meanwhile.
            found, seen, pending = [], {node}, [node]
            for current in pending:
                sources = self._sources(current)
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
        found: list[ast.AST] = [
            other
            for other in self.module.attributes[node.attr]
            if isinstance(other.ctx, ast.Store) and last_name(other.value) == "self"
        ]
        owner = self.module.enclosing(node, ast.ClassDef)
        own = [other for other in found if self.module.enclosing(other, ast.ClassDef) is owner]
        own += self.module.bindings(node.attr).get(owner, []) if owner else []
        return sorted(own or found, key=start_of)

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
        defaults = dict(zip(positional[::-1], signature.defaults[::-1], strict=False))
        defaults |= {
            a: d for a, d in zip(signature.kwonlyargs, signature.kw_defaults, strict=True) if d
        }
        if parameter in (signature.vararg, signature.kwarg) or isinstance(function, ast.Lambda):
            return []
        owner, name = self.module.parents[function], function.name
        if isinstance(owner, ast.ClassDef):
            positional = [p for p in positional if p.arg not in ("self", "cls")]
            name = owner.name if name == "__init__" else name
        calls = self.module.calls(name)
        position = positional.index(parameter) if parameter in positional else 1 << 20
        given = [argument(call, position, parameter.arg) for call in calls]
        found: list[ast.AST] = [value for value in given if value]
        closed = (
            bool(calls)
            and self.names.path not in self.names.layout.exported
            and len(self.module.loads(name)) <= len(calls)
        )
        if parameter in defaults and not (closed and all(given)):
            found.append(defaults[parameter])
        return found if closed and (all(given) or parameter in defaults) else [*found, parameter]

    def constant(self, node: ast.AST) -> tuple[bool, object]:
        """Whether the node always has one literal value, and which."""
        try:
            values = {ast.literal_eval(origin) for origin in self.origins(node)}
        except (ValueError, TypeError, RecursionError):
            return False, None
        return (True, values.pop()) if len(values) == 1 else (False, None)

    # Kinds of value

    def is_optimizer_class(self, path: str) -> bool:
        if path.startswith(LOCAL):
            return any(map(is_optimizer_path, self.names.layout.lineage(path)[0]))
        return is_optimizer_path(path)

    def makes_optimizer(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.Call):
            return False
        callees = [node.func, *self.origins(node.func)]
        return any(self.is_optimizer_class(p) for c in callees for p in self.names.paths(c))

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

    def verdict(self, node: ast.AST) -> Verdict:
        verdicts = {self._origin_verdict(origin) for origin in self.origins(node)} - {None}
        if Verdict.YES in verdicts:
            return Verdict.MAYBE if Verdict.NO in verdicts else Verdict.YES
        if verdicts == {Verdict.NO} or self.is_settings(node):
            return Verdict.NO
        if self._is_used_as_optimizer(node):
            return Verdict.YES
        named = re.search(r"optimi[sz]er\d*$|^_?optimi[sz]er_[a-z]$", last_name(node), re.I)
        return Verdict.YES if named and self._is_keras_only else Verdict.MAYBE

    @cached_property
    def _is_keras_only(self) -> bool:
        return not self.names.imports(*_OTHER_FRAMEWORKS) and not self.module.calls("zero_grad")

    def _origin_verdict(self, origin: ast.AST) -> Verdict | None:
        if isinstance(origin, ast.Constant):  # None or a name, until the optimizer is made.
            return None
        if self.makes_optimizer(origin):
            return Verdict.YES
        if isinstance(origin, ast.Call):
            paths = self.names.paths(origin.func)
            if (
                last_name(origin.func) == "getattr"
                and string([*origin.args, None, None][1]) == "optimizer"
            ):
                return Verdict.YES if self._is_keras_only else Verdict.MAYBE
            classes = [p for p in paths if not p.startswith(LOCAL) or self._is_project_class(p)]
            return Verdict.NO if classes else Verdict.MAYBE
        if isinstance(origin, ast.alias | ast.Attribute) and self.names.packages(origin):
            return Verdict.NO
        if isinstance(origin, ast.Attribute):
            if self.is_settings(origin):
                return Verdict.NO
            if origin.attr in ("optimizer", "inner_optimizer"):
                certain = self._is_keras_only or "model" in last_name(origin.value).lower()
                return Verdict.YES if certain and self._can_be_keras else Verdict.MAYBE
        if isinstance(origin, ast.arg) and origin.annotation:
            paths = self.names.paths(origin.annotation)
            if paths:
                return Verdict.YES if any(map(self.is_optimizer_class, paths)) else Verdict.NO
        if isinstance(origin, ast.Dict | ast.ClassDef | ast.FunctionDef):
            return Verdict.NO
        return Verdict.MAYBE

    @cached_property
    def _can_be_keras(self) -> bool:
        return self._is_keras_only or self.names.imports("keras", "tensorflow")

    def _is_project_class(self, path: str) -> bool:
        return bool(self.names.layout.lineage(path)[1])

    def _is_used_as_optimizer(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.Name):
            return False
        bindings = set(self.module.reaching(node))
        for use in self.module.loads(node.id):
            if bindings.isdisjoint(self.module.reaching(use)):
                continue
            parent, call = self.module.parents[use], self.module.passed_to(use)
            if last_name(parent) in ("apply_gradients", "get_slot", "_decayed_lr"):
                return True
            if call and self.compiled_optimizer(call) is use:
                return True
            if last_name(parent) in ("lr", "learning_rate"):
                reader = self.module.passed_to(parent)
                if last_name(self.module.parents[parent]) in ("assign", "numpy") or (
                    reader
                    and reader.args[:1] == [parent]
                    and last_name(reader.func) in ("get_value", "set_value")
                ):
                    return True
        return False

    def is_compile(self, call: ast.Call) -> bool:
        """Whether this can be `model.compile(...)`, and is not `re.compile` or the like."""
        if not (isinstance(call.func, ast.Attribute) and call.func.attr == "compile"):
            return False
        makers = [o.func for o in self.origins(call.func.value) if isinstance(o, ast.Call)]
        if any(
            self.names.packages(n).intersection(_OTHER_FRAMEWORKS) for n in (call.func, *makers)
        ):
            return False
        if given := {item.arg for item in call.keywords} - {None}:
            return not given.isdisjoint(_COMPILE_ARGUMENTS)
        if "model" in last_name(call.func.value).lower() or any(map(self.names.in_keras, makers)):
            return True
        firsts = [origin for first in call.args[:1] for origin in self.origins(first)]
        if any(map(self.makes_optimizer, firsts)):
            return True
        named = any((string(origin) or "").lower() in CLASS_NAMES for origin in firsts)
        return (named or len(call.args) > 1) and not self.names.packages(call.func)

    def compiled_optimizer(self, call: ast.Call) -> ast.expr | None:
        return argument(call, 0, "optimizer") if self.is_compile(call) else None

    def uses_default_optimizer(self, call: ast.Call) -> bool:
        given = {item.arg for item in call.keywords}
        return (
            not call.args
            and given <= _COMPILE_ARGUMENTS - {"optimizer"}
            and keyword(call, "loss") is not None
            and self.is_compile(call)
        )

    def members(self, *names: str) -> Iterator[tuple[ast.Attribute, Verdict]]:
        """Each `x.name` where `x` can be an optimizer, other than an optimizer's own `self`."""
        for name in names:
            for node in self.module.attributes.get(name, ()):
                receiver = node.value
                called = last_name(receiver.func) if isinstance(receiver, ast.Call) else ""
                if last_name(receiver) not in ("self", "cls") and called != "super":
                    verdict = self.verdict(receiver)
                    if verdict is not Verdict.NO:
                        yield node, verdict
