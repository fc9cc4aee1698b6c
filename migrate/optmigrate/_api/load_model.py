"""`optmigrate.load_model`: a source becomes a compiled Keras 3 model, which `convert` saves."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import keras

from optcatalog.optimizers import KNOWN_CLASSES
from optmigrate._errors import ModelError, OptmigrateError, SourceError, UsageError
from optmigrate._formats.sources import read
from optmigrate._models import build_model, compile_arguments
from optmigrate._restore import keras3_files
from optmigrate._restore import pairing as bindings
from optmigrate._restore.driver import Restoration, is_training_state
from optmigrate._restore.keras_private import blank_weights, deep_enough_for
from optmigrate._restore.optimizers.choose_class import Choice, can_be_sparse, choose
from optmigrate._restore.optimizers.complete import complete
from optmigrate._restore.optimizers.find_saved import optimizer_for
from optmigrate._restore.optimizers.live import Live
from optmigrate._restore.options import KERAS3_TARGETS, Options
from optmigrate._restore.pairing.binding import Binding
from optmigrate._restore.pairing.keras2_view import View, flattened
from optmigrate._restore.transfer import Transfer, some
from optmigrate._saved.limits import weight_budget
from optmigrate._saved.report import warn
from optmigrate._saved.state import Format, SavedOptimizer, SavedState


@dataclass(frozen=True)
class Loaded:
    model: Any
    restoration: Restoration
    optimizer: SavedOptimizer | None = None
    choice: Choice | None = None
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """Those of `compile`."""

    def compiled_with(self, *keys: str) -> tuple[str, ...]:
        given = filter(None, flattened([self.arguments.get(key) for key in keys]))
        return tuple(str(getattr(one, "name", getattr(one, "__name__", one))) for one in given)


def load_model(
    path: Any = None,
    custom_objects: Mapping[str, Any] | None = None,
    compile: bool = True,
    safe_mode: bool = True,
    *,
    target: str = "auto",
    allow_code: bool = False,
    optimizer: str | None = None,
    settings: Mapping[str, Any] | None = None,
    filepath: Any = None,
    options: Any = None,
) -> Any:
    """A compiled Keras 3 model, ready to resume, from any whole-model file, old or new.

    What was assumed, changed or left behind is given as a `MigrationWarning`.

    Args:
        path: An .h5 or .keras file, or a SavedModel folder.
        custom_objects: Keras 3 definitions of the user's layers, losses and optimizers, by name.
        compile: False loads the weights alone.
        safe_mode: False is the same as `allow_code`.
        target: The optimizer that comes out: `auto`, `keras` or `compat`.
        allow_code: Run the bytecode of the file's Lambda layers.
        optimizer: The class that takes the state, in place of the one that the file names.
        settings: Values that override the file's, such as `{"iterations": 1000}`.
        filepath: Keras's name for `path`.
        options: Accepted as Keras 2 did. It has no effect.
    """
    path = filepath if path is None else path
    path = getattr(path, "filename", path)  # Keras 2 took an open `h5py.File` too.
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"load_model() takes a path, not {type(path).__name__}.", "Pass a path.")
    wishes = Options(
        target,
        custom_objects=custom_objects or {},
        optimizer=optimizer,
        settings=settings or {},
        weights_only=not compile,
        allow_code=allow_code or safe_mode is False,
    )
    wishes.check(KERAS3_TARGETS)
    saved = read(path)
    if saved.by_keras3 and saved.format is Format.KERAS_ZIP:
        return keras3_files.load(
            saved, custom_objects, compile=compile, allow_code=wishes.allow_code
        )
    loaded = load(saved, wishes, Transfer())
    restoration = loaded.restoration
    left = restoration.left_behind_notes(
        lambda why: is_training_state(why) and (compile or "optimizer" not in why)
    )
    warn([*restoration.notes, *restoration.transfer.notes(), *left])
    return loaded.model


def load(saved: SavedState, options: Options, transfer: Transfer) -> Loaded:
    try:
        with deep_enough_for(saved):
            return _load(saved, options, transfer)
    except OptmigrateError as error:
        if str(saved.path) in error.cause:
            raise
        raise type(error)(f"{saved.path}: {error.cause}", error.remedy) from error.__cause__


def _load(saved: SavedState, options: Options, transfer: Transfer) -> Loaded:
    model, view, notes = _model(saved, options)
    binding = _bound(saved, model, view, options)
    restoration = Restoration(saved, view, [model], transfer)
    restoration.weights_only = True  # Not into the optimizer that --model may have compiled with.
    restoration.notes += [*saved.notes, *notes]
    restoration.pairs.update(binding.pairs)
    found = None if options.weights_only else optimizer_for(saved, binding, options.objects)
    if found is None:
        if options.optimizer or options.settings:
            raise UsageError(
                f"{saved.path} holds no optimizer for --optimizer or --set.", "Leave them out."
            )
        restoration.take(binding)
        return Loaded(model, restoration)

    optimizer, choice = _optimizer(saved, found, model, restoration, options)
    arguments = _compile_arguments(saved, model, options, restoration.notes)
    restoration.take(binding)
    try:
        model.compile(optimizer=choice.optimizer, **arguments)
        if model.optimizer is not choice.optimizer:  # Keras adds a loss scale under float16.
            choice = replace(choice, optimizer=model.optimizer)
        restoration.receive(optimizer, Live(choice.optimizer)).fill()
    except (TypeError, ValueError, KeyError, AttributeError) as error:
        raise ModelError(
            f"The model cannot be compiled as it was saved ({type(error).__name__}: {error}).",
            "Convert with --weights-only and compile it yourself.",
        ) from error
    restoration.notes += [*optimizer.notes, *choice.notes]
    return Loaded(model, restoration, optimizer, choice, arguments)


def _model(saved: SavedState, options: Options) -> tuple[Any, View, tuple[str, ...]]:
    if options.build is not None:
        listed = saved.format is Format.WEIGHT_LIST
        note = "The file holds no weights, so the model keeps those that it was built with."
        return _users_model(options.build), View(), (note,) * listed
    if saved.model_config is None:
        raise SourceError(
            f"{saved.path} holds no architecture.",
            "Give the model with --model file.py:build, or in Python use optmigrate.restore.",
        )
    custom, allow_code = options.custom_objects, options.allow_code
    if saved.by_keras3:
        return keras3_files.load(saved, custom, compile=False, allow_code=allow_code), View(), ()
    with blank_weights(weight_budget(saved)):
        rebuilt = build_model(
            saved.model_config,
            keras_version=saved.keras_version,
            custom_objects=custom,
            allow_code=allow_code,
            weight_shapes=_first_shapes(saved),
        )
    return rebuilt.model, View(rebuilt.saved_layers), rebuilt.notes


def _first_shapes(saved: SavedState) -> dict[str, tuple[int, ...]]:
    """The shape of each layer's first weight, where the file names its layers."""
    shapes = {layer.name: layer.weights[0].shape for layer in saved.layers}
    for _, node in saved.root.walk() if saved.root else ():
        own = node.children.get("vars", node).children.values()
        if node.name and (first := next((c.tensor for c in own if c.tensor), None)):
            shapes[node.name] = first.shape
    return shapes


def _users_model(build: Callable[[], Any]) -> Any:
    name = getattr(build, "__name__", "build")
    try:
        model = build()
    except OptmigrateError:
        raise
    except Exception as error:
        raise UsageError(
            f"{name}() raised {type(error).__name__}: {error}",
            "It must take no arguments, and return a Keras 3 model.",
        ) from error
    if not isinstance(model, keras.Model) or not model.built:
        what = "a model that is not built" if isinstance(model, keras.Model) else repr(model)[:80]
        raise UsageError(
            f"{name}() returned {what}.",
            "Return a Keras 3 model that has an Input, or that was called on some data.",
        )
    return model


def _bound(saved: SavedState, model: Any, view: View, options: Options) -> Binding:
    known = [*(saved.root.children if saved.root else ()), *(o.path for o in saved.optimizers)]
    if strays := [name for name in options.objects if name not in known]:
        raise UsageError(
            f"{saved.path} holds no object called {some(strays)}.",
            "`optmigrate inspect` lists its objects.",
        )
    binding = bindings.bind_model(saved, model, view, names=options.names, pick=options.objects)
    if binding.waiting:
        raise ModelError(
            f"The layer `{binding.waiting[0][1].name}` is not built, so it takes no weights.",
            "Give a model that was called on some data, with --model file.py:build.",
        )
    if error := bindings.problem(saved, binding, model, view):
        raise error
    return binding


def _optimizer(
    saved: SavedState, found: SavedOptimizer, model: Any, restoration: Restoration, options: Options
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
    slotted = (restoration.pairs.get(w) for column in done.slots.values() for w in column)
    trainable = {id(variable) for variable in model.trainable_variables}
    return done, choose(
        done,
        options.target,
        sparse=can_be_sparse(model),
        frozen_slots=any(v is not None and id(v) not in trainable for v in slotted),
        custom_objects=options.custom_objects,
    )


def _compile_arguments(
    saved: SavedState, model: Any, options: Options, notes: list[str]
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
        keras_version=saved.keras_version,
        custom_objects=options.custom_objects,
    )
    notes += said
    return arguments
