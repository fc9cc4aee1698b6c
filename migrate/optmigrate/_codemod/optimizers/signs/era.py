"""Signs of the release that code was written for."""

import ast
import re
from enum import auto
from functools import cache

from optcatalog.api import rows_of
from optcatalog.api.rows import Moved, Replaced
from optmigrate._codemod.optimizers.holders import Certainty, optimizer_members
from optmigrate._codemod.optimizers.references import all_references
from optmigrate._codemod.optimizers.signs.legacy import LOSS_SCALE_METHODS
from optmigrate._codemod.resolve.names import root_of
from optmigrate._codemod.resolve.roles import asks_for_a_version
from optmigrate._codemod.resolve.roots import below_keras
from optmigrate._codemod.resolve.signs import Found, Kind, Seen
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.source.syntax import string
from optmigrate._project.clues import Clue, clues_in

KERAS3_ARGUMENTS = ("gradient_accumulation_steps", "loss_scale_factor")
_KERAS3 = re.compile(
    r"(?:ops|random|tree|distribution|quantizers|dtype_policies|device|name_scope"
    r"|Variable|KerasTensor|Layer|Loss|Metric|Optimizer|Operation|Function|StatelessScope"
    r"|utils\.PyDataset|layers\.(?:TorchModuleWrapper|JaxLayer|FlaxLayer|TFSMLayer)"
    r"|optimizers\.(?:Lamb|Muon|LossScaleOptimizer)|config\.(?!enable_unsafe)\w+)\b"
)
MAY_BE_OURS = "may be ours"
"""The subject of a sign that `rewrite` may have written itself. It tells of its own file only."""
_KERAS3_METHODS = ("stateless_apply", "stateless_call", "stateless_update_state")


class EraSign(Kind):
    STAYS_ON_KERAS2 = auto()
    KERAS3 = auto()
    OUTDATED = auto()
    """A spelling that Keras 3 does not accept."""
    CLUE = auto()
    """Its subject is a `Clue` to the era."""
    NAMED_ERA = auto()
    """Its subject is the spelling of the era that the code asks optcompat for."""


def collect(values: Values) -> Found:
    for subject in (_paths, _optimizers, _environment):
        for seen in subject(values):
            if seen.kind is not EraSign.KERAS3 or not _is_guarded(values, seen.node):
                yield seen


def _is_guarded(values: Values, node: ast.AST) -> bool:
    """Whether this is one branch of code that also runs on other releases."""
    for outer in values.module.above(node):
        if isinstance(outer, ast.Try) and isinstance(node, ast.alias):
            return True
        if asks_for_a_version(values.module, outer):
            return True
    bindings = values.module.reaching(root) if isinstance(root := root_of(node), ast.Name) else []
    return len(bindings) > 1 and any(
        _is_guarded(values, b) for b in bindings if isinstance(b, ast.alias)
    )


@cache
def _is_telling(path: str) -> bool:
    return path.startswith(("tf_keras", "keras_hub")) or bool(
        _KERAS3.match(below_keras(path) or "")
    )


@cache
def _written_by_rewrite() -> set[str]:
    paths = [row.plain for row in rows_of(Replaced)] + [row.new for row in rows_of(Moved)]
    return {"ops", *(path.removeprefix("keras.") for path in paths if path and ".ops." in path)}


def _paths(values: Values) -> Found:
    module, names = values.module, values.names
    imports = names.aliases
    for node, path in (pair for pair in (*imports, *names.chains) if _is_telling(pair[1])):
        rest = below_keras(path) or ""
        if path.startswith("tf_keras.") and rest.startswith(("layers", "Sequential", "Model")):
            yield Seen(EraSign.STAYS_ON_KERAS2, node, "its models are built with tf_keras")
        elif path.startswith(("tf_keras.models.", "tf_keras.applications")):
            yield Seen(EraSign.STAYS_ON_KERAS2, node, "its models come from tf_keras")
        elif not path.startswith("tf_keras") and _KERAS3.match(rest):
            subject = MAY_BE_OURS if rest in _written_by_rewrite() else None
            yield Seen(EraSign.KERAS3, node, f"`keras.{rest}` exists only in Keras 3", subject)
        elif path.partition(".")[0] == "keras_hub":
            yield Seen(EraSign.KERAS3, node, "keras_hub needs Keras 3")
    for call in module.calls(*_KERAS3_METHODS):
        yield Seen(EraSign.KERAS3, call, "the stateless methods exist only in Keras 3")
    source = module.source
    if imports and source.segments[0].cell and b"Using TensorFlow backend." in source.data:
        text = "the saved output is that of standalone Keras"
        yield Seen(EraSign.CLUE, imports[0][0], text, Clue.STANDALONE)
    for clue, node, text in clues_in(module.all):
        yield Seen(EraSign.CLUE if isinstance(clue, Clue) else EraSign.NAMED_ERA, node, text, clue)


def _optimizers(values: Values) -> Found:
    module, names = values.module, values.names
    for reference in all_references(values):
        node, api = reference.node, reference.api
        call = module.call_of(node)
        if not api.alive:
            yield Seen(EraSign.OUTDATED, node)
        for item in call.keywords if call and api.kind == "class" else ():
            if item.arg in ("lr", "decay", "schedule_decay"):
                yield Seen(EraSign.OUTDATED, item)
            elif item.arg in KERAS3_ARGUMENTS:
                yield Seen(EraSign.KERAS3, item, f"`{item.arg}=` exists only in Keras 3")
    if names.imports("optcompat"):
        return
    for node, verdict in optimizer_members(
        values, "lr", "minimize", "get_slot", *LOSS_SCALE_METHODS
    ):
        if verdict is Certainty.YES:
            yield Seen(EraSign.OUTDATED, node)
    for function in module.all(ast.FunctionDef):
        if function.name in ("_resource_apply_dense", "get_updates"):
            yield Seen(EraSign.OUTDATED, function)
        elif function.name == "update_step" and function.args.args[3:4] and all_references(values):
            yield Seen(EraSign.KERAS3, function, "`update_step` takes the rate only in Keras 3")


def _environment(values: Values) -> Found:
    for node in values.module.strings.get("TF_USE_LEGACY_KERAS", ()):
        if _set_to(values, node).lower() in ("1", "true"):
            yield Seen(EraSign.STAYS_ON_KERAS2, node, "it sets TF_USE_LEGACY_KERAS")
    for node in values.module.strings.get("KERAS_BACKEND", ()):
        if _set_to(values, node) in ("jax", "torch"):
            yield Seen(EraSign.KERAS3, node, "KERAS_BACKEND names a backend of Keras 3")


def _set_to(values: Values, key: ast.AST) -> str:
    match values.module.parents[key]:
        case ast.Subscript(ctx=ast.Store()) as target:
            return string(getattr(values.module.parents[target], "value", None)) or ""
        case ast.Call(func=ast.Attribute(attr="setdefault" | "putenv"), args=[_, value]):
            return string(value) or ""
    return ""
