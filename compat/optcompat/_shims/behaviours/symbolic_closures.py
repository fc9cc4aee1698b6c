"""A loss, a metric or a layer may use a symbolic tensor of the model that is being run."""

from typing import Any

import keras
import tensorflow as tf

from optcatalog.eras import Era
from optcompat._graph.evaluation import Pass, innermost_pass, resolved, running
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import Functional, SymbolicArguments, in_symbolic_scope
from optcompat._keras.scopes import call_context


def install(patches: Patches, era: Era) -> None:
    @patches.wrap(Functional, "_run_through_graph")
    def run_model(stock: Stock, model: keras.Model, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        if not any(map(tf.is_tensor, keras.tree.flatten(inputs))):  # Keras is checking shapes.
            return stock(model, inputs, *args, **kwargs)
        with running(Pass(getattr(call_context(), "training", None), owner=model)):
            return resolved(stock(model, inputs, *args, **kwargs))

    @patches.wrap(keras.Function, "__init__")
    def make_graph(
        stock: Stock, graph: keras.Function, inputs: Any, *args: Any, **more: Any
    ) -> None:
        """Before 3.16, Keras refuses an input that no layer uses, as one that only a loss reads."""
        layers = [getattr(x, "_keras_history", [None])[0] for x in keras.tree.flatten(inputs)]
        unused = [layer for layer in filter(None, layers) if not layer._outbound_nodes]
        for layer in unused:
            layer._outbound_nodes.append(None)
        try:
            stock(graph, inputs, *args, **more)
        finally:
            for layer in unused:
                layer._outbound_nodes.remove(None)

    @patches.wrap(SymbolicArguments, "fill_in")
    def fill_in(stock: Stock, arguments: Any, values: dict[int, Any]) -> Any:
        """`values` is the dictionary in which the running model collects its real tensors."""
        current = innermost_pass()
        if current and not current.values:
            current.values = values
        return stock(arguments, values)

    @patches.wrap(keras.Layer, "__call__")
    def call_layer(stock: Stock, layer: keras.Layer, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = resolved((args, kwargs))
        return stock(layer, *args, **kwargs)

    @patches.wrap(keras.Operation, "symbolic_call")
    def call_operation(stock: Stock, operation: Any, *args: Any, **kwargs: Any) -> Any:
        given = args, kwargs
        real = resolved(given)
        if real is given:
            return stock(operation, *args, **kwargs)
        return operation.call(*real[0], **real[1])

    @patches.wrap(keras.KerasTensor, "__tf_tensor__")
    def convert(stock: Stock, tensor: Any, dtype: Any = None, name: str | None = None) -> Any:
        value = resolved(tensor)
        if value is not tensor:
            return tf.convert_to_tensor(value, dtype)
        if in_symbolic_scope():  # The layer that closes over it is only asked for its shape.
            return tf.compat.v1.placeholder(tensor.dtype, tuple(tensor.shape))
        return stock(tensor, dtype, name)
