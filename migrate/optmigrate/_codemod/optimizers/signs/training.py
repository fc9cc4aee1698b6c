"""Signs of how a project trains, sets its rates and keeps its state."""

import ast
import re
from enum import auto
from functools import cache

from optmigrate._codemod.optimizers.holders import compiles, makes_optimizer
from optmigrate._codemod.optimizers.rates import is_schedule
from optmigrate._codemod.optimizers.reuse import STEPS
from optmigrate._codemod.optimizers.spellings import CLASS_NAMES
from optmigrate._codemod.resolve.roots import below_keras
from optmigrate._codemod.resolve.signs import Found, Kind, Seen
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.source.syntax import last_name, start_of, string

RATE_NAME = re.compile(r"(?:^|[_-])(?:lr|learning[_-]?rate)s?(?:_var\w*|_t)?$", re.I)
_FLOAT_SETTINGS = {
    "learning_rate": RATE_NAME,
    "momentum": re.compile(r"(?:^|[_-])momentums?$", re.I),
}
_MODEL_PARTS = ("layers", "Sequential", "Model", "models.", "applications")


class Training(Kind):
    KERAS = auto()
    MODEL = auto()
    TRAINS = auto()
    OWN_STEP = auto()
    RATE_CALLBACK = auto()
    LIVE_RATE = auto()
    SCHEDULE = auto()
    NOT_FLOAT = auto()
    """Something named like a rate or a momentum holds an int. The subject is that setting."""
    EPSILON = auto()
    STRATEGY = auto()
    UNFREEZING = auto()
    NAME = auto()
    """A string that may find its way to `compile`. The subject is the class that it names."""
    RESTORE = auto()
    OWN_METHOD = auto()
    """The project has a method of its own with the subject's name, such as `save`."""


def collect(values: Values) -> Found:
    for subject in (_chains, _calls, _strings, _ints_as_rates):
        yield from subject(values)


def _is_keras(path: str) -> bool:
    return below_keras(path) is not None or path.startswith("optcompat")


def _is_part_of_a_model(path: str) -> bool:
    return (below_keras(path) or "").startswith(_MODEL_PARTS)


def _chains(values: Values) -> Found:
    module, names = values.module, values.names
    for kind, is_sign in ((Training.KERAS, _is_keras), (Training.MODEL, _is_part_of_a_model)):
        if first := next((node for node, path in names.chains if is_sign(path)), None):
            yield Seen(kind, first)
    for node, path in names.chains:
        call, name = module.call_of(node), path.rpartition(".")[2]
        if name in ("LearningRateScheduler", "ReduceLROnPlateau"):
            yield Seen(Training.RATE_CALLBACK, node, f"{name} sets the rate")
        elif name == "BackupAndRestore" or path.endswith("train.Checkpoint"):
            yield Seen(Training.RESTORE, node, "a checkpoint restores the rate")
        elif name == "set_epsilon":
            yield Seen(Training.EPSILON, node, "`set_epsilon` changes what `epsilon=None` means")
        elif name.endswith("Strategy") and ".distribute." in path:
            yield Seen(Training.STRATEGY, node, f"{name} is used")
        elif name == "LearningRateSchedule" and isinstance(module.parents[node], ast.ClassDef):
            yield Seen(Training.LIVE_RATE, node, "the project has a schedule of its own")
        elif call and is_schedule(path):
            user = module.passed_to(call)
            if not (user and makes_optimizer(values, user)):
                yield Seen(Training.SCHEDULE, node, f"the rate may be the {name}")
        elif call and name.lower() == "variable":
            target = getattr(module.parents[call], "targets", [call])[0]
            if re.search(r"(?:^|_)(?:lr|rate)(?:$|_)", last_name(target), re.I):
                yield Seen(Training.LIVE_RATE, node, "a rate is kept in a variable")
    if aliases := [alias for alias, path in names.aliases if below_keras(path) is not None]:
        yield Seen(Training.KERAS, min(aliases, key=start_of))


def _calls(values: Values) -> Found:
    module, names = values.module, values.names
    for call in module.calls("Checkpoint", "restore", "load_weights"):
        ours = last_name(call.func) == "load_weights" or "optmigrate" in names.packages(call.func)
        literals = " ".join(filter(None, map(string, ast.walk(call))))
        if ours and not re.search(r"\.h(?:df)?5", literals):
            yield Seen(Training.RESTORE, call, "a checkpoint may restore the rate")
    for node in module.assigned("trainable"):
        yield Seen(
            Training.UNFREEZING, node, "`trainable` is switched, so it can meet new variables"
        )
    for function in module.all(ast.FunctionDef):
        is_method = isinstance(module.parents[function], ast.ClassDef)
        if is_method and function.name in ("load_weights", "save_weights", "save"):
            yield Seen(Training.OWN_METHOD, function, subject=function.name)
    for call in (*compiles(values), *module.calls("fit", *STEPS)):
        yield Seen(Training.TRAINS, call, subject=last_name(call.func))
    for call in module.calls(*STEPS):
        yield Seen(Training.OWN_STEP, call)


def _strings(values: Values) -> Found:
    module = values.module
    for text in module.strings:
        for node in module.strings[text] if text.lower() in CLASS_NAMES else ():
            parent, call = module.parents[node], module.passed_to(node)
            named = isinstance(parent, ast.keyword) and parent.arg == "name"
            key = isinstance(parent, ast.Compare) or node in getattr(parent, "keys", ())
            if not (named or key or (call and last_name(call.func) == "compile")):
                yield Seen(Training.NAME, node, subject=CLASS_NAMES[text.lower()])


def _ints_as_rates(values: Values) -> Found:
    """Ints that can reach a constructor through a config or another file."""
    module = values.module
    first_ints: dict[ast.AST, ast.AST] = {}
    for node in module.all(ast.Constant):
        if type(node.value) is int:
            parent = module.parents[node]
            first_ints.setdefault(parent if type(parent) in (ast.List, ast.Tuple) else node, node)
    for value, first in first_ints.items():
        for setting in _settings_called(_name_given(values, value)):
            call = module.passed_to(value)
            if not (call and makes_optimizer(values, call)):
                yield Seen(Training.NOT_FLOAT, first, subject=setting)


@cache
def _settings_called(name: str) -> list[str]:
    return [setting for setting, pattern in _FLOAT_SETTINGS.items() if pattern.search(name)]


def _name_given(values: Values, node: ast.AST) -> str:
    """The variable, key, parameter or option that a literal is the value of."""
    module = values.module
    parent, call = module.parents[node], module.passed_to(node)
    if call and last_name(call.func).startswith(("add_argument", "DEFINE_")):
        is_default = getattr(parent, "arg", "default") == "default"
        return next(filter(None, map(string, call.args)), "") if is_default else ""
    match parent:
        case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target):
            return last_name(target) or string(getattr(target, "slice", None)) or ""
        case ast.Dict() if node in parent.values:
            return string(parent.keys[parent.values.index(node)]) or ""
        case ast.keyword(arg=str(name)) if call:
            return name
    return ""
