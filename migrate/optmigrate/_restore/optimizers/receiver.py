"""Put a saved optimizer's state into a live one, as its variables come into being."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from optcompat._access import checkpointed
from optcompat._by_identity import distinct, is_among
from optmigrate._errors import WEIGHTS_ONLY, MismatchError, reported_as
from optmigrate._restore.keras_private import Variable, after_next
from optmigrate._restore.optimizers.live import Live
from optmigrate._restore.transfer import Transfer, name_of
from optmigrate._saved.state import Family, Node, SavedOptimizer, Tensor

_SAME_OPTIMIZER = "Use the class and the settings that were saved, and freeze the same layers."


def is_native(saved: SavedOptimizer, live: Live) -> bool:
    """Whether a stock Keras 3 optimizer gets back what a stock Keras 3 optimizer saved."""
    return saved.family is Family.KERAS3 and not live.is_compat


class OptimizerReceiver:
    """`pairs` is the restoration's own, and grows as layers are built.

    `trained` gives the variables that the optimizer is to be built on, in Keras 3's order, and
    `orders` those in which Keras 2 may have had them.
    """

    def __init__(
        self,
        saved: SavedOptimizer,
        live: Live,
        pairs: Mapping[Tensor, Variable],
        trained: Callable[[], list[Variable]],
        transfer: Transfer,
        orders: Callable[[], Sequence[Sequence[Sequence[Tensor]]]],
    ) -> None:
        self.saved, self.live = saved, live
        self._pairs, self._trained, self._transfer = pairs, trained, transfer
        self._orders = orders
        self._done: set[object] = set()
        """What was restored already. Training may have changed it since, so it is left alone."""

    def fill(self, *, more_to_come: bool = False) -> None:
        saved, live = self.saved, self.live
        if live.on_get_updates and saved.listed:
            if not more_to_come and self._first_time("everything"):
                self._set_weights()
            return
        if saved.ambiguity:
            raise MismatchError(
                f"The optimizer state cannot be placed: {saved.ambiguity}.", WEIGHTS_ONLY
            )
        if self._first_time("iterations") and saved.iterations is not None:
            live.set_iterations(saved.iterations)
        if live.is_compat:
            live.build(self._trained(), self._with_slots())
        elif not live.outer.built:
            # A stock optimizer is built once, so it has to wait for all of its variables.
            if more_to_come or not (variables := self._trained()):
                after_next(live.outer, "build", self.fill)
                return
            live.outer.build(variables)
        if not is_native(saved, live):
            if saved.unbound and self._trained() and self._first_time("everything"):
                self._fill_in_order_of_build()
            self._fill_slots()
            self._fill_others()
        elif self._first_time("everything") and (saved.unbound or built_on(saved)):
            self._fill_in_order()

    def _set_weights(self) -> None:
        """As standalone Keras did: make the step, and fill the list `weights` that it leaves."""
        self.live.build(self._trained(), ())
        with reported_as(
            MismatchError, f"{self.live.class_name} cannot take the saved state", _SAME_OPTIMIZER
        ):
            self.live.optimizer.set_weights([tensor.read() for tensor in self.saved.listed])
        self._transfer.placed.update(tensor.key for tensor in self.saved.listed)

    def _first_time(self, what: object) -> bool:
        new = what not in self._done
        self._done.add(what)
        return new

    def _with_slots(self) -> list[Variable]:
        slotted = self.saved.weights_with_slots()
        return distinct(variable for weight, variable in self._pairs.items() if weight in slotted)

    def _fill_slots(self) -> None:
        for name, column in self.saved.slots.items():
            for weight, tensor in column.items():
                variable = self._pairs.get(weight)
                if variable is None or not self.live.trains(variable):
                    continue
                slot = self.live.slot(variable, name)
                if slot is None:
                    raise MismatchError(
                        f"The file holds the slot `{name}` for {name_of(variable)}, which this "
                        f"{self.live.class_name} does not keep.",
                        _SAME_OPTIMIZER,
                    )
                if self._first_time(id(slot)):
                    put = self._transfer.put_slot if self.live.is_built_in else self._transfer.put
                    put(slot, tensor)

    def _fill_others(self) -> None:
        saved, live, transfer = self.saved, self.live, self._transfer
        for name, value in saved.scalars.items():
            if (variable := live.scalar(name)) is not None and self._first_time(id(variable)):
                transfer.put_number(variable, name, value)
        scale, variables = saved.loss_scale, live.loss_scale()
        if scale and variables and scale.current_scale is not None and self._first_time("scale"):
            transfer.put_number(variables[0], "loss scale", scale.current_scale)
            transfer.put_number(variables[1], "good steps", scale.good_steps or 0)
        if saved.node and live.is_compat and not live.is_built_in:
            self._fill_by_name(saved.node, live.optimizer, {saved.node})

    def _fill_by_name(self, node: Node, optimizer: Any, seen: set[Node]) -> None:
        """A class of the user's own can keep any variables, and other optimizers."""
        for name, child in node.children.items():
            held = checkpointed(optimizer, name)
            if child.tensor and held is not None and hasattr(held, "assign"):
                if name not in self.saved.overridden and self._first_time(id(held)):
                    self._transfer.put(held, child.tensor)
            elif child not in seen and is_among(held, self.live.chain):
                self._fill_by_name(child, held, {*seen, child})

    def _fill_in_order(self) -> None:
        """Keras 3 lists an optimizer's variables in one order, so any class can be filled by it."""
        tensors = _listed(self.saved.node) if self.saved.node else self.saved.unbound
        self._put_all(tensors, self.live.outer.variables)

    def _fill_in_order_of_build(self) -> None:
        """A class of the user's own from tf.keras 2.11 to 2.15, whose state is a bare list."""
        trained = list(map(id, self._trained()))
        then = (id(self._pairs.get(w)) for group in self._orders()[0] for w in group)
        if [variable for variable in then if variable in trained] != trained:
            raise MismatchError(
                f"The state of {self.live.class_name} goes by the order of the model's variables, "
                "and Keras 3 lists these in another order.",
                "Convert the weights alone, with --weights-only.",
            )
        self._put_all(self.saved.unbound, self.live.made_in_build())

    def _put_all(self, tensors: Sequence[Tensor], variables: Sequence[Variable]) -> None:
        if not self.saved.iterations and not any(tensor.shape for tensor in tensors):
            # It was saved before its first step, when it had only its step count and its rate.
            count = 0 if self.live.scaler else len(tensors)
            tensors, variables = tensors[:count], variables[:count]
        if [t.shape for t in tensors] != [tuple(v.shape) for v in variables]:
            raise MismatchError(
                f"The saved optimizer has {len(tensors)} variables, and this "
                f"{self.live.class_name} has {len(variables)}, or others of other shapes.",
                _SAME_OPTIMIZER,
            )
        for variable, tensor in zip(variables, tensors, strict=True):
            self._transfer.put(variable, tensor)


def built_on(saved: SavedOptimizer) -> list[Tensor]:
    """The weights that a checkpointed Keras 3 optimizer was built on, in its order."""
    node = saved.node and saved.node.children.get("inner_optimizer", saved.node)
    holder = node.children.get("_trainable_variables") if node else None
    return holder.listed() if holder else []


def _listed(node: Node) -> Sequence[Tensor]:
    inner = node.children.get("inner_optimizer")
    return [*node.children["_variables"].listed(), *(_listed(inner) if inner else ())]
