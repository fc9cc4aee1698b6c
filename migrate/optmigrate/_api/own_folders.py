"""A folder that `save_model` wrote comes back as the function that was saved.

Its config leaves out whatever the program's `get_config` does, and a loss that was added as a
function. Keras 2 then went by the traced functions, and so does this.
"""

from collections.abc import Callable
from contextlib import suppress

import h5py
import keras

from optcatalog.eras import Release
from optmigrate._errors import ModelError, OptmigrateError, reported_as
from optmigrate._formats.interface import Probe
from optmigrate._formats.parsing.saved_folder import has_saved_model
from optmigrate._formats.sources import saved_model
from optmigrate._formats.sources.keras_zip import WEIGHTS
from optmigrate._models.context import Context, is_built_in
from optmigrate._models.examples import are_alike, batch_for
from optmigrate._models.revival import ORIGIN, revive_whole
from optmigrate._saved.state import SavedState
from optmigrate._saved.traces import NotRunnable


def as_it_was_saved(
    saved: SavedState, from_config: Callable[[], keras.Model], *, compile: bool
) -> keras.Model:
    """The model from its config, unless that fails or the traced functions compute otherwise."""
    try:
        traced = _revived(saved) if has_saved_model(saved.path) else None
    except (NotRunnable, OptmigrateError):
        traced = None
    if traced is None:
        return from_config()
    with suppress(ModelError):
        if _agree(model := from_config(), traced):
            return model
    if compile and saved.training_config:
        with reported_as(ModelError, f"{saved.name} cannot be compiled", "Pass compile=False."):
            traced.compile_from_config(saved.training_config)
            with h5py.File(saved.path / WEIGHTS) as file:
                _load_state(traced.optimizer, file["optimizer"])
    return traced


def _load_state(optimizer: keras.Optimizer, group: h5py.Group) -> None:
    """The traced model has the same variables in the same order, so the slots fit."""
    optimizer.load_own_variables({key: array[()] for key, array in group["vars"].items()})
    if "inner_optimizer" in group:
        _load_state(optimizer.inner_optimizer, group["inner_optimizer"])


def _revived(saved: SavedState) -> keras.Model:
    graph = saved_model.read(Probe(saved.path))
    if not (graph.traces and graph.root):
        raise NotRunnable("were not saved")
    model = revive_whole(None, graph.traces(), Context(Release.parse(None), None))
    tensors = {node.number: node.tensor for _, node in graph.root.walk()}
    for number, variable in zip(vars(model)[ORIGIN].variables, model.layers[-1].held, strict=True):
        if tensor := tensors.get(number):
            variable.assign(tensor.read())
    return model


def _agree(model: keras.Model, traced: keras.Model) -> bool:
    """Keras's own layers have whole configs, so with those only the added losses can differ."""
    is_stock = all(is_built_in(type(layer)) for layer in model._flatten_layers())
    if is_stock and not any(call["losses"] for call in traced.layers[-1]._calls):
        return True
    before = [
        (variable, variable.numpy())
        for one in (model, traced)
        for variable in one.non_trainable_variables
    ]
    try:
        batch = batch_for(traced)
        results = [(one(batch, training=False), sum(one.losses)) for one in (model, traced)]
    except Exception:  # The program's own layers can raise anything for a made-up batch.
        return is_stock
    finally:
        for variable, value in before:  # The states of recurrent layers and of generators.
            variable.assign(value)
    return are_alike(*(results if not is_stock else (losses for _, losses in results)))
