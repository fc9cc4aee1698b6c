"""What the attention layers did in Keras 2."""

from optcatalog.api.rows import TRAINS, Behaviour, Signs
from optcatalog.eras import TF_KERAS

ROWS = (
    Behaviour(
        "einsum_initial_scale",
        "The initial kernels of `MultiHeadAttention` and `EinsumDense` are scaled as if they were "
        "a convolution's, which makes them several times smaller.",
        signs=(
            Signs(
                paths=("keras.layers.MultiHeadAttention", "keras.layers.EinsumDense"),
                together_with=(TRAINS,),
            ),
        ),
        eras=TF_KERAS,
    ),
)
