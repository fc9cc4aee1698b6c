"""Patterns in how layers and their tensors are named and reached."""

import ast
from collections.abc import Iterator

from optmigrate._codemod.api.patterns import pattern
from optmigrate._codemod.api.receivers import LAYER, MODEL, receiver_of
from optmigrate._codemod.optimizers.saving_calls import suffix_of
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.source.calls import named_arguments
from optmigrate._codemod.source.syntax import last_name, string
from optmigrate._saved.names import MODEL_SUFFIXES


@pattern
def slash_in_name(values: Values) -> Iterator[ast.AST]:
    """A `/` can get into the `name` of a layer or a weight."""
    module = values.module
    slashed = (node for text, nodes in module.strings.items() if "/" in text for node in nodes)
    if all(type(module.parents[node]) is ast.Expr for node in slashed):  # Only docstrings.
        return
    for item in module.keywords.get("name", ()):
        call = module.parents[item]
        packages = values.names.packages(getattr(call, "func", call))
        if packages and not values.names.in_keras(getattr(call, "func", call)):
            continue
        parts = (part for origin in values.origins(item.value) for part in ast.walk(origin))
        texts = (string(origin) for part in parts for origin in values.origins(part))
        if any("/" in text for text in texts if text):
            yield item


@pattern
def single_tensor(values: Values) -> Iterator[ast.AST]:
    """`.input` or `.output` is read where Keras 3 can give a list in place of one tensor."""
    for name in ("input", "output"):
        for node in values.module.attributes.get(name, ()):
            classes, call = receiver_of(values, node).classes, values.module.passed_to(node)
            if MODEL in classes:
                if call is None or last_name(call.func) != "Model":  # `Model` takes a list too.
                    yield node
            elif name == "input" and LAYER in classes:
                yield node


@pattern
def saved_as_a_folder(values: Values) -> Iterator[ast.AST]:
    """A model is saved under a name that may make a SavedModel, whose clients use its names."""
    for call in values.module.calls("save", "save_model"):
        method, is_function = call.func, last_name(call.func) == "save_model"
        is_model = (
            isinstance(method, ast.Attribute) and MODEL in receiver_of(values, method).classes
        )
        given = named_arguments(call, ("model", "filepath") if is_function else ("filepath",))
        may_be_folder = "filepath" in given and not suffix_of(values, given["filepath"]).endswith(
            MODEL_SUFFIXES
        )
        if (is_function or is_model) and may_be_folder:
            yield call
