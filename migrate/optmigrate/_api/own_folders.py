"""A folder that `save_model` wrote comes back as the function that was saved.

Its config leaves out whatever the program's `get_config` does, and a loss that was added as a
function. Keras 2 then went by the traced functions, and so does this.
"""

from collections.abc import Mapping
from typing import Any

import keras

from optcatalog.eras import Release
from optmigrate._errors import OptmigrateError
from optmigrate._formats.interface import Probe
from optmigrate._formats.parsing.saved_folder import has_saved_model
from optmigrate._formats.sources import saved_model
from optmigrate._models.context import Context, is_built_in
from optmigrate._models.examples import are_alike, batch_for
from optmigrate._models.revival import ORIGIN, revive_whole
from optmigrate._saved.state import SavedState
from optmigrate._saved.traces import NotRunnable


def as_it_was_saved(
    saved: SavedState, model: keras.Model, custom_objects: Mapping[str, Any] | None
) -> keras.Model:
    """`model`, which was loaded from the config, unless the traced functions compute otherwise."""
    if custom_objects or not has_saved_model(saved.path):
        return model
    try:
        traced = _revived(saved)
    except (NotRunnable, OptmigrateError):
        return model
    if _agree(model, traced):
        return model
    if model.compiled:
        traced.compile(**model._compile_config.config | {"optimizer": None})
        if (old := model.optimizer) is not None:
            traced.optimizer = type(old).from_config(old.get_config())
            traced.optimizer.build(traced.trainable_variables)
            for variable, value in zip(traced.optimizer.variables, old.variables, strict=False):
                variable.assign(value)
    return traced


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
