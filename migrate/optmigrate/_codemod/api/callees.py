"""Which piece of Keras a call is of, and what that takes in its era and in Keras 3."""

import ast
from dataclasses import dataclass, replace
from functools import cache, cached_property

from optcatalog.api import paths
from optcatalog.api.releases import Signature, interface
from optcatalog.api.rows import Arguments
from optcatalog.eras import Era
from optmigrate._codemod.api.ports import port
from optmigrate._codemod.api.receivers import LAYER, MODEL, keras_classes, receiver_of
from optmigrate._codemod.optimizers.spellings import classify
from optmigrate._codemod.resolve.roots import below_keras
from optmigrate._codemod.resolve.values import Values, per_file
from optmigrate._codemod.source.syntax import is_super

# Keras 3's layers take these out of `**kwargs`, and refuse any other keyword that is left.
_LAYER_OPTIONS = ("input_shape", "input_dim", "implementation", "zero_output_for_mask")


@dataclass(frozen=True)
class Callee:
    """What is known of the thing that is called, in its era and in Keras 3."""

    name: str
    rows: tuple[Arguments, ...]
    """Its own row, and then those of its bases."""
    old: Signature | None
    new: Signature | None
    old_keywords: frozenset[str]
    new_keywords: frozenset[str]
    takes_anything: bool

    @cached_property
    def order(self) -> tuple[str, ...]:
        """The old positional parameters."""
        stated = self.rows[0].positional if self.rows else ()
        return stated or (self.old.positional if self.old else ())

    @cached_property
    def changed(self) -> set[str]:
        """The names, old or new, that any of the rows is about."""
        return {
            name
            for row in self.rows
            for name in (*row.old_keywords, *row.values, *row.as_tuple, *row.as_int)
        }

    @cached_property
    def defaults(self) -> dict[str, object]:
        """The old defaults that Keras 3 has changed."""
        return {name: value for row in self.rows for name, value in row.defaults.items()}


@cache
def callee_of(old_path: str, new_path: str, era: Era) -> Callee:
    keras2, keras3 = interface(era.name), interface("keras3")
    bases = keras3.bases(new_path)
    own = [paths.arguments_of(path, era) for path in dict.fromkeys([old_path, new_path])]
    rows = [*filter(None, own)] or [Arguments(new_path)]
    named = {*getattr(keras3.signature(new_path), "keywords", ()), *rows[0].renamed}
    for row in filter(None, (paths.arguments_of(base, era) for base in bases)):
        # What the class takes itself, as `Embedding` does `weights`, never reaches its base.
        rows.append(replace(row, for_helper=tuple(n for n in row.for_helper if n not in named)))
    old_path = next(filter(keras2.signature, (old_path, new_path, rows[0].path)), new_path)
    before = [keras2.signature(path) for path in (old_path, *keras2.bases(old_path))]
    now, is_open = set[str](), True
    for signature in map(keras3.signature, (new_path, *bases)):
        if signature and is_open:
            now.update(signature.keywords)
            is_open = signature.takes_more
    lineage = (keras3.preferred(new_path), *bases)
    new = keras3.signature(new_path)
    if new and lineage[0] == MODEL:  # Keras 3's `Model` hands `*args` to a private class.
        new = replace(new, positional=("inputs", "outputs", "name"))
        now.update(new.positional)
    elif LAYER in lineage and MODEL not in lineage:
        now.update(_LAYER_OPTIONS)
    old_keywords = frozenset(name for each in before if each for name in each.keywords)
    name = new_path.rpartition(".")[2]
    return Callee(
        name, (*dict.fromkeys(rows),), before[0], new, old_keywords, frozenset(now), is_open
    )


def callees(values: Values, call: ast.Call, era: Era) -> list[Callee]:
    """The Keras functions, classes or methods that the call can be of, if that is sure enough."""
    names, function = values.names, call.func
    found = []
    for path in sorted(names.paths(function)):
        found += _callees_at(path, era)
    if names.local(function):
        bases, methods = names.lineage(function)
        classes = () if "__init__" in methods else keras_classes(bases)
        found += [callee_of(cls, cls, era) for cls in classes[:1]]
    elif isinstance(function, ast.Attribute) and not names.paths(function):
        receiver = receiver_of(values, function)
        classes = receiver.classes[:1]
        suffix = "" if function.attr == "__init__" else f".{function.attr}"
        if suffix or (is_super(function.value) and not _inherits_own_constructor(values, call)):
            known = [cls + suffix for cls in classes if cls + suffix in interface("keras3")]
            candidates = (callee_of(path, path, era) for path in known)
            found += [one for one in candidates if receiver.is_sure or _took(one, call)]
    return found


def _inherits_own_constructor(values: Values, call: ast.Call) -> bool:
    """Whether `super().__init__` leads to a class of the project, which has its own keywords."""
    owner = values.module.enclosing(call, ast.ClassDef)
    bases = owner.bases if owner else ()
    return any("__init__" in values.names.lineage(base).methods for base in bases)


@cache
def _callees_at(path: str, era: Era) -> list[Callee]:
    new = port(path, era)
    if below_keras(path) and new.new and not new.row and new.new in interface("keras3"):
        return [callee_of(paths.canonical(path)[0], new.new, era)]
    return []


def _took(callee: Callee, call: ast.Call) -> bool:
    """Whether any Keras took these keywords. If not, `model` is another library's."""
    old = (name for row in callee.rows for name in row.old_keywords)
    known = {None, *callee.old_keywords, *callee.new_keywords, *old}
    takes_more = callee.old is None or callee.old.takes_more
    return takes_more or known.issuperset(item.arg for item in call.keywords)


@per_file
def keras_calls(values: Values) -> list[ast.Call]:
    """The calls that `callees` may find something for. Optimizers have rules of their own."""
    module, names = values.module, values.names
    nodes = (node for node, path in names.chains if below_keras(path) and not classify(path))
    found = [call for node in nodes if (call := module.call_of(node))]
    called = module.called_names
    wanted = called & interface("keras3").member_names | called & names.layout.classes
    for call in module.calls("__init__", *sorted(wanted)):
        if (call.keywords or len(call.args) > 1) and not names.paths(call.func):
            found.append(call)
    return list(dict.fromkeys(found))
