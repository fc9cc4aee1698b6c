"""The old model beside the converted one: predictions, and the loss and gradients of a step."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tensorflow as tf

from optcatalog.eras import TF215, Release
from optmigrate._reference.old_model import TRACED, OldNumbers
from optmigrate._reference.portable.model.chance import fixed_draws
from optmigrate._reference.portable.model.messages import GIVE_DATA, Observation, Response, describe
from optmigrate._reference.portable.model.trials import measure
from optmigrate._reference.stand_in.gaps import left_as_is
from optmigrate._saved.state import SavedState, label
from optmigrate._verify.keras3_subject import subject_for
from optmigrate._verify.layer_settings import SettingsPair
from optmigrate._verify.memory import released_after
from optmigrate._verify.report import Check, Finding
from optmigrate._verify.weights import Fingerprints, compare_trainable

TOLERANCE = 1e-4
"""For predictions, of an output's largest value; and for the loss."""
GRADIENT_TOLERANCE = 1e-2
"""Of a gradient's norm. One ReLU that rounds to the other side of zero can cost 1e-3."""
_COARSE = {"float16": 2e-2, "bfloat16": 1e-1}
"""The least tolerance for layers that compute in 16 bits. A GPU's TensorFloat-32 is as float16."""
_NUDGES = 10
"""The gap may also be this many times what a nudge to the old model's weights causes."""
_TOO_RANDOM = 0.05
_IF_RANDOM = (
    "If it is unstable, give a real batch with --data. If it samples, leave out --old-python and "
    "use the TensorFlow backend, so that both models get the same numbers."
)


@dataclass(frozen=True)
class _Gap:
    """Both are relative to the size of the old values."""

    size: float
    noise: float
    where: str


Gaps = Callable[[Response, Response, Response], Iterator[_Gap]]
"""From the old result, the old result after the nudge, and the new result."""


def compare_models(
    saved: SavedState,
    old: OldNumbers,
    model: Any,
    prints: Fingerprints,
    settings: SettingsPair | None,
    *,
    with_step: bool,
) -> list[Check]:
    """`model` is of Keras 3 or of tf-keras. `settings` gets to watch it run."""
    observations = old.measurement.observations
    try:
        with subject_for(model, prints.paired(model.weights)) as subject, fixed_draws() as drawn:
            subject.form = old.measurement.form
            responses = []
            for seen in observations:
                with released_after(saved.weights):
                    responses.append(measure(subject, seen.trial))
            if settings:
                settings.watch_flags(subject, observations[0].trial.inputs)
    except Exception as error:
        detail = f"the converted model fails on the old model's input ({describe(error)})"
        return [Check("predictions", Finding.DIFFERENT, detail)]
    dtypes = {str(getattr(layer, "compute_dtype", "")) for layer in subject.layers}
    dtypes |= {"float16"} if tf.config.list_physical_devices("GPU") else set()
    judge = _Judge(
        observations,
        responses,
        old.computed_by,
        least=max(_COARSE.get(dtype, 0.0) for dtype in dtypes),
        draws_differ=old.measurement.has_drawn and not drawn,
    )
    predictions = rebuilt = judge.predictions()
    if old.traced:
        by_trace = replace(judge, observations=old.traced, computed_by=TRACED).predictions()
        predictions = rebuilt if by_trace.outcome is Finding.NOT_CHECKED else by_trace
    checks = [predictions]
    if with_step and predictions.outcome is Finding.SAME and rebuilt.outcome is Finding.DIFFERENT:
        detail = f"the model that {old.computed_by} built predicts otherwise than {TRACED}"
        checks.append(Check("loss", Finding.NOT_CHECKED, detail))
    elif with_step and (instead := _without_step(old, responses)):
        checks.append(instead)
    elif with_step:
        checks.append(judge.judged("loss", _loss_gaps, TOLERANCE))
        gaps = _gradient_gaps(saved, prints)
        checks.append(judge.judged("gradients", gaps, GRADIENT_TOLERANCE))
    checks += compare_trainable(saved, old.measurement.trainable, subject.trainable())
    if predictions is not rebuilt and not with_step:
        return checks  # Nothing rests on the stand-in.
    if old.translated_lambdas and predictions is rebuilt:
        detail = "both models use the converter's translation; --old-python runs the bytecode"
        checks.append(Check("Lambda layers", Finding.NOT_CHECKED, detail))
    return checks + _release(saved, old)


def _without_step(old: OldNumbers, responses: Sequence[Response]) -> Check | None:
    stepped = [
        new
        for seen, new in zip(old.measurement.observations, responses, strict=True)
        if seen.response.loss is not None
    ]
    errors = [seen.response.error for seen in old.measurement.observations if seen.response.error]
    if old.measurement.no_step or not stepped:
        why = f" ({errors[0]})" if errors else ""
        detail = (
            old.measurement.no_step
            or f"the old model takes no step on these targets{why}; give --data"
        )
        return Check("loss", Finding.NOT_CHECKED, detail)
    for new in stepped:
        if new.error:
            return Check("loss", Finding.DIFFERENT, f"a training step fails ({new.error})")
        if new.loss is None:
            return Check("loss", Finding.NOT_CHECKED, "the converted model is not compiled")
    return None


@dataclass(frozen=True)
class _Judge:
    observations: Sequence[Observation]
    responses: Sequence[Response]
    """The converted model's, to the same trials."""
    computed_by: str
    least: float
    """The tolerance that the precision of the layers calls for."""
    draws_differ: bool
    """Whether only the old model got fixed numbers in the place of random ones."""

    def predictions(self) -> Check:
        return self.judged("predictions", _output_gaps, TOLERANCE, required=True)

    def judged(self, name: str, gaps: Gaps, tolerance: float, *, required: bool = False) -> Check:
        """A trial counts if the old numbers are finite and repeat."""
        tolerance, counted, skipped = max(tolerance, self.least), {}, {}
        for seen, new in zip(self.observations, self.responses, strict=True):
            trial = seen.trial.name
            if gaps is not _output_gaps and None in (seen.response.loss, seen.nudged.loss):
                skipped[trial] = f"the old model takes no step on {trial}", GIVE_DATA
                continue
            with np.errstate(all="ignore"):
                found = list(gaps(seen.response, seen.nudged, new))
            worst = max(found, key=lambda gap: _excess(gap, tolerance), default=None)
            differs = worst is not None and _excess(worst, tolerance) > 1
            if worst and differs and not self.draws_differ:
                size = f"{worst.size:.1e} from" if np.isfinite(worst.size) else "unlike"
                detail = f"{size} the old model's on {trial}: {worst.where}"
                return Check(name, Finding.DIFFERENT, detail)
            if not all(np.isfinite(gap.noise) for gap in found):
                skipped[trial] = f"the old model gives NaN or Inf on {trial}", GIVE_DATA
            elif differs or any(gap.noise > _TOO_RANDOM for gap in found):
                skipped[trial] = f"the old model is random or unstable on {trial}", _IF_RANDOM
            else:
                counted[trial] = max((gap.size for gap in found), default=0.0)
        if (first := self.observations[0].trial.name) not in counted:
            why, remedy = skipped[first]
            return Check(name, Finding.NOT_CHECKED, why, remedy=remedy if required else None)
        detail = f"{max(counted.values()):.1e} from {self.computed_by}, on {' and '.join(counted)}"
        return Check(name, Finding.SAME, detail)


def _excess(gap: _Gap, tolerance: float) -> float:
    if not gap.noise <= _TOO_RANDOM:
        return -1.0
    return float(np.nan_to_num(gap.size / (tolerance + _NUDGES * gap.noise), nan=np.inf))


def _output_gaps(old: Response, again: Response, new: Response) -> Iterator[_Gap]:
    shapes, wanted = ([y.shape for y in result.outputs] for result in (new, old))
    if shapes != wanted:
        yield _Gap(np.inf, 0.0, f"shapes {shapes}, but were {wanted}")
        return
    triples = zip(old.outputs, again.outputs, new.outputs, strict=True)
    for number, (was, nudged, now) in enumerate(triples, 1):
        if was.dtype.kind in "OSU":
            equal = np.array_equal(was.astype("S"), now.astype("S"))
            yield _Gap(float(not equal), 0.0, f"output {number}")
            continue
        was, nudged, now = (np.asarray(y, "float64") for y in (was, nudged, now))
        largest = max(np.abs(was).max(initial=0.0), 1e-3)
        size, noise = (float(np.abs(y - was).max(initial=0.0) / largest) for y in (now, nudged))
        yield _Gap(size, noise, f"output {number}")


def _loss_gaps(old: Response, again: Response, new: Response) -> Iterator[_Gap]:
    assert old.loss is not None and again.loss is not None and new.loss is not None
    size, noise = (abs(x - old.loss) / max(abs(old.loss), 1e-2) for x in (new.loss, again.loss))
    # `log(1 - p + epsilon)` at p = 1 depends on the order in which a graph adds the terms.
    if any(y.dtype.kind == "f" and np.isclose(y, 1, 1e-6).any() for y in old.outputs):
        noise = max(noise, 1e-3)
    yield _Gap(size, noise, f"{new.loss:.6g}, but was {old.loss:.6g}")


def _gradient_gaps(saved: SavedState, prints: Fingerprints) -> Gaps:
    names = [label(tensor) for tensor in saved.weights]

    def gaps(old: Response, again: Response, new: Response) -> Iterator[_Gap]:
        norm = np.linalg.norm
        every: Mapping[int, list[np.ndarray]] = old.gradients
        # Some gradients are zero but for rounding, such as that of a bias before a normalization.
        floor = max([1e-2 * norm(g) for group in every.values() for g in group] + [1e-6])
        for number in (every.keys() & new.gradients.keys()) - prints.relaid:
            for was, nudged in zip(every[number], again.gradients[number], strict=True):
                scale = max(norm(was), floor)
                # Variables with equal values cannot be told apart, so the closest one counts.
                size = np.min([norm(now - was) for now in new.gradients[number]])
                yield _Gap(
                    float(size / scale), float(norm(nudged - was) / scale), f"`{names[number]}`"
                )

    return gaps


def _release(saved: SavedState, old: OldNumbers) -> list[Check]:
    wrote = Release.parse(saved.keras_version)
    title = f"Keras {saved.keras_version}" if saved.keras_version else "the release that saved it"
    if old.version is None and wrote.era and wrote.era.version != TF215.version:
        gaps = " and ".join(
            left_as_is(wrote.era, str(saved.model_config or old.measurement.config))
        )
        but = f", but not in {gaps}" if gaps else ""
        detail = f"tf-keras stood in for {title}{but}; --old-python asks the real one"
    elif old.version and saved.keras_version and Release.parse(old.version) != wrote:
        detail = f"the old Python has Keras {old.version}, and {title} saved the source"
    else:
        return []
    return [Check("release", Finding.NOT_CHECKED, detail)]
