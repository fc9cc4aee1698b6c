"""Signs of how a project trains, sets its rates and keeps its state."""

import ast
import re

from optmigrate._catalog.import_paths import CLASS_NAMES, below_keras
from optmigrate._codemod.optimizers.rates import is_schedule
from optmigrate._codemod.optimizers.reuse import STEPS
from optmigrate._codemod.optimizers.signs import Found, Kind, Seen
from optmigrate._codemod.resolve.names import methods_of
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.source.module import argument, keyword, last_name, string

RATE_NAME = re.compile(r"(?:^|[_-])(?:lr|learning[_-]?rate)s?(?:_var\w*|_t)?$", re.I)
_FLOAT_SETTINGS = {
    "learning_rate": RATE_NAME,
    "momentum": re.compile(r"(?:^|[_-])momentums?$", re.I),
}
_MODEL_PARTS = ("layers", "Sequential", "Model", "models.", "applications")


def collect(values: Values) -> Found:
    for subject in (_chains, _calls, _strings, _whole_numbers):
        yield from subject(values)


def _is_keras(path: str) -> bool:
    return below_keras(path) is not None or path.startswith("optcompat")


def _is_part_of_a_model(path: str) -> bool:
    return (below_keras(path) or "").startswith(_MODEL_PARTS)


def _chains(values: Values) -> Found:
    module, names = values.module, values.names
    for kind, is_sign in ((Kind.KERAS, _is_keras), (Kind.MODEL, _is_part_of_a_model)):
        if first := next((node for node, path in names.chains if is_sign(path)), None):
            yield Seen(kind, first)
    for node, path in names.chains:
        call, name = module.call_of(node), path.rpartition(".")[2]
        if name in ("LearningRateScheduler", "ReduceLROnPlateau"):
            yield Seen(Kind.RATE_CALLBACK, node, f"{name} sets the rate")
            if call and (schedule := argument(call, 0, "schedule")) and names.paths(schedule):
                yield Seen(Kind.EPOCH_SCHEDULE, node, min(names.paths(schedule)))
        elif name == "BackupAndRestore" or path.endswith("train.Checkpoint"):
            yield Seen(Kind.RESTORE, node, "a checkpoint restores the rate")
        elif name == "latest_checkpoint":
            yield Seen(Kind.LATEST_CHECKPOINT, node, "`latest_checkpoint` looks for it")
        elif name == "set_epsilon":
            yield Seen(Kind.EPSILON, node, "`set_epsilon` changes what `epsilon=None` means")
        elif name.endswith("Strategy") and ".distribute." in path:
            yield Seen(Kind.STRATEGY, node, f"{name} is used")
        elif name == "LearningRateSchedule" and isinstance(module.parents[node], ast.ClassDef):
            yield Seen(Kind.LIVE_RATE, node, "the project has a schedule of its own")
        elif call and is_schedule(path):
            user = module.passed_to(call)
            if not (user and values.makes_optimizer(user)):
                yield Seen(Kind.SCHEDULE, node, f"the rate may be the {name}")
        elif call and name.lower() == "variable":
            target = getattr(module.parents[call], "targets", [call])[0]
            if re.search(r"(?:^|_)(?:lr|rate)(?:$|_)", last_name(target), re.I):
                yield Seen(Kind.LIVE_RATE, node, "a rate is kept in a variable")
    for alias in module.all(ast.alias):
        if any(below_keras(path) is not None for path in names.paths(alias)):
            yield Seen(Kind.KERAS, alias)


def _calls(values: Values) -> Found:
    module, names = values.module, values.names
    for call in module.calls("Checkpoint", "restore", "load_weights"):
        ours = last_name(call.func) == "load_weights" or "optmigrate" in names.packages(call.func)
        literals = " ".join(filter(None, map(string, ast.walk(call))))
        if ours and not re.search(r"\.h(?:df)?5", literals):
            yield Seen(Kind.RESTORE, call, "a checkpoint may restore the rate")
    for node in module.attributes.get("trainable", ()):
        if isinstance(node.ctx, ast.Store):
            text = "`trainable` is switched, so it can meet new variables"
            yield Seen(Kind.UNFREEZING, node, text)
    for function in module.all(ast.FunctionDef):
        is_method = isinstance(module.parents[function], ast.ClassDef)
        if is_method and function.name in ("load_weights", "save_weights", "save"):
            yield Seen(Kind.OWN_METHOD, function, function.name)
    for owner in module.all(ast.ClassDef):
        is_model = any(re.search("Model$", names.in_keras(base)) for base in owner.bases)
        if (
            is_model
            and "get_config" not in (methods := methods_of(owner))
            and "__init__" in methods
        ):
            yield Seen(Kind.NO_CONFIG, owner, f"`{owner.name}` has no `get_config`")
    for call in module.calls("compile", "fit", *STEPS):
        if last_name(call.func) != "compile" or values.is_compile(call):
            yield Seen(Kind.TRAINS, call)
    for call in module.calls(*STEPS):
        yield Seen(Kind.OWN_STEP, call)


def _strings(values: Values) -> Found:
    module = values.module
    for text in module.strings:
        for node in module.strings[text] if text.lower() in CLASS_NAMES else ():
            parent, call = module.parents[node], module.passed_to(node)
            named = isinstance(parent, ast.keyword) and parent.arg == "name"
            key = isinstance(parent, ast.Compare) or node in getattr(parent, "keys", ())
            if not (named or key or (call and last_name(call.func) == "compile")):
                yield Seen(Kind.NAME, node, CLASS_NAMES[text.lower()])
    for node in module.strings.get("lr", ()):
        match module.parents[node]:
            case (
                ast.Subscript(value=ast.Name(id="logs"), ctx=ast.Store())
                | ast.Call(func=ast.Attribute(attr="setdefault"))
            ):
                yield Seen(Kind.OWN_RATE_LOG, node)
            case ast.Dict() as entries if _updates_logs(values, entries):
                yield Seen(Kind.OWN_RATE_LOG, node)
    for call in module.calls("update"):
        if (rate := keyword(call, "lr")) and _updates_logs(values, rate):
            yield Seen(Kind.OWN_RATE_LOG, call)
    for function in module.all(ast.FunctionDef):
        if function.name == "lr":  # As a metric, it is logged under its name.
            yield Seen(Kind.OWN_RATE_LOG, function)


def _updates_logs(values: Values, node: ast.AST) -> bool:
    call = values.module.passed_to(node)
    return bool(call and last_name(getattr(call.func, "value", call)) == "logs")


def _whole_numbers(values: Values) -> Found:
    """Ints that can reach a constructor through a config or another file."""
    module = values.module
    for node in module.all(ast.Constant):
        if type(node.value) is int and (name := _name_given(values, node)):
            for setting, pattern in _FLOAT_SETTINGS.items():
                if pattern.search(name):
                    yield Seen(Kind.NOT_FLOAT, node, setting)


def _name_given(values: Values, node: ast.AST) -> str:
    """The variable, key, parameter or option that a literal is the value of, or in the list of."""
    module = values.module
    if isinstance(module.parents[node], ast.List | ast.Tuple):
        node = module.parents[node]
    parent, call = module.parents[node], module.passed_to(node)
    if call and re.match("add_argument|DEFINE_", last_name(call.func)):
        is_default = getattr(parent, "arg", "default") == "default"
        return " ".join(filter(None, map(string, call.args))).split(" ")[0] * is_default
    match parent:
        case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target):
            return last_name(target) or string(getattr(target, "slice", None)) or ""
        case ast.Dict() if node in parent.values:
            return string(parent.keys[parent.values.index(node)]) or ""
        case ast.keyword(arg=str(name)) if call and not values.makes_optimizer(call):
            return name
    return ""
