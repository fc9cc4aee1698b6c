"""How `training` reaches a layer.

Keras 3 differs in silence twice. A model whose `call` has no `training` is run with dropout off
by `fit`. And in some releases `base(x, training=False)` also holds for the layers after `base`.
"""

import inspect
from contextvars import ContextVar
from typing import Any

import keras

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import Functional, any_symbolic_tensors, functional
from optcompat._keras.checks import is_expected
from optcompat._keras.nodes import forget_argument
from optcompat._keras.scopes import call_context, training_scope
from optcompat._keras3_code import is_users
from optcompat._phase import state

_Parameter = inspect.Parameter

_RECORDS_DEFAULTS = is_expected("operation_fn")
"""Before 3.16, a model records the flag that each layer got while it was built, be that only the
layer's default, and later overrides them all. So only a flag that was asked for may be recorded."""
_ASKED_FOR_FALSE = 0
"""In a saved model, `false` on a Dropout is most likely its default. This tells the two apart."""
_loading: ContextVar[bool] = ContextVar("loading", default=False)
"""Whether the next layer's call is one from a saved model."""


def install(patches: Patches, era: Era) -> None:
    @patches.wrap(keras.Layer, "__call__")
    def call(stock: Stock, layer: keras.Layer, *args: Any, **kwargs: Any) -> Any:
        layer._check_super_called()
        if is_users(layer):
            vars(layer)["_allow_non_tensor_positional_args"] = True
        if len(args) > 1:
            args, kwargs = _flags_by_keyword(layer, args, kwargs)
        context = call_context()
        inherited = getattr(context, "training", None)
        training = kwargs.pop("training", None)
        if isinstance(training, keras.KerasTensor):  # `K.learning_phase()`: the caller's.
            training = None
        parameter = layer._call_signature.parameters.get("training")
        if is_symbolic := any_symbolic_tensors(args, kwargs):
            if _RECORDS_DEFAULTS and training is False and parameter and parameter.default is False:
                training = None if _loading.get() else _ASKED_FOR_FALSE
            _loading.set(False)
            if state.graph_mode and context is None:
                vars(layer)["_phase_when_called"] = state.fixed
        elif training is None:
            training = _implied(layer, parameter, inherited)
        if training is not None or (parameter and parameter.default is _Parameter.empty):
            kwargs["training"] = training
        try:
            outputs = stock(layer, *args, **kwargs)
        finally:
            if context is not None:
                context.training = inherited
        if _RECORDS_DEFAULTS and is_symbolic and training is None:
            forget_argument(outputs, "training")
        return outputs

    def make_function(stock: Stock, model: keras.Model, *args: Any, **kwargs: Any) -> Any:
        # Keras's steps then pass the flag, and `__call__` hands it on to the inner layers.
        vars(model)["_call_has_training_arg"] = True
        return stock(model, *args, **kwargs)

    for kind in ("train", "test", "predict"):
        patches.wrap(keras.Model, f"make_{kind}_function")(make_function)

    patches.wrap(Functional, "call")(_handing_down)
    if _RECORDS_DEFAULTS:
        patches.wrap(functional, "operation_fn")(_without_the_flag)
        patches.wrap(functional, "deserialize_node")(_until_the_next_call)
    if era.has(Trait.TRAINING_IN_KWARGS):
        patches.wrap(keras.Operation, "__call__")(_call_with_flag_in_kwargs)


def _without_the_flag(stock: Stock, operation: keras.Operation, **flags: Any) -> Any:
    """It would replace one that a layer was given when it was built. Layers inherit it anyway."""
    return stock(operation, **{**flags, "training": None})


def _handing_down(stock: Stock, model: keras.Model, *args: Any, **kwargs: Any) -> Any:
    """`model.call(x, training=True)` skips `__call__`, which hands the flag down."""
    training = args[1] if len(args) > 1 else kwargs.get("training")
    if training is None or training is getattr(call_context(), "training", None):
        return stock(model, *args, **kwargs)
    with training_scope(training):
        return stock(model, *args, **kwargs)


def _until_the_next_call(stock: Stock, *args: Any, **kwargs: Any) -> Any:
    arguments = stock(*args, **kwargs)
    _loading.set(True)
    return arguments


def _flags_by_keyword(
    layer: keras.Layer, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, Any]:
    parameters = layer._call_signature.parameters.values()
    names = [p.name for p in parameters if p.kind is _Parameter.POSITIONAL_OR_KEYWORD]
    flags = [i for i, name in enumerate(names[: len(args)]) if i and name in ("training", "mask")]
    if not flags or len(args) > len(names):
        return args, kwargs
    return args[: flags[0]], dict(zip(names[flags[0] :], args[flags[0] :], strict=False), **kwargs)


def _implied(layer: keras.Layer, parameter: inspect.Parameter | None, inherited: Any) -> Any:
    """The flag for a call that names none. In a graph, the phase was fixed when it was built."""
    default = parameter.default if parameter and is_users(layer) else None
    choices = vars(layer).get("_phase_when_called"), inherited, state.fixed, default
    return next((c for c in choices if c is not None and c is not _Parameter.empty), None)


def _call_with_flag_in_kwargs(stock: Stock, layer: keras.Layer, *args: Any, **kwargs: Any) -> Any:
    """tf.keras gave `training` to `call(self, x, **kwargs)` too."""
    if isinstance(layer, keras.Layer) and is_users(layer) and "training" not in kwargs:
        parameters = layer._call_signature.parameters
        takes_any = any(p.kind is _Parameter.VAR_KEYWORD for p in parameters.values())
        traced = type(layer).compute_output_spec is keras.Layer.compute_output_spec
        if takes_any and "training" not in parameters and traced:
            kwargs["training"] = getattr(call_context(), "training", None)
    return stock(layer, *args, **kwargs)
