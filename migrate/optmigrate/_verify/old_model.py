"""The saved model in tf-keras, which gets a checked config and arrays, and never a path."""

from collections.abc import Sequence
from typing import Any

import tf_keras

from optcatalog.eras import Release
from optmigrate._formats.destinations.tf_keras.whole_model import with_old_defaults
from optmigrate._formats.sources.keras_h5 import optimizer_arrays
from optmigrate._models.graph import build_shape
from optmigrate._saved.configs import objects_in
from optmigrate._saved.limits import too_many_weights, weight_limit
from optmigrate._saved.state import Format, SavedState, Tensor
from optmigrate._verify.allowed import checked
from optmigrate._verify.old_release import building
from optmigrate._verify.report import Unavailable, brief


def load_old_model(saved: SavedState) -> Any:
    """The uncompiled model with its weights."""
    if saved.model_config is None:
        raise Unavailable("the source holds no architecture")
    _require_faithful(saved)
    try:
        config = with_old_defaults(checked(saved.model_config))
        config["build_input_shape"] = checked(build_shape(saved.model_config))
        model = building.build(tf_keras, config, {}, weight_limit(saved))
        for variable, number in building.pair(model, layout(saved, saved.weights)):
            building.assign(tf_keras, variable, saved.weights[number].read())
        building.finalize(model)
    except building.TooManyWeights as error:
        raise too_many_weights(saved, error.args[0]) from None
    except Unavailable:
        raise
    except Exception as error:
        raise Unavailable(f"tf-keras cannot load the old model ({brief(error)})") from error
    return model


def load_compiled(file: SavedState) -> Any:
    """An .h5 file with its optimizer, which takes its state by position, as on loading."""
    model = load_old_model(file)
    if file.training_config is None:
        return model
    config = checked(file.training_config["optimizer_config"])
    try:
        model.optimizer = tf_keras.optimizers.deserialize(config)
        model.optimizer.build(model.trainable_variables)
        model.optimizer.set_weights([tensor.read() for tensor in optimizer_arrays(file)])
    except Exception as error:
        raise Unavailable(f"tf-keras cannot load the file as it is ({brief(error)})") from error
    return model


def layout(saved: SavedState, tensors: Sequence[Tensor]) -> dict[str, Any]:
    """How the source arranges `tensors`, as `old_release.building` takes it."""
    arrays = {tensor: number for number, tensor in enumerate(tensors)}
    if saved.root is None:
        return {"layers": [[one.name, [arrays[w] for w in one.weights]] for one in saved.layers]}
    numbers = {node: number for number, (_, node) in enumerate(saved.root.walk())}
    nodes = [
        [
            arrays.get(node.tensor) if node.tensor else None,
            {name: numbers[child] for name, child in node.children.items()},
        ]
        for node in numbers
    ]
    return {"nodes": nodes, "by_class": saved.format in (Format.KERAS_ZIP, Format.H5_PATHS)}


def _require_faithful(saved: SavedState) -> None:
    configs = (entry.get("config") for entry in objects_in(saved.model_config))
    options = (config.get("interpolation") for config in configs if isinstance(config, dict))
    if Release.parse(saved.keras_version).standalone and "bilinear" in options:
        raise Unavailable("tf-keras upsamples differently from standalone Keras")
