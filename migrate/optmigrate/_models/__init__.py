"""Keras 2 model configs, rebuilt in Keras 3 so that they compute the same.

No config reaches Keras's own deserializer as it was saved: names are looked up here, among Keras's
public classes and the user's objects, so a file cannot choose a module to import.
"""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import keras

from optcatalog.eras import Release
from optmigrate._errors import ModelError, UnsafeSourceError
from optmigrate._models.compiling import compile_arguments
from optmigrate._models.context import BUILD_IT_YOURSELF, Context, Purpose, reported
from optmigrate._models.decoding import decode
from optmigrate._models.definitions import require_definitions
from optmigrate._models.graph import Builder
from optmigrate._models.inference import drop_training
from optmigrate._models.revival import revive_layers, revive_whole
from optmigrate._saved.traces import NotRunnable, Traces

__all__ = ["Purpose", "Rebuilt", "build_model", "compile_arguments"]

_Revive = Callable[[dict[str, Any] | None, Context], keras.Model | None]
"""Edits a decoded config, or gives the model in its place."""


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
    config: Mapping[str, Any] | None,
    *,
    keras_version: str | None,
    custom_objects: Mapping[str, Any] | None = None,
    allow_code: bool = False,
    weight_shapes: Mapping[str, tuple[int, ...]] | None = None,
    training_config: Mapping[str, Any] | None = None,
    also_missing: Mapping[str, str] | None = None,
    purpose: Purpose = Purpose.FILE,
    traces: Callable[[], Traces] | None = None,
    layer_nodes: Mapping[str, list[int]] | None = None,
) -> Rebuilt:
    """Build the model that `config`, the parsed JSON of a Keras 2 file, describes.

    `weight_shapes` has each layer's first weight, for the sizes that a config leaves open. The
    error for missing definitions also lists the losses of `training_config`, and `also_missing`:
    name -> kind. A SavedModel gives its `traces`, and the numbers of its layers' nodes by name.
    """
    release = Release.parse(keras_version, config)

    def built(revive: _Revive) -> Rebuilt:
        context = Context(release, custom_objects, allow_code, purpose)
        builder = Builder(context, weight_shapes or {})
        with reported("the saved model"), keras.saving.custom_object_scope(context.custom_objects):
            decoded = decode(config)
            if purpose is Purpose.INFERENCE:
                drop_training(decoded)
            model = revive(decoded, context)
            described = None if model else decoded
            require_definitions(described, decode(training_config), context, also_missing or {})
            model = model or builder.root(decoded)
        return Rebuilt(model, tuple(context.notes), builder.orders)

    return (
        built(lambda config, context: None)
        if traces is None
        else _with_traces(built, traces, layer_nodes or {})
    )


def _with_traces(
    built: Callable[[_Revive], Rebuilt],
    traces: Callable[[], Traces],
    nodes: Mapping[str, list[int]],
) -> Rebuilt:
    """As much as can be is rebuilt from the config: all, or all but some layers, or nothing."""
    read = functools.cache(traces)

    def nothing(config: dict[str, Any] | None, context: Context) -> None:
        if config is None:
            raise ModelError("the saved model has no config.", BUILD_IT_YOURSELF)

    def single_layers(config: dict[str, Any] | None, context: Context) -> None:
        nothing(config, context)
        revive_layers(config or {}, read(), nodes, context)

    def whole(config: dict[str, Any] | None, context: Context) -> keras.Model:
        return revive_whole(config, read(), context)

    failures = []
    for revive in (nothing, single_layers, whole):
        try:
            return built(revive)
        except (ModelError, UnsafeSourceError) as error:
            failures.append(error)
    first, why = failures[0], failures[-1].__cause__
    if not isinstance(why, NotRunnable):
        raise failures[-1] if why is None else first
    trust = " If you trust the file, pass --allow-code." if "harmless" in str(why) else ""
    cause = f"{first.cause} Its traced functions cannot stand in, since they {why}."
    raise type(first)(cause, first.remedy + trust)
