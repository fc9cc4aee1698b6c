"""`add_loss` and `add_metric`, on symbolic tensors, on functions, and outside `call`."""

from functools import partial
from typing import Any

import keras

from optcatalog.eras import Era
from optcompat._backend import ON_TENSORFLOW, engine
from optcompat._errors import UnsupportedError
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import Functional, in_symbolic_scope
from optcompat._keras.nodes import node_of
from optcompat._keras.scopes import call_context
from optcompat._layers.side_outputs import SideOutput, attach, mean_named
from optcompat._phase import state

if ON_TENSORFLOW:
    from optcompat._graph import penalties
    from optcompat._graph.evaluation import resolved
else:

    def resolved(value: Any) -> Any:
        """Only TensorFlow's steps have values for the symbolic tensors that a closure holds."""
        return value


_ON_JAX = keras.backend.backend() == "jax"
_LASTING = "_lasting_losses"
"""The attribute for a layer's losses that outlive a call: functions and symbolic tensors."""
_METRIC = "_metric_obj"
"""The attribute in which a metric's result names the metric, which `add_metric` then logs."""


def install(patches: Patches, era: Era) -> None:
    add_to_this_call = keras.Layer.add_loss

    def add_loss(
        layer: keras.Layer, losses: Any = None, inputs: Any = None, loss: Any = None
    ) -> None:
        for one in keras.tree.flatten(loss if losses is None else losses):
            one = resolved(one)
            if one is None:
                continue
            if isinstance(one, keras.KerasTensor):
                if in_symbolic_scope():
                    continue
                if isinstance(layer, Functional | keras.Sequential):
                    _add_side_output(layer, one, None)
                    continue
            elif not callable(one) and not (state.graph_mode and call_context() is None):
                add_to_this_call(layer, keras.ops.convert_to_tensor(one))
                continue
            if callable(one) and (call_context() is not None or in_symbolic_scope()):
                add_to_this_call(layer, one())
            else:
                vars(layer)[_LASTING] = (*vars(layer).get(_LASTING, ()), one)

    def add_metric(layer: keras.Layer, value: Any, name: str | None = None, **options: Any) -> None:
        if _ON_JAX:
            raise UnsupportedError(
                "On JAX a layer's call cannot update a metric, so `add_metric` would log nothing. "
                "Make the value an output, and give `compile` a metric for it."
            )
        metric = getattr(value, _METRIC, None)
        if metric is not None:
            if not any(metric.name == held.name for held in layer.metrics):
                layer._metrics.append(metric)
            return
        if name is None:
            raise ValueError("add_metric needs a name for the metric, as in `name='kl'`.")
        value = resolved(value)
        if isinstance(value, keras.KerasTensor) and not in_symbolic_scope():
            _add_side_output(layer, value, name)
        elif in_symbolic_scope():
            mean_named(layer, name)
        else:
            mean_named(layer, name).update_state(value)

    @patches.wrap(keras.metrics.Metric, "__call__")
    def call_metric(stock: Stock, metric: Any, *args: Any, **kwargs: Any) -> Any:
        result = stock(metric, *args, **kwargs)
        if keras.ops.is_tensor(result) and not _ON_JAX:
            setattr(result, _METRIC, metric)
        return result

    for cls in (keras.Layer, Functional):
        patches.replace(cls, add_loss=add_loss, add_metric=add_metric)

    @patches.wrap(keras.Layer, "_get_own_losses")
    def own_losses(stock: Stock, layer: keras.Layer) -> list[Any]:
        losses = stock(layer)
        for lasting in vars(layer).get(_LASTING, ()):
            value = lasting() if callable(lasting) else resolved(lasting)
            if value is not None:
                losses.append(keras.ops.copy(value) if engine.is_variable(value) else value)
        return losses

    if ON_TENSORFLOW:
        patches.wrap(keras.Layer, "losses")(partial(penalties.listed, era))

    @patches.wrap(keras.Sequential, "call")
    def call_sequential(stock: Stock, model: keras.Model, *args: Any, **kwargs: Any) -> Any:
        """The side outputs belong to the functional model inside, which Keras does not ask."""
        outputs = stock(model, *args, **kwargs)
        for side in _side_outputs(model._functional) if model._functional else ():
            add_to_this_call(model, side._get_own_losses())
            side._clear_losses()
        return outputs


def _side_outputs(functional: Any) -> list[Any]:
    if type(functional) is Functional:
        return []
    return [layer for layer in functional.layers if isinstance(layer, SideOutput)]


def _add_side_output(model: keras.Model, tensor: Any, metric: str | None) -> None:
    functional = model._functional if isinstance(model, keras.Sequential) else model
    if not isinstance(functional, Functional):
        raise ValueError(
            f"`{model.name}` is not a built functional or sequential model, so it cannot take a "
            "symbolic tensor here. Call add_loss or add_metric inside its `call`."
        )
    side = SideOutput(len(_side_outputs(functional)), metric)
    attach(functional, node_of(side(tensor)))
    if functional is not model:
        model._metrics.extend(side.metrics)
