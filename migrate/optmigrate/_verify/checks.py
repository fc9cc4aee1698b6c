"""Run every check that the two files allow, and say which they do not."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from zipfile import BadZipFile

import numpy as np

from optcatalog.eras import Release
from optmigrate._api.prepare_source import prepared
from optmigrate._errors import UsageError
from optmigrate._formats.reading import read
from optmigrate._interpreter import find_python
from optmigrate._plots import check_plot
from optmigrate._reference.blueprint import is_network
from optmigrate._reference.errors import Unavailable
from optmigrate._reference.old_model import Data, OldNumbers, measure_old_model
from optmigrate._saved.options import Options
from optmigrate._saved.state import Format, Layout, SavedState
from optmigrate._urls import Given, Location, location, reported
from optmigrate._verify import inference, plot
from optmigrate._verify.contents import Contents
from optmigrate._verify.converted import loader_for
from optmigrate._verify.keras3_subject import measure_in_keras3
from optmigrate._verify.layer_settings import SettingsPair
from optmigrate._verify.memory import released_after
from optmigrate._verify.metrics import compare_metrics
from optmigrate._verify.model_checks import compare_models
from optmigrate._verify.optimizer_checks import optimizer_pairs
from optmigrate._verify.report import Check, Finding, Verification
from optmigrate._verify.weights import Fingerprints, compare_weights


@dataclass(frozen=True)
class VerifyOptions:
    """The options that `verify` has and `convert` has not."""

    steps: int | None = None
    plot: Given | None = None
    data: Given | None = None
    old_python: str | None = None

    def __post_init__(self) -> None:
        if self.steps is not None and (not isinstance(self.steps, int) or self.steps < 1):
            raise UsageError(f"The number of steps cannot be {self.steps!r}.", "Give 1 or more.")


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
    source: Given, converted: Given, options: Options, extras: VerifyOptions
) -> Verification:
    if options.inference:
        return inference.check(
            source, converted, options, lambda twin, exact: run_checks(source, twin, exact, extras)
        )
    python = extras.old_python and find_python(extras.old_python)
    data = _read_data(location(extras.data)) if extras.data else None
    saved, file = read(source), read(converted)
    if saved.by_keras3 and saved.format != Format.H5_MODEL and not saved.is_shimmed_network:
        raise UsageError(
            f"{saved.name} is from Keras 3 already, so there is nothing to compare with.",
            "Give the old file first, and the converted one second.",
        )
    if extras.plot:
        check_plot(location(extras.plot), [*saved.files, *file.files])
    load_converted = loader_for(file)
    with _quiet(), prepared(saved, options) as (saved, options):
        prints = Fingerprints(saved)
        with released_after(saved.weights):
            old = _old_numbers(saved, options, prints, data, python)
        with released_after(saved.weights):
            contents = load_converted(saved, file, options)
        needed = () if isinstance(old, Unavailable) else old.measurement.trainable
        pairs, checks = compare_weights(saved, contents, prints, needed)
        checks += _model_checks(saved, file, old, contents, prints, options)
        checks += contents.caveats
        replays = []
        for pair in optimizer_pairs(saved, contents, pairs, options):
            own = pair.checks(extras.steps, rivals=extras.plot is not None)
            checks += [replace(check, optimizer=pair.found.path) for check in own]
            replays += [pair.replay] if pair.replay else []
    if extras.plot and replays:
        plot.draw(location(extras.plot), replays)
    elif extras.plot:
        checks.append(Check("plot", Finding.NOT_CHECKED, "there was no replay to draw"))
    return Verification(
        reported(location(source)), reported(location(converted)), tuple(checks), tuple(replays)
    )


def _old_numbers(
    saved: SavedState, options: Options, prints: Fingerprints, data: Data, python: str | None
) -> OldNumbers | Unavailable:
    """The old model's results, or why there are none. It is freed before the new one loads."""
    if saved.layout is Layout.NONE:
        return Unavailable("the source holds no weights")
    try:
        if saved.by_keras3:
            return measure_in_keras3(saved, options, prints, data)
        return measure_old_model(saved, options, prints.first_equal, data, python)
    except Unavailable as why:
        return Unavailable(str(why), why.remedy)  # Its traceback would keep the model alive.


def _model_checks(
    saved: SavedState,
    file: SavedState,
    old: OldNumbers | Unavailable,
    contents: Contents,
    prints: Fingerprints,
    options: Options,
) -> list[Check]:
    """What the model computes, and the settings that it trains with."""
    model = contents.restored if contents.model is None else contents.model
    with_step = (
        contents.model is not None and bool(contents.optimizers) and not options.weights_only
    )
    release = Release.parse(saved.keras_version)
    config = saved.model_config
    if not is_network(config):
        config = None if isinstance(old, Unavailable) else old.measurement.config
    settings, metrics = None, []
    if config and contents.model is not None:
        settings = SettingsPair(config, model, release, reads_flags=not saved.by_keras3)
    if with_step and saved.training_config:
        compiled = model.get_compile_config() if file.by_keras3 else file.training_config
        given = options.custom_objects
        metrics = compare_metrics(saved.training_config, compiled or {}, model, release, given)
    if isinstance(old, Unavailable) or isinstance(model, Unavailable):
        why = old if isinstance(old, Unavailable) else model
        checks = [Check("predictions", Finding.NOT_CHECKED, str(why), remedy=why.remedy)]
    else:
        checks = compare_models(saved, old, model, prints, settings, with_step=with_step)
    return checks + (settings.checks() if settings else []) + metrics


def _read_data(path: Location) -> dict[str, np.ndarray]:
    try:
        with path.open("rb") as stream, np.load(stream, allow_pickle=False) as arrays:
            data = dict(arrays)
        if not data:
            raise ValueError("it is empty")
    except (OSError, ValueError, TypeError, EOFError, BadZipFile) as error:
        raise UsageError(
            f"{path} cannot be read as an .npz file of arrays: {str(error).rstrip('.')}.",
            "Save one batch with np.savez(file, x=inputs, y=targets).",
        ) from error
    return data
