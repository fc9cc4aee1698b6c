"""A saved state as the plain data from which Keras 2 builds the old model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from optmigrate._models.inputs import build_shape
from optmigrate._reference.allowed import Checker
from optmigrate._reference.errors import Unavailable
from optmigrate._reference.portable.model.messages import Arrangement, Blueprint, Json
from optmigrate._reference.stand_in import cudnn
from optmigrate._saved.limits import weight_limit
from optmigrate._saved.options import Options
from optmigrate._saved.state import Layout, SavedState


def blueprint_of(
    saved: SavedState, options: Options, checker: Checker, first_equal: Sequence[int]
) -> Blueprint:
    config = None
    if saved.model_config is not None:
        try:
            config = checker.config(saved.model_config)
            config["build_input_shape"] = checker.config(build_shape(saved.model_config))
        except Unavailable:
            if options.build is None:
                raise
    found = Blueprint(
        config,
        _arrangement(saved, options),
        weight_limit(saved),
        list(first_equal),
        checker.own,
        wants_config=not is_network(saved.model_config),
        in_plain_layout=list(in_plain_layout(saved)),
    )
    if not (training := saved.training_config) or options.weights_only:
        return found
    try:
        loss = checker.loss(training.get("loss"))
        weights = checker.config(training.get("loss_weights"))
    except Unavailable as why:
        return replace(found, no_step=str(why))
    return replace(found, is_compiled=True, loss=loss, loss_weights=weights)


def is_network(config: Json) -> bool:
    """Whether a serialized model lists its layers, as a subclass need not."""
    inner = config.get("config") if isinstance(config, Mapping) else None
    return isinstance(inner, list) or (isinstance(inner, Mapping) and "layers" in inner)


def in_plain_layout(saved: SavedState) -> Iterator[dict[int, np.ndarray]]:
    """As `Blueprint.in_plain_layout`."""
    numbers = {tensor: number for number, tensor in enumerate(saved.weights)}
    for layer in saved.layers:
        for three in zip(layer.weights, layer.weights[1:], layer.weights[2:], strict=False):
            if cudnn.has_cudnn_layout([tensor.shape for tensor in three]):
                arrays = cudnn.in_plain_layout([tensor.read() for tensor in three])
                yield dict(zip(map(numbers.__getitem__, three), arrays, strict=True))


def _renamed(name: str, names: Mapping[str, object]) -> str:
    """`--names` gives a new name to a saved variable or scope."""
    for old, new in names.items():
        old = old.removesuffix(":0").rstrip("/")
        if f"{name}/".startswith(f"{old}/"):
            return f"{getattr(new, 'path', new)}{name.removeprefix(old)}"
    return name


def _arrangement(saved: SavedState, options: Options) -> Arrangement:
    arrays = {tensor: number for number, tensor in enumerate(saved.weights)}
    if saved.layout is Layout.ORDER:
        return Arrangement(len(arrays))
    if saved.layout is Layout.NAMES:
        return Arrangement(len(arrays), names=[_renamed(t.name, options.names) for t in arrays])
    if saved.root is None:
        layers = [(layer.name, [arrays[w] for w in layer.weights]) for layer in saved.layers]
        return Arrangement(len(arrays), layers=layers)
    numbers = {node: number for number, (_, node) in enumerate(saved.root.walk())}
    nodes = [
        (
            arrays.get(node.tensor) if node.tensor else None,
            {name: numbers[child] for name, child in node.children.items()},
        )
        for node in numbers
    ]
    members = saved.root.children
    roots = [numbers[members[name]] for name in options.objects or members if name in members]
    by_class = saved.layout is Layout.PATHS
    return Arrangement(len(arrays), nodes=nodes, by_class=by_class, members=roots)
