"""What a file's code shows of the release that it was written for."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from enum import Enum, auto
from functools import cache
from typing import Any

from optcatalog.eras import era_named
from optcatalog.optimizers import CLASSES

Nodes = Callable[[type], Sequence[Any]]
"""Gives a file's syntax nodes of one type, each before those inside it."""


class Clue(Enum):
    KERAS_PACKAGE = auto()
    """Its layers, models or optimizers come from `keras`, which up to 2.3 was not `tf.keras`."""
    TF_KERAS = auto()
    STANDALONE = auto()
    SINCE_2_3 = auto()
    BEFORE_2_9 = auto()
    BEFORE_2_11 = auto()
    SINCE_2_11 = auto()


NEW_ARGUMENTS = (
    *("weight_decay", "use_ema", "ema_momentum", "ema_overwrite_frequency", "jit_compile", "mesh"),
)
"""What only the optimizers of Keras 2.11 and later take."""
_TF_KERAS = r"tensorflow(?:\.compat\.v[12]|\.python|\.contrib)?\.keras|keras\.(?:api|src)"
_CORE = r"\.(?:optimizers?|layers|models|Model|Sequential)"
_OPTIMIZER = re.compile(rf"(?:tensorflow\.)?(?:keras\.)?optimizers\.(?:{'|'.join(CLASSES)})")
_PATHS = {
    re.compile(rf"keras{_CORE}"): (Clue.KERAS_PACKAGE, "is from the `keras` package"),
    re.compile(rf"(?:{_TF_KERAS}){_CORE}|tensorflow\.optimizers"): (Clue.TF_KERAS, "is tf.keras"),
    re.compile(
        r"keras\.(?:legacy\.(?!saving)|objectives\b|engine\.(?:topology|network)\b"
        r"|backend\.(?:\w+_backend|common|(?:set_)?image_dim_ordering)\b"
        r"|layers\.normalization\.BatchNormalization|callbacks\.(?:callbacks|tensorboard_v1)\b"
        rf"|optimizers\.(?:{'|'.join(CLASSES).lower()})$)"
    ): (Clue.STANDALONE, "was in standalone Keras only"),
    re.compile(r"keras\.callbacks\.(?:callbacks|tensorboard_v1)\b"): (
        Clue.SINCE_2_3,
        "came with Keras 2.3",
    ),
    re.compile(
        r"keras\.layers\.(?:advanced_activations|(?:convolutional_|cudnn_)?recurrent|embeddings"
        r"|local|merge|wrappers)\b"
    ): (Clue.BEFORE_2_9, "was gone in Keras 2.9"),
    re.compile(r"(?:tensorflow\.)?(?:keras\.)?optimizers\.(?:AdamW|Lion|Adafactor)$"): (
        Clue.SINCE_2_11,
        "came with Keras 2.11",
    ),
}
_KERAS1_KEYWORDS = {"nb_epoch", "samples_per_epoch", "nb_val_samples", "border_mode", "nb_filter"}
_DECAYS = ("decay", "schedule_decay")
_TELLING_KEYWORDS = {*_KERAS1_KEYWORDS, *NEW_ARGUMENTS, *_DECAYS, "learning_rate"}
_ENABLERS = ("optcompat.enable", "optcompat.install")

Clues = Iterator[tuple[Clue | str, ast.AST, str]]


def clues_in(nodes: Nodes) -> Clues:
    """Each clue with its place and wording. A string spells an era that the code names."""
    imported = dict(_imports(nodes))
    roots = {}
    for alias, path in imported.items():
        name = alias.asname or alias.name.partition(".")[0]
        roots[name] = name if path == alias.name and not alias.asname else path

    chains: dict[ast.AST, str] = {}

    def path_of(node: ast.AST) -> str:
        return chains.get(node) or (roots.get(node.id, "") if type(node) is ast.Name else "")

    for node in reversed(nodes(ast.Attribute)) if roots else ():  # `a.b` comes before `a.b.c`.
        if holder := path_of(node.value):
            chains[node] = f"{holder}.{node.attr}"
    paths: dict[str, ast.AST] = {path: alias for alias, path in imported.items()}
    for node, path in reversed(chains.items()):
        paths.setdefault(path, node)
    for path, node in paths.items():
        yield from ((clue, node, f"`{path}` {text}") for clue, text in _clues_of(path))
    telling = {item for item in nodes(ast.keyword) if item.arg in _TELLING_KEYWORDS}
    names_an_era = not paths.keys().isdisjoint(_ENABLERS)
    for call in nodes(ast.Call) if telling or names_an_era else ():
        if names_an_era or not telling.isdisjoint(call.keywords):
            yield from _in_call(call, path_of(call.func))
    yield from _in_history(nodes)


@cache
def _clues_of(path: str) -> list[tuple[Clue, str]]:
    return [clue for pattern, clue in _PATHS.items() if pattern.match(path)]


def _imports(nodes: Nodes) -> Iterator[tuple[ast.alias, str]]:
    """Those under `try` are left out: such code is written for several releases."""
    tried = {s for t in nodes(ast.Try) for part in (t, *t.handlers) for s in part.body}
    for statement in (*nodes(ast.Import), *nodes(ast.ImportFrom)):
        prefix = f"{statement.module}." if isinstance(statement, ast.ImportFrom) else ""
        if statement not in tried and not getattr(statement, "level", 0):
            for alias in statement.names:
                if (prefix + alias.name).startswith(("keras", "tensorflow", "optcompat")):
                    yield alias, prefix + alias.name


def _in_call(call: ast.Call, callee: str) -> Clues:
    if callee in _ENABLERS:
        for value in (*call.args, *(item.value for item in call.keywords)):
            with suppress(ValueError):  # The other arguments name behaviours.
                if isinstance(value, ast.Constant):
                    yield era_named(str(value.value)).spelling, call, f"`{callee}` names it"
    for item in call.keywords:
        is_keras = callee.startswith("keras") or getattr(call.func, "attr", "").startswith("fit")
        if item.arg in _KERAS1_KEYWORDS and is_keras:
            yield Clue.STANDALONE, item, f"only standalone Keras took `{item.arg}`"
        elif item.arg in NEW_ARGUMENTS and _OPTIMIZER.fullmatch(callee):
            yield Clue.SINCE_2_11, item, f"`{item.arg}=` came with Keras 2.11"
        elif item.arg in _DECAYS and _OPTIMIZER.fullmatch(callee):
            yield Clue.BEFORE_2_11, item, f"Keras 2.11 refused `{item.arg}=`"
        elif item.arg == "learning_rate" and _OPTIMIZER.fullmatch(callee):
            yield Clue.SINCE_2_3, item, "`learning_rate=` came with Keras 2.3"


def _in_history(nodes: Nodes) -> Clues:
    """Up to 2.2, the metric "accuracy" was logged as `acc`."""
    for node in nodes(ast.Subscript):
        key = getattr(node.slice, "value", None)
        if getattr(node.value, "attr", "") != "history":
            continue
        if key in ("accuracy", "val_accuracy"):
            yield Clue.SINCE_2_3, node, f"`{key}` was `acc` before Keras 2.3"
        elif key in ("acc", "val_acc"):
            lists = [item.value for item in nodes(ast.keyword) if item.arg == "metrics"]
            if {"'accuracy'"} == set(re.findall(r"'acc\w*'", " ".join(map(ast.unparse, lists)))):
                yield Clue.STANDALONE, node, f"only standalone Keras logged the accuracy as `{key}`"
