"""Run every check that the two files allow, and say which they do not."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from optmigrate._errors import UsageError
from optmigrate._formats.sources import read
from optmigrate._restore.optimizers.choose_class import choose
from optmigrate._restore.optimizers.complete import complete
from optmigrate._restore.pairing import training_orders
from optmigrate._restore.pairing.keras2_view import View
from optmigrate._restore.transfer import Transfer
from optmigrate._restore.whole_model import load
from optmigrate._saved.options import Options
from optmigrate._saved.state import Family, Format, SavedOptimizer, SavedState, Tensor
from optmigrate._verify import plot, replay, state
from optmigrate._verify.converted import Attached, Result, Weight, open_converted, without_optimizer
from optmigrate._verify.predictions import compare_predictions
from optmigrate._verify.reference import start_reference
from optmigrate._verify.report import Check, Outcome, Replay, Unavailable, Verification, brief
from optmigrate._verify.trainers import InKeras3
from optmigrate._verify.weights import compare_weights

_WORST_SHOWN = 3
_NEVER_IN_A_CHECKPOINT = ("clipnorm", "clipvalue", "global_clipnorm", "weight_decay")


@contextmanager
def _quiet() -> Iterator[None]:
    """tf-keras logs advice about files and models that are not the user's to change."""
    loggers = [logging.getLogger(name) for name in ("tensorflow", "absl")]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


def run_checks(
    source: Path, converted: Path, options: Options, steps: int | None, picture: Path | None
) -> Verification:
    saved, file = read(source), read(converted)
    if saved.by_keras3:
        raise UsageError(
            f"{source} is from Keras 3 already, so there is nothing to compare with.",
            "Give the old file first, and the converted one second.",
        )
    if picture:
        plot.check_plot(picture, [*saved.files, *file.files])
    with _quiet():
        result = open_converted(saved, file, options)
        pairs, checks = compare_weights(saved, result)
        if result.model is None:
            why = "the converted file was not loaded into a model"
            checks.append(Check("predictions", Outcome.NOT_CHECKED, why))
        else:
            checks.append(compare_predictions(saved, result.model))
        checks += result.caveats
        replays = []
        for found, attached in _optimizers(saved, result, pairs, options):
            comparison = _Comparison(saved, found, result, attached, dict(pairs), options)
            own = comparison.checks(steps, rivals=picture is not None)
            checks += [replace(check, optimizer=found.path) for check in own]
            replays += [comparison.replay] if comparison.replay else []
    if picture and replays:
        plot.draw(picture, replays)
    elif picture:
        checks.append(Check("plot", Outcome.NOT_CHECKED, "there was no replay to draw"))
    return Verification(source, converted, tuple(checks), tuple(replays))


def _optimizers(
    saved: SavedState, result: Result, pairs: Mapping[Tensor, Weight], options: Options
) -> list[tuple[SavedOptimizer, Attached | None]]:
    """The source's optimizers that the converted file should continue, each with its successor."""
    if result.model is None:
        by_path = {attached.path: attached for attached in result.optimizers}
        excused = {caveat.optimizer for caveat in result.caveats}
        return [(one, by_path.get(one.path)) for one in saved.optimizers if one.path not in excused]

    def claim(one: SavedOptimizer) -> tuple[bool, int, bool]:
        slots = sum(weight in pairs for column in one.slots.values() for weight in column)
        return one.path in options.objects, slots, not one.slots

    best = max(saved.optimizers, key=claim, default=None)
    if best is None or not any(claim(best)):
        return []
    return [(best, next(iter(result.optimizers), None))]


class _Comparison:
    """One optimizer of the source, and the one that continues it."""

    def __init__(
        self,
        saved: SavedState,
        found: SavedOptimizer,
        result: Result,
        attached: Attached | None,
        pairs: dict[Tensor, Weight],
        options: Options,
    ) -> None:
        self.saved, self.found, self.result, self.attached = saved, found, result, attached
        self.pairs, self.options = pairs, options
        self.replay: Replay | None = None

    def checks(self, steps: int | None, rivals: bool) -> list[Check]:
        if self.options.weights_only:
            return [Check("optimizer", Outcome.NOT_CHECKED, "only the weights were asked for")]
        if self.attached is None:
            detail = "the converted file has none; if that is meant, say --weights-only"
            return [Check("optimizer", Outcome.DIFFERENT, detail)]
        trainer = self.attached.trainer
        done, borrowed = self._completed(self.attached)
        if isinstance(trainer, InKeras3) and trainer.live.is_compat:
            # optcompat hands a frozen variable its slots when it first meets it.
            owners = [w for t, w in self.pairs.items() if any(t in c for c in done.slots.values())]
            trainer.live.build((), [weight.variable for weight in owners])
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
        for name, check in (
            (
                "settings",
                lambda: state.compare_settings(done, trainer, self.options.custom_objects),
            ),
            ("replay", lambda: self._replay(done, steps, rivals)),
        ):
            try:
                checks.append(check())
            except Unavailable as why:
                checks.append(Check(name, Outcome.NOT_CHECKED, str(why)))
        return checks

    def _completed(self, attached: Attached) -> tuple[SavedOptimizer, list[str]]:
        """What the source does not tell is taken from the conversion, and named."""
        saved, found, options, trainer = self.saved, self.found, self.options, attached.trainer
        name = options.optimizer or (None if found.class_name else trainer.class_name)
        orders = self._orders() if found.unbound else ()
        first = complete(saved, found, name, options.settings, orders=orders)
        theirs = {**trainer.settings(), "iterations": state.value_of(trainer, "iterations")}
        open_ = [*first.assumed, *(() if found.has_config else _NEVER_IN_A_CHECKPOINT)]
        taken = {
            key: theirs[key]
            for key in open_
            if theirs.get(key) is not None and not state.close(theirs[key], first.assumed.get(key))
        }
        if "epsilon" in taken and state.close(taken["epsilon"], first.assumed["epsilon"] ** 2):
            del taken["epsilon"]  # The conversion squared it, to go inside the root.
        if first.class_name != trainer.class_name:
            taken = {}
        done = complete(saved, found, name, {**taken, **options.settings}, orders=orders)
        borrowed = ["the class"] * (name is not None and not options.optimizer)
        borrowed += [key for key in first.assumed if key != "iterations"]
        borrowed += ["the clipping"] * (not found.has_config and found.family is not Family.TF1)
        return replace(done, assumed=first.assumed), borrowed

    def _orders(self) -> list[list[list[Tensor]]]:
        """The orders that unnamed slots can be in, which only the converter knows."""
        if self.saved.model_config is not None:
            return load(
                self.saved, without_optimizer(self.options), Transfer()
            ).restoration.orders()
        variables = {tensor: weight.variable for tensor, weight in self.pairs.items()}
        orders = training_orders([self.result.model], View(), variables)
        if self.saved.format is Format.WEIGHT_LIST:
            weights = {id(weight.variable): weight for weight in self.result.weights}
            self.pairs = {t: weights[id(v)] for t, v in variables.items() if id(v) in weights}
        return orders

    def _replay(self, done: SavedOptimizer, steps: int | None, rivals: bool) -> Check:
        assert self.attached is not None
        trainer, trained = self.attached.trainer, set(self.attached.trained)
        weights = {tensor: weight for tensor, weight in self.pairs.items() if weight in trained}
        if not weights:
            raise Unavailable("no trainable variable was found in both files")
        steps = steps or replay.default_steps(list(weights))
        copies = {tensor: tf.Variable(weight.read()) for tensor, weight in weights.items()}
        reference = start_reference(done, self.found, copies, self.options.custom_objects)
        for weight in weights.values():
            weight.variable._constraint = None  # It is the model's, and no part of the optimizer.
        runners = {"converted": replay.Runner(trainer, [w.variable for w in weights.values()])}
        for name in ("stock", "fresh") * rivals:
            runners[name] = self._stock(done, weights, with_state=name == "stock")
        try:
            distances = replay.replay(
                replay.Runner(reference, list(copies.values())),
                list(runners.values()),
                [replay.gradient_scale(done, tensor) for tensor in weights],
                [_is_table(weight) for weight in weights.values()],
                steps,
            )
        except (ValueError, TypeError, KeyError, RuntimeError, tf.errors.OpError) as error:
            return Check("replay", Outcome.DIFFERENT, f"a step fails ({brief(error)})")
        names = [weight.name for weight in weights.values()]
        drifts, beyond = distances.drift_by_variable(0), distances.beyond_rounding(0)
        ranked = np.lexsort((-np.nan_to_num(drifts, nan=np.inf), ~beyond))[:_WORST_SHOWN]
        self.replay = Replay(
            done.path,
            reference.title,
            trainer.title,
            distances.drift(0),
            {names[index]: float(drifts[index]) for index in ranked},
            {name: distances.drift(index) for index, name in enumerate(runners) if index},
        )
        detail = f"drift {self.replay.drift[-1]:.1e} from {reference.title} after {steps} steps"
        return Check("replay", Outcome.DIFFERENT if beyond.any() else Outcome.SAME, detail)

    def _stock(
        self, done: SavedOptimizer, weights: Mapping[Tensor, Weight], with_state: bool
    ) -> replay.Runner:
        custom: Mapping[str, Any] = self.options.custom_objects
        plain = replace(done, loss_scale=None)
        choice = choose(plain, "keras", sparse=False, frozen_slots=False, custom_objects=custom)
        variables = replay.stock_variables({tensor: w.read() for tensor, w in weights.items()})
        choice.optimizer.build(list(variables.values()))
        trainer = InKeras3(choice.optimizer)
        if with_state:
            trainer.take_state(done, variables)
        return replay.Runner(trainer, list(variables.values()))


def _is_table(weight: Weight) -> bool:
    return weight.name.endswith("embeddings") and len(weight.variable.shape) == 2
