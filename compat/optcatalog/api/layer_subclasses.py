"""What subclasses of the built-in layers could do in Keras 2."""

from optcatalog.api.rows import Behaviour, Signs

_WITH_A_KERNEL = (
    *("Dense", "EinsumDense", "Embedding"),
    *(f"{kind}{rank}D" for kind in ("Conv", "Convolution") for rank in (1, 2, 3)),
)

ROWS = (
    Behaviour(
        "layer_subclasses",
        "A subclass of a built-in layer may make its own `kernel` or `embeddings`, read them in "
        "`build`, and ask `Dropout` for its noise shape.",
        signs=(
            Signs(
                attributes=("kernel", "embeddings"),
                assigned=("kernel", "embeddings"),
                together_with=(
                    Signs(bases=tuple(f"keras.layers.{name}" for name in _WITH_A_KERNEL)),
                ),
            ),
            Signs(attributes=("_get_noise_shape",)),
        ),
        needs=("custom_layers",),
    ),
)
