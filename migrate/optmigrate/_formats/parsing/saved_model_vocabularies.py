"""The vocabularies that `adapt()` learnt, which a SavedModel keeps in its lookup tables."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from optmigrate._formats.parsing.bundle import Bundle
from optmigrate._saved.configs import objects_in
from optmigrate._saved.names import LOOKUP_LAYERS
from optmigrate._saved.state import Node

_RESERVED = (b"", b"[UNK]")


def put_into(config: Any, graph: Path, nodes: Sequence[Node], bundle: Bundle) -> None:
    """Write each into its layer's config, as if the layer had been given it."""
    layers = [
        entry["config"] for entry in objects_in(config) if entry["class_name"] in LOOKUP_LAYERS
    ]
    counts = Counter(layer["name"] for layer in layers)
    # tf_idf needs weights too, and only the name ties a layer to its table.
    wanted = {
        layer["name"]: layer
        for layer in layers
        if not layer.get("vocabulary") and counts[layer["name"]] == 1
        if "idf" not in str(layer.get("output_mode"))
    }
    if not wanted or not graph.is_file():
        return
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    meta = SavedModel.FromString(graph.read_bytes()).meta_graphs[0]
    # A TextVectorization has a StringLookup inside, whose name one of the model's can have too.
    inner = {node.children.get("_lookup_layer") for node in nodes}
    for node in nodes:
        if node.name not in wanted or node in inner:
            continue
        if table := node.children.get("_lookup_layer", node).children.get("lookup_table"):
            columns = _static(meta, table.children["_initialize"].number)
            if wanted[node.name].get("invert"):  # Its table goes from numbers to words.
                columns = columns[::-1]
            pairs = list(zip(*columns, strict=True))
        else:
            pairs = _mutable(node, bundle.tensors)
        words = (word for word, _ in sorted(pairs, key=lambda pair: pair[1]))
        listed = [word.decode() if isinstance(word, bytes) else word for word in words]
        wanted[node.name]["vocabulary"] = listed or None


def _static(meta: Any, initializer: int) -> list[list[Any]]:
    """From TensorFlow 2.6, the keys and the values are constants that a function captures."""
    import tensorflow as tf

    objects = meta.object_graph_def
    (function,) = objects.nodes[initializer].function.concrete_functions
    captured = (objects.nodes[n] for n in objects.concrete_functions[function].bound_inputs)
    names = [node.constant.operation for node in captured if node.HasField("constant")]
    values = {op.name: op.attr["value"].tensor for op in meta.graph_def.node if op.name in names}
    # A constant that is declared larger than it is stored would be filled up to that size.
    sizes = [math.prod(dim.size for dim in t.tensor_shape.dim) for t in values.values()]
    if len(names) != 2 or max(sizes) > sum(tensor.ByteSize() for tensor in values.values()):
        return []
    return [tf.make_ndarray(values[name]).tolist() for name in names]


def _mutable(layer: Node, tensors: Mapping[str, Any]) -> list[tuple[Any, int]]:
    """Before that, a TextVectorization's table was saved with the variables."""
    holder = layer.children.get("_index_lookup_layer")
    table = holder and holder.children.get("_table")
    if table is None or len(table.opaque) != 2:
        return []
    keys, values = (tensors[key].read().tolist() for key in sorted(table.opaque))
    return [pair for pair in zip(keys, values, strict=True) if pair[0] not in _RESERVED]
