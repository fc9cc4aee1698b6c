"""Signs, anywhere in a project, that a stock Keras 3 optimizer would not do what the old one did."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from optmigrate._catalog.import_paths import CLASS_NAMES, below_keras, classify
from optmigrate._catalog.optimizers import CLASSES
from optmigrate._codemod.facts.module import keyword, last_name, start_of, string
from optmigrate._codemod.facts.rates import is_schedule
from optmigrate._codemod.facts.reach import owner_of
from optmigrate._codemod.facts.reuse import STEPS, Reuse, Usage
from optmigrate._codemod.facts.values import (
    OPTIMIZER_LIBRARY,
    Values,
    Verdict,
    is_tf1_optimizer,
    looks_like_optimizer,
)

RATE_NAMES = ("lr", "learning_rate")
SETTINGS = tuple(
    sorted({n for row in CLASSES.values() for n in row.defaults} - {"learning_rate"} | {"decay"})
)
LOSS_SCALE_METHODS = ("get_scaled_loss", "get_unscaled_gradients")
# No other object has these, so they count on any receiver that is not known to be something else.
_ONLY_LEGACY = (
    *("minimize", "get_slot", "get_slot_names", "add_slot", "get_gradients", "compute_gradients"),
    *("_decayed_lr", "_set_hyper", "_get_hyper", "_hyper", "_create_all_weights", "_create_slots"),
    *("_compute_gradients", "_create_hypers", "_resource_apply_dense", "_transform_gradients"),
    *("_initial_decay", "initial_decay", "exclude_from_weight_decay", *LOSS_SCALE_METHODS),
)
_ALSO_LEGACY = (
    "get_weights",
    "set_weights",
    "weights",
    "variables",
    "get_config",
    "_name",
    "decay",
)
_CLIPPING = ("clipnorm", "clipvalue", "global_clipnorm")
_SPARSE = re.compile(r"Embedding|embedding_(?:lookup|column)|^IndexedSlices$|^shared_embeddings$")
_GATHERS = ("gather", "gather_nd", "take", "sparse_read", "nce_loss", "sampled_softmax_loss")
_MODEL_LOADERS = (
    *("load_model", "model_from_json", "model_from_yaml", "model_from_config"),
    *("from_pretrained", "from_preset", "KerasLayer"),
)
_EMBEDDING_LIBRARIES = (
    *("keras_nlp", "keras_hub", "keras_bert", "bert4keras", "tensorflow_recommenders"),
    *("tensorflow_ranking", "deepctr", "spektral", "stellargraph", "tensorflow_gnn"),
)
_KERAS3 = re.compile(
    r"(?:ops|random|tree|distribution|quantizers|dtype_policies|Variable|KerasTensor|Layer"
    r"|StatelessScope|optimizers\.(?:Lamb|Muon|LossScaleOptimizer)|config\.(?!enable_unsafe)\w+)\b"
)
_KERAS3_ARGUMENTS = ("gradient_accumulation_steps", "loss_scale_factor")
_STANDALONE = re.compile(
    r"keras\.(?:legacy\.(?!saving)|backend\.tensorflow_backend|engine\.topology)"
)
NEW_ARGUMENTS = (
    "weight_decay",
    "use_ema",
    "ema_momentum",
    "ema_overwrite_frequency",
    "jit_compile",
    "mesh",
)
"""What only the optimizers of Keras 2.11 and later take."""


class Kind(Enum):
    SPARSE = auto()
    LEGACY_API = auto()
    RATE_USED = auto()
    """The rate is read or set through the optimizer."""
    RESTORE = auto()
    EPSILON = auto()
    OWN_STEP = auto()
    SCHEDULE = auto()
    LIVE_RATE = auto()
    STRATEGY = auto()
    UNFREEZING = auto()
    REUSED = auto()
    """Concerns only the optimizers that are handed on to other code."""
    NAME = auto()
    """A string that is an optimizer's name, and may find its way to `compile`."""
    LOSS_SCALE_WRAPPER = auto()
    LOSS_SCALE_METHOD = auto()
    RATE_CALLBACK = auto()
    OWN_RATE_LOG = auto()
    OWN_METHOD = auto()
    """The project defines a method by the name of one that saves or loads a Keras model."""
    KERAS = auto()
    MODEL = auto()
    TRAINS = auto()
    STAYS_ON_KERAS2 = auto()
    KERAS3 = auto()
    OUTDATED = auto()
    """A spelling that Keras 3 does not accept."""
    STANDALONE = auto()
    NEW_OPTIMIZERS = auto()


@dataclass(frozen=True)
class Sign:
    kind: Kind
    text: str
    path: Path
    cell: int | None
    line: int
    sites: frozenset[tuple[int, int]] | None = None
    """Where in the same file the optimizers that it concerns are made; None if it can be any."""
    owner: str = ""
    """The top-level function or class that it stands in, if only users of that are concerned."""


Found = Iterator[tuple[Kind, ast.AST, str]]


def signs_of(values: Values) -> list[Sign]:
    found: dict[object, Sign] = {}

    def add(kind: Kind, node: ast.AST, text: str, receiver: ast.AST | None = None) -> None:
        sites = None
        origins = values.origins(receiver) if receiver else []
        made = [o for o in origins if not isinstance(o, ast.Constant)]
        if made and all(map(values.makes_optimizer, made)):
            sites = frozenset(map(start_of, made))
        cell, line, _ = values.module.place_of(node)
        owner = owner_of(values.module, node) if kind is Kind.SPARSE else ""
        sign = Sign(kind, text, values.names.path, cell, line, sites, owner)
        key = kind, sites, owner, text if kind in (Kind.NAME, Kind.OWN_METHOD) else ""
        if key not in found or (cell or 0, line) < (found[key].cell or 0, found[key].line):
            found[key] = sign

    for collect in (_sparse, _training, _era, _reused, _wrapped):
        for kind, node, text in collect(values):
            add(kind, node, text)
    for node, text in legacy_uses(values):
        add(Kind.LEGACY_API, node, text, node.value)
        if node.attr in LOSS_SCALE_METHODS:
            add(Kind.LOSS_SCALE_METHOD, node, text)
    for node, verdict in values.members(*RATE_NAMES):
        if verdict is Verdict.YES or not values.is_settings(node.value):
            add(Kind.RATE_USED, node, f"`.{node.attr}` is used", node.value)
        if verdict is Verdict.MAYBE and node.attr == "lr" and not values.is_settings(node.value):
            certain = any(map(values.makes_optimizer, values.origins(node.value)))
            hinted = certain or last_name(node.value) == "optimizer"
            text = f"`{values.module.brief(node)}` may be an optimizer's"
            add(Kind.LEGACY_API if hinted else Kind.REUSED, node, text)
    return list(found.values())


def is_changed(values: Values, node: ast.Attribute) -> bool:
    """Whether the attribute is assigned, or treated as the variable that it used to be."""
    call = values.module.passed_to(node)
    return (
        not isinstance(node.ctx, ast.Load)
        or isinstance(values.module.parents[node], ast.Attribute)
        or bool(call and last_name(call.func) in ("set_value", "get_value", "eval"))
    )


def legacy_uses(values: Values) -> Iterator[tuple[ast.Attribute, str]]:
    """The uses of an optimizer that the stock Keras 3 classes do not support."""
    for node, verdict in values.members(*_ONLY_LEGACY):
        makers = [o.func for o in values.origins(node.value) if isinstance(o, ast.Call)]
        if verdict is Verdict.YES or not any(map(values.names.packages, makers)):
            yield node, f"`.{node.attr}` is used, which Keras 3 dropped or changed"
    for node, verdict in values.members(*_ALSO_LEGACY, *SETTINGS, *_CLIPPING, "apply_gradients"):
        call = values.module.call_of(node)
        if node.attr == "apply_gradients":
            if call and (len(call.args) > 1 or {k.arg for k in call.keywords} - {"grads_and_vars"}):
                yield node, "`apply_gradients` is given arguments that Keras 3 dropped"
        elif verdict is Verdict.YES or _may_be_optimizer(values, node.value):
            if node.attr in _ALSO_LEGACY:
                yield node, f"`.{node.attr}` is used, which Keras 3 dropped or changed"
            elif is_changed(values, node):
                yield (
                    node,
                    f"`.{node.attr}` is set or used as a variable; Keras 3 fixes it at the start",
                )


def _may_be_optimizer(values: Values, node: ast.AST) -> bool:
    origins = values.origins(node)
    return any(map(looks_like_optimizer, (node, *origins))) or any(
        map(values.makes_optimizer, origins)
    )


def _sparse(values: Values) -> Found:
    module, names = values.module, values.names
    uses: list[list[ast.Name] | list[ast.Attribute]] = [
        nodes
        for table in (module.names, module.attributes)
        for name, nodes in table.items()
        if _SPARSE.search(name)
    ]
    for node in (node for nodes in uses for node in nodes):
        if "torch" not in names.packages(node):
            yield Kind.SPARSE, node, f"`{last_name(node)}` gives sparse gradients"
    for alias in module.all(ast.alias):
        if alias.asname and _SPARSE.search(alias.name) and "torch" not in names.packages(alias):
            yield Kind.SPARSE, alias, f"`{alias.name}` gives sparse gradients"
        for package in names.packages(alias).intersection(_EMBEDDING_LIBRARIES):
            yield Kind.SPARSE, alias, f"the models of {package} have embeddings"
    for call in module.calls(*_GATHERS):
        ours = names.packages(call.func) & {"tensorflow", "keras"}
        if (ours or last_name(call.func) == "sparse_read") and not _gathers_a_tensor(values, call):
            yield Kind.SPARSE, call, f"`{last_name(call.func)}` gives a variable sparse gradients"
    for call in module.calls(*_MODEL_LOADERS):
        yield Kind.SPARSE, call, "a model that is loaded may have embeddings"
    for call in module.calls("compile"):
        assert isinstance(call.func, ast.Attribute | ast.Name)
        if isinstance(call.func, ast.Attribute) and values.is_compile(call):
            makers = [o.func for o in values.origins(call.func.value) if isinstance(o, ast.Call)]
            for maker in makers:
                for package in names.packages(maker) - {
                    "keras",
                    "tensorflow",
                    "optmigrate",
                    "copy",
                }:
                    yield Kind.SPARSE, call, f"a model from {package} may have embeddings"


def _gathers_a_tensor(values: Values, call: ast.Call) -> bool:
    if not call.args or last_name(call.func) not in ("gather", "gather_nd", "take"):
        return False
    return all(
        isinstance(origin, ast.BinOp)
        or (
            isinstance(origin, ast.Call) and not re.search("ariable|weight", last_name(origin.func))
        )
        for origin in values.origins(call.args[0])
    )


def _training(values: Values) -> Found:
    module, names = values.module, values.names
    for node, path in names.chains:
        rest, call = below_keras(path), module.call_of(node)
        name = path.rpartition(".")[2]
        if rest is not None or path.startswith("optcompat"):
            yield Kind.KERAS, node, ""
        if rest and rest.startswith(("layers", "Sequential", "Model", "models.", "applications")):
            yield Kind.MODEL, node, ""
            if path.startswith("tf_keras."):
                yield Kind.STAYS_ON_KERAS2, node, "its models are built with tf_keras"
        if name in ("LearningRateScheduler", "ReduceLROnPlateau"):
            yield Kind.RATE_CALLBACK, node, f"{name} sets the rate"
        elif name == "BackupAndRestore" or path.endswith("train.Checkpoint"):
            yield Kind.RESTORE, node, "a checkpoint restores the rate"
        elif name == "set_epsilon":
            yield Kind.EPSILON, node, "`set_epsilon` changes what `epsilon=None` means"
        elif name.endswith("Strategy") and ".distribute." in path:
            yield Kind.STRATEGY, node, f"{name} is used"
        elif name == "LearningRateSchedule" and isinstance(module.parents[node], ast.ClassDef):
            yield Kind.LIVE_RATE, node, "the project has a schedule of its own"
        elif call and is_schedule(path):
            user = module.passed_to(call)
            if not (user and values.makes_optimizer(user)):
                yield Kind.SCHEDULE, node, f"the rate may be the {name}"
        elif call and name.lower() == "variable":
            target = getattr(module.parents[call], "targets", [call])[0]
            if re.search(r"(?:^|_)(?:lr|rate)(?:$|_)", last_name(target), re.I):
                yield Kind.LIVE_RATE, node, "a rate is kept in a variable"
    for alias in module.all(ast.alias):
        if any(below_keras(path) is not None for path in names.paths(alias)):
            yield Kind.KERAS, alias, ""
    for call in module.calls("Checkpoint"):
        if "optmigrate" in names.packages(call.func):
            yield Kind.RESTORE, call, "a checkpoint restores the rate"
    for call in module.calls("load_weights", "restore"):
        if last_name(call.func) == "load_weights" or "optmigrate" in names.packages(call.func):
            if not any(
                ".h5" in (string(n) or "") or ".hdf5" in (string(n) or "") for n in ast.walk(call)
            ):
                yield Kind.RESTORE, call, "a checkpoint may restore the rate"
    for node in module.attributes.get("trainable", ()):
        if isinstance(node.ctx, ast.Store):
            yield Kind.UNFREEZING, node, "`trainable` is switched, so it can meet new variables"
    for function in module.all(ast.FunctionDef):
        if function.name in ("load_weights", "save_weights", "save"):
            if isinstance(module.parents[function], ast.ClassDef):
                yield Kind.OWN_METHOD, function, function.name
    for call in module.calls("compile", "fit", *STEPS):
        if last_name(call.func) != "compile" or values.is_compile(call):
            yield Kind.TRAINS, call, ""
    for call in module.calls(*STEPS):
        yield Kind.OWN_STEP, call, ""
    for constant in module.all(ast.Constant):
        if isinstance(constant.value, str) and len(constant.value) < 20:
            yield from _string(values, constant, constant.value)


def _string(values: Values, node: ast.Constant, text: str) -> Found:
    parent, call = values.module.parents[node], values.module.passed_to(node)
    stored = isinstance(parent, ast.Subscript) and isinstance(parent.ctx, ast.Store)
    if text.lower() in CLASS_NAMES:
        named = isinstance(parent, ast.keyword) and parent.arg == "name"
        key = isinstance(parent, ast.Compare) or node in getattr(parent, "keys", ())
        if not (named or key or (call and last_name(call.func) == "compile")):
            yield Kind.NAME, node, CLASS_NAMES[text.lower()]
    elif text == "lr":
        if (stored and last_name(getattr(parent, "value", parent)) == "logs") or (
            call and last_name(call.func) == "setdefault"
        ):
            yield Kind.OWN_RATE_LOG, node, ""
        if call and last_name(call.func) in ("getattr", "setattr"):
            yield Kind.RATE_USED, node, "`.lr` is used"
    elif text == "learning_rate" and call and last_name(call.func) in ("getattr", "setattr"):
        yield Kind.RATE_USED, node, "`.learning_rate` is used"
    elif text == "TF_USE_LEGACY_KERAS":
        holder = call or values.module.parents[parent]
        value = holder.args[-1] if isinstance(holder, ast.Call) else getattr(holder, "value", None)
        if (stored or call) and (string(value) or "").lower() in ("1", "true"):
            yield Kind.STAYS_ON_KERAS2, node, "it sets TF_USE_LEGACY_KERAS"
    elif text == "KERAS_BACKEND" and stored:
        if string(getattr(values.module.parents[parent], "value", None)) in ("jax", "torch"):
            yield Kind.KERAS3, node, "KERAS_BACKEND names a backend of Keras 3"


def _era(values: Values) -> Found:
    module, names = values.module, values.names
    for node, path in names.chains:
        if not path.startswith("tf_keras") and _KERAS3.match(below_keras(path) or "-"):
            yield Kind.KERAS3, node, f"`{module.brief(node)}` exists only in Keras 3"
        elif _STANDALONE.match(path):
            yield Kind.STANDALONE, node, f"`{module.brief(node)}` was in standalone Keras only"
        elif re.fullmatch(r"optimizers\.(?:AdamW|Lion|Adafactor)", below_keras(path) or ""):
            yield Kind.NEW_OPTIMIZERS, node, f"`{module.brief(node)}` came with Keras 2.11"
    for reference in names.references:
        node, api = reference.node, reference.api
        call = module.call_of(node)
        if not api.alive:
            yield Kind.OUTDATED, node, ""
        if api.trait == "lower_case":
            yield Kind.STANDALONE, node, f"`{module.brief(node)}` was in standalone Keras only"
        for item in call.keywords if call and api.kind == "class" else ():
            if item.arg in ("lr", "decay", "schedule_decay"):
                yield Kind.OUTDATED, item, ""
            elif item.arg in _KERAS3_ARGUMENTS:
                yield Kind.KERAS3, item, f"`{item.arg}=` exists only in Keras 3"
            elif item.arg in NEW_ARGUMENTS and api.era is None:
                yield Kind.NEW_OPTIMIZERS, item, f"`{item.arg}=` came with Keras 2.11"
    if names.imports("optcompat"):
        return
    for node, verdict in values.members("lr", "minimize", "get_slot", *LOSS_SCALE_METHODS):
        if verdict is Verdict.YES:
            yield Kind.OUTDATED, node, ""
    for function in module.all(ast.FunctionDef):
        if function.name in ("_resource_apply_dense", "get_updates"):
            yield Kind.OUTDATED, function, ""


def _wrapped(values: Values) -> Found:
    """Code that looks inside the optimizers that it is given."""
    module, names = values.module, values.names
    for node, path in names.chains:
        api = classify(path)
        name = api.name if api else path.rpartition(".")[2]
        call, asked = module.call_of(node), module.passed_to(node)
        if isinstance(module.parents[node], ast.Tuple):
            asked = module.passed_to(module.parents[node])
        if name == "LossScaleOptimizer" and call:
            yield Kind.LOSS_SCALE_WRAPPER, node, ""
            yield Kind.REUSED, node, "the legacy LossScaleOptimizer wraps a legacy class"
        elif asked and last_name(asked.func) == "isinstance":
            particular = api and (api.kind != "base" or not api.alive) and api.kind != "moved"
            if particular or path.startswith("optcompat."):
                yield Kind.LEGACY_API, node, "`isinstance` asks for a legacy class"
    for alias in module.all(ast.alias):
        if uses_library(values, alias):
            yield Kind.LEGACY_API, alias, "a library of OptimizerV2 classes is used"
    for call in module.all(ast.Call):
        if keyword(call, "optimizer") and any(map(is_tf1_optimizer, names.paths(call.func))):
            yield Kind.REUSED, call, "a TensorFlow 1 wrapper is used"


def uses_library(values: Values, alias: ast.alias) -> bool:
    """Whether this import is the way to a library's OptimizerV2 classes."""
    module, names = values.module, values.names
    written = alias.name if isinstance(module.parents[alias], ast.Import) else ""
    paths = {*names.paths(alias), written}
    if any(path.startswith(("tensorflow_addons", "transformers")) for path in paths):
        for use in module.loads(alias.asname or alias.name.partition(".")[0]):
            paths |= names.paths([*names.prefixes(use)][-1])
    return any(map(OPTIMIZER_LIBRARY.match, paths))


def _reused(values: Values) -> Found:
    """Follow the optimizers that arrive from elsewhere, as each new one is followed later."""
    module, reuse = values.module, Reuse(values)
    holders: set[ast.AST] = set()
    compiled = Usage()
    users = [values.compiled_optimizer(call) for call in module.calls("compile")]
    users += [c.func.value for c in module.calls(*STEPS) if isinstance(c.func, ast.Attribute)]
    users += [
        n for name, nodes in module.names.items() if looks_like_optimizer(nodes[0]) for n in nodes
    ]
    for node in users:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            holders.update(module.reaching(node))
        elif isinstance(node, ast.Attribute):
            holders.update(values.stores(node))
    for holder in holders:
        origins = values.origins(holder)
        if not isinstance(holder, ast.Name | ast.Attribute | ast.arg) or values.is_settings(holder):
            continue
        statement = module.parents[holder]
        direct = isinstance(statement, ast.Assign) and values.makes_optimizer(statement.value)
        if (
            direct
            or values.verdict(holder) is Verdict.NO
            or all(isinstance(o, ast.Constant) for o in origins)
        ):
            continue
        if doubt := reuse.usage(holder).doubt:
            yield Kind.REUSED, *doubt
    for node in module.attributes.get("optimizer", ()):
        if isinstance(node.ctx, ast.Store) or values.stores(node) or values.is_settings(node):
            continue
        parent, call = module.parents[node], module.passed_to(node)
        if last_name(parent) in STEPS and (step := module.call_of(parent)):
            compiled.steps.append(step)
        elif (call and values.compiled_optimizer(call) is node) or (
            isinstance(parent, ast.Assign) and reuse.usage(node).hand_overs
        ):
            yield Kind.LEGACY_API, node, "one model's optimizer is given to another"
        elif call and (usage := reuse.usage(node)).escapes:
            inner = [
                n for n in values.module.calls("apply_gradients") if values.functions(call.func)
            ]
            if inner or usage.doubt:
                yield Kind.LEGACY_API, node, "a model's optimizer is handed to other code"
    for owner in {module.enclosing(step, ast.ClassDef) for step in compiled.steps}:
        usage = Usage(
            steps=[s for s in compiled.steps if module.enclosing(s, ast.ClassDef) is owner]
        )
        reuse.judge(usage, module.tree)
        if usage.doubt:
            yield Kind.LEGACY_API, *usage.doubt
