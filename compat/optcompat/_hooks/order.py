"""The order of the stages, for each method that several behaviours wrap."""

from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")

_AROUND_ALL = (None, "old_arguments")
"""Changes that belong to no shim, such as `run`'s, are outermost. Arguments are translated next,
so that each behaviour sees Keras 3's keywords whether or not that shim is on."""

_MAKE_FUNCTION = ("fit_inputs", "slots_per_compile", "training_flag")
_WEIGHTS = ("overridden_hooks", "weight_order", "listed_weights", "held_variables")
_OF_ONE_KIND = ("overridden_hooks", "listed_weights", "frozen_parents")

ORDER: Mapping[str, tuple[str, ...]] = {
    "Bidirectional.__init__": ("activity_penalties", "masks"),
    "Layer.__call__": (
        "recurrent_calls",  # The sequences come out of a list, before their mask is read.
        "input_tensors",
        "activity_penalties",
        "symbolic_closures",  # Real tensors for symbolic ones, before their masks are read.
        "masks",
        "layer_control_flow",
        "training_flag",
    ),
    "KerasTensor.__getitem__": ("operators", "symbolic_functions"),
    **{
        f"{name}.__init__": ("recurrent_defaults", "recurrent_dropout")
        for name in ("GRU", "GRUCell", "LSTM", "LSTMCell")
    },
    "InputLayer.__init__": ("layer_names", "input_tensors"),
    "Layer.__new__": ("base_classes", "sessions"),
    "Layer.weights": _WEIGHTS,
    "Layer.variables": _WEIGHTS,
    "Layer.trainable_weights": _OF_ONE_KIND,
    "Layer.non_trainable_weights": _OF_ONE_KIND,
    "Layer.trainable_variables": _OF_ONE_KIND,
    "Layer.non_trainable_variables": _OF_ONE_KIND,
    "Loss.__call__": ("ragged_tensors", "losses_and_metrics", "symbolic_functions"),
    "MeanMetricWrapper.update_state": ("ragged_tensors", "losses_and_metrics"),
    "Metric.__init__": ("overridden_hooks", "sessions"),
    "Model.compile": (
        "losses_and_metrics",
        "slots_per_compile",
        "trainable_at_compile",
        "optimizer_names",
    ),
    # `fit_inputs` hands the arguments on by keyword, and sets up the call that `batch_logs` reads.
    "Model.fit": ("fit_inputs", "batch_logs", "trainable_at_compile"),
    "Model.predict": ("quick_calls", "fit_inputs"),
    "Model.train_on_batch": ("fit_inputs", "trainable_at_compile"),
    # `optimizer_names` may take the whole step by itself.
    "Model.train_step": ("trainable_at_compile", "listed_weights", "optimizer_names"),
    "Model.make_train_function": _MAKE_FUNCTION,
    "Model.make_test_function": _MAKE_FUNCTION,
    "Model.make_predict_function": _MAKE_FUNCTION,
    "RNN.__init__": ("masks", "recurrent_calls"),
    "RNN.compute_output_shape": ("base_classes", "recurrent_calls"),
    # A name is made first, and its slashes are replaced then.
    "Operation.__init__": ("layer_names", "slashes_in_names"),
    "Operation.__call__": ("custom_layers", "training_flag", "ragged_tensors"),
    "Operation.symbolic_call": ("symbolic_closures", "symbolic_functions"),
    "SeparableConv1D.__init__": ("sequences_channels_last", "layer_formulas"),
    "Sequential.build": ("exports", "symbolic_functions"),
    "Softmax.call": ("crossentropy", "masks"),
    "Variable.__init__": ("variable_names", "slashes_in_names"),
    "deserialize_keras_object": ("custom_objects", "model_copies"),
}
"""The behaviours from the outermost to the innermost, whatever the order of `enable`'s calls."""


def outermost_first(label: str, stages: list[tuple[str | None, T]]) -> list[tuple[str | None, T]]:
    """The stages of one method, each with its shim. Those of one shim keep their order."""
    behaviours = sorted({shim for shim, _ in stages if shim and shim not in _AROUND_ALL})
    stated = ORDER.get(label, ()) if len(behaviours) > 1 else behaviours
    if not set(behaviours) <= set(stated):
        raise LookupError(f"{behaviours} all wrap {label}. State their order in {__name__}.")
    order = (*_AROUND_ALL, *stated)
    return sorted(stages, key=lambda stage: order.index(stage[0]))
