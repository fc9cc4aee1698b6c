"""Callables whose parameters Keras 3 has in another order. The old order is the release's own."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from optcatalog.api.releases import interface
from optcatalog.api.rows import Arguments
from optcatalog.eras import EVERY_ERA, Era


def old_order(
    path: str,
    eras: Iterable[Era] = EVERY_ERA,
    instead: Mapping[str, str] | None = None,
    **fields: Any,
) -> Iterator[Arguments]:
    """A row for each era that had the callable. `instead` gives a position another meaning."""
    for era in eras:
        if (old := interface(era.name).signature(path)) and old.positional:
            order = tuple((instead or {}).get(name, name) for name in old.positional)
            yield Arguments(path, order, eras=(era,), **fields)


_REORDERED = {
    "keras": "Input Sequential",
    # Keras 3 swapped `metrics` and `loss_weights`, and Keras 2.12 `by_name` and `skip_mismatch`.
    "keras.Model": "compile evaluate fit load_weights predict test_on_batch train_on_batch",
    "keras.layers": (
        "BatchNormalization Conv1D Conv3DTranspose ConvLSTM1D ConvLSTM3D DepthwiseConv2D "
        "EinsumDense Embedding GRU GRUCell Identity InputLayer LSTM Layer MultiHeadAttention "
        "RandomContrast StringLookup"
    ),
    "keras.losses": (
        "BinaryCrossentropy CategoricalCrossentropy Loss SparseCategoricalCrossentropy "
        "sparse_categorical_crossentropy"
    ),
    "keras.metrics": (
        "Metric SensitivityAtSpecificity SparseCategoricalCrossentropy SpecificityAtSensitivity"
    ),
    "keras.preprocessing.image": (
        "DirectoryIterator ImageDataGenerator ImageDataGenerator.flow NumpyArrayIterator load_img"
    ),
    "keras.utils": "Progbar deserialize_keras_object plot_model",
}

ROWS = (
    *(
        row
        for parent, names in _REORDERED.items()
        for name in names.split()
        for row in old_order(f"{parent}.{name}")
    ),
    *(
        row
        for path in ("layers.Layer.add_weight", "metrics.Metric.add_weight")
        for row in old_order(f"keras.{path}", if_name_first=True)
    ),
)
