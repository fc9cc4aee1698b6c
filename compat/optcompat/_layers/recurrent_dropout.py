"""Which steps and gates of an LSTM or GRU share a mask of dropout."""

from typing import Any

import keras

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._layers import recurrent_defaults  # noqa: F401  It holds changes to the cells.
from optcompat._layers.changes import changes, one_layer_class
from optcompat._rule import Tensor


def suits_cudnn(layer: keras.layers.RNN) -> bool:
    cell = layer.cell
    return bool(
        (cell.activation, cell.recurrent_activation)
        == (keras.activations.tanh, keras.activations.sigmoid)
        and cell.use_bias
        and getattr(cell, "reset_after", True)
        and not (cell.recurrent_dropout or layer.unroll)
    )


def _set_implementation(era: Era, cell: keras.Layer, given: int | None) -> None:
    """Keras 3 has 2 by default, and switches to 1 for recurrent dropout."""
    wanted = given or (1 if era.has(Trait.MASK_FOR_EACH_GATE) else 2)
    if cell.recurrent_dropout and not era.has(Trait.DROPOUT_OF_WHOLE_STATE):
        wanted = 1
    gates = 4 if isinstance(cell, keras.layers.LSTMCell) else 3
    cell.implementation, cell.dropout_mask_count = wanted, gates if wanted == 1 else None


@changes("recurrent_dropout", "GRU GRUCell LSTM LSTMCell", "__init__")
def _init(era: Era, stock: Stock, layer: keras.Layer, /, *args: Any, **kwargs: Any) -> None:
    given = kwargs.get("implementation")
    stock(layer, *args, **kwargs)
    _set_implementation(era, getattr(layer, "cell", layer), given)


@changes("recurrent_dropout", "GRU GRUCell LSTM LSTMCell", "get_config")
def _config(era: Era, stock: Stock, layer: keras.Layer) -> dict[str, Any]:
    cell = getattr(layer, "cell", layer)
    matters = cell.dropout or cell.recurrent_dropout
    return {**stock(layer), **({"implementation": cell.implementation} if matters else {})}


@changes("recurrent_dropout", "GRUCell LSTMCell", "call")
def _drop_the_whole_state(
    era: Era, stock: Stock, cell: keras.Layer, inputs: Tensor, states: Any, training: bool = False
) -> Any:
    if not (training and cell.recurrent_dropout and cell.implementation == 2):
        return stock(cell, inputs, states, training)
    hidden, *others = keras.tree.flatten(states)
    dropped = [hidden * cell.get_recurrent_dropout_mask(hidden), *others]
    with Patches() as patches:
        patches.set_item(cell.__dict__, "recurrent_dropout", 0.0)
        return stock(cell, inputs, keras.tree.pack_sequence_as(states, dropped), training)


@changes("recurrent_dropout", "GRU LSTM", "inner_loop")
def _loop(
    era: Era,
    stock: Stock,
    layer: keras.layers.RNN,
    sequences: Tensor,
    initial_state: list[Tensor],
    mask: Tensor | None,
    training: bool = False,
) -> Any:
    cell = layer.cell
    if not (training and (cell.dropout or cell.recurrent_dropout)):
        return stock(layer, sequences, initial_state, mask, training)
    with Patches() as patches:
        if era.has(Trait.DROPOUT_AT_EACH_STEP) and suits_cudnn(layer):
            sequences = keras.random.dropout(sequences, cell.dropout, seed=cell.seed_generator)
            patches.set_item(cell.__dict__, "dropout", 0.0)
        else:  # The fused path of Keras 3 fails on a mask for each gate.
            patches.set_item(layer.__dict__, "use_cudnn", False)
            if cell.implementation == 2:  # A layer of `one_layer_class` has a stock cell.
                call = _drop_the_whole_state_of(era, cell)
                patches.set_item(cell.__dict__, "call", call)
        return stock(layer, sequences, initial_state, mask, training)


def _drop_the_whole_state_of(era: Era, cell: keras.Layer) -> Stock:
    def call(inputs: Tensor, states: Any, training: bool = False) -> Any:
        return _drop_the_whole_state(era, type(cell).call, cell, inputs, states, training)

    return call


GRUCell, LSTMCell = map(one_layer_class, ("GRUCell", "LSTMCell"))
