"""What is left of a session around plain Keras calls."""

import warnings
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

import keras
import tensorflow as tf

from optcompat._errors import UnsupportedError
from optcompat._graph.function import Function
from optcompat._keras import eager_context


class KerasSession:
    """Stands in for `tf.Session`. It holds nothing, and `run` is `K.function`."""

    def __init__(self, target: str = "", graph: Any = None, config: Any = None) -> None:
        if config is not None:
            _configure(config)
        self.graph = graph or default_graph()
        self._functions: dict[tuple[int, ...], Function] = {}

    def run(self, fetches: Any, feed_dict: dict[Any, Any] | None = None, **_: Any) -> Any:
        feed_dict = feed_dict or {}
        flat = keras.tree.flatten(fetches)
        if any(isinstance(x, str | tf.Operation) for x in (*flat, *feed_dict)):
            raise UnsupportedError(
                "A Keras 3 model is not part of a TensorFlow 1 graph, so a session cannot run it "
                "together with that graph's ops. Use `model.predict`, `K.function` or a "
                "`tf.GradientTape`."
            )
        if all(x is None for x in flat):  # An initializer: variables are born with their values.
            return fetches
        key = tuple(map(id, (*flat, None, *feed_dict)))
        if key not in self._functions:
            self._functions[key] = Function(list(feed_dict), flat)
        return keras.tree.pack_sequence_as(fetches, self._functions[key](list(feed_dict.values())))

    def as_default(self) -> AbstractContextManager[Self]:
        return nullcontext(self)

    def list_devices(self) -> list[Any]:
        return tf.config.list_logical_devices()

    def close(self) -> None:
        self._functions.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _configure(config: tf.compat.v1.ConfigProto) -> None:
    """Give the process a session's devices, memory and threads.

    A share of the GPU's memory becomes growth on demand: both leave the rest to other processes.
    """
    gpus, options = tf.config.list_physical_devices("GPU"), config.gpu_options
    if options.visible_device_list:
        shown = [gpus[int(number)] for number in options.visible_device_list.split(",") if gpus]
    else:
        shown = gpus
    shown = shown[: config.device_count.get("GPU")]
    threading = tf.config.threading
    try:
        if shown != gpus:
            tf.config.set_visible_devices(shown, "GPU")
        if options.allow_growth or 0 < options.per_process_gpu_memory_fraction < 1:
            for gpu in shown:
                tf.config.experimental.set_memory_growth(gpu, True)
        if config.intra_op_parallelism_threads:
            threading.set_intra_op_parallelism_threads(config.intra_op_parallelism_threads)
        if config.inter_op_parallelism_threads:
            threading.set_inter_op_parallelism_threads(config.inter_op_parallelism_threads)
    except RuntimeError:
        warnings.warn(
            "The session's devices, memory and threads cannot change once TensorFlow has made a "
            "tensor. Make the session before the model.",
            stacklevel=4,
        )


class _NoGraph(tf.Graph):
    """Programs enter the default graph to call a model from a thread. Keras 3 must stay eager."""

    def as_default(self) -> AbstractContextManager[Self]:
        return nullcontext(self)

    def finalize(self) -> None:
        pass


def leave_empty_graph() -> bool:
    """Be eager in `with tf.Graph().as_default()`, now and whenever that graph is entered again.

    It says whether the program was in such a graph, and had put nothing into it.
    """
    if tf.executing_eagerly() or eager_context.default_execution_mode != eager_context.EAGER_MODE:
        return False
    graph = tf.compat.v1.get_default_graph()
    if type(graph) is not tf.Graph or graph.get_operations():
        return False
    graph.__class__ = _NoGraph
    context = eager_context.context()
    # The end of the `with` undoes both of these.
    context._thread_local_data.is_eager = True
    context.context_switches.pop()
    context.context_switches.push(False, eager_context.eager_mode, None)
    return True


def default_graph() -> Any:
    return _NoGraph()
