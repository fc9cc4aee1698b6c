"""Which samples, in which order and form, Keras's utilities for data give."""

import inspect
from typing import Any

import keras
import numpy as np

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import Tokenizer, dataset_utils, legacy_image
from optcompat._shims.modules import wrap_at_home, wrap_everywhere

_WINDOWS = inspect.signature(keras.utils.timeseries_dataset_from_array)


def install(patches: Patches, era: Era) -> None:
    patches.wrap(dataset_utils, "index_directory")(_folders_in_order)
    wrap_everywhere(patches, {keras.utils.normalize: _normalize})
    patches.set(Tokenizer, __setstate__=_with_later_attributes)
    if era.has(Trait.LAST_WINDOWS_LEFT_OUT):
        wrap_everywhere(patches, {keras.utils.timeseries_dataset_from_array: _fewer_windows})
    if era.has(Trait.IMAGES_TURN_OFF_CENTRE):
        patches.wrap(legacy_image, "transform_matrix_offset_center")(_off_centre)
        wrap_at_home(patches, legacy_image, "apply_brightness_shift", _stretched_first)


def _with_later_attributes(tokenizer: Any, state: dict[str, Any]) -> None:
    """A pickle lacks the attributes that were added to `Tokenizer` after its release."""
    by_index = {index: word for word, index in state.get("word_index", {}).items()}
    tokenizer.__init__(num_words=state.get("nb_words"))
    vars(tokenizer).update({"index_word": by_index, **state})


def _folders_in_order(stock: Stock, *args: Any, class_names: Any = None, **kwargs: Any) -> Any:
    """Keras 3 lists the files in the order of `class_names`, so a split gets other files."""
    if not class_names:
        return stock(*args, **kwargs)
    paths, labels, in_order = stock(*args, class_names=sorted(class_names), **kwargs)
    numbers = np.array([list(class_names).index(name) for name in in_order], "int32")
    return paths, numbers[labels], class_names


def _normalize(stock: Stock, x: Any, axis: int = -1, order: int = 2) -> Any:
    """A list counts as an array, and a vector becomes a row."""
    if isinstance(x, keras.KerasTensor):
        return stock(x, axis, order)
    result = stock(np.asarray(x), axis, order)
    return result[None] if result.ndim == 1 else result


def _fewer_windows(stock: Stock, *args: Any, **kwargs: Any) -> Any:
    given = _WINDOWS.bind(*args, **kwargs).arguments
    if skipped := given.get("sampling_rate", 1) - 1:
        given["end_index"] = (given.get("end_index") or len(given["data"])) - skipped
    return stock(**given)


def _off_centre(stock: Stock, matrix: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Keras 3 goes on to swap the matrix's first two axes, so they are swapped here first."""
    swapped = [1, 0, 2]
    return np.asarray(stock(matrix, rows + 2, columns + 2))[swapped][:, swapped]


def _stretched_first(stock: Stock, x: np.ndarray, brightness: float, scale: bool = True) -> Any:
    return stock(x, brightness, True)
