"""Keras 2 model configs, rebuilt in Keras 3 so that they compute the same.

No config reaches Keras's own deserializer as it was saved: names are looked up here, among Keras's
public classes and the user's objects, so a file cannot choose a module to import.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import keras

from optcatalog.eras import Release
from optmigrate._models.compiling import compile_arguments
from optmigrate._models.context import Context, Purpose, reported
from optmigrate._models.decoding import decode
from optmigrate._models.definitions import require_definitions
from optmigrate._models.graph import Builder

__all__ = ["Purpose", "Rebuilt", "build_model", "compile_arguments"]


@dataclass(frozen=True)
class Rebuilt:
    model: keras.Model
    """Built, but with fresh weights and not compiled."""
    notes: tuple[str, ...]
    _orders: Mapping[int, list[keras.Layer]] = field(repr=False)

    def saved_layers(self, model: keras.Model) -> list[keras.Layer]:
        """The layers of `self.model`, or of a model inside it, in the order that Keras 2 had.

        Keras 3 can order them differently, since ops and masks change the depth of the graph.
        Input layers and op layers are left out.
        """
        if id(model) in self._orders:
            return self._orders[id(model)]
        return [layer for layer in model.layers if not isinstance(layer, keras.layers.InputLayer)]


def build_model(
    config: Mapping[str, Any],
    *,
    keras_version: str | None,
    custom_objects: Mapping[str, Any] | None = None,
    allow_code: bool = False,
    weight_shapes: Mapping[str, tuple[int, ...]] | None = None,
    training_config: Mapping[str, Any] | None = None,
    also_missing: Mapping[str, str] | None = None,
    purpose: Purpose = Purpose.FILE,
) -> Rebuilt:
    """Build the model that `config`, the parsed JSON of a Keras 2 file, describes.

    `weight_shapes` has each layer's first weight, for the sizes that a config leaves open. The
    error for missing definitions also lists the losses of `training_config`, and `also_missing`:
    name -> kind.
    """
    context = Context(Release.parse(keras_version, config), custom_objects, allow_code, purpose)
    builder = Builder(context, weight_shapes or {})
    with reported("the saved model"), keras.saving.custom_object_scope(context.custom_objects):
        config = decode(config)
        require_definitions(config, decode(training_config), context, also_missing or {})
        model = builder.root(config)
    return Rebuilt(model, tuple(context.notes), builder.orders)
