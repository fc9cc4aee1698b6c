"""A saved state as the plain data from which Keras 2 builds the old model."""

from collections.abc import Sequence
from dataclasses import replace

from optmigrate._models.inputs import build_shape
from optmigrate._reference.allowed import Checker
from optmigrate._reference.errors import Unavailable
from optmigrate._reference.portable.model.messages import Arrangement, Blueprint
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
            if not options.code.model:
                raise
    arrangement = _arrangement(saved, options)
    found = Blueprint(config, arrangement, weight_limit(saved), list(first_equal), checker.own)
    if not (training := saved.training_config) or options.weights_only:
        return found
    try:
        loss = checker.loss(training.get("loss"))
        weights = checker.config(training.get("loss_weights"))
    except Unavailable as why:
        return replace(found, no_step=str(why))
    return replace(found, is_compiled=True, loss=loss, loss_weights=weights)


def _arrangement(saved: SavedState, options: Options) -> Arrangement:
    arrays = {tensor: number for number, tensor in enumerate(saved.weights)}
    if saved.layout is Layout.ORDER:
        return Arrangement(len(arrays))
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
