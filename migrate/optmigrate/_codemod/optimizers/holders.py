"""Which expressions make or hold an optimizer, and which calls compile a model."""

import ast
import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache

from optmigrate._codemod.optimizers.spellings import CLASS_NAMES, classify
from optmigrate._codemod.resolve.roots import below_keras, below_tensorflow
from optmigrate._codemod.resolve.signs import Sites
from optmigrate._codemod.resolve.values import Values, per_file
from optmigrate._codemod.source.syntax import (
    argument,
    is_super,
    keyword,
    last_name,
    start_of,
    string,
)

OPTIMIZER_PACKAGES = {
    "tensorflow_addons": r"\.optimizers",
    "adabelief_tf": "",
    "gradient_accumulator": "",
    "transformers": r"\.(?:optimization_tf|AdamWeightDecay|create_optimizer|GradientAccumulator)",
}
"""Packages on PyPI with optimizers that are written on OptimizerV2, and where they keep those."""
OPTIMIZER_LIBRARY = re.compile("|".join(map("".join, OPTIMIZER_PACKAGES.items())))
_OTHER_FRAMEWORKS = ("torch", "chainer", "mxnet", "paddle", "optax", "mindspore", "fastai", "mlx")
_OPTIMIZER_NAME = re.compile(r"optimi[sz]er|(?:^|_)(?:opt|optim|sgd|adam|rmsprop)\d*(?:$|_)", re.I)
_COMPILE_ARGUMENTS = {
    *("optimizer", "loss", "metrics", "loss_weights", "weighted_metrics", "run_eagerly"),
    *("steps_per_execution", "jit_compile", "sample_weight_mode", "target_tensors"),
}


class Certainty(Enum):
    """Whether an expression holds a Keras optimizer."""

    YES = auto()
    MAYBE = auto()
    NO = auto()


@cache
def is_optimizer_path(path: str) -> bool:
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


@cache
def is_tf1_optimizer(path: str) -> bool:
    rest = below_tensorflow(path) or ""
    return bool(re.fullmatch(r"(?:train|contrib\.opt|python\.training\.\w+)\.\w*Optimizer", rest))


def looks_like_optimizer(node: ast.AST) -> bool:
    return is_optimizer_name(last_name(node))


@cache
def is_optimizer_name(name: str) -> bool:
    return bool(_OPTIMIZER_NAME.search(name))


def is_optimizer_class(values: Values, node: ast.AST) -> bool:
    return any(map(is_optimizer_path, values.names.lineage(node).external))


def makes_optimizer(values: Values, node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return False
    callees = [node.func, *values.origins(node.func)]
    return any(is_optimizer_class(values, callee) for callee in callees)


def holds_optimizer(values: Values, node: ast.AST) -> Certainty:
    verdicts = {_origin_verdict(values, origin) for origin in values.origins(node)} - {None}
    if Certainty.YES in verdicts:
        return Certainty.MAYBE if Certainty.NO in verdicts else Certainty.YES
    if verdicts == {Certainty.NO} or values.is_settings(node):
        return Certainty.NO
    if _is_used_as_optimizer(values, node):
        return Certainty.YES
    named = re.search(r"optimi[sz]er\d*$|^_?optimi[sz]er_[a-z]$", last_name(node), re.I)
    return Certainty.YES if named and _is_keras_only(values) else Certainty.MAYBE


@per_file
def _is_keras_only(values: Values) -> bool:
    return not values.names.imports(*_OTHER_FRAMEWORKS) and not values.module.calls("zero_grad")


def _origin_verdict(values: Values, origin: ast.AST) -> Certainty | None:
    if isinstance(origin, ast.Constant):  # None or a name, until the optimizer is made.
        return None
    if makes_optimizer(values, origin):
        return Certainty.YES
    if isinstance(origin, ast.Call):
        if (
            last_name(origin.func) == "getattr"
            and string(argument(origin, 1, "name")) == "optimizer"
        ):
            return Certainty.YES if _is_keras_only(values) else Certainty.MAYBE
        other = values.names.lineage(origin.func)
        return Certainty.NO if other.external or other.methods else Certainty.MAYBE
    if isinstance(origin, ast.alias | ast.Attribute) and values.names.packages(origin):
        return Certainty.NO
    if isinstance(origin, ast.Attribute):
        if values.is_settings(origin):
            return Certainty.NO
        if origin.attr in ("optimizer", "inner_optimizer"):
            certain = _is_keras_only(values) or "model" in last_name(origin.value).lower()
            return Certainty.YES if certain and _can_be_keras(values) else Certainty.MAYBE
    annotation = origin.annotation if isinstance(origin, ast.arg) else None
    if annotation and values.names.symbols(annotation):
        return Certainty.YES if is_optimizer_class(values, annotation) else Certainty.NO
    if isinstance(origin, ast.Dict | ast.ClassDef | ast.FunctionDef):
        return Certainty.NO
    return Certainty.MAYBE


@per_file
def _can_be_keras(values: Values) -> bool:
    return _is_keras_only(values) or values.names.imports("keras", "tensorflow")


def _is_used_as_optimizer(values: Values, node: ast.AST) -> bool:
    if not isinstance(node, ast.Name):
        return False
    module = values.module
    for use in (u for binding in module.reaching(node) for u in module.uses(binding, node.id)):
        parent, call = values.module.parents[use], values.module.passed_to(use)
        if last_name(parent) in ("apply_gradients", "get_slot", "_decayed_lr"):
            return True
        if call and compiled_optimizer(values, call) is use:
            return True
        if last_name(parent) in ("lr", "learning_rate"):
            reader = values.module.passed_to(parent)
            if last_name(values.module.parents[parent]) in ("assign", "numpy") or (
                reader
                and reader.args[:1] == [parent]
                and last_name(reader.func) in ("get_value", "set_value")
            ):
                return True
    return False


def is_compile(values: Values, call: ast.Call) -> bool:
    """Whether this can be `model.compile(...)`, and is not `re.compile` or the like."""
    if not (isinstance(call.func, ast.Attribute) and call.func.attr == "compile"):
        return False
    makers = [o.func for o in values.origins(call.func.value) if isinstance(o, ast.Call)]
    if any(values.names.packages(n).intersection(_OTHER_FRAMEWORKS) for n in (call.func, *makers)):
        return False
    if given := {item.arg for item in call.keywords} - {None}:
        return not given.isdisjoint(_COMPILE_ARGUMENTS)
    if "model" in last_name(call.func.value).lower() or any(map(values.names.in_keras, makers)):
        return True
    firsts = [origin for first in call.args[:1] for origin in values.origins(first)]
    if any(makes_optimizer(values, o) for o in firsts):
        return True
    named = any((string(origin) or "").lower() in CLASS_NAMES for origin in firsts)
    return (named or len(call.args) > 1) and not values.names.packages(call.func)


@per_file
def compiles(values: Values) -> list[ast.Call]:
    return [call for call in values.module.calls("compile") if is_compile(values, call)]


def compiled_optimizer(values: Values, call: ast.Call) -> ast.expr | None:
    return argument(call, 0, "optimizer") if is_compile(values, call) else None


def uses_default_optimizer(values: Values, call: ast.Call) -> bool:
    given = {item.arg for item in call.keywords}
    return (
        not call.args
        and given <= _COMPILE_ARGUMENTS - {"optimizer"}
        and keyword(call, "loss") is not None
        and is_compile(values, call)
    )


def optimizer_members(values: Values, *names: str) -> Iterator[tuple[ast.Attribute, Certainty]]:
    """Each `x.name` where `x` can be an optimizer, other than an optimizer's own `self`."""
    for name in names:
        for node in values.module.attributes.get(name, ()):
            receiver = node.value
            if last_name(receiver) not in ("self", "cls") and not is_super(receiver):
                verdict = holds_optimizer(values, receiver)
                if verdict is not Certainty.NO:
                    yield node, verdict


def sites_of(values: Values, optimizer: ast.AST) -> Sites:
    """Where the optimizers that an expression can hold are made, if all are made in this file."""
    made = [o for o in values.origins(optimizer) if not isinstance(o, ast.Constant)]
    is_known = made and all(makes_optimizer(values, origin) for origin in made)
    return frozenset(map(start_of, made)) if is_known else None
