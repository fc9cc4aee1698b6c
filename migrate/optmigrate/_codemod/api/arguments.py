"""One call's arguments, put into Keras 3's terms by the catalog's rows and the two signatures."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from optcatalog.api import paths
from optcatalog.api.releases import Signature, interface
from optcatalog.api.rows import Arguments
from optcatalog.eras import Era
from optmigrate._codemod.api.ports import port, provided
from optmigrate._codemod.api.receivers import LAYER, MODEL, keras_classes, receiver_of
from optmigrate._codemod.optimizers.spellings import classify
from optmigrate._codemod.resolve.roots import below_keras
from optmigrate._codemod.resolve.values import Values, per_file
from optmigrate._codemod.source.calls import CallEdit
from optmigrate._codemod.source.module import has_stars, last_name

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

    @property
    def order(self) -> tuple[str, ...]:
        """The old positional parameters."""
        stated = self.rows[0].positional if self.rows else ()
        return stated or (self.old.positional if self.old else ())


@cache
def callee_of(old_path: str, new_path: str, era: Era) -> Callee:
    keras2, keras3 = interface(era.name), interface("keras3")
    bases = keras3.bases(new_path)
    own = [paths.arguments_of(path, era) for path in dict.fromkeys([old_path, new_path])]
    rows = [*(filter(None, own) if any(own) else [Arguments(new_path)])]
    rows += filter(None, (paths.arguments_of(base, era) for base in bases))
    old_path = old_path if keras2.signature(old_path) else new_path
    before = [keras2.signature(path) for path in (old_path, *keras2.bases(old_path))]
    now, is_open = set[str](), True
    for signature in map(keras3.signature, (new_path, *bases)):
        if signature and is_open:
            now.update(signature.keywords)
            is_open = signature.takes_more
    if LAYER in (keras3.preferred(new_path), *bases) and MODEL not in (new_path, *bases):
        now.update(_LAYER_OPTIONS)
        is_open = keras3.preferred(new_path) == MODEL
    old_keywords = frozenset(name for each in before if each for name in each.keywords)
    name, new = new_path.rpartition(".")[2], keras3.signature(new_path)
    return Callee(
        name, (*dict.fromkeys(rows),), before[0], new, old_keywords, frozenset(now), is_open
    )


@dataclass
class Translation:
    edit: CallEdit = field(default_factory=CallEdit)
    remarks: list[str] = field(default_factory=list)
    problems: list[tuple[str, str]] = field(default_factory=list)
    """What needs a person, each with the way out."""
    at_run_time: str = ""
    """Why the arguments can be translated only when the program runs."""


def translate(values: Values, call: ast.Call, callee: Callee, era: Era) -> Translation:
    result, rows = Translation(), callee.rows
    given = set()
    for old, node, must_be_named in _given(call, callee, result):
        name = _new_name(old, callee)
        is_keyword = node not in call.args
        known, value = values.constant(node)
        way_out = next((row.refused[name] for row in rows if name in row.refused), None)
        if name in given:
            result.problems.append((f"`{name}` is given twice, once as `{old}`", "Keep one."))
        elif way_out and not (known and (value is None or value is False)):
            if known:
                result.problems.append((f"Keras 3's `{callee.name}` has no `{name}`", way_out))
            else:
                result.at_run_time = f"`{name}=` is refused unless it is None"
        elif way_out or any(name in row.dropped for row in rows):
            result.edit.dropped.add(node)
            result.remarks.append(f"`{old}` is removed, since it had no effect on the results")
        elif not _is_accepted(name, callee, era) and (is_keyword or must_be_named):
            remedy = "Remove it, and get its effect in another way if you need that."
            result.problems.append((f"Keras 3's `{callee.name}` has no `{name}`", remedy))
        else:
            if (is_keyword and name != old) or (must_be_named and not is_keyword):
                result.edit.keywords[node] = name
                moved = f"`{name}` is named, since its position has changed"
                result.remarks.append(f"`{old}` becomes `{name}`" if is_keyword else moved)
            _translate_value(values, node, name, callee, result)
        given.add(name)
    for row in rows:
        missing = {name: value for name, value in row.defaults.items() if name not in given}
        if missing and has_stars(call):
            result.at_run_time = f"the default of `{min(missing)}` has changed"
        else:
            result.edit.added += [f"{name}={value!r}" for name, value in missing.items()]
            result.remarks += [f"`{n}={v!r}` was the default" for n, v in missing.items()]
        if needed := given.intersection(row.for_helper):
            result.at_run_time = f"`{callee.name}` is given `{min(needed)}`"
    return result


def _new_name(old: str, callee: Callee) -> str:
    name = old
    for row in callee.rows:
        name = row.renamed.get(name, name)
    # The first parameter is the same thing under any name, as in `to_categorical(y)` and `(x)`.
    first = callee.new.positional[:1] if callee.new else ()
    is_first = callee.order[:1] == (name,) and name not in callee.new_keywords
    return first[0] if is_first and first and first[0] not in callee.old_keywords else name


def _given(
    call: ast.Call, callee: Callee, result: Translation
) -> Iterator[tuple[str, ast.expr, bool]]:
    """Each argument under its old name, and whether it cannot stay in its position."""
    now, shifted = callee.new.positional if callee.new else (), False
    for index, (old, node) in enumerate(zip(callee.order, call.args, strict=False)):
        if isinstance(node, ast.Starred):
            if now and _differs(callee, now):
                result.at_run_time = f"the order of `{callee.name}`'s arguments has changed"
            break
        name, here = _new_name(old, callee), now[index : index + 1]
        is_gone = any(name in (*row.dropped, *row.refused) for row in callee.rows)
        # A parameter that has only another name in the same place needs no edit.
        is_same = here == (name,) or (
            bool(here) and name not in callee.new_keywords and here[0] not in callee.old_keywords
        )
        takes_any_number = not now and callee.takes_anything
        shifted = shifted or is_gone or not (is_same or takes_any_number)
        yield old, node, shifted
    yield from ((item.arg, item.value, False) for item in call.keywords if item.arg)


def _differs(callee: Callee, now: Sequence[str]) -> bool:
    return any(_new_name(old, callee) != new for old, new in zip(callee.order, now, strict=False))


def _is_accepted(name: str, callee: Callee, era: Era) -> bool:
    if name in callee.new_keywords or any(name in row.for_helper for row in callee.rows):
        return True
    is_unknown = callee.takes_anything and name not in callee.old_keywords
    return is_unknown or name in provided(era, "keywords")


def _translate_value(
    values: Values, node: ast.expr, name: str, callee: Callee, result: Translation
) -> None:
    for spellings in (row.values[name] for row in callee.rows if name in row.values):
        origins = values.origins(node)
        if isinstance(node, ast.Constant) and node.value in spellings:
            result.edit.templates[node] = repr(spellings[node.value])
            result.remarks.append(f"`{name}={node.value!r}` is now `{spellings[node.value]!r}`")
        elif any(
            o.value in spellings if isinstance(o, ast.Constant) else values.is_settings(o)
            for o in origins
        ):
            result.at_run_time = f"`{name}` can have a value that is spelled differently now"


def callees(values: Values, call: ast.Call, era: Era) -> list[Callee]:
    """The Keras functions, classes or methods that the call can be of, if that is sure enough."""
    names, function = values.names, call.func
    found = []
    for path in sorted(names.paths(function)):
        new = port(path, era)
        if below_keras(path) and new.new and not new.row and new.new in interface("keras3"):
            found.append(callee_of(paths.canonical(path)[0], new.new, era))
    if names.local(function):
        bases, methods = names.lineage(function)
        classes = () if "__init__" in methods else keras_classes(bases, era)
        found += [callee_of(cls, cls, era) for cls in classes[:1]]
    elif isinstance(function, ast.Attribute) and not names.paths(function):
        classes = receiver_of(values, function, era).classes[:1]
        suffix = "" if function.attr == "__init__" else f".{function.attr}"
        if suffix or last_name(getattr(function.value, "func", function)) == "super":
            known = [cls + suffix for cls in classes if cls + suffix in interface("keras3")]
            found += [callee_of(path, path, era) for path in known]
    return found


@per_file
def keras_calls(values: Values) -> list[ast.Call]:
    """The calls that `callees` may find something for. Optimizers have rules of their own."""
    module, names = values.module, values.names
    nodes = (node for node, path in names.chains if below_keras(path) and not classify(path))
    found = [call for node in nodes if (call := module.call_of(node))]
    wanted = interface("keras3").member_names | names.layout.classes | {"__init__"}
    for call in module.calls(*sorted(module.called_names & wanted)):
        if (call.keywords or len(call.args) > 1) and not names.paths(call.func):
            found.append(call)
    return list(dict.fromkeys(found))
