"""Variables as OptimizerV2's hooks expect them: real `tf.Variable`s with Keras 2 names."""

import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from optcompat._keras import optional
from optcompat._keras.optional import dtensor
from optcompat._names import as_in_keras2
from optcompat._rule import Tensor, Variable
from optcompat._tensorflow import sessions

COUNTER_DTYPE = "int64"
variables_by_key = weakref.WeakValueDictionary  # A dead variable's key is never used again.


def native(variable: Variable) -> Variable:
    """The `tf.Variable` inside a Keras variable. Anything else is returned as it is."""
    if not isinstance(variable, keras.Variable):
        return variable
    inner = variable._value  # `.value` gives a cast tensor inside a mixed-precision layer.
    if inner is None:
        return variable
    if "keras_owner" not in inner.__dict__:
        inner.keras_owner = weakref.ref(variable)
        for part in components(inner):
            optional.rename(part, as_in_keras2(part.name))
    return inner


def owner(variable: Variable) -> Variable:
    """The object that knows the variable's constraint and whether it is trainable."""
    reference = variable.__dict__.get("keras_owner")
    found = reference() if reference else None
    return variable if found is None else found


def key(variable: Variable) -> str:
    return optional.unique_id(native(variable))


def name_of(variable: Variable) -> str:
    return str(variable.name).removesuffix(":0")


def is_variable(value: Any) -> bool:
    return isinstance(value, tf.Variable | keras.Variable)


def components(variable: Variable) -> Sequence[Variable]:
    distributed = isinstance(variable, tf.distribute.DistributedValues)
    return variable.values if distributed else (variable,)


def shards(variable: Variable) -> Sequence[Variable]:
    """The parts into which ParameterServerStrategy has cut a variable, or else the variable."""
    return variable.variables if isinstance(variable, optional.SHARDED) else (variable,)


def across_shards(variable: Variable, slot_of: Callable[[Variable], Variable]) -> Variable:
    """A sharded variable's slot is sharded alike, which is how a checkpoint stores it."""
    variable = native(variable)
    if not isinstance(variable, optional.SHARDED):
        return slot_of(variable)
    parts = [slot_of(part) for part in variable.variables]
    if "whole_slot" not in vars(parts[0]):  # Kept, since a restore refers to it only weakly.
        parts[0].whole_slot = optional.SHARDED[0](parts, name=variable.name)
    return parts[0].whole_slot


def place(variable: Variable) -> tuple[str, tf.DType]:
    """The variable's key in `apply_state`."""
    return variable.device, variable.dtype.base_dtype


def places(variables: Iterable[Variable]) -> list[tuple[str, tf.DType]]:
    return list({place(part): None for variable in variables for part in components(variable)})


def is_on_mesh(variable: Variable) -> bool:
    return isinstance(variable, optional.ON_MESH)


def to_numpy(value: Tensor) -> Any:
    value = native(value)
    with tf.init_scope():
        if sessions.uses_sessions() and tf.is_tensor(value):
            return np.asarray(sessions.read_in_session(components(value)[0]))
        if is_on_mesh(value):
            whole = dtensor.Layout.replicated(value.layout.mesh, value.shape.rank)
            value = dtensor.relayout(value.read_value(), whole)
        return value.numpy() if hasattr(value, "numpy") else value


def assign(variable: Variable, value: Any) -> None:
    variable, value = native(variable), native(value)
    if sessions.uses_sessions() and not tf.inside_function():
        for part in components(variable):
            sessions.write_in_session(part, value)
        return
    if not tf.is_tensor(value):
        value = tf.convert_to_tensor(value, dtype_hint=variable.dtype)
    value = tf.cast(value, variable.dtype)
    if is_on_mesh(variable):
        value = _laid_out(value, variable.layout)
    variable.assign(value)


def _laid_out(value: Tensor, layout: Any) -> Tensor:
    if not dtensor.is_dtensor(value) and tf.executing_eagerly():
        whole = dtensor.Layout.replicated(layout.mesh, layout.rank)
        value = dtensor.copy_to_mesh(value, whole)
    return dtensor.relayout(value, layout)


def new_variable(
    name: str,
    shape: Sequence[int],
    dtype: Any,
    initial: Callable[..., Tensor] | Tensor,
    *,
    like: Variable = None,
    mesh: Any = None,
    **options: Any,
) -> Variable:
    """A variable that outlives the function being traced, placed as `like` is, or on `mesh`."""
    dtype = tf.as_dtype(dtype)

    def value() -> Tensor:
        made = initial(shape=shape, dtype=dtype) if callable(initial) else native(initial)
        if isinstance(made, tf.Variable):
            made = made.read_value()
        return tf.cast(tf.convert_to_tensor(made, dtype_hint=dtype), dtype)

    # In a TF1 graph, the scope is part of the name under which a `Saver` stores the variable.
    with tf.init_scope(), nullcontext() if sessions.uses_sessions() else tf.name_scope(""):
        if like is not None and is_on_mesh(like):
            made = dtensor.DVariable(_laid_out(value(), like.layout), name=name, trainable=False)
        elif mesh is not None:
            whole = dtensor.Layout.replicated(mesh, len(shape))
            made = dtensor.DVariable(_laid_out(value(), whole), name=name, trainable=False)
        else:
            with _beside(like):
                made = tf.Variable(value, name=name, dtype=dtype, **{"trainable": False, **options})
    return made


def without_retracing() -> AbstractContextManager[None]:
    """Hide new variables from the `tf.function` being traced, which would be traced again for them.
    They need nothing from it, since `new_variable` initializes them at once."""

    def create(next_creator: Callable[..., Variable], **options: Any) -> Variable:
        return next_creator(**{**options, "experimental_enable_variable_lifting": False})

    scope: AbstractContextManager[None] = tf.variable_creator_scope(create)
    return scope


def present_to_keras(variables: Sequence[Variable]) -> None:
    """Give `tf.Variable`s what Keras 3 reads of an optimizer's: a unique `path`, and `value`."""
    seen: Counter[str] = Counter()
    for variable in variables:
        name = variable.name
        variable.path = f"{name}_{seen[name]}" if seen[name] else name
        seen[name] += 1
        if "value" not in vars(variable):
            variable.value = _Value(variable)


class _Value:
    """A variable's `value`, which TensorFlow calls as a method and Keras 3 uses as a tensor."""

    def __init__(self, variable: Variable) -> None:
        self._variable, self.shape, self.dtype = variable, variable.shape, variable.dtype

    def __call__(self) -> Tensor:
        return type(self._variable).value(self._variable)

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> Tensor:
        return tf.convert_to_tensor(self(), dtype)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(to_numpy(self._variable), dtype)

    numpy = __array__


def _beside(variable: Variable) -> Any:
    if variable is None:
        return nullcontext()
    extended = tf.distribute.get_strategy().extended
    if not extended.variable_created_in_scope(variable):
        raise ValueError(
            f"{variable.name} and its optimizer were made under different tf.distribute "
            "strategies. Create the model and the optimizer inside the same strategy.scope()."
        )
    return extended.colocate_vars_with(variable)


def once_per_step() -> dict[str, Any]:
    """The options of a variable to which every replica assigns the same value."""
    return {"aggregation": tf.VariableAggregation.ONLY_FIRST_REPLICA}
