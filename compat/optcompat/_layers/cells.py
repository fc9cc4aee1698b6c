"""Any cell of Keras 2, run over a sequence.

Keras 3's loop serves a layer with one input and flat states. Here a cell may be any object, take
nested inputs and constants, and have states of any shape and nesting. In the loop the states are a
flat list, and each cell gets its own in the nesting of its `state_size`.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops, tree

from optcompat._keras import backend_module

Dimensions = tuple[int | None, ...]


def _is_list(value: Any) -> bool:
    """A layer's attributes are wrapped for tracking, and `keras.tree` does not open all of them."""
    return isinstance(value, list | tuple)


def leaves(nested: Any) -> list[Any]:
    if isinstance(nested, Mapping):
        nested = [nested[key] for key in sorted(nested)]
    return [leaf for part in nested for leaf in leaves(part)] if _is_list(nested) else [nested]


def nested_like(pattern: Any, values: Iterator[Any]) -> Any:
    if isinstance(pattern, Mapping):
        return {key: nested_like(pattern[key], values) for key in sorted(pattern)}
    if not _is_list(pattern):
        return next(values)
    parts = [nested_like(part, values) for part in pattern]
    if hasattr(pattern, "_fields"):
        return pattern._make(parts)
    return parts if isinstance(pattern, list) else tuple(parts)


def shapes_for(sizes: Any, *first: int | None) -> Any:
    """For each size, which is a number or a `tf.TensorShape`, a shape with `first` before it."""
    shapes = (
        (*first, *(size.as_list() if hasattr(size, "as_list") else np.ravel(size).tolist()))
        for size in leaves(sizes)
    )
    return nested_like(sizes, shapes)


def output_size(cell: Any) -> Any:
    size = getattr(cell, "output_size", None)
    return leaves(cell.state_size)[0] if size is None else size


def takes(function: Callable[..., Any], name: str) -> bool:
    return name in inspect.signature(function).parameters


def is_stack(cell: Any) -> bool:
    return type(cell) is keras.layers.StackedRNNCells


def single_cells(cell: Any) -> list[Any]:
    """In the order in which the input passes through them."""
    return [one for part in cell.cells for one in single_cells(part)] if is_stack(cell) else [cell]


def by_state_order(cell: Any) -> list[Any]:
    cells = single_cells(cell)
    return cells[::-1] if getattr(cell, "reverse_state_order", False) else cells


def build(cell: Any, shapes: Any, given_to: Callable[[Any, Any], Any]) -> None:
    """`given_to(cell, shapes)` is what that cell's `build` gets for the shapes of its inputs."""
    batch = leaves(shapes)[0]
    for one in single_cells(cell):
        if isinstance(one, keras.Layer) and not one.built:
            one.build(given_to(one, shapes))
            one.built = True
        shapes = shapes_for(output_size(one), batch)
    if is_stack(cell):
        cell.built = True


def zero_states(cell: Any, batch_size: Any, dtype: str) -> list[Any]:
    """The flat initial states, from each cell's own `get_initial_state` if it has one."""
    states = []
    for one in by_state_order(cell):
        if make := getattr(one, "get_initial_state", None):
            offered = {"inputs": None, "batch_size": batch_size, "dtype": dtype}
            states += leaves(make(**{k: v for k, v in offered.items() if takes(make, k)}))
        else:
            sizes = leaves(one.state_size)
            states += [ops.zeros(shapes_for(size, batch_size), dtype) for size in sizes]
    return states


def _step(
    cell: Any, inputs: Any, states: Sequence[Any], offered: Mapping[str, Any]
) -> tuple[Any, list[Any]]:
    rest, cells = iter(states), single_cells(cell)
    own = [nested_like(one.state_size, rest) for one in by_state_order(cell)]
    turn = -1 if getattr(cell, "reverse_state_order", False) else 1
    new = []
    for one, state in zip(cells, own[::turn], strict=True):
        options = {name: value for name, value in offered.items() if takes(one.call, name)}
        state = state if _is_list(state) else [state]
        inputs, state = (one if callable(one) else one.call)(inputs, state, **options)
        new.append(state)
    return inputs, leaves(new[::turn])


def run(
    layer: keras.layers.RNN,
    sequences: Any,
    states: Sequence[Any],
    constants: Sequence[Any],
    mask: Any,
    training: Any,
) -> tuple[Any, Any, list[Any]]:
    """The last output, all outputs, and the flat last states."""
    cells = single_cells(layer.cell)
    if constants and not any(takes(one.call, "constants") for one in cells):
        raise ValueError(f"The cell of `{layer.name}` does not take `constants`.")
    offered = {"training": training, "constants": list(constants) or None}

    def step(inputs: Any, states: Sequence[Any]) -> tuple[Any, list[Any]]:
        return _step(layer.cell, inputs, states, offered)

    dropping = [one for one in cells if hasattr(one, "reset_recurrent_dropout_mask")]
    try:
        if training and dropping:  # They keep their first masks, which must not be the loop's.
            step(tree.map_structure(lambda x: x[:, 0], sequences), states)
        # Keras 3.16 moved the function into a module of its name.
        last, outputs, states = getattr(backend_module.rnn, "rnn", backend_module.rnn)(
            step,
            sequences,
            list(states),
            go_backwards=layer.go_backwards,
            mask=tree.flatten(mask)[0],
            unroll=layer.unroll,
            input_length=tree.flatten(sequences)[0].shape[1],
            zero_output_for_mask=layer.zero_output_for_mask,
            return_all_outputs=layer.return_sequences,
        )
    finally:
        for one in dropping:
            one.reset_dropout_mask()
            one.reset_recurrent_dropout_mask()
    return last, outputs, list(states)
