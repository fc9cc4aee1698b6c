"""The one way from a saved state into live objects: pair, assign, fill the optimizers, report.

`restore` and `Checkpoint` call it on the user's objects, `load_model` and `convert` on a model that
they rebuilt.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import keras

from optmigrate._errors import MismatchError, UsageError
from optmigrate._models.nodes import leaves
from optmigrate._restore import pairing
from optmigrate._restore.keras_private import after_next, is_optimizer
from optmigrate._restore.optimizers.choose_class import can_be_sparse
from optmigrate._restore.optimizers.find_saved import optimizer_for
from optmigrate._restore.optimizers.fit_to_live import adapted, apply_settings
from optmigrate._restore.optimizers.live import Live
from optmigrate._restore.optimizers.receiver import OptimizerReceiver, built_on
from optmigrate._restore.pairing import by_name
from optmigrate._restore.pairing.binding import Binding
from optmigrate._restore.pairing.by_graph import Walker
from optmigrate._restore.pairing.keras2_view import Keras2View, Variable
from optmigrate._restore.transfer import Transfer, fits, name_of
from optmigrate._saved.notes import Unused, some
from optmigrate._saved.report import LeftBehind, warn
from optmigrate._saved.state import Layout, Node, SavedOptimizer, SavedState, Tensor, label


@dataclass(frozen=True)
class RestoreRequest:
    """What is to be restored. Most fields are keywords of `optmigrate.restore`."""

    objects: Mapping[str, Any]
    """Models, modules, variables and optimizers, by name."""
    roots: Sequence[Any] = ()
    """Objects that stand for a checkpoint's root, and lead to `objects` as in TensorFlow."""
    view: Keras2View = field(default_factory=Keras2View)
    names: Mapping[str, Any] = field(default_factory=dict)
    pick: Sequence[str] = ()
    """The names among which `model` is, in a checkpoint of several."""
    by_name: bool = False
    skip_mismatch: bool = False
    allow_missing: bool = False
    weights_only: bool = False
    fills_optimizers: bool = True
    """False if the caller makes a new optimizer for the state, and hands it to `receive`."""


class Restoration:
    """One file's state going into live objects, at once and as they are built."""

    def __init__(self, saved: SavedState, request: RestoreRequest, transfer: Transfer) -> None:
        self.saved, self.request, self.view, self.transfer = saved, request, request.view, transfer
        self.objects = [value for value in request.objects.values() if not is_optimizer(value)]
        self.pairs: dict[Tensor, Variable] = {}
        self.receivers: list[OptimizerReceiver] = []
        self.notes = list(saved.notes)
        self._fills_optimizers = request.fills_optimizers and not request.weights_only
        self._filled: set[int] = set()
        self._unbuilt: dict[int, Node] = {}

        self.binding, skipped = self._paired()
        self._take(self.binding, self._named_optimizers() if self._fills_optimizers else ())
        if skipped:
            self.notes.append(f"Skipped {some(map(name_of, skipped))}: the file has other shapes.")
        left_alone = set(map(id, skipped))
        missing = [variable for variable in self.without_value() if id(variable) not in left_alone]
        if missing and saved.layout is not Layout.NONE:
            self.notes.append(self.missing_note(missing))

    def _paired(self) -> tuple[Binding, list[Variable]]:
        """The binding, and the variables that `skip_mismatch` left out."""
        request, whole, skipped = self.request, Binding(), []
        lenient = request.allow_missing or request.by_name or request.skip_mismatch
        for value, part in self._parts():
            if request.skip_mismatch:
                skipped += [variable for t, variable in part.pairs if not fits(t, variable)]
                part.pairs = [pair for pair in part.pairs if fits(*pair)]
            if not lenient and (error := pairing.problem(self.saved, part, value, self.view)):
                raise error
            whole.extend(part)
        return whole, skipped

    def _parts(self) -> list[tuple[Any, Binding]]:
        saved, request, view = self.saved, self.request, self.view
        if saved.layout is Layout.NAMES:
            live = pairing.variables_of(self.objects, view)
            return [(self.objects, by_name.bind(saved, live, request.names))]
        if request.names:
            raise UsageError(
                f"{saved.name} is no TF1 checkpoint, so it takes no map of names.", "Leave it out."
            )
        named = {name: value for name, value in request.objects.items() if not is_optimizer(value)}
        if saved.layout is not Layout.GRAPH:
            if len(named) > 1 and saved.layout is not Layout.NONE:
                raise UsageError(
                    f"{saved.name} holds one model, not {some(named)}.", "Pass it as model=."
                )
            bind = partial(pairing.bind_model, saved, view=view, same_names_only=request.by_name)
            return [(value, bind(value)) for value in self.objects]
        assert saved.root is not None
        walker, children = Walker(saved, view), saved.root.children
        if request.roots:
            return [(root, walker.bind(saved.root, root)) for root in request.roots]
        if strays := [name for name in named if name != "model" and name not in children]:
            raise MismatchError(
                f"{saved.name} holds nothing called `{strays[0]}`.",
                f"Its objects are {', '.join(children)}.",
            )
        return [
            (value, pairing.bind_model(saved, value, view, pick=request.pick))
            if name == "model"
            else (value, walker.bind(children[name], value))
            for name, value in named.items()
        ]

    def _named_optimizers(self) -> list[tuple[SavedOptimizer, Any]]:
        """The saved optimizer for each that the caller named, unless the graph leads to it."""
        saved, request, binding, served = self.saved, self.request, self.binding, []
        for name, live in request.objects.items():
            if not is_optimizer(live) or (request.roots and saved.layout is Layout.GRAPH):
                continue
            if found := optimizer_for(saved, binding, [name], usual=name == "optimizer"):
                served.append((found, live))
                binding.uncompiled.clear()
            elif not request.roots:
                raise MismatchError(
                    f"{saved.name} holds no optimizer state for `{name}`.",
                    "Leave the optimizer out, or pass weights_only=True.",
                )
        own = getattr(request.objects.get("model"), "optimizer", None)
        if not served and own is not None and saved.layout in (Layout.PATHS, Layout.NONE):
            # `load_weights` restored the model's own optimizer from these layouts too.
            binding.optimizers += [(one, own) for one in saved.optimizers if one.unbound][:1]
        return served

    def _take(self, binding: Binding, given: Sequence[tuple[SavedOptimizer, Any]] = ()) -> None:
        """Assign a binding, and fill the optimizers. What does not fit raises before any change."""
        if error := pairing.misfit(self.saved, binding):
            raise error
        fresh = [(t, variable) for t, variable in binding.pairs if id(variable) not in self._filled]
        self.pairs.update(binding.pairs)
        self._unbuilt.update((id(layer), node) for node, layer in binding.waiting)
        arrivals = [self._adapted(saved, optimizer) for saved, optimizer in given]
        arrivals += self._found_on_objects(binding, [optimizer for _, optimizer in given])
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

    def receive(self, saved: SavedOptimizer, live: Live) -> OptimizerReceiver:
        trained = partial(self._trained, saved, live)
        self.receivers.append(
            OptimizerReceiver(saved, live, self.pairs, trained, self.transfer, self.orders)
        )
        return self.receivers[-1]

    def orders(self) -> list[list[list[Tensor]]]:
        return pairing.training_orders(self.objects, self.view, self.pairs)

    def _adapted(self, saved: SavedOptimizer, optimizer: Any) -> tuple[SavedOptimizer, Live]:
        live = Live(optimizer)
        orders = self.orders() if saved.unbound and not self._unbuilt else ()
        return adapted(self.saved, saved, live, orders), live

    def _found_on_objects(
        self, binding: Binding, given: Sequence[Any]
    ) -> list[tuple[SavedOptimizer, Live]]:
        """The optimizers that the caller did not name, such as a compiled model's own."""
        served = {id(one) for one in (*given, *(r.live.outer for r in self.receivers))}
        compiled = {id(getattr(layer, "optimizer", None)) for layer in self._layers()}
        arrivals = []
        for saved, optimizer in binding.optimizers if self._fills_optimizers else ():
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
        return [item for item in leaves(self.objects) if isinstance(item, keras.Layer)]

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
        weights = saved.weights_with_slots()
        slotted = {id(v): v for weight, v in self.pairs.items() if weight in weights}
        found = {}
        for item in leaves(self.objects):
            own = [variable for _, variable in pairing.variables_of(item, self.view)]
            if saved.unbound or any(id(variable) in slotted for variable in own):
                ordered = (*getattr(item, "trainable_variables", ()), *own)
                found.update({id(v): v for v in ordered if v.trainable or id(v) in slotted})
        return list({**found, **slotted}.values())

    def _wait_for(self, binding: Binding) -> None:
        for node, layer in binding.waiting:
            after_next(layer, "build", partial(self._arrive, node, layer))
        for node, model in binding.uncompiled if self._fills_optimizers else ():
            after_next(model, "compile", partial(self._arrive, node, model))
        if binding.opaque or binding.absent:
            from optmigrate._restore import tensorflow_private

            tensorflow_private.restore_natively(self.saved, binding.opaque)
            self.transfer.placed.update(key for node, _ in binding.opaque for key in node.opaque)
            for node, holder, name in binding.absent:
                tensorflow_private.when_tracked(holder, name, partial(self._attach, node))

    def _attach(self, node: Node, value: Any) -> None:
        self.objects.append(value)
        self._arrive(node, value)

    def _arrive(self, node: Node, value: Any) -> None:
        """Restore an object that did not exist, or was not built, when the file was opened."""
        self._unbuilt.pop(id(value), None)
        known = len(self.notes)
        binding = Walker(self.saved, self.view).bind(node, value)
        binding.waiting = [entry for entry in binding.waiting if entry[1] is not value]
        self._take(binding)
        if not binding.waiting and (missing := pairing.without_value(binding, value, self.view)):
            self.notes.append(self.missing_note(missing))
        warn(self.notes[known:])

    def without_value(self) -> list[Variable]:
        variables = pairing.variables_of(self.objects, self.view)
        return [variable for _, variable in variables if id(variable) not in self._filled]

    def missing_note(self, variables: Sequence[Variable]) -> str:
        return f"{self.saved.name} has no value for {some(map(name_of, variables))}."

    def left_behind(self, *, waiting_too: bool = True) -> list[LeftBehind]:
        """The arrays that no variable took. Those of unbuilt layers count if `waiting_too`."""
        saved, coming = self.saved, set[Tensor]()
        if self._unbuilt and not waiting_too:
            walker = Walker(saved, self.view)
            coming = {t for node in self._unbuilt.values() for t in walker.below(node)}
        groups: dict[tuple[Unused, str], list[Tensor]] = defaultdict(list)

        def add(reason: Unused, tensors: Sequence[Tensor], text: str = "") -> None:
            left = [t for t in tensors if t.key not in self.transfer.placed and t.nbytes]
            groups[reason, text or str(reason)] += left

        weights = (tensor for tensor in saved.weights if tensor not in coming)
        add(Unused.NO_VARIABLE, [t for t in weights if not label(t).endswith("save_counter")])
        for tensor, reason in saved.skipped.items():
            add(reason, [tensor], f"each is {reason}")
        served = {receiver.saved.path: receiver.saved for receiver in self.receivers}
        for one in saved.optimizers:
            if one.path not in served:
                add(Unused.NO_OPTIMIZER, one.tensors(), f"{Unused.NO_OPTIMIZER} `{one.path}`")
            elif not coming:
                add(Unused.NOT_TRAINED, served[one.path].tensors())
        return [LeftBehind(*key, tensors) for key, tensors in groups.items() if tensors]

    def lost(self, *, waiting_too: bool = True) -> list[LeftBehind]:
        """What was left behind although training needs it. Metrics start each epoch afresh."""
        harmless = (Unused.METRIC_TOTAL, Unused.STATE_COPY, Unused.FIT_POSITION)
        return [x for x in self.left_behind(waiting_too=waiting_too) if x.reason not in harmless]

    def lost_notes(self) -> list[str]:
        return [
            f"Left behind {some(map(label, one.tensors))}: {one.text}."
            for one in self.lost(waiting_too=False)
            if not (self.request.weights_only and one.reason is Unused.NO_OPTIMIZER)
        ]

    def all_notes(self) -> list[str]:
        return list(dict.fromkeys([*self.notes, *self.transfer.notes(), *self.lost_notes()]))
