"""How recurrent layers were called, and how they called their cells."""

from optcatalog.api.rows import Behaviour, Signs

_BUILT_IN = Signs(
    paths=tuple(
        f"keras.layers.{name}"
        for name in ("GRU", "LSTM", "SimpleRNN", "ConvLSTM1D", "ConvLSTM2D", "ConvLSTM3D")
    )
)

ROWS = (
    Behaviour(
        "recurrent_calls",
        "A recurrent layer takes `constants`, several inputs, and its states in the list of its "
        "inputs. A cell need not be a layer, and its states may have any shape and nesting. "
        "A stateful layer keeps its states on JAX too.",
        signs=(
            Signs(paths=("keras.layers.RNN", "keras.layers.StackedRNNCells")),
            _BUILT_IN,
            Signs(attributes=("get_initial_state",)),
            Signs(keywords=("stateful",)),
        ),
    ),
)
