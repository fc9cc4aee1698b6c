"""A list from `model.get_weights()`, in which only the position tells a weight's variable."""

import keras

from optcatalog.eras import KERAS22, Release
from optcompat._by_identity import distinct
from optmigrate._errors import MismatchError
from optmigrate._restore.pairing.binding import Binding
from optmigrate._restore.pairing.keras2_view import Keras2View, Variable, is_network
from optmigrate._restore.transfer import fits
from optmigrate._saved.state import SavedState


def bind(saved: SavedState, model: keras.Model, view: Keras2View) -> Binding:
    """A layer lists its trainable weights first. Up to Keras 2.2 a nested model did so too."""
    flat, nested = (_listed(model, view, nested=nested) for nested in (False, True))
    fitting = [
        order
        for order in (flat, nested)
        if len(order) == len(saved.weights) and all(map(fits, saved.weights, order))
    ]
    if len(fitting) > 1 and list(map(id, flat)) != list(map(id, nested)):
        release = Release.parse(saved.keras_version)
        if saved.keras_version is None or (release.marked_tf and release.era != KERAS22):
            raise MismatchError(
                f"The weights in {saved.name} have no names, and fit the nested models in two "
                "orders.",
                "In the environment that made it, call set_weights and then model.save.",
            )
        fitting = [flat if release.era == KERAS22 else nested]
    order = (fitting or [nested])[0]
    return Binding(
        list(zip(saved.weights, order, strict=False)), surplus=list(saved.weights[len(order) :])
    )


def _listed(model: keras.Model, view: Keras2View, *, nested: bool) -> list[Variable]:
    found: list[Variable] = []
    for layer in view.members(model):
        if nested and is_network(layer):
            found += _listed(layer, view, nested=True)
        else:
            own = [variable for _, variable in view.variables(layer)]
            found += sorted(own, key=lambda variable: not variable.trainable)
    found += [variable for _, variable in view.variables(model)]
    return distinct(found)
