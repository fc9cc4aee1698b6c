"""A saved state becomes a compiled Keras 3 model, for `load_model` and `convert`."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import keras

from optcatalog.eras import Family, Release
from optcatalog.optimizers import KNOWN_CLASSES
from optmigrate._errors import ModelError, OptmigrateError, SourceError, UsageError, reported_as
from optmigrate._models import Purpose, build_model, compile_arguments
from optmigrate._models.lambdas.live import without_lambdas
from optmigrate._models.live import as_in_release
from optmigrate._models.nodes import leaves
from optmigrate._restore import keras3_files
from optmigrate._restore.driver import Restoration, RestoreRequest
from optmigrate._restore.keras_private import blank_weights, deep_enough_for
from optmigrate._restore.optimizers.choose_class import Choice, can_be_sparse, choose
from optmigrate._restore.optimizers.complete import complete
from optmigrate._restore.optimizers.deserialize import undefined
from optmigrate._restore.optimizers.find_saved import optimizer_for
from optmigrate._restore.optimizers.fit_to_live import adapted
from optmigrate._restore.optimizers.live import Live
from optmigrate._restore.pairing.keras2_view import Keras2View
from optmigrate._restore.transfer import Transfer, Unread
from optmigrate._saved.limits import weight_budget
from optmigrate._saved.notes import how_to_shim, some
from optmigrate._saved.options import Options
from optmigrate._saved.state import Layout, SavedOptimizer, SavedState


@dataclass(frozen=True)
class LoadedModel:
    model: keras.Model
    restoration: Restoration
    optimizer: SavedOptimizer | None = None
    choice: Choice | None = None
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """The keywords that `compile` was given."""

    def compiled_with(self, *keys: str) -> tuple[str, ...]:
        given = filter(None, leaves([self.arguments.get(key) for key in keys]))
        return tuple(str(getattr(one, "name", getattr(one, "__name__", one))) for one in given)


def load(
    saved: SavedState, options: Options, transfer: Transfer, purpose: Purpose = Purpose.FILE
) -> LoadedModel:
    try:
        with deep_enough_for(saved):
            return _load(saved, options, transfer, purpose)
    except OptmigrateError as error:
        if saved.name in error.cause:  # Only to avoid naming the source twice.
            raise
        raise type(error)(f"{saved.name}: {error.cause}", error.remedy) from error.__cause__


def _load(saved: SavedState, options: Options, transfer: Transfer, purpose: Purpose) -> LoadedModel:
    model, view, notes = _model(saved, options, purpose)
    known = [*(saved.root.children if saved.root else ()), *(o.path for o in saved.optimizers)]
    if strays := [name for name in options.objects if name not in known]:
        raise UsageError(
            f"{saved.name} holds no object called {some(strays)}.",
            "`optmigrate inspect` lists its objects.",
        )
    request = RestoreRequest(
        {"model": model},
        view=view,
        names=options.names if saved.layout is Layout.NAMES else {},
        pick=options.objects,
        weights_only=options.weights_only,
        fills_optimizers=False,  # The state goes to a new optimizer, not that of --model.
    )
    restoration = Restoration(saved, request, transfer)
    restoration.notes += notes
    binding = restoration.binding
    if binding.waiting:
        raise ModelError(
            f"The layer `{binding.waiting[0][1].name}` is not built, so it takes no weights.",
            "Give a model that was called on some data, with --model file.py:build.",
        )
    found = None if options.weights_only else optimizer_for(saved, binding, options.objects)
    if found is None:
        if options.optimizer or options.settings:
            raise UsageError(
                f"{saved.name} holds no optimizer for --optimizer or --set.", "Leave them out."
            )
        return LoadedModel(model, restoration)

    optimizer, choice = _optimizer(saved, found, model, restoration, options)
    arguments = _compile_arguments(saved, model, options, purpose, restoration.notes)
    remedy = "Convert with --weights-only and compile it yourself."
    with reported_as(ModelError, "The model cannot be compiled as it was saved", remedy):
        model.compile(optimizer=choice.optimizer, **arguments)
        if model.optimizer is not choice.optimizer:  # Keras adds a loss scale under float16.
            choice = replace(choice, optimizer=model.optimizer)
        restoration.receive(optimizer, Live(choice.optimizer)).fill()
    restoration.notes += [*optimizer.notes, *choice.notes]
    return LoadedModel(model, restoration, optimizer, choice, arguments)


def check_fit(saved: SavedState, options: Options) -> None:
    """Raise unless the model that `saved.model_config` describes takes the saved weights."""
    with deep_enough_for(saved):
        _load(saved, options.without_optimizer(), Unread(), Purpose.FILE)


def _model(
    saved: SavedState, options: Options, purpose: Purpose
) -> tuple[Any, Keras2View, tuple[str, ...]]:
    if options.build is not None:
        note = "The file holds no weights, so the model keeps those that it was built with."
        model = _users_model(options)
        model = model if purpose is Purpose.THIS_PROCESS else without_lambdas(model)
        return model, Keras2View(), (note,) if saved.layout is Layout.NONE else ()
    if saved.model_config is None and not (saved.traces and saved.keras_version):
        raise SourceError(
            f"{saved.name} holds no architecture.",
            "Give the model with --model model.json or --model file.py:build, or in Python use "
            "optmigrate.restore.",
        )
    if saved.layout is Layout.NONE:
        raise SourceError(
            f"{saved.name} holds no weights for a model.",
            "Give the file of weights as the source, and the architecture with --model.",
        )
    custom, allow_code = options.custom_objects, options.allow_code
    if saved.by_keras3:
        model = keras3_files.load(saved, custom, compile=False, allow_code=allow_code)
        if saved.shimmed_for is None:
            return model, Keras2View(), ()
        with blank_weights(weight_budget(saved)):
            release = Release.parse(saved.computes_as)
            rebuilt = as_in_release(model, release, custom, how_to_shim(saved.shimmed_for))
        return rebuilt.model, Keras2View(rebuilt.saved_layers, rebuilt=True), rebuilt.notes
    own = [one for one in saved.optimizers if one.has_config and not options.weights_only]
    with blank_weights(weight_budget(saved)):
        rebuilt = build_model(
            saved.model_config,
            keras_version=saved.keras_version,
            custom_objects=custom,
            allow_code=allow_code,
            weight_shapes=_first_shapes(saved),
            training_config=saved.training_config if own else None,
            also_missing=undefined(own[0], options) if own else None,
            purpose=purpose,
            traces=saved.traces if saved.has_own_config else None,
            layer_nodes=_layer_nodes(saved),
        )
    return (
        rebuilt.model,
        Keras2View(rebuilt.saved_layers, rebuilt=saved.has_own_config),
        rebuilt.notes,
    )


def _layer_nodes(saved: SavedState) -> dict[str, list[int]]:
    found = defaultdict(list)
    for _, node in saved.root.walk() if saved.root else ():
        found[node.name or ""].append(node.number)
    return found


def _first_shapes(saved: SavedState) -> dict[str, tuple[int, ...]]:
    """The shape of each layer's first weight, where the file names its layers."""
    shapes = {layer.name: layer.weights[0].shape for layer in saved.layers}
    for _, node in saved.root.walk() if saved.root else ():
        own = node.children.get("vars", node).children.values()
        if node.name and (first := next((c.tensor for c in own if c.tensor), None)):
            shapes[node.name] = first.shape
    return shapes


def _users_model(options: Options) -> Any:
    model, name = options.call_build(), getattr(options.build, "__name__", "build")
    if not isinstance(model, keras.Model) or not model.built:
        what = "a model that is not built" if isinstance(model, keras.Model) else repr(model)[:80]
        raise UsageError(
            f"{name}() returned {what}.",
            "Return a Keras 3 model that has an Input, or that was called on some data.",
        )
    return model


def _optimizer(
    saved: SavedState,
    found: SavedOptimizer,
    model: keras.Model,
    restoration: Restoration,
    options: Options,
) -> tuple[SavedOptimizer, Choice]:
    """An optimizer that --model compiled with tells what the file does not."""
    own = Live(model.optimizer) if getattr(model, "optimizer", None) is not None else None
    name, known = options.optimizer, {}
    if own and not own.is_built_in and not name:
        done = complete(saved, replace(found, class_name=own.class_name), None, options.settings)
        for setting, value in done.settings.items():
            if isinstance(value, int | float):
                own.set(setting, value)
        return done, Choice(own.outer, own.class_name, "the model was compiled with it")
    if own and not name and found.class_name in (None, own.kind):
        name = own.kind if own.kind in (found.candidates or KNOWN_CLASSES) else None
    if own and own.kind == (name or found.class_name):
        known = {key: value for key, value in own.settings().items() if value is not None}
    orders = restoration.orders() if found.unbound else ()
    done = complete(saved, found, name, options.settings, known=known, orders=orders)
    slotted = map(restoration.pairs.get, done.weights_with_slots())
    trainable = {id(variable) for variable in model.trainable_variables}
    choice = choose(
        done,
        options.target,
        sparse=can_be_sparse(model),
        frozen_slots=any(v is not None and id(v) not in trainable for v in slotted),
        custom_objects=options.custom_objects,
    )
    if done.unbound and done.family is Family.NEW and (live := Live(choice.optimizer)).kind:
        done = adapted(saved, replace(done, class_name=live.kind), live, orders)
    return done, choice


def _compile_arguments(
    saved: SavedState, model: keras.Model, options: Options, purpose: Purpose, notes: list[str]
) -> dict[str, Any]:
    if options.build is not None and model.compiled:
        return {k: v for k, v in model._compile_config.config.items() if k != "optimizer"}
    if saved.training_config is None:
        notes.append(
            "The file names no loss. Before fit(), call model.compile(model.optimizer, loss)."
        )
        return {}
    arguments, said = compile_arguments(
        saved.training_config,
        model,
        keras_version=saved.computes_as,
        custom_objects=options.custom_objects,
        purpose=purpose,
    )
    notes += said
    return arguments
