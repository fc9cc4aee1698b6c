"""One file's state going into live objects, now and as they are built."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import keras

from optmigrate._errors import MismatchError
from optmigrate._restore import pairing as bindings
from optmigrate._restore.keras_private import after_next
from optmigrate._restore.optimizers.choose_class import can_be_sparse
from optmigrate._restore.optimizers.fit_to_live import adapted, apply_settings
from optmigrate._restore.optimizers.live import Live
from optmigrate._restore.optimizers.receiver import Receiver, built_on
from optmigrate._restore.pairing.binding import Binding
from optmigrate._restore.pairing.by_graph import Walker
from optmigrate._restore.pairing.keras2_view import Variable, View, flattened
from optmigrate._restore.transfer import Transfer, name_of, some
from optmigrate._saved.report import warn
from optmigrate._saved.state import (
    METRIC_TOTAL,
    STATE_COPY,
    Node,
    SavedOptimizer,
    SavedState,
    Tensor,
    label,
)


class Restoration:
    """`objects` are the models, modules and variables that the caller gave."""

    def __init__(
        self, saved: SavedState, view: View, objects: Sequence[Any], transfer: Transfer
    ) -> None:
        self.saved, self.view, self.objects, self.transfer = saved, view, list(objects), transfer
        self.pairs: dict[Tensor, Variable] = {}
        self.receivers: list[Receiver] = []
        self.notes: list[str] = []
        self.weights_only = False
        self._filled: set[int] = set()
        self._unbuilt: dict[int, Node] = {}

    def take(self, binding: Binding, given: Sequence[tuple[SavedOptimizer, Any]] = ()) -> None:
        """Assign a binding, and fill the optimizers. What does not fit raises before any change."""
        if error := bindings.misfit(self.saved, binding):
            raise error
        fresh = [(t, variable) for t, variable in binding.pairs if id(variable) not in self._filled]
        self.pairs.update(binding.pairs)
        self._unbuilt.update((id(layer), node) for node, layer in binding.waiting)
        arrivals = [self._adapted(saved, optimizer) for saved, optimizer in given]
        arrivals += self._met_on_the_way(binding, [optimizer for _, optimizer in given])
        for tensor, variable in fresh:
            self.transfer.put(variable, tensor)
            self._filled.add(id(variable))
        self._refresh_layers({id(variable) for _, variable in fresh})
        self.notes += binding.notes
        for saved, live in arrivals:
            sparse = any(map(can_be_sparse, self._layers()))
            self.notes += [*saved.notes, *apply_settings(saved, live, sparse=sparse)]
            self.receive(saved, live)
        for receiver in self.receivers:
            receiver.fill(more_to_come=bool(self._unbuilt))
        self._wait_for(binding)

    def receive(self, saved: SavedOptimizer, live: Live) -> Receiver:
        trained = partial(self._trained, saved, live)
        self.receivers.append(Receiver(saved, live, self.pairs, trained, self.transfer))
        return self.receivers[-1]

    def orders(self) -> list[list[list[Tensor]]]:
        return bindings.training_orders(self.objects, self.view, self.pairs)

    def _adapted(self, saved: SavedOptimizer, optimizer: Any) -> tuple[SavedOptimizer, Live]:
        live = Live(optimizer)
        orders = self.orders() if saved.unbound and not self._unbuilt else ()
        return adapted(self.saved, saved, live, orders), live

    def _met_on_the_way(
        self, binding: Binding, given: Sequence[Any]
    ) -> list[tuple[SavedOptimizer, Live]]:
        served = {id(one) for one in (*given, *(r.live.outer for r in self.receivers))}
        compiled = {id(getattr(layer, "optimizer", None)) for layer in self._layers()}
        arrivals = []
        for saved, optimizer in () if self.weights_only else binding.optimizers:
            if id(optimizer) in served:
                continue
            served.add(id(optimizer))
            try:
                arrivals.append(self._adapted(saved, optimizer))
            except MismatchError as error:
                if id(optimizer) not in compiled:
                    raise
                # Loading weights into a model that was compiled for something else is common.
                self.notes.append(f"The model's optimizer starts afresh. {error.cause}")
        return arrivals

    def _layers(self) -> list[Any]:
        return [item for item in flattened(self.objects) if isinstance(item, keras.Layer)]

    def _refresh_layers(self, changed: set[int]) -> None:
        """Normalization computes with copies of its variables."""
        for layer in (inner for outer in self._layers() for inner in outer._flatten_layers()):
            normalizes = isinstance(layer, keras.layers.Normalization)
            if normalizes and any(id(variable) in changed for variable in layer.weights):
                layer.finalize_state()

    def _trained(self, saved: SavedOptimizer, live: Live) -> list[Variable]:
        """What `fit` would build the optimizer on, or else the objects that it has slots for."""
        for layer in self._layers():
            if getattr(layer, "optimizer", None) is live.outer:
                return [] if self._unbuilt else list(layer.trainable_variables)
        if listed := built_on(saved):
            return [self.pairs[t] for t in listed] if self.pairs.keys() >= set(listed) else []
        weights = {weight for column in saved.slots.values() for weight in column}
        slotted = {id(v): v for weight, v in self.pairs.items() if weight in weights}
        found = {}
        for item in flattened(self.objects):
            own = [variable for _, variable in bindings.variables_of(item, self.view)]
            if saved.unbound or any(id(variable) in slotted for variable in own):
                ordered = (*getattr(item, "trainable_variables", ()), *own)
                found.update({id(v): v for v in ordered if v.trainable or id(v) in slotted})
        return list({**found, **slotted}.values())

    def _wait_for(self, binding: Binding) -> None:
        for node, layer in binding.waiting:
            after_next(layer, "build", partial(self.arrive, node, layer))
        for node, model in () if self.weights_only else binding.uncompiled:
            after_next(model, "compile", partial(self.arrive, node, model))
        if binding.opaque or binding.absent:
            from optmigrate._restore import tensorflow_private

            tensorflow_private.restore_natively(self.saved, binding.opaque)
            self.transfer.placed.update(key for node, _ in binding.opaque for key in node.opaque)
            for node, holder, name in binding.absent:
                tensorflow_private.when_tracked(holder, name, partial(self._attach, node))

    def _attach(self, node: Node, value: Any) -> None:
        self.objects.append(value)
        self.arrive(node, value)

    def arrive(self, node: Node, value: Any) -> None:
        """Serve an object that did not exist, or was not built, when the file was opened."""
        self._unbuilt.pop(id(value), None)
        known = len(self.notes)
        binding = Walker(self.saved, self.view).bind(node, value)
        binding.waiting = [entry for entry in binding.waiting if entry[1] is not value]
        self.take(binding)
        if not binding.waiting and (missing := bindings.without_value(binding, value, self.view)):
            self.notes.append(self.missing_note(missing))
        warn(self.notes[known:])

    def without_value(self) -> list[Variable]:
        variables = bindings.variables_of(self.objects, self.view)
        return [variable for _, variable in variables if id(variable) not in self._filled]

    def missing_note(self, variables: Sequence[Variable]) -> str:
        return f"{self.saved.path} has no value for {some(map(name_of, variables))}."

    def left_behind(self, *, waiting_too: bool = True) -> dict[str, list[Tensor]]:
        """The arrays that no variable took, by the reason."""
        saved, groups = self.saved, defaultdict(list)
        coming: set[Tensor] = set()
        if self._unbuilt and not waiting_too:
            walker = Walker(saved, self.view)
            coming = {t for node in self._unbuilt.values() for t in walker.below(node)}
        for tensor in saved.weights:
            if tensor not in coming and not label(tensor).endswith("save_counter"):
                groups["no variable takes them"].append(tensor)
        for tensor, what in saved.skipped.items():
            groups[f"each is {what}"].append(tensor)
        served = {receiver.saved.path: receiver.saved for receiver in self.receivers}
        for optimizer in saved.optimizers:
            if optimizer.path not in served:
                groups[f"no optimizer takes the state of `{optimizer.path}`"] += optimizer.tensors()
            elif not coming:
                groups["this optimizer does not train their variables"] += served[
                    optimizer.path
                ].tensors()
        placed = self.transfer.placed
        left = {
            why: [tensor for tensor in found if tensor.key not in placed and tensor.nbytes]
            for why, found in groups.items()
        }
        return {why: tensors for why, tensors in left.items() if tensors}

    def left_behind_notes(self, wanted: Callable[[str], bool] = lambda why: True) -> list[str]:
        return [
            f"Left behind {some(map(label, tensors))}: {why}."
            for why, tensors in self.left_behind(waiting_too=False).items()
            if wanted(why)
        ]


def is_training_state(why: str) -> bool:
    """Metrics start each epoch afresh, so their totals are not worth a warning."""
    return not why.endswith((METRIC_TOTAL, STATE_COPY))
