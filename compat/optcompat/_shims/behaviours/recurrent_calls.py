"""How a recurrent layer is called, and how it calls a cell that Keras 3 did not write.

Keras 3's `call` has no `constants`, so they travel at the end of `initial_state`. The layer keeps
their shapes, also in its config, and so knows how many there are.
"""

import functools
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import keras
from keras import ops, tree

from optcatalog.eras import Era
from optcatalog.traits import Trait
from optcompat._hooks.hook import Stock
from optcompat._hooks.patches import Patches
from optcompat._keras import compute_output_spec
from optcompat._keras3_code import is_keras3_module, is_users
from optcompat._layers import cells, recurrent
from optcompat._shapes import Shape

RNN, Bidirectional = keras.layers.RNN, keras.layers.Bidirectional
Stack = keras.layers.StackedRNNCells
_SHAPES = "constant_shapes"


def install(patches: Patches, era: Era) -> None:
    patches.wrap(keras.Layer, "__call__")(_call_layer)
    patches.wrap(RNN, "__init__")(_init)
    patches.wrap(RNN, "get_config")(_get_config)
    for name, stage in (
        ("build", _build),
        ("get_initial_state", _initial_state),
        ("compute_output_shape", _output_shape),
        ("call", _call),
    ):
        patches.wrap(RNN, name)(functools.partial(stage, era))
    patches.set(RNN, compute_output_spec=lambda *args, **kwargs: _output_spec(era, *args, **kwargs))
    if keras.backend.backend() == "jax":
        patches.wrap(RNN, "_create_state_variables")(_list_state_variables)

    @patches.wrap(Stack, "__init__")
    def init_stack(stock: Stock, stack: Any, *args: Any, **kwargs: Any) -> None:
        reverse = kwargs.pop("reverse_state_order", False)
        stock(stack, *args, **kwargs)
        stack.reverse_state_order = reverse

    @patches.wrap(Stack, "state_size")
    def state_size(stock: Stock, stack: Any) -> Any:
        sizes = stock(stack)[:: -1 if vars(stack).get("reverse_state_order") else 1]
        return tuple(cells.leaves(sizes)) if era.has(Trait.STACKED_STATES_FLAT) else sizes


def _list_state_variables(stock: Stock, layer: Any, batch_size: int) -> None:
    """A step on JAX keeps only the variables that the model lists, and Keras 3 lists no stateful
    layer's states. The states of seed generators are its only variables that are no weights."""
    stock(layer, batch_size)
    layer._seed_generators.extend(SimpleNamespace(state=one) for one in tree.flatten(layer.states))


def _constant_shapes(layer: Any) -> list[Any]:
    return list(vars(layer).get(_SHAPES, ()))


def _needs_own_loop(layer: Any, era: Era) -> bool:
    if cells.is_stack(layer.cell) and (
        era.has(Trait.STACKED_STATES_FLAT) or vars(layer.cell).get("reverse_state_order")
    ):
        return True
    is_foreign = any(map(is_users, cells.single_cells(layer.cell)))
    return bool(_constant_shapes(layer)) or (
        is_foreign and is_keras3_module(type(layer).inner_loop.__module__)
    )


def _init(stock: Stock, layer: Any, cell: Any, *args: Any, **kwargs: Any) -> None:
    shapes, size = kwargs.pop(_SHAPES, None), getattr(cell, "state_size", None)
    if isinstance(size, int | list | tuple | None):
        stock(layer, cell, *args, **kwargs)
    else:  # Such as a `tf.TensorShape`, which Keras 3 refuses.
        stock(layer, SimpleNamespace(call=cell.call, state_size=[size]), *args, **kwargs)
        layer.cell = cell
    if shapes:
        vars(layer)[_SHAPES] = [tuple(shape) for shape in shapes]


def _get_config(stock: Stock, layer: Any) -> dict[str, Any]:
    shapes = _constant_shapes(layer)
    return {**stock(layer), **({_SHAPES: list(map(list, shapes))} if shapes else {})}


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _call_layer(stock: Stock, layer: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not isinstance(layer, RNN | Bidirectional):
        return stock(layer, *args, **kwargs)
    if "inputs" in kwargs:
        args = (kwargs.pop("inputs"), *args)
    if args and is_keras3_module(type(layer).call.__module__):
        kwargs.update(zip(("initial_state", "constants"), args[1:], strict=False))
        args = (_with_packed_constants(layer, args[0], kwargs),)
    elif constants := _listed(kwargs.get("constants")):
        kwargs["constants"] = constants
        _note_constants(layer, constants)
    outputs = stock(layer, *args, **kwargs)
    if not (layer.return_state and isinstance(outputs, tuple)):
        return outputs
    # In a stack, Keras 3 puts a cell's only state into a list.
    return [one[0] if isinstance(one, list) and len(one) == 1 else one for one in outputs]


def _directions(layer: Any) -> list[Any]:
    return [layer] if isinstance(layer, RNN) else [layer.forward_layer, layer.backward_layer]


def _note_constants(layer: Any, constants: Sequence[Any]) -> None:
    for direction in _directions(layer):
        vars(direction).setdefault(_SHAPES, [tuple(constant.shape) for constant in constants])


def _with_packed_constants(layer: Any, inputs: Any, kwargs: dict[str, Any]) -> Any:
    """The sequences. The states and constants, from wherever they were given, go into `kwargs`."""
    directions = _directions(layer)
    states, constants = _listed(kwargs.get("initial_state")), _listed(kwargs.pop("constants", None))
    if isinstance(inputs, list):  # A tuple or a dict holds several inputs for the cell.
        inputs, *more = inputs
        first_constant = len(more) - len(_constant_shapes(directions[0]))
        states, constants = more[:first_constant] or states, more[first_constant:] or constants
        if isinstance(kwargs.get("mask"), list):
            kwargs["mask"] = kwargs["mask"][0]
    if len(states) % len(directions):
        raise ValueError(
            f"`{layer.name}` needs initial states for both directions, and was given {len(states)}."
        )
    if constants:
        _note_constants(layer, constants)
    each = len(states) // len(directions)
    packed = [
        one
        for start in range(len(directions))
        for one in (*states[start * each : (start + 1) * each], *constants)
    ]
    if packed:
        kwargs["initial_state"] = packed
    return inputs


def _map_shapes(function: Any, shapes: Any) -> Any:
    """`shapes` is one shape, or several in any nesting."""
    if isinstance(shapes, dict):
        return {name: _map_shapes(function, shape) for name, shape in shapes.items()}
    if all(size is None or isinstance(size, int) for size in shapes):
        return function(tuple(shapes))
    parts = [_map_shapes(function, shape) for shape in shapes]
    return shapes._make(parts) if hasattr(shapes, "_fields") else tuple(parts)


def _batch_and_steps(shapes: Any) -> list[Any]:
    return cells.leaves(_map_shapes(tuple, shapes))[:2]


def _build(era: Era, stock: Stock, layer: Any, sequences_shape: Any, *args: Any, **kw: Any) -> None:
    if not _needs_own_loop(layer, era):
        return stock(layer, sequences_shape, *args, **kw)

    def given_to(cell: Any, shapes: Any) -> Any:
        constants = _constant_shapes(layer) if cells.takes(cell.call, "constants") else []
        if constants and era.has(Trait.CELLS_BUILT_WITH_CONSTANTS):
            return [shapes, *constants]
        if is_users(cell) and not era.has(Trait.SHAPES_AS_TUPLES):
            return _map_shapes(Shape, shapes)
        return shapes

    cells.build(layer.cell, _map_shapes(lambda s: (s[0], *s[2:]), sequences_shape), given_to)
    stock(layer, tuple(_batch_and_steps(sequences_shape)))  # For a stateful layer's variables.


def _initial_state(era: Era, stock: Stock, layer: Any, batch_size: Any) -> Any:
    if _needs_own_loop(layer, era):
        return cells.zero_states(layer.cell, batch_size, layer.compute_dtype)
    return stock(layer, batch_size)


def _outputs(layer: Any, output: Any, states: Sequence[Any]) -> Any:
    """The output, and behind it the flat states in the nesting of the cell's `state_size`."""
    if not layer.return_state:
        return output
    return [output, *_listed(cells.nested_like(layer.cell.state_size, iter(states)))]


def _output_shape(
    era: Era, stock: Stock, layer: Any, sequences_shape: Any, *args: Any, **kwargs: Any
) -> Any:
    if not _needs_own_loop(layer, era):
        return stock(layer, sequences_shape, *args, **kwargs)
    batch, steps = _batch_and_steps(sequences_shape)
    first = (batch, steps) if layer.return_sequences else (batch,)
    states = [cells.shapes_for(size, batch) for size in cells.leaves(layer.cell.state_size)]
    return _outputs(layer, cells.shapes_for(cells.output_size(layer.cell), *first), states)


def _output_spec(era: Era, layer: Any, /, *args: Any, **kwargs: Any) -> Any:
    """tf.keras traced the call, so a cell did not have to state the size of its output."""
    if _needs_own_loop(layer, era) and not era.has(Trait.DECLARED_OUTPUT_SHAPES):
        return compute_output_spec(layer.call, *args, **kwargs)
    return keras.Layer.compute_output_spec(layer, *args, **kwargs)


def _call(
    era: Era,
    stock: Stock,
    layer: Any,
    sequences: Any,
    initial_state: Any = None,
    mask: Any = None,
    training: Any = False,
    constants: Any = None,
) -> Any:
    """`constants` come by that name only from a subclass's own `call`."""
    states, constants = _listed(initial_state), _listed(constants)
    if not constants and (count := len(_constant_shapes(layer))):
        states, constants = states[:-count], states[-count:]
    states = _first_states(layer, sequences, states, era)
    if not _needs_own_loop(layer, era):
        return stock(layer, sequences, initial_state=states or None, mask=mask, training=training)

    if not states and layer.stateful:
        states = layer.states
    states = states or layer.get_initial_state(ops.shape(tree.flatten(sequences)[0])[0])
    states = [ops.convert_to_tensor(state) for state in cells.leaves(states)]
    if len(states) != (wanted := len(cells.leaves(layer.cell.state_size))):
        raise ValueError(f"`{layer.name}` has {wanted} states, and was given {len(states)}.")
    result = cells.run(layer, sequences, states, constants, mask, training)
    if era.has(Trait.MASKED_STEPS_GIVE_STATE):
        result = recurrent.padded_with_state(layer, result, states, tree.flatten(mask)[0])
    last, outputs, states = result
    if layer.stateful:
        for variable, state in zip(layer.states, states, strict=True):
            variable.assign(state)
    return _outputs(layer, outputs if layer.return_sequences else last, states)


def _first_states(layer: Any, sequences: Any, given: list[Any], era: Era) -> list[Any]:
    """The states to start from, or none if those are Keras 3's: zeros, or the layer's own."""
    if not layer.stateful:
        is_own = not is_keras3_module(layer.get_initial_state.__module__)
        if not given and is_own and not cells.takes(layer.get_initial_state, "batch_size"):
            return _listed(layer.get_initial_state(sequences))
    elif given and era.has(Trait.INITIAL_STATE_ONLY_AFTER_RESET):
        kept = [ops.convert_to_tensor(state) for state in tree.flatten(layer.states)]
        has_run = ops.any(ops.stack([ops.any(ops.not_equal(state, 0)) for state in kept]))
        pairs = zip(kept, cells.leaves(given), strict=True)
        return cells.nested_like(given, (ops.where(has_run, *pair) for pair in pairs))
    return given
