"""What can be told of the files that code saves and loads, and of the objects that do it."""

import ast

from optmigrate._codemod.facts.layout import LOCAL
from optmigrate._codemod.facts.module import last_name, string
from optmigrate._codemod.facts.project import Evidence
from optmigrate._codemod.facts.signs import Kind
from optmigrate._codemod.facts.values import Values


def suffix_of(values: Values, node: ast.AST) -> str:
    """The literal text that a path ends in; empty if that is not known."""
    for _ in range(20):
        match values.origins(node):
            case [ast.Constant(value=str(text))]:
                return text
            case [ast.JoinedStr(values=[*_, last])]:
                return string(last) or ""
            case [
                ast.BinOp(op=ast.Add() | ast.Div(), right=tail) | ast.BinOp(op=ast.Mod(), left=tail)
            ]:
                node = tail
            case [ast.Call(func=ast.Attribute(attr="format", value=tail))]:
                node = tail
            case [
                ast.Call(
                    func=ast.Attribute(attr="join") | ast.Name(id="join" | "str" | "Path"),
                    args=[*_, tail],
                )
            ]:
                node = tail
            case _:
                break
    return ""


def is_keras_model(values: Values, evidence: Evidence, node: ast.expr, method: str) -> bool:
    """Whether `node.method` is Keras's. That is assumed unless the project has a method of that name."""
    names = values.names
    if not evidence.find(Kind.KERAS) or (
        isinstance(node, ast.Call) and last_name(node.func) == "super"
    ):
        return False
    owner = values.module.enclosing(node, ast.ClassDef)
    if last_name(node) == "self" and isinstance(node, ast.Name):
        makers = {f"{LOCAL}|{names.path}|{owner.name}"} if owner else set()
    else:
        calls = [origin for origin in values.origins(node) if isinstance(origin, ast.Call)]
        makers = {path for call in calls for path in names.paths(call.func)}
    if any(path.startswith(LOCAL) and path.endswith("|") for path in names.paths(node)):
        return False  # A module of the project.
    for maker in makers:
        bases, methods = names.layout.lineage(maker)
        if method in methods:
            return False
        if any(base.startswith(("keras", "tensorflow", "optmigrate")) for base in bases):
            return True
        if methods or bases:
            return False
    if names.packages(node) or (
        names.imports("torch") and not names.imports("keras", "tensorflow")
    ):
        return False
    function = values.module.enclosing(node, ast.FunctionDef)
    inside_own = function is not None and function.name == method and "model" in last_name(node)
    return inside_own or not any(sign.text == method for sign in evidence.every(Kind.OWN_METHOD))
