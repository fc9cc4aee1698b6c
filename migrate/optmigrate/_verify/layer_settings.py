"""The settings of layers that act only in training, and so show in no prediction.

The old ones are read from the saved config, and the new ones from the loaded model's layers.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from typing import Any

import keras

from optcatalog.api.layer_names import keras3_name
from optcatalog.eras import Release
from optcompat._layers.traced import TracedLayer
from optmigrate._models import op_layers
from optmigrate._models.decoding import decode, inner_layers, is_object
from optmigrate._models.stock_names import had_layer
from optmigrate._reference.blueprint import is_network
from optmigrate._reference.portable.model.messages import SUBCLASS, Arrays, Json
from optmigrate._reference.portable.model.subject import Subject
from optmigrate._reference.portable.patching import wrapped
from optmigrate._saved.notes import some
from optmigrate._verify.report import Check, Finding, judged


class Kind(StrEnum):
    """The values are the names of the checks."""

    DROPOUT = "dropout"
    NOISE = "noise"
    MOMENTUM = "momentum"
    CONSTRAINTS = "constraints"
    REGULARIZERS = "regularizers"


# For each kind: the classes that have it, and the keys in their configs.
_WHERE = (
    (Kind.DROPOUT, r"(Spatial|Alpha|Gaussian)?Dropout(\dD)?", "rate|noise_shape"),
    (Kind.DROPOUT, "", r"\w*dropout(_rate)?"),
    (Kind.NOISE, "GaussianNoise", "stddev"),
    (Kind.NOISE, r"Random(?!Fourier)[A-Z]\w+", r"\w*factor|mode|fill_mode|fill_value"),
    (Kind.NOISE, "RandomBrightness", "value_range"),
    (Kind.MOMENTUM, "", "momentum"),
    (Kind.CONSTRAINTS, "", r"\w+_constraint"),
    (Kind.REGULARIZERS, "", r"\w+_regularizer"),
)
_ONLY_IN_TRAINING = (Kind.DROPOUT, Kind.NOISE, Kind.MOMENTUM)
_SHOWN = 3
_L = keras.layers
_SWITCHED_BY_TRAINING = (
    *(_L.Dropout, _L.AlphaDropout, _L.GaussianDropout, _L.GaussianNoise, _L.BatchNormalization),
    *(_L.RNN, _L.MultiHeadAttention, _L.Attention),
)
_BECOME_OPS = {"InputLayer", "Lambda", "AddLoss", "AddMetric", *op_layers.CLASSES}


@dataclass(frozen=True)
class Setting:
    kind: Kind
    key: str
    """Such as `kernel_regularizer`, or `Dropout rate` for a key that is one class's own."""
    value: Json

    def __str__(self) -> str:
        return f"{self.key} {_shown(self.value)}"


@dataclass(frozen=True)
class LayerSettings:
    """Of one layer of a model, with those of the cells or layers that it wraps."""

    path: str
    class_name: str
    settings: list[Setting]
    """Those that are not off."""
    keys: frozenset[str]
    """Of all its settings, whether off or not."""
    flags: frozenset[bool | None] = frozenset()
    """What its calls give as `training`; None follows the model. Empty if that is unknown."""
    live: Any = None


def of_config(config: Json, above: str, outer: frozenset[bool | None]) -> Iterator[LayerSettings]:
    """`outer` has the flags of the calls to this model."""
    if config["class_name"] == SUBCLASS:  # Its `call` is code, which shows no flags.
        outer = frozenset()
    for entry in inner_layers(config):
        own = entry.get("config")
        name = entry.get("name") or (own.get("name") if isinstance(own, dict) else None) or ""
        path = above + keras3_name(name)
        given = [_flag_in(call) for call in entry.get("inbound_nodes") or [None]]
        flags = frozenset(flag if one is None else one for one in given for flag in outer)
        if is_network(entry):
            yield from of_config(entry, f"{path}/", flags)
        elif entry["class_name"] not in _BECOME_OPS:
            yield _layer(path, entry, flags)


def _flag_in(call: Json) -> bool | None:
    if isinstance(call, dict):
        flag = call.get("training", (call.get("kwargs") or {}).get("training"))
        return bool(flag) if isinstance(flag, int) else None
    flags = map(_flag_in, call if isinstance(call, list | tuple) else ())
    return next((flag for flag in flags if flag is not None), None)


def of_model(model: keras.Model, opaque: set[str], above: str = "") -> Iterator[LayerSettings]:
    """`opaque` has the paths of the models whose layers the old side does not list."""
    for layer in model.layers:
        path = above + layer.name
        if hasattr(layer, "fit") and path not in opaque:
            yield from of_model(layer, opaque, f"{path}/")
            continue
        entry: Json = {"class_name": type(layer).__name__, "config": {}}
        # The user's layer need not have a config.
        with suppress(NotImplementedError, TypeError, ValueError):
            entry = decode(keras.saving.serialize_keras_object(layer))
        yield _layer(path, entry, frozenset(), layer)


def _layer(
    path: str, entry: Json, flags: frozenset[bool | None], live: Any = None
) -> LayerSettings:
    every = list(_settings(entry)) if entry.get("config") else []
    on = [one for one in every if one.value or (one.kind is Kind.MOMENTUM and one.value == 0)]
    keys = frozenset(setting.key for setting in every)
    return LayerSettings(path, entry["class_name"], on, keys, flags, live)


def _settings(entry: Json) -> Iterator[Setting]:
    name, config = entry["class_name"], entry.get("config")
    inner = list(inner_layers(entry))
    if isinstance(config, dict):
        config = dict(config)
        if name == "ActivityRegularization":
            config["activity_regularizer"] = {"class_name": "L1L2", "config": dict(config)}
        if "Depthwise" in name or "Separable" in name:  # They took these, and have no `kernel`.
            config.update(kernel_regularizer=None, kernel_constraint=None)
        if "Bidirectional" in name and not config.get("backward_layer"):
            inner *= 2
        for kind, classes, keys in _WHERE:
            if family := re.search(f"({classes})$", name):
                for key in filter(partial(re.fullmatch, keys), config):
                    yield Setting(kind, f"{family[0]} {key}".strip(), _plain(config[key]))
    for one in inner:
        yield from _settings(one)


def _plain(value: Json) -> Json:
    """One form for the ways in which a regularizer or a constraint can be written."""
    if isinstance(value, str):
        return value.rpartition(">")[2]
    if not is_object(value):
        return value
    name, config = value["class_name"].rpartition(">")[2], value.get("config") or {}
    if "regularizer" in config and name in (
        "ActivityPenalty",
        "BatchScaled",
    ):  # The loss shows its scale.
        return _plain(config["regularizer"])
    if name in ("L1", "L2", "L1L2"):
        name, config = "L1L2", {key: config.get(key) or 0.0 for key in ("l1", "l2")}
        if not any(config.values()):
            return None
    return {"class_name": name, "config": config}


def alike(old: Json, new: Json) -> bool:
    """Numbers pass through float32, and a config can gain or lose keys between releases."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(alike(old[key], new[key]) for key in old.keys() & new.keys())
    if isinstance(old, list | tuple) and isinstance(new, list | tuple):
        return len(old) == len(new) and all(map(alike, old, new))
    if isinstance(old, int | float) and isinstance(new, int | float):
        return math.isclose(old, new, rel_tol=1e-5)
    for number, bounds in ((old, new), (new, old)):  # A factor of 0.1 is saved as (-0.1, 0.1) too.
        if isinstance(number, int | float) and isinstance(bounds, list | tuple) and bounds:
            return alike(abs(number), max(abs(bound or 0) for bound in bounds))
    return bool(old == new)


def _shown(value: Json) -> str:
    if is_object(value):
        arguments = (f"{key}={_shown(one)}" for key, one in value["config"].items())
        return f"{value['class_name']}({', '.join(arguments)})"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


class SettingsPair:
    """The layers of both models. Make it before the converted model's dropout is switched off."""

    def __init__(
        self, old_config: Json, model: keras.Model, release: Release, *, reads_flags: bool
    ) -> None:
        """`reads_flags` is false for a config of Keras 3, which has defaults among them."""
        self._release = release
        self._old = list(
            of_config(decode(old_config), "", frozenset({None} if reads_flags else ()))
        )
        self._new = list(of_model(model, {layer.path for layer in self._old}))
        by_path = {layer.path: layer for layer in self._new}
        self._twins = [(old, by_path[old.path]) for old in self._old if old.path in by_path]
        self._switched: dict[Kind, list[str]] = {kind: [] for kind in Kind}

    def watch_flags(self, subject: Subject, inputs: Arrays) -> None:
        """Run the converted model in and outside training, and see which flag each layer gets."""
        watched = [
            (old, kind, switch)
            for old, new in (self._twins if self._has_the_same_names else ())
            if old.flags and self._is_stock(old) and new.live.trainable
            for kind in {setting.kind for setting in old.settings}.intersection(_ONLY_IN_TRAINING)
            for switch in _switches(new.live)
        ]
        for training in (False, True) if watched else ():
            got = _flags_given({id(one): one for *_, one in watched}, subject, inputs, training)
            for old, kind, switch in watched:
                wanted = {training if flag is None else flag for flag in old.flags}
                if (seen := got.get(id(switch))) and seen != wanted:
                    acts = "acts" if seen - wanted == {True} else "is off"
                    when = "in" if training else "outside"
                    self._switched[kind].append(f"`{old.path}` now {acts} {when} training")

    @property
    def _has_the_same_names(self) -> bool:
        return len(self._twins) == len(self._old)

    @property
    def _is_one_trace(self) -> bool:
        return not self._has_the_same_names and any(
            isinstance(layer.live, TracedLayer) for layer in self._new
        )

    def _is_stock(self, layer: LayerSettings) -> bool:
        return had_layer(self._release, layer.class_name)

    def checks(self) -> list[Check]:
        """One for each kind of setting that either model has."""
        checks = []
        for kind in Kind:
            differences = [*self._differences(kind), *dict.fromkeys(self._switched[kind])]
            having = [one.path for one in self._old if any(s.kind is kind for s in one.settings)]
            if having and self._is_one_trace:
                why = "they are part of the traced functions that the model now runs"
                checks.append(Check(kind.value, Finding.NOT_CHECKED, why))
            elif differences or having:
                if rest := differences[_SHOWN:]:
                    differences[_SHOWN:] = [f"and {len(rest)} more"]
                checks.append(judged(kind.value, differences, f"of {some(having or [''])}"))
        return checks

    def _differences(self, kind: Kind) -> list[str]:
        if not self._has_the_same_names:  # Then only the settings themselves can be matched.
            return _unmatched(kind, self._old, self._new)
        known = {old.path for old in self._old}
        groups = [([old], [new]) for old, new in self._twins]
        groups += [([], [new]) for new in self._new if new.path not in known]
        return [one for olds, news in groups for one in self._in_layer(kind, olds, news)]

    def _in_layer(
        self, kind: Kind, olds: list[LayerSettings], news: list[LayerSettings]
    ) -> list[str]:
        if olds and not self._is_stock(olds[0]):  # The user's class may save other keys by now.
            return _unmatched(kind, olds, news, olds[0].keys & news[0].keys)
        return _unmatched(kind, olds, news)


def _unmatched(
    kind: Kind,
    olds: Sequence[LayerSettings],
    news: Sequence[LayerSettings],
    keys: frozenset[str] | None = None,
) -> list[str]:
    """A clause for each setting that one side has and the other has not."""

    def listed(layers: Sequence[LayerSettings]) -> list[tuple[str, Setting]]:
        found = [(one.path, s) for one in layers for s in one.settings if s.kind is kind]
        return [(path, s) for path, s in found if keys is None or s.key in keys]

    gained, lost, clauses = listed(news), [], []
    for path, old in listed(olds):
        equal = (one for one in gained if one[1].key == old.key and alike(old.value, one[1].value))
        if twin := next(equal, None):
            gained.remove(twin)
        else:
            lost.append((path, old))
    for path, old in lost:
        if changed := next((one for one in gained if one[1].key == old.key), None):
            gained.remove(changed)
            clauses.append(f"`{changed[0]}` has {changed[1]}, but had {_shown(old.value)}")
        else:
            clauses.append(f"`{path}` has lost {old}")
    return clauses + [f"`{path}` has gained {new}" for path, new in gained]


def _switches(layer: keras.Layer) -> list[keras.Layer]:
    """The layer, or those that it wraps, which compute otherwise in training."""
    if isinstance(layer, _SWITCHED_BY_TRAINING):
        return [layer]
    inner = layer._flatten_layers(include_self=False, recursive=False)
    return [] if isinstance(layer, keras.Model) else [s for one in inner for s in _switches(one)]


def _flags_given(
    layers: Mapping[int, keras.Layer], subject: Subject, inputs: Arrays, training: bool
) -> dict[int, set[bool]]:
    got: dict[int, set[bool]] = {key: set() for key in layers}

    def call(key: int, real: Any, *args: Any, **kwargs: Any) -> Any:
        got[key].add(bool(kwargs.get("training")))
        return real(*args, **{**kwargs, "training": False})  # No statistics may move.

    with ExitStack() as stack:
        for key, layer in layers.items():
            stack.enter_context(wrapped(layer, "call", partial(call, key)))
        subject.predict(inputs, training=training)
    return got
