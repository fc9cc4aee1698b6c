"""Each optimizer of the source beside the one that continues it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from optcatalog.optimizers import CLIPPING, NEW_LAYOUTS
from optmigrate._reference.errors import Unavailable
from optmigrate._reference.optimizers.keras3 import Keras3Handle
from optmigrate._restore.optimizers.complete import complete
from optmigrate._restore.pairing import training_orders
from optmigrate._restore.pairing.keras2_view import Keras2View
from optmigrate._restore.transfer import Transfer
from optmigrate._restore.whole_model import load
from optmigrate._saved.options import Options
from optmigrate._saved.state import Family, Layout, SavedOptimizer, SavedState, Tensor
from optmigrate._verify import optimizer_state
from optmigrate._verify.contents import Attached, Contents, HeldWeight
from optmigrate._verify.replay import Replayer
from optmigrate._verify.report import Check, Finding, Replay

_NEVER_IN_A_CHECKPOINT = (*CLIPPING, "weight_decay")


def optimizer_pairs(
    saved: SavedState, contents: Contents, pairs: Mapping[Tensor, HeldWeight], options: Options
) -> list["OptimizerPair"]:
    """One for each optimizer of the source that the converted file should continue."""

    def of(found: SavedOptimizer, attached: Attached | None) -> OptimizerPair:
        return OptimizerPair(saved, found, contents, attached, dict(pairs), options)

    if contents.model is None:
        by_path = {attached.path: attached for attached in contents.optimizers}
        excused = {caveat.optimizer for caveat in contents.caveats}
        return [of(o, by_path.get(o.path)) for o in saved.optimizers if o.path not in excused]

    def claim(one: SavedOptimizer) -> tuple[bool, int, bool]:
        """The model's optimizer is the one that the user named, else the one with its slots."""
        slots = sum(weight in pairs for column in one.slots.values() for weight in column)
        return one.path in options.objects, slots, not one.slots

    best = max(saved.optimizers, key=claim, default=None)
    if best is None or not any(claim(best)):
        return []
    return [of(best, next(iter(contents.optimizers), None))]


@dataclass
class OptimizerPair:
    saved: SavedState
    found: SavedOptimizer
    contents: Contents
    attached: Attached | None
    pairs: dict[Tensor, HeldWeight]
    options: Options
    replay: Replay | None = None

    def checks(self, steps: int | None, rivals: bool) -> list[Check]:
        if self.options.weights_only:
            return [Check("optimizer", Finding.NOT_CHECKED, "only the weights were asked for")]
        if self.attached is None:
            detail = "the converted file has none; if that is meant, say --weights-only"
            return [Check("optimizer", Finding.DIFFERENT, detail)]
        handle, custom = self.attached.handle, self.options.custom_objects
        done, borrowed = self._completed(self.attached)
        if isinstance(handle, Keras3Handle) and handle.live.is_compat:
            # optcompat hands a frozen variable its slots when it first meets it.
            owners = [w for t, w in self.pairs.items() if any(t in c for c in done.slots.values())]
            handle.live.build((), [weight.variable for weight in owners])
        if done.family is Family.KERAS3 and done.unbound and isinstance(handle, Keras3Handle):
            done = self._tied_by_position(done, handle)
        checks = [optimizer_state.compare_slots(done, handle, self.pairs)]
        if done.slots and (self.found.unbound or done.family is Family.STANDALONE):
            detail = "the source's slots have no names, and are read in the converter's order"
            checks.append(Check("slot order", Finding.NOT_CHECKED, detail))
        checks += optimizer_state.compare_counters(done, handle)
        if borrowed:
            detail = f"the source does not hold {', '.join(borrowed)}"
            checks.append(Check("assumptions", Finding.NOT_CHECKED, detail))
        if not self.contents.has_settings:
            detail = "the converted file holds only the learning rate; the rest is up to your code"
            checks.append(Check("other settings", Finding.NOT_CHECKED, detail))
        try:
            checks.append(optimizer_state.compare_settings(done, handle, custom))
        except Unavailable as why:
            checks.append(Check("settings", Finding.NOT_CHECKED, str(why)))
        trained = set(self.attached.trained)
        weights = {tensor: weight for tensor, weight in self.pairs.items() if weight in trained}
        try:
            check, self.replay = Replayer(done, self.found, handle, custom).run(
                weights, steps, rivals
            )
        except Unavailable as why:
            check = Check("replay", Finding.NOT_CHECKED, str(why))
        return [*checks, check]

    def _completed(self, attached: Attached) -> tuple[SavedOptimizer, list[str]]:
        """What the source does not tell is taken from the conversion, and named."""
        saved, found, options, handle = self.saved, self.found, self.options, attached.handle
        name = options.optimizer or (None if found.class_name else handle.class_name)
        orders = self._orders() if found.unbound else ()
        first = complete(saved, found, name, options.settings, orders=orders)
        theirs = {**handle.settings(), "iterations": optimizer_state.value_of(handle, "iterations")}
        unknown = [*first.assumed, *(() if found.has_config else _NEVER_IN_A_CHECKPOINT)]
        taken = {
            key: theirs[key]
            for key in unknown
            if theirs.get(key) is not None
            and not optimizer_state.close(theirs[key], first.assumed.get(key))
        }
        if "epsilon" in taken and optimizer_state.close(
            taken["epsilon"], first.assumed["epsilon"] ** 2
        ):
            del taken["epsilon"]  # The conversion squared it, to go inside the root.
        if first.class_name != handle.class_name:
            taken = {}
        done = complete(saved, found, name, {**taken, **options.settings}, orders=orders)
        borrowed = ["the class"] if name is not None and not options.optimizer else []
        borrowed += [key for key in first.assumed if key != "iterations"]
        if not found.has_config and found.family is not Family.TF1:
            borrowed.append("the clipping")
        return replace(done, assumed=first.assumed), borrowed

    def _tied_by_position(self, saved: SavedOptimizer, handle: Keras3Handle) -> SavedOptimizer:
        """Keras 3 lists an optimizer's variables in the order in which the class makes them."""
        arrays = dict(zip(map(id, handle.live.outer.variables), saved.unbound, strict=False))
        layout = NEW_LAYOUTS.get(handle.class_name)
        slots = {}
        for name in layout.lists if layout else ():
            found = ((t, id(handle.slot(w.variable, name))) for t, w in self.pairs.items())
            if column := {tensor: arrays[slot] for tensor, slot in found if slot in arrays}:
                slots[name] = column
        product = arrays.get(id(handle.scalar("momentum_cache")))
        scalars = {"momentum_cache": float(product.read())} if product else {}
        return replace(saved, slots=slots, scalars=scalars)

    def _orders(self) -> list[list[list[Tensor]]]:
        """The orders that unnamed slots can be in, which only the converter knows."""
        if self.saved.model_config is not None:
            return load(
                self.saved, self.options.without_optimizer(), Transfer()
            ).restoration.orders()
        variables = {tensor: weight.variable for tensor, weight in self.pairs.items()}
        orders = training_orders([self.contents.model], Keras2View(), variables)
        if self.saved.layout is Layout.NONE:
            weights = {id(weight.variable): weight for weight in self.contents.weights}
            self.pairs = {t: weights[id(v)] for t, v in variables.items() if id(v) in weights}
        return orders
