"""TensorFlow 1's exports of a model from Keras's session: `SavedModelBuilder` and `simple_save`.

The model is in no graph. So its tensors get names as a signature asks for them, and the builder is
given a graph with those names that is made for it, with the weights as constants.
"""

from collections.abc import Iterable, Mapping
from typing import Any
from weakref import WeakValueDictionary

import keras
import tensorflow as tf

from optcompat._graph.evaluation import Pass, running
from optcompat._graph.session import KerasSession
from optcompat._hooks.hook import Stock
from optcompat._keras import convert_variables_to_constants_v2

v1 = tf.compat.v1
_NAMED: WeakValueDictionary[str, keras.KerasTensor] = WeakValueDictionary()


def tensor_info(stock: Stock, tensor: Any) -> Any:
    if not isinstance(tensor, keras.KerasTensor):
        return stock(tensor)
    _NAMED[tensor.name] = tensor
    return v1.TensorInfo(
        name=f"{tensor.name}:0",
        dtype=tf.as_dtype(tensor.dtype).as_datatype_enum,
        tensor_shape=tf.TensorShape(tensor.shape).as_proto(),
    )


def add_graph(
    stock: Stock,
    builder: Any,
    sess: Any,
    tags: Any,
    signature_def_map: Mapping[str, Any] | None = None,
    *args: Any,
    **kwargs: Any,
) -> None:
    if not isinstance(sess, KerasSession):
        return stock(builder, sess, tags, signature_def_map, *args, **kwargs)
    if not signature_def_map:
        raise ValueError("Give `signature_def_map`: Keras's session holds no graph to export.")
    signatures = signature_def_map.values()
    inputs = _tensors(info for one in signatures for info in one.inputs.values())
    outputs = _tensors(info for one in signatures for info in one.outputs.values())
    with v1.Session(graph=_frozen_graph(inputs, outputs)) as session:
        stock(builder, session, tags, signature_def_map, *args, **kwargs)


def _tensors(infos: Iterable[Any]) -> list[keras.KerasTensor]:
    return [_NAMED[name] for name in dict.fromkeys(one.name.removesuffix(":0") for one in infos)]


def _frozen_graph(inputs: list[keras.KerasTensor], outputs: list[keras.KerasTensor]) -> tf.Graph:
    @tf.function(autograph=False)
    def model(*values: tf.Tensor) -> list[tf.Tensor]:
        current = Pass(False, {id(x): value for x, value in zip(inputs, values, strict=True)})
        with running(current):
            return [tf.convert_to_tensor(output) for output in current.evaluate(outputs)]

    specs = [tf.TensorSpec(x.shape, x.dtype, x.name) for x in inputs]
    frozen = convert_variables_to_constants_v2(model.get_concrete_function(*specs))
    graph = tf.Graph()
    with graph.as_default():
        fed = [v1.placeholder(x.dtype, x.shape, x.name) for x in inputs]
        results = tf.graph_util.import_graph_def(
            frozen.graph.as_graph_def(),
            {inner.name: outer for inner, outer in zip(frozen.inputs, fed, strict=True)},
            [output.name for output in frozen.outputs],
        )
        for output, result in zip(outputs, results, strict=True):
            tf.identity(result, output.name)
    return graph
