"""Old .h5 files, which list the weights of each top-level layer."""

import keras

from optcatalog.api.layer_names import keras3_name
from optmigrate._restore.pairing import cudnn
from optmigrate._restore.pairing.binding import Binding, pair_flat, pair_layers
from optmigrate._restore.pairing.keras2_view import Keras2View, own_variables
from optmigrate._saved.state import MODEL_ITSELF, SavedState


def bind(
    saved: SavedState, model: keras.Model, view: Keras2View, *, by_name: bool = False
) -> Binding:
    """With `by_name`, only layers of the same name are paired, as in Keras 2's `load_weights`."""
    binding = Binding()
    layers = [layer for layer in saved.layers if layer.name != MODEL_ITSELF]
    if by_name:
        named = {layer.name: layer for layer in view.weighted(model)}
        found = {i: named[n] for i, x in enumerate(layers) if (n := keras3_name(x.name)) in named}
    else:
        found = dict(pair_layers([layer.name for layer in layers], model, view, binding))
    for index, layer in enumerate(layers):
        if index in found:
            live = view.variables(found[index])
            weights = cudnn.in_plain_layout(layer.weights, [variable for _, variable in live])
            if weights is not layer.weights:
                binding.notes.append(
                    f"The weights of `{layer.name}` were converted from cuDNN's layout. They give "
                    'the same outputs with recurrent_activation="sigmoid".'
                )
            pair_flat(weights, live, binding)
        else:
            binding.surplus += layer.weights
    for layer in saved.layers:
        if layer.name == MODEL_ITSELF:
            paired = {id(variable) for _, variable in binding.pairs}
            own = [((model.name,), v) for v in own_variables(model) if id(v) not in paired]
            # Keras 3 repeats a nested layer's weights here, which have their place already.
            if own or not saved.by_keras3:
                pair_flat(layer.weights, own, binding)
    return binding
