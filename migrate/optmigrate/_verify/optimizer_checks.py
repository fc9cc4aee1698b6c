"""Each optimizer of the source beside the one that continues it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from optcatalog.optimizers import CLIPPING, NEW_LAYOUTS
from optmigrate._reference.optimizers.interface import InKeras3
from optmigrate._restore.optimizers.complete import complete
from optmigrate._restore.pairing import training_orders
from optmigrate._restore.pairing.keras2_view import View
from optmigrate._restore.transfer import Transfer
from optmigrate._restore.whole_model import load
from optmigrate._saved.options import Options
from optmigrate._saved.state import Family, Layout, SavedOptimizer, SavedState, Tensor
from optmigrate._verify import state
from optmigrate._verify.loaded import Attached, Result, Weight
from optmigrate._verify.replay import Replayer
from optmigrate._verify.report import Check, Outcome, Replay, Unavailable

_NEVER_IN_A_CHECKPOINT = (*CLIPPING, "weight_decay")


def comparisons(
    saved: SavedState, result: Result, pairs: Mapping[Tensor, Weight], options: Options
) -> list["Comparison"]:
    """One for each optimizer of the source that the converted file should continue."""

    def of(found: SavedOptimizer, attached: Attached | None) -> Comparison:
        return Comparison(saved, found, result, attached, dict(pairs), options)

    if result.model is None:
        by_path = {attached.path: attached for attached in result.optimizers}
        excused = {caveat.optimizer for caveat in result.caveats}
        return [of(o, by_path.get(o.path)) for o in saved.optimizers if o.path not in excused]

    def claim(one: SavedOptimizer) -> tuple[bool, int, bool]:
        """The model's optimizer is the one that the user named, else the one with its slots."""
        slots = sum(weight in pairs for column in one.slots.values() for weight in column)
        return one.path in options.objects, slots, not one.slots

    best = max(saved.optimizers, key=claim, default=None)
    if best is None or not any(claim(best)):
        return []
    return [of(best, next(iter(result.optimizers), None))]


@dataclass
class Comparison:
    saved: SavedState
    found: SavedOptimizer
    result: Result
    attached: Attached | None
    pairs: dict[Tensor, Weight]
    options: Options
    replay: Replay | None = None

    def checks(self, steps: int | None, rivals: bool) -> list[Check]:
        if self.options.weights_only:
            return [Check("optimizer", Outcome.NOT_CHECKED, "only the weights were asked for")]
        if self.attached is None:
            detail = "the converted file has none; if that is meant, say --weights-only"
            return [Check("optimizer", Outcome.DIFFERENT, detail)]
        trainer, custom = self.attached.trainer, self.options.custom_objects
        done, borrowed = self._completed(self.attached)
        if isinstance(trainer, InKeras3) and trainer.live.is_compat:
            # optcompat hands a frozen variable its slots when it first meets it.
            owners = [w for t, w in self.pairs.items() if any(t in c for c in done.slots.values())]
            trainer.live.build((), [weight.variable for weight in owners])
        if done.family is Family.KERAS3 and done.unbound and isinstance(trainer, InKeras3):
            done = self._tied_by_position(done, trainer)
        checks = [state.compare_slots(done, trainer, self.pairs)]
        if done.slots and (self.found.unbound or done.family is Family.STANDALONE):
            detail = "the source's slots have no names, and are read in the converter's order"
            checks.append(Check("slot order", Outcome.NOT_CHECKED, detail))
        checks += state.compare_counters(done, trainer)
        if borrowed:
            detail = f"the source does not hold {', '.join(borrowed)}"
            checks.append(Check("assumptions", Outcome.NOT_CHECKED, detail))
        if not self.result.has_settings:
            detail = "the converted file holds only the learning rate; the rest is up to your code"
            checks.append(Check("other settings", Outcome.NOT_CHECKED, detail))
        try:
            checks.append(state.compare_settings(done, trainer, custom))
        except Unavailable as why:
            checks.append(Check("settings", Outcome.NOT_CHECKED, str(why)))
        trained = set(self.attached.trained)
        weights = {tensor: weight for tensor, weight in self.pairs.items() if weight in trained}
        try:
            check, self.replay = Replayer(done, self.found, trainer, custom).run(
                weights, steps, rivals
            )
        except Unavailable as why:
            check = Check("replay", Outcome.NOT_CHECKED, str(why))
        return [*checks, check]

    def _completed(self, attached: Attached) -> tuple[SavedOptimizer, list[str]]:
        """What the source does not tell is taken from the conversion, and named."""
        saved, found, options, trainer = self.saved, self.found, self.options, attached.trainer
        name = options.optimizer or (None if found.class_name else trainer.class_name)
        orders = self._orders() if found.unbound else ()
        first = complete(saved, found, name, options.settings, orders=orders)
        theirs = {**trainer.settings(), "iterations": state.value_of(trainer, "iterations")}
        unknown = [*first.assumed, *(() if found.has_config else _NEVER_IN_A_CHECKPOINT)]
        taken = {
            key: theirs[key]
            for key in unknown
            if theirs.get(key) is not None and not state.close(theirs[key], first.assumed.get(key))
        }
        if "epsilon" in taken and state.close(taken["epsilon"], first.assumed["epsilon"] ** 2):
            del taken["epsilon"]  # The conversion squared it, to go inside the root.
        if first.class_name != trainer.class_name:
            taken = {}
        done = complete(saved, found, name, {**taken, **options.settings}, orders=orders)
        borrowed = ["the class"] if name is not None and not options.optimizer else []
        borrowed += [key for key in first.assumed if key != "iterations"]
        if not found.has_config and found.family is not Family.TF1:
            borrowed.append("the clipping")
        return replace(done, assumed=first.assumed), borrowed

    def _tied_by_position(self, saved: SavedOptimizer, trainer: InKeras3) -> SavedOptimizer:
        """Keras 3 lists an optimizer's variables in the order in which the class makes them."""
        arrays = dict(zip(map(id, trainer.live.outer.variables), saved.unbound, strict=False))
        layout = NEW_LAYOUTS.get(trainer.class_name)
        slots = {}
        for name in layout.lists if layout else ():
            found = ((t, id(trainer.slot(w.variable, name))) for t, w in self.pairs.items())
            if column := {tensor: arrays[slot] for tensor, slot in found if slot in arrays}:
                slots[name] = column
        product = arrays.get(id(trainer.scalar("momentum_cache")))
        scalars = {"momentum_cache": float(product.read())} if product else {}
        return replace(saved, slots=slots, scalars=scalars)

    def _orders(self) -> list[list[list[Tensor]]]:
        """The orders that unnamed slots can be in, which only the converter knows."""
        if self.saved.model_config is not None:
            return load(
                self.saved, self.options.without_optimizer(), Transfer()
            ).restoration.orders()
        variables = {tensor: weight.variable for tensor, weight in self.pairs.items()}
        orders = training_orders([self.result.model], View(), variables)
        if self.saved.layout is Layout.NONE:
            weights = {id(weight.variable): weight for weight in self.result.weights}
            self.pairs = {t: weights[id(v)] for t, v in variables.items() if id(v) in weights}
        return orders
