"""Find the Keras 3 variable for each saved weight. There is one module for each `Layout`."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np

from optmigrate._errors import MismatchError
from optmigrate._models.nodes import leaves
from optmigrate._restore.pairing import by_layer, by_name, by_order, by_path
from optmigrate._restore.pairing.binding import Binding
from optmigrate._restore.pairing.by_graph import Walker
from optmigrate._restore.pairing.keras2_view import Chain, Keras2View, Variable, is_variable
from optmigrate._restore.transfer import fits, name_of
from optmigrate._saved.names import MOVING_STATISTICS
from optmigrate._saved.notes import some
from optmigrate._saved.state import Layout, Node, SavedState, Tensor, label

_SAME_MODEL = "Build the model as it was when the file was saved."


def bind_model(
    saved: SavedState,
    model: Any,
    view: Keras2View | None = None,
    *,
    names: Mapping[str, Any] | None = None,
    same_names_only: bool = False,
    pick: Sequence[str] = (),
) -> Binding:
    """Bind one model. In a checkpoint of several objects, `pick` says which of them it is."""
    view = view or Keras2View()
    if saved.layout is Layout.GRAPH:
        return _bind_somewhere(saved, model, view, pick)
    if saved.layout is Layout.NAMES:
        return by_name.bind(saved, view.variables(model), names or {})
    if saved.layout is Layout.NONE:
        return Binding()
    if not model.built and not view.has_weights(model):
        raise MismatchError(
            f"The model is not built, so it has no variables for the weights in {saved.name}.",
            "Call it on some data first.",
        )
    if saved.layout is Layout.ORDER:
        return by_order.bind(saved, model, view)
    if saved.layout is Layout.PATHS:
        return by_path.bind(saved, model, view)
    return by_layer.bind(saved, model, view, by_name=same_names_only)


def _bind_somewhere(
    saved: SavedState, model: Any, view: Keras2View, pick: Sequence[str]
) -> Binding:
    """`save_weights` makes the model the root; `tf.train.Checkpoint` makes it a child."""
    assert saved.root is not None
    walker, children = Walker(saved, view), saved.root.children
    optimizers = {optimizer.node for optimizer in saved.optimizers}
    places: dict[str, Node] = {"": saved.root}
    # An unbuilt model fits any node, so it is taken for the root only if an attribute matches.
    model_can_be_root = getattr(model, "built", True) or any(
        hasattr(model, n) and n != "optimizer" for n in children
    )
    if not view.rebuilt:
        places = {n: c for n, c in children.items() if n in pick and c not in optimizers} or {
            **places,
            **{n: c for n, c in children.items() if not c.tensor and c not in optimizers},
        }
    if "" in places and any(name.startswith("layer") and "-" in name for name in children):
        places = {"": saved.root}
    elif not model_can_be_root and len(places) > 1:
        places.pop("", None)
    tried = {name: walker.bind(node, model) for name, node in places.items()}
    fitting = [
        name
        for name, binding in tried.items()
        if (binding.pairs or binding.waiting) and not problem(saved, binding, model, view)
    ]
    for name in ("", "model"):
        if name in fitting:
            return tried[name]
    if len(fitting) > 1:
        raise MismatchError(
            f"The model fits several objects in {saved.name}: {some(fitting)}.",
            f"Say which with --object {fitting[0]}, or in Python pass it as `{fitting[0]}=model`.",
        )
    best = fitting or [max(tried, key=lambda name: (len(tried[name].pairs), name == "model"))]
    return tried[best[0]]


def variables_of(value: Any, view: Keras2View) -> list[tuple[Chain, Variable]]:
    """The variables of a model, a module, a variable, or a list or dict of those."""
    found: list[tuple[Chain, Variable]] = []
    for item in leaves(value):
        if isinstance(item, keras.Layer):
            found += view.variables(item)
        elif is_variable(item):
            found.append((tuple(name_of(item).split("/")[:-1]), item))
        elif hasattr(item, "submodules"):  # A `tf.Module`, which overlooks Keras 3's layers.
            held = [v for n, v in vars(item).items() if not n.startswith("_self_")]
            found += variables_of([v for v in leaves(held) if v is not item], view)
    return found


def without_value(binding: Binding, value: Any, view: Keras2View) -> list[Variable]:
    paired = {id(variable) for _, variable in binding.pairs}
    return [variable for _, variable in variables_of(value, view) if id(variable) not in paired]


def misfit(saved: SavedState, binding: Binding) -> MismatchError | None:
    for tensor, variable in binding.pairs:
        if not fits(tensor, variable):
            return MismatchError(
                f"{saved.name} does not match the model: `{label(tensor)}` has shape "
                f"{tensor.shape}, but {name_of(variable)} has shape {tuple(variable.shape)}.",
                _SAME_MODEL,
            )
    return None


def problem(
    saved: SavedState, binding: Binding, value: Any, view: Keras2View
) -> MismatchError | None:
    """The error for a wrong shape, a variable without a value or a weight left over, if any."""
    if error := misfit(saved, binding):
        return error
    if saved.layout is not Layout.NONE and (missing := without_value(binding, value, view)):
        return MismatchError(
            f"{saved.name} does not match the model: it has no value for "
            f"{some(map(name_of, missing))}.",
            "Name the layers as the file does, or give a map of names with --names FILE.json."
            if saved.layout is Layout.NAMES
            else _SAME_MODEL,
        )
    if binding.surplus:
        return MismatchError(
            f"{saved.name} does not match the model, which has no place for "
            f"{some(map(label, binding.surplus))}.",
            _SAME_MODEL,
        )
    return None


def training_orders(
    values: Sequence[Any], view: Keras2View, pairs: dict[Tensor, Variable]
) -> list[list[list[Tensor]]]:
    """For `tie_slots`: the trainable weights, and all that could have been trainable.

    A variable that the file has no weight for gets a stand-in, which is added to `pairs`.
    """
    tensors = {id(variable): tensor for tensor, variable in reversed(pairs.items())}
    trainable: dict[Chain, list[Tensor]] = {}
    learnt: dict[Chain, list[Tensor]] = {}
    for chain, variable in variables_of(values, view):
        if id(variable) not in tensors:
            shape = tuple(variable.shape)
            stand_in = Tensor(name_of(variable), "", shape, np.dtype("float32"), variable.numpy)
            tensors[id(variable)], pairs[stand_in] = stand_in, variable
        if variable.trainable:
            trainable.setdefault(chain, []).append(tensors[id(variable)])
        if not name_of(variable).endswith(MOVING_STATISTICS):
            learnt.setdefault(chain, []).append(tensors[id(variable)])
    single = [[tensor] for group in trainable.values() for tensor in group]
    return [list(trainable.values()), list(learnt.values()), single]
