"""Whether an optimizer only ever meets one set of variables, as Keras 3's classes demand."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from optmigrate._codemod.optimizers.holders import compiled_optimizer, makes_optimizer
from optmigrate._codemod.resolve.names import MOST_SOURCES
from optmigrate._codemod.resolve.values import Values, per_file
from optmigrate._codemod.source.syntax import FUNCTIONS, LOOPS, argument, last_name

STEPS = ("apply_gradients", "minimize")
_STORED = "it is stored, and may serve several models"
_SHARED = "it is shared, and may serve several models"
_ONLY_LOOKS = {"print", "isinstance", "type", "str", "repr", "format", "Checkpoint", "serialize"}
_ONLY_LOOKS |= {"hasattr", "getattr", "restore", "info", "debug"}


@dataclass
class Usage:
    """What becomes of one optimizer within its file."""

    doubt: tuple[ast.AST, str] | None = None
    """Where and how it can meet new variables, or code that is not the project's."""
    escapes: bool = False
    """Whether it is handed to code that this analysis did not follow."""
    steps: list[ast.Call] = field(default_factory=list)
    hand_overs: list[ast.AST] = field(default_factory=list)


@per_file
def _attribute_reads(values: Values) -> dict[ast.AST | str, list[ast.AST]]:
    """Where attributes are read. A read of `self.x` is listed under each `self.x = ...` that it can
    see, and a read of `other.x` under the name "x"."""
    module, reads = values.module, defaultdict[ast.AST | str, list[ast.AST]](list)
    for node in module.all(ast.Attribute):
        outer = module.parents[node]
        only_looked_at = isinstance(outer, ast.Attribute) and outer.attr not in STEPS
        if isinstance(node.ctx, ast.Load) and not only_looked_at:
            for key in values.stores(node) if last_name(node.value) == "self" else [node.attr]:
                reads[key].append(node)
    return reads


class Reuse:
    def __init__(self, values: Values) -> None:
        self.values = values
        self.module = values.module

    def usage(self, source: ast.AST) -> Usage:
        """`source` makes an optimizer, or is a variable or parameter that receives one."""
        usage = Usage()
        is_holder = isinstance(source, ast.arg) or isinstance(
            getattr(source, "ctx", None), ast.Store
        )
        pending = list(self._reads(source, usage)) if is_holder else [source]
        seen = set(pending)
        for node in pending:
            later = [n for n in self._follow(node, source, usage) if n not in seen]
            pending += later
            seen.update(later)
        self.judge(usage, source)
        return usage

    def judge(self, usage: Usage, source: ast.AST) -> None:
        subjects = [self._variables(step) for step in usage.steps]
        count = len(usage.hand_overs) + len({ast.dump(subject) for subject in subjects})
        uses = [*usage.hand_overs, *usage.steps]
        if usage.doubt is None and count > 1 and not self._are_alternatives(uses):
            usage.doubt = (
                uses[-1],
                "it serves several sets of variables, and Keras 3's take only one",
            )
        for use in usage.hand_overs:
            if usage.doubt is None and self._repeats(use, source):
                usage.doubt = use, "it can serve a new model each time, which Keras 3 refuses"
        for step, subject in zip(usage.steps, subjects, strict=True):
            if (
                usage.doubt is None
                and self._repeats(step, source)
                and not self._is_fixed(subject, source)
            ):
                usage.doubt = step, "it can meet new variables each time, which Keras 3 refuses"

    def _follow(self, node: ast.AST, source: ast.AST, usage: Usage) -> Iterator[ast.AST]:
        parent, call = self.module.parents[node], self.module.passed_to(node)
        if isinstance(parent, ast.IfExp | ast.BoolOp):
            yield parent
        elif isinstance(parent, ast.Assign | ast.AnnAssign | ast.NamedExpr):
            for target in parent.targets if isinstance(parent, ast.Assign) else [parent.target]:
                yield from self._reads(target, usage)
            if isinstance(parent, ast.NamedExpr):
                yield parent
        elif isinstance(parent, ast.Attribute):
            if parent.attr in STEPS and (step := self.module.call_of(parent)):
                usage.steps.append(step)
        elif call and compiled_optimizer(self.values, call) is node:
            usage.hand_overs.append(call)
        elif call and last_name(call.func) in ("append", "dict", "setattr", "partial"):
            usage.doubt = call, _STORED
        elif call and last_name(call.func) not in _ONLY_LOOKS:
            usage.hand_overs.append(call)
            usage.escapes = True
            if makes_optimizer(self.values, call):
                usage.doubt = call, "another optimizer wraps it, and expects a legacy class"
            elif outside := self.values.names.packages(call.func) - {
                "keras",
                "tensorflow",
                "optcompat",
            }:
                usage.doubt = (
                    call,
                    f"it is handed to {min(outside)}, which may expect a legacy class",
                )
        elif isinstance(parent, ast.Return | ast.Lambda) or (
            isinstance(parent, ast.Tuple) and isinstance(self.module.parents[parent], ast.Return)
        ):
            usage.escapes = True
        elif isinstance(parent, ast.Tuple) and (part := self._unpacked_to(node, parent)):
            yield from self._reads(part, usage)
        elif isinstance(parent, ast.arguments):
            usage.doubt = node, "as a default value it is shared by every call"
        elif isinstance(
            parent, ast.Tuple | ast.List | ast.Dict | ast.ListComp | ast.DictComp | ast.Yield
        ):
            usage.doubt = node, _STORED

    def _unpacked_to(self, node: ast.AST, row: ast.Tuple) -> ast.AST | None:
        match self.module.parents[row]:
            case ast.Assign(targets=[ast.Tuple(elts=targets)]) if len(targets) == len(row.elts):
                return next(t for t, value in zip(targets, row.elts, strict=True) if value is node)
        return None

    def _reads(self, holder: ast.AST, usage: Usage) -> Iterator[ast.AST]:
        name, names = last_name(holder), self.values.names
        if isinstance(holder, ast.Attribute):
            usage.escapes = True
            reads = _attribute_reads(self.values)
            yield from reads.get(holder, ())
            if len(elsewhere := reads.get(name, ())) > MOST_SOURCES:
                usage.doubt = holder, _SHARED
            else:
                yield from elsewhere
        elif not name:
            usage.doubt = holder, _STORED
        else:
            scope = self.module.scope_of(holder)
            if isinstance(scope, ast.ClassDef) or (
                scope is self.module.tree and names.layout.is_exported(names.path, name)
            ):
                usage.doubt = holder, _SHARED
            yield from self.module.uses(holder, name)

    def _are_alternatives(self, uses: list[ast.AST]) -> bool:
        """Whether no two of the uses can both run, as in the branches of one `if`."""
        branches = []
        for use in uses:
            path = [use, *self.module.above(use)]
            pairs = pairwise(path)
            branches.append({up: node in up.body for node, up in pairs if isinstance(up, ast.If)})
        return all(
            any(one[test] != other[test] for test in one.keys() & other.keys())
            for n, one in enumerate(branches)
            for other in branches[:n]
        )

    def _variables(self, step: ast.Call) -> ast.AST:
        pairs: ast.AST = argument(step, 0, "grads_and_vars") or step
        if last_name(step.func) == "minimize":
            return argument(step, 1, "var_list") or step
        while True:
            match self.values.origins(pairs):
                case [ast.Call(func=ast.Name(id="list" | "tuple"), args=[inner])] if (
                    inner is not pairs
                ):
                    pairs = inner
                case [ast.Call(func=ast.Name(id="zip"), args=[_, variables])]:
                    return variables
                case [ast.List(elts=[ast.Tuple(elts=[_, variable])])]:
                    return variable
                case _:
                    return step

    def _repeats(self, node: ast.AST, source: ast.AST) -> bool:
        """Whether `node` can run again without `source` having run again."""
        around = set(self.module.above(source))
        return any(
            isinstance(outer, (*LOOPS, *FUNCTIONS)) and outer not in around
            for outer in self.module.above(node)
        )

    def _is_fixed(self, node: ast.AST, source: ast.AST, depth: int = 0) -> bool:
        """Whether the expression gives the same variables for as long as `source` lives."""
        if depth > 8:
            return False
        parts: list[ast.AST]
        match node:
            case ast.Constant() | ast.Name(id="self"):
                return True
            case ast.Attribute():
                stores = self.values.stores(node)
                if len(stores) > 1:
                    return False
                parts = [node.value]
            case ast.Name():
                bindings = self.module.reaching(node)
                if len(bindings) != 1 or self._is_mutated(node):
                    return False
                if not self._repeats(bindings[0], source):
                    return True
                origins = self.values.origins(node)
                parts = (
                    origins
                    if len(origins) == 1 and origins[0] is not bindings[0]
                    else [self.module.tree]
                )
                if isinstance(parts[0], ast.Call):
                    return not self._repeats(parts[0], source)
                if isinstance(self.module.parents[bindings[0]], ast.For | ast.comprehension):
                    return False
            case ast.BinOp():
                parts = [node.left, node.right]
            case ast.List() | ast.Tuple():
                parts = list(node.elts)
            case _:
                return False
        return all(self._is_fixed(part, source, depth + 1) for part in parts)

    def _is_mutated(self, name: ast.Name) -> bool:
        uses = self.module.loads(name.id)
        return any(
            last_name(self.module.parents[use]) in ("append", "extend", "add") for use in uses
        )
