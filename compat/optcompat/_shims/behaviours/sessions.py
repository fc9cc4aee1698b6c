"""Sessions, graphs and `disable_eager_execution()` around plain Keras calls.

Keras 3's models need eager execution, and a TensorFlow 1 graph on plain variables needs it off.
When the program switches it off, there is no telling yet which of the two will follow. So it goes
off, and comes back on if the program makes a Keras object before it has made a placeholder. It also
comes on for a layer that is the first thing in a `tf.Graph` of the program's.
"""

from typing import Any

import keras
import tensorflow as tf

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._graph import formulas, session_exports
from optcompat._graph.session import KerasSession, default_graph, leave_empty_graph
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import eager_context as context
from optcompat._keras import saved_model_utils
from optcompat._lookup import Keras3Optimizer
from optcompat._phase import state
from optcompat._shims.modules import submodules

v1 = tf.compat.v1


def install(patches: Patches, era: Era) -> None:
    eager_by_our_choice = era.has(Trait.GRAPH_MODE)

    def resume_eager(stock: Stock, *args: Any, **kwargs: Any) -> Any:
        nonlocal eager_by_our_choice
        if context.default_execution_mode == context.GRAPH_MODE and _nothing_needs_the_graph():
            context.default_execution_mode = context.EAGER_MODE
            context.context()._thread_local_data.is_eager = True
            v1.enable_v2_behavior()
            eager_by_our_choice = True
            if not state.graph_mode:
                formulas.record(patches)
        return stock(*args, **kwargs)

    @patches.wrap(keras.Layer, "__new__")
    def new_layer(stock: Stock, /, *args: Any, **kwargs: Any) -> Any:
        nonlocal eager_by_our_choice
        eager_by_our_choice |= leave_empty_graph()
        return resume_eager(stock, *args, **kwargs)

    for cls in (keras.Metric, Keras3Optimizer):  # optcompat's own optimizers work in both modes.
        patches.wrap(cls, "__init__")(resume_eager)
    for module in submodules("backend"):
        if hasattr(module, "variable"):
            patches.wrap(module, "variable")(resume_eager)

    def stands_in() -> bool:
        return eager_by_our_choice and tf.executing_eagerly()

    def session_class(stock: type) -> type:
        def new(cls: type, target: str = "", graph: Any = None, config: Any = None) -> Any:
            if stands_in() and type(graph) is not tf.Graph:
                return KerasSession(target, graph, config)
            return stock(target, graph, config)

        return type(stock.__name__, (stock,), {"__new__": new})

    patches.set(
        v1,
        Session=session_class(v1.Session),
        InteractiveSession=session_class(v1.InteractiveSession),
    )

    @patches.wrap(v1, "get_default_graph")
    def get_default_graph(stock: Stock) -> Any:
        return default_graph() if stands_in() else stock()

    def initializer(stock: Stock, *args: Any, **kwargs: Any) -> Any:
        return None if stands_in() else stock(*args, **kwargs)

    for name in ("global_variables", "local_variables", "tables", "variables"):
        patches.wrap(v1, f"{name}_initializer")(initializer)

    for module in (saved_model_utils, v1.saved_model, v1.saved_model.utils):
        patches.wrap(module, "build_tensor_info")(session_exports.tensor_info)
    patches.wrap(v1.saved_model.Builder, "add_meta_graph_and_variables")(session_exports.add_graph)


def _nothing_needs_the_graph() -> bool:
    if tf.executing_eagerly() or tf.inside_function() or v1.get_default_session():
        return False
    return all(op.type != "Placeholder" for op in v1.get_default_graph().get_operations())
