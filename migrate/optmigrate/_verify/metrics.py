"""The compiled metrics of both models, which callbacks watch to stop training or to save."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import keras

from optcatalog.api.layer_names import keras3_name
from optcatalog.eras import Release
from optcatalog.traits import Trait
from optmigrate._models.decoding import class_name, decode, is_object
from optmigrate._models.stock_names import had_loss
from optmigrate._reference.portable.model.messages import Json
from optmigrate._saved.notes import some
from optmigrate._verify.layer_settings import alike
from optmigrate._verify.report import Check, Finding, judged

_CHOSEN_BY_KERAS = ("accuracy", "crossentropy")
"""For these names, Keras chooses among the binary, the categorical and the sparse metric."""
_SPELLINGS = {
    "acc": "accuracy",
    "ce": "crossentropy",
    "bce": "binarycrossentropy",
    "mae": "meanabsoluteerror",
    "mape": "meanabsolutepercentageerror",
    "mse": "meansquarederror",
    "msle": "meansquaredlogarithmicerror",
    "kld": "kldivergence",
    "kullbackleiblerdivergence": "kldivergence",
    "logcosherror": "logcosh",
    "huberloss": "huber",
    "cosine": "cosinesimilarity",
    "cosineproximity": "cosinesimilarity",
}


@dataclass(frozen=True)
class Metric:
    written: str
    """Its class, its function or its string."""
    formula: str
    """One spelling for all those that compute the same."""
    name: str | None = None
    """In the logs, where the file says."""
    options: Mapping[str, Json] = field(default_factory=dict)

    @classmethod
    def of(cls, saved: Json) -> "Metric":
        if not is_object(saved):
            return cls(str(saved), _formula(str(saved)))
        options = dict(saved.get("config") or {})
        written = str(options.pop("fn", None) or class_name(saved))
        # As a class or a function, `accuracy` tests for equality. Only the string chooses.
        formula = "equality" if _formula(written) == "accuracy" else _formula(written)
        name, _ = options.pop("name", None), options.pop("dtype", None)
        return cls(written, formula, name and keras3_name(name), options)


def _formula(written: str) -> str:
    word = written.rpartition(">")[2].replace("_", "").lower().replace("matches", "accuracy")
    return _SPELLINGS.get(word, word)


@dataclass(frozen=True)
class _Output:
    """What decides which accuracy or cross-entropy Keras chooses. `width` is None if unknown."""

    loss: str
    width: int | None

    def choices(self, metric: Metric, by_loss: bool) -> set[str]:
        if metric.formula not in _CHOSEN_BY_KERAS:
            return {metric.formula}
        if self.width is None:
            kinds = ["binary", "categorical", "sparsecategorical"]
        elif self.width == 1 or (by_loss and "binarycrossentropy" in self.loss):
            kinds = ["binary"]
        elif "crossentropy" in self.loss and "binary" not in self.loss:
            kinds = ["sparsecategorical" if "sparse" in self.loss else "categorical"]
        else:  # The shape of the targets decides.
            kinds = ["categorical", "sparsecategorical"]
        return {kind + metric.formula for kind in kinds}


def compare_metrics(
    old: Json, new: Json, model: keras.Model, release: Release, given: Collection[str]
) -> list[Check]:
    """`old` and `new` are the arguments of `compile`. `given` has the user's objects' names."""
    old, new = decode(old), decode(new)
    tensors = getattr(model, "outputs", None) or ()
    names = list(getattr(model, "output_names", None) or [""] * len(tensors))
    widths = [tensor.shape[-1] if len(tensor.shape) > 1 else 1 for tensor in tensors]
    losses = _by_output(old.get("loss"), names, flat_has_one_each=True) or [[]] * len(names)
    outputs = [_Output(_formula(str(loss)), w) for loss, w in zip(losses, widths, strict=True)]
    differences, absent, kept = [], [], []
    for key in ("metrics", "weighted_metrics"):
        was = _by_output(old.get(key), names, flat_has_one_each=release.era is None)
        now = _by_output(new.get(key), names, flat_has_one_each=isinstance(model, keras.Layer))
        groups = list(zip(outputs, was, now, strict=True)) if was and now else []
        pooled = [(_Output("", None), _leaves(old.get(key)), _leaves(new.get(key)))]
        for output, olds, news in groups or pooled:
            gained = list(map(Metric.of, news))
            for metric in map(Metric.of, olds):
                twins = [
                    one for one in map(Metric.of, news) if _agree(metric, one, output, release)
                ]
                gained = [one for one in gained if one not in twins]
                if twins:
                    kept.append(metric.name or metric.written)
                elif _is_stock(metric, release) or metric.written.rpartition(">")[2] in given:
                    differences.append(f"`{_described(metric)}` is gone")
                else:
                    absent.append(metric.written)
            differences += [f"`{_described(metric)}` is new" for metric in gained]
    if absent and not differences:
        detail = f"the converted file lacks {some(absent)}, whose code was not given"
        return [Check("metrics", Finding.NOT_CHECKED, f"{detail}; convert with --custom-objects")]
    if not (differences or kept):
        return []
    return [judged("metrics", list(dict.fromkeys(differences)), ", ".join(dict.fromkeys(kept)))]


def _agree(old: Metric, new: Metric, output: _Output, release: Release) -> bool:
    was = output.choices(old, by_loss=release.has(Trait.ACCURACY_BY_LOSS))
    if not release.has(Trait.ACCURACY_BY_LOSS):  # tf.keras did so up to 2.1, which no file tells.
        was |= output.choices(old, by_loss=release.has(Trait.LOGITS_FROM_LAST_OP))
    # Keras 2 saved a name with its output's name in front.
    same_name = not (old.name and new.name) or f"_{old.name}".endswith(f"_{new.name}")
    same_formula = bool(was & output.choices(new, by_loss=False))
    return same_formula and same_name and alike(old.options, new.options)


def _is_stock(metric: Metric, release: Release) -> bool:
    is_class = isinstance(getattr(keras.metrics, metric.written, None), type)
    is_accuracy = metric.formula.endswith("accuracy") and (
        metric.formula in _CHOSEN_BY_KERAS or metric.formula in map(_formula, dir(keras.metrics))
    )
    return is_class or is_accuracy or had_loss(release, metric.written)


def _described(metric: Metric) -> str:
    given = {"name": metric.name, **metric.options}
    plain = {key: one for key, one in given.items() if isinstance(one, str | int | float)}
    arguments = ", ".join(f"{key}={value}" for key, value in plain.items())
    return f"{metric.written}({arguments})" if arguments else metric.written


def _by_output(
    saved: Json, names: Sequence[str], *, flat_has_one_each: bool
) -> list[list[Json]] | None:
    """The entries for each output; None if the outputs cannot be told apart by these names."""
    if isinstance(saved, dict) and not is_object(saved):
        entries = {keras3_name(key): value for key, value in saved.items()}
        fits = entries.keys() <= set(names) and len(set(names)) == len(names)
        return [_leaves(entries.get(name)) for name in names] if fits else None
    if isinstance(saved, list | tuple) and len(saved) == len(names):
        is_nested = any(isinstance(entry, list | tuple) for entry in saved)
        if is_nested or flat_has_one_each:
            return list(map(_leaves, saved))
    return [_leaves(saved)] * len(names)


def _leaves(saved: Json) -> list[Json]:
    if isinstance(saved, dict) and not is_object(saved):
        saved = list(saved.values())
    if isinstance(saved, list | tuple):
        return [leaf for entry in saved for leaf in _leaves(entry)]
    return [] if saved is None else [saved]
