"""Variables as OptimizerV2's hooks expect them: real `tf.Variable`s with Keras 2 names."""

import re
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from typing import Any

import keras
import tensorflow as tf
from tensorflow.experimental import dtensor

from optcompat._rule import Tensor, Variable
from optcompat._tensorflow import private

COUNTER_DTYPE = "int64"

# Keras 3 puts a Sequential's name before those of its layers; Keras 2 did not.
_SEQUENTIAL_SCOPE = re.compile(r"(?:^|(?<=/))sequential(?:_\d+)?/(?=.*/)")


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
            private.rename(part, _SEQUENTIAL_SCOPE.sub("", part.name))
    return inner


def owner(variable: Variable) -> Variable:
    """The object that knows the variable's constraint and whether it is trainable."""
    reference = variable.__dict__.get("keras_owner")
    found = reference() if reference else None
    return variable if found is None else found


def key(variable: Variable) -> str:
    return private.unique_id(native(variable))


def name_of(variable: Variable) -> str:
    return str(variable.name).removesuffix(":0")


def is_variable(value: Any) -> bool:
    return isinstance(value, tf.Variable | keras.Variable)


def components(variable: Variable) -> Sequence[Variable]:
    distributed = isinstance(variable, tf.distribute.DistributedValues)
    return variable.values if distributed else (variable,)


def place(variable: Variable) -> tuple[str, tf.DType]:
    """The variable's key in `apply_state`."""
    return variable.device, variable.dtype.base_dtype


def places(variables: Iterable[Variable]) -> list[tuple[str, tf.DType]]:
    return list({place(part): None for variable in variables for part in components(variable)})


def is_on_mesh(variable: Variable) -> bool:
    return isinstance(variable, dtensor.DVariable)


def to_numpy(value: Tensor) -> Any:
    value = native(value)
    with tf.init_scope():
        if is_on_mesh(value):
            whole = dtensor.Layout.replicated(value.layout.mesh, value.shape.rank)
            value = dtensor.relayout(value.read_value(), whole)
        return value.numpy() if hasattr(value, "numpy") else value


def assign(variable: Variable, value: Any) -> None:
    variable = native(variable)
    if not tf.is_tensor(value):
        value = tf.convert_to_tensor(value, dtype_hint=variable.dtype)
    value = tf.cast(value, variable.dtype)
    if is_on_mesh(variable):
        value = _laid_out(value, variable.layout)
    variable.assign(value)


def _laid_out(value: Tensor, layout: dtensor.Layout) -> Tensor:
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

    with tf.init_scope(), tf.name_scope(""):
        if like is not None and is_on_mesh(like):
            made = dtensor.DVariable(_laid_out(value(), like.layout), name=name, trainable=False)
        elif mesh is not None:
            whole = dtensor.Layout.replicated(mesh, len(shape))
            made = dtensor.DVariable(_laid_out(value(), whole), name=name, trainable=False)
        else:
            with _beside(like):
                made = tf.Variable(value, name=name, dtype=dtype, **{"trainable": False, **options})
    label(made)
    return made


def label(variable: Variable) -> None:
    """Keras 3's .h5 writer names an optimizer's variables by their `path`."""
    variable.path = variable.name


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
