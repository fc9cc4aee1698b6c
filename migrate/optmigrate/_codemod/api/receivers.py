"""Which Keras class an object is of, as in the `model` of `model.fit_generator(...)`."""

import ast
import re
from collections.abc import Set
from functools import cache
from typing import NamedTuple

from optcatalog.api.releases import interface
from optcatalog.eras import TF210
from optmigrate._codemod.api.ports import port
from optmigrate._codemod.resolve.roots import below_keras
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.source.syntax import is_super, last_name

MODEL = "keras.models.Model"
LAYER = "keras.layers.Layer"
_MAKES_A_MODEL = re.compile(r"\.applications\.|\.(?:load_model|clone_model|model_from_\w+)$")
_NAMED_LIKE = {
    MODEL: re.compile(r"model\d*$|^_?model_", re.I),
    LAYER: re.compile(r"layer\d*$", re.I),
}
_WITHOUT_KERAS_MODELS = (
    *("catboost", "fbprophet", "gensim", "imblearn", "lightgbm", "pmdarima", "prophet"),
    *("sklearn", "statsmodels", "torch", "xgboost"),
)
"""Packages whose functions return models of their own, which have `fit` and `predict` too."""
_LITERALS = (ast.Dict, ast.List, ast.Tuple, ast.JoinedStr, ast.FunctionDef, ast.BinOp)


class Receiver(NamedTuple):
    classes: tuple[str, ...] = ()
    """Its class in Keras 3 and that class's bases. Empty if nothing tells."""
    is_sure: bool = False
    """False if only its name tells, or only some of its values are known."""
    is_foreign: bool = False
    """Whether it is surely nothing of Keras's, or has the member from the project's own class."""


def keras_classes(paths: Set[str]) -> tuple[str, ...]:
    """The Keras 3 classes that these paths come to, each followed by its bases."""
    return tuple(dict.fromkeys(cls for path in sorted(paths) for cls in _classes(path)))


@cache
def _classes(path: str) -> list[str]:
    keras3, new = interface("keras3"), port(path, TF210).new if below_keras(path) else None
    is_class = new and new in keras3 and (keras3.bases(new) or keras3.members(new))
    return [keras3.preferred(new), *keras3.bases(new)] if new and is_class else []


def receiver_of(values: Values, member: ast.Attribute) -> Receiver:
    if member not in values.remembered:
        # This entry ends the recursion for an object made from itself: `model = model.fit(x)`.
        values.remembered[member] = Receiver()
        values.remembered[member] = _receiver_of(values, member)
    found: Receiver = values.remembered[member]
    return found


def _receiver_of(values: Values, member: ast.Attribute) -> Receiver:
    holder = member.value
    if values.is_settings(holder) or (
        values.names.symbols(holder) and not _is_shared(values, holder)
    ):
        return Receiver(is_foreign=True)
    origins = [o for o in values.origins(holder) if not isinstance(o, ast.Constant)]
    found = {_of_origin(values, origin, member.attr) for origin in origins}
    if len(found) == 1 and found != {Receiver()}:
        return found.pop()
    if any(receiver.is_foreign for receiver in found):
        return Receiver(is_foreign=all(receiver.is_foreign for receiver in found))
    if known := [receiver.classes for receiver in found if receiver.classes]:
        shared = tuple(cls for cls in min(known) if all(cls in other for other in known))
        return Receiver(shared, all(receiver.is_sure for receiver in found))
    guess = {cls for cls, pattern in _NAMED_LIKE.items() if pattern.search(last_name(holder))}
    return Receiver(keras_classes(guess))


def _is_shared(values: Values, node: ast.expr) -> bool:
    """Whether this is an object in another file of the project, and no class or module."""
    local = values.names.local(node)
    return any(symbol.name for symbol in local) and not values.names.lineage(node).methods


def _of_origin(values: Values, origin: ast.AST, member: str) -> Receiver:
    names, maker = values.names, getattr(origin, "func", None)
    if is_super(origin) or (isinstance(origin, ast.arg) and origin.arg == "self"):
        maker = values.module.enclosing(origin, ast.ClassDef)
    part = origin.value if isinstance(origin, ast.Subscript) else maker or origin
    if last_name(part) in ("layers", "get_layer") and isinstance(part, ast.Attribute):
        return Receiver(keras_classes({LAYER}))
    if maker is None:
        return Receiver(is_foreign=isinstance(origin, _LITERALS))
    if not names.packages(maker).isdisjoint(_WITHOUT_KERAS_MODELS):
        return Receiver(is_foreign=True)
    # Other libraries' `fit` returns the model or its results. Keras's returns a history.
    is_fitted = isinstance(maker, ast.Attribute) and maker.attr == "fit"
    if is_fitted and receiver_of(values, maker).is_foreign:
        return Receiver(is_foreign=True)
    bases, methods = names.lineage(maker)
    if member in methods and not is_super(origin):
        return Receiver(is_foreign=True)
    if classes := keras_classes(bases):
        return Receiver(classes, is_sure=True)
    ours = [path for path in bases if below_keras(path) or path.startswith("optmigrate.")]
    if any(map(_MAKES_A_MODEL.search, ours)):
        return Receiver(keras_classes({MODEL}), is_sure=True)
    if any(path.startswith("tensorflow") and ".metrics." in path for path in bases):
        return Receiver()
    # Another package's function may return a Keras model. Its classes are taken not to be models.
    is_class = methods or any(path.rpartition(".")[2][:1].isupper() for path in bases)
    return Receiver(is_foreign=bool(is_class and not ours))
