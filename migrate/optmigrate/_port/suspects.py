"""Which behaviours to try first after a failed run, and which a run cannot rule out."""

import re
from collections.abc import Callable, Collection

from optcatalog.api import rows_of
from optcatalog.api.rows import Behaviour
from optmigrate._codemod.api.needs import implied
from optmigrate._compare.report import Cause, Comparison
from optmigrate._trial.side.job import MANY_CALLS
from optmigrate._trial.trace import Trace

_BY_ERROR = {
    "KerasTensor": "symbolic_functions symbolic_closures added_losses backend_graph",
    "add_loss|add_metric": "added_losses",
    "keras.*backend' has no|K\\.(function|gradients)": "backend_graph old_names",
    "(?i)module .* has no|ImportError|ModuleNotFound": "old_names",
    "'(tuple|list)' object has no": "custom_layers base_classes single_tensors",
    "'Variable' object|watch": "variable_members",
    "object has no attribute": "old_members private_members callback_attributes",
    "compiled_(loss|metrics)|y_pred|y_true|structure": "losses_and_metrics",
    "positional argument|`training`|'training'": "training_flag",
    "keyword argument|not recognized": "old_arguments monitors",
    "OperatorNotAllowed|as a Python": "layer_control_flow",
    "character `/`": "slashes_in_names",
    "KeyError|No such layer": "losses_and_metrics layer_names logged_lr",
    "Exception encountered when calling": "custom_layers training_flag",
    "never been called|not yet been built|unbuilt": "model_build symbolic_functions",
    "Unrecognized data|data adapter|generator": "fit_inputs",
    "[Cc]ould not (interpret|locate)": "old_strings custom_objects optimizer_names",
}
_BY_CAUSE = {
    Cause.SETTINGS: "monitors losses_and_metrics fit_inputs",
    Cause.AUGMENTATION: "image_layers training_flag",
    Cause.TRAINED_VARIABLES: "frozen_parents held_variables listed_weights applications",
    Cause.WEIGHTS: "einsum_initial_scale weight_order seeds",
    Cause.LOSS: "training_flag masks recurrent_defaults losses_and_metrics seeds",
    Cause.GRADIENTS: "recurrent_defaults crossentropy masks recurrent_calls",
    Cause.UPDATE: "slots_per_compile optimizer_names",
    Cause.STATE: "batch_normalization monitors frozen_parents",
    Cause.LOGS: "losses_and_metrics batch_logs fit_inputs",
    Cause.PREDICTIONS: "training_flag masks recurrent_defaults batch_normalization",
    Cause.EXPORT: "exports",
    Cause.STEPS: "fit_inputs monitors",
}


def likely(failure: Comparison) -> list[str]:
    """These only decide how many runs the search takes."""
    found = [
        name for one in failure.differences[:1] for name in _BY_CAUSE.get(one.cause, "").split()
    ]
    error = re.split(r"(?m)^  File .*\n(?:    .*\n)*", failure.tracebacks.get("new", ""))[-1]
    quoted = set(re.findall(r"""['"`](\w+)['"`]""", error))
    found += [row.name for row in rows_of(Behaviour) if quoted & _keras_names_in(row)]
    for expression, remedies in _BY_ERROR.items():
        found += remedies.split() if re.search(expression, error) else ()
    return found


def _keras_names_in(row: Behaviour) -> set[str]:
    return {path.rpartition(".")[2] for signs in row.signs for path in signs.paths}


def in_order(names: Collection[str], failure: Comparison) -> list[str]:
    """After the likely ones, those that bring the fewest other behaviours along."""
    others = sorted(names, key=lambda name: (len(implied([name])), name))
    return [name for name in dict.fromkeys([*likely(failure), *others]) if name in names]


def _stops_in_an_old_way(trace: Trace) -> bool:
    stops = (one.callbacks.get("EarlyStopping") for one in trace.stretches)
    return any(
        stop["restore_best_weights"] or stop["baseline"] != "none" or not stop["patience"]
        for stop in stops
        if stop
    )


def _calls_very_often(trace: Trace) -> bool:
    loops = (one.settings["rounds of the loops"] for one in trace.stretches if one.how == "fit")
    fits_often = any(rounds is None or rounds > MANY_CALLS for some in loops for rounds in some)
    return fits_often or bool(trace.facts("calls"))


_CHANCE = "it is about chance, which a comparison switches off"
UNSEEN: dict[str, tuple[str, Callable[[Trace], bool]]] = {
    "recurrent_dropout": (_CHANCE, lambda trace: "recurrent dropout" in trace.facts("layers")),
    "image_layers": (_CHANCE, lambda trace: "random" in trace.facts("layers")),
    "shared_initializers": (_CHANCE, lambda trace: bool(trace.facts("initializers"))),
    "monitors": ("it acts when training stops early, which is skipped", _stops_in_an_old_way),
    "backups": ("it acts when training is interrupted", lambda trace: True),
    "csv_columns": ("it is about a file that is not compared", lambda trace: True),
    "quick_calls": (
        "its many calls of `fit` or `predict` would take far longer",
        _calls_very_often,
    ),
}
"""The behaviours whose effect does not show: why not, and whether a run could depend on them."""
