"""Opens a `.keras` file that was just written, and calls its model, without reading its weights."""

import json
import zipfile
from pathlib import Path

import keras

from optcompat._keras import SafeModeScope, compute_output_spec, serialization_lib
from optmigrate._errors import ModelError, reported_as
from optmigrate._models.context import is_built_in
from optmigrate._restore import keras_private
from optmigrate._restore.pairing.keras2_view import is_network
from optmigrate._saved.options import Options

_REMEDY = (
    "Give its classes get_config, from_config and build, or convert to a .weights.h5 file and "
    "build the model in your code."
)


def check(path: Path, written: keras.Model, options: Options) -> None:
    """The config is the user's own or ours, so its code may run."""
    with zipfile.ZipFile(path) as archive:
        config = json.loads(archive.read("config.json"))
    config.pop("compile_config", None)
    classes = {type(layer).__name__: type(layer) for layer in written._flatten_layers()}
    own = {name: cls for name, cls in classes.items() if not is_built_in(cls)}
    with (
        reported_as(ModelError, "Keras 3 cannot save the model so that it loads", _REMEDY),
        keras_private.lazy_zeros(),
        keras_private.blank_weights(lambda count: None),
        SafeModeScope(False),
    ):
        # A network is called on symbolic tensors as it is put together.
        model = serialization_lib.deserialize_keras_object(
            config, custom_objects={**own, **options.custom_objects}
        )
        shapes = [sorted(tuple(w.shape) for w in one.weights) for one in (model, written)]
        if shapes[0] != shapes[1]:
            raise ValueError(f"it comes back with {len(shapes[0])} weights for {len(shapes[1])}")
        if is_network(model) and (own or "Lambda" in classes):
            _call_every_layer(model)


def _call_every_layer(model: keras.Model) -> None:
    """A layer that states its output's shape has not had its `call` run yet."""
    inputs = model._inputs_struct if model.inputs[1:] else model.inputs[0]
    compute_output_spec(lambda given: model(given, training=False), inputs)
