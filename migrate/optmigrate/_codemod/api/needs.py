"""What a file shows of the behaviours that `optcompat.enable` may have to switch on."""

import ast
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence, Set
from enum import auto
from functools import cache
from typing import Any, NamedTuple

from optcatalog.api import paths, rows_of
from optcatalog.api.releases import interface
from optcatalog.api.rows import Behaviour, Signs
from optcatalog.eras import EVERY_ERA, Era
from optcatalog.traits import Trait
from optmigrate._codemod.api.ports import all_signs
from optmigrate._codemod.resolve.layout import reachable
from optmigrate._codemod.resolve.roots import below_tensorflow
from optmigrate._codemod.resolve.signs import Found, Kind, Seen, Sign
from optmigrate._codemod.resolve.values import Values

LOGS = "losses_and_metrics"
"""The behaviour under which the logs have Keras 2's keys, and not Keras 3's."""
EVERYTHING = "everything"
"""In place of the names: all that `optmigrate run` does."""


class Needs(Kind):
    SIGNS = auto()
    """The file has one of the catalog's `Signs`. The subject is its index among them all."""
    PORTED = auto()
    """As SIGNS, but a rule turns that place into plain Keras 3, so it needs no behaviour."""
    SHIM = auto()
    """The subject is a `Shim`."""
    RELEASE = auto()
    """An optimizer is made at run time, so a release's own defaults cannot be written out."""
    KEYWORD = auto()
    """An old keyword that may travel in a dict or in `**kwargs`, as the subject."""


class Shim(NamedTuple):
    """A name for `optcompat.enable` that a rule asks for, since it cannot edit the code."""

    name: str
    era: Era
    only_with: tuple[Kind, Hashable] | None = None
    """If set, it is needed only in a program that has a sign of this kind and subject."""
    trait: Trait | None = None
    """If set, it is needed only for a release that has this trait."""


@cache
def _numbers() -> dict[Signs, int]:
    every = (each for row in rows_of(Behaviour) for each in all_signs(row.signs))
    return {signs: number for number, signs in enumerate(dict.fromkeys(every))}


@cache
def _index(field: str) -> dict[str, list[int]]:
    """For each entry in one field of the catalog's signs, the numbers of those that have it."""
    found = defaultdict(list)
    for signs, number in _numbers().items():
        for entry in getattr(signs, field):
            is_path = field in ("paths", "bases")
            found[interface("keras3").preferred(entry) if is_path else entry].append(number)
    return dict(found)


@cache
def _spellings(path: str) -> set[str]:
    """The paths by which a sign can mean this one: old and new, and the modules above them."""
    ends = {paths.canonical(path)[0], *(paths.follow(path, era).path for era in EVERY_ERA)}
    if rest := below_tensorflow(path):
        ends.add(f"tensorflow.{rest}")
    prefixes = {prefix for end in ends for prefix in paths.prefixes(paths.canonical(end)[0])}
    return prefixes | set(map(interface("keras3").preferred, prefixes))


def _entries(values: Values) -> Iterator[tuple[str, str, Iterable[ast.AST]]]:
    """Each field and entry of the catalog's signs that the file may have, with the places."""
    module, names = values.module, values.names
    chains = defaultdict(list)
    for node, path in names.chains:
        chains[path].append(node)
    for path, nodes in chains.items():
        yield from (("paths", entry, nodes) for entry in _spellings(path) & _index("paths").keys())
    for owner in module.all(ast.ClassDef):
        bases = {entry for path in names.lineage(owner).external for entry in _spellings(path)}
        bases.update(*map(interface("keras3").bases, bases))
        yield from (("bases", entry, [owner]) for entry in bases)
    for name in module.attributes.keys() & _index("attributes"):
        yield "attributes", name, module.attributes[name]
    for name in module.attributes.keys() & _index("assigned"):
        yield "assigned", name, module.assigned(name)
    for function in module.all(ast.FunctionDef):
        if function.name in _index("attributes") and type(module.parents[function]) is ast.ClassDef:
            yield "attributes", function.name, [function]
    for name in _index("keywords").keys() & module.keywords:
        yield "keywords", name, module.keywords[name]
    for text in module.strings.keys() & _index("strings"):
        yield "strings", text, module.strings[text]
    words = _words(values)
    listed = "\n".join(words)
    for expression in _index("words"):
        if found := re.search(f"^(?:{expression})$", listed, re.MULTILINE):
            yield "words", expression, words[found[0]]
    # What is fetched by name, or passed in a dict, shows only as a string.
    for field in ("attributes", "keywords"):
        for text in module.strings.keys() & _index(field):
            yield field, text, module.strings[text]


def _words(values: Values) -> dict[str, list[Any]]:
    """Every name and one-line string of the file, in the order of the alphabet, with its places."""
    module, found = values.module, defaultdict[str, list[Any]](list)
    for table in (module.names, module.attributes, module.keywords, module.strings):
        for word, nodes in table.items():
            if isinstance(word, str) and "\n" not in word:
                found[word] += nodes
    named: list[ast.FunctionDef | ast.alias] = [
        *module.all(ast.FunctionDef),
        *module.all(ast.alias),
    ]
    for node in named:
        found[node.name].append(node)
    for parameter in module.all(ast.arg):
        found[parameter.arg].append(parameter)
    return dict(sorted(found.items()))


def signs_in(values: Values, ported: Set[ast.AST]) -> Found:
    """`ported` holds the places that a rule turns into plain Keras 3."""
    for field, entry, nodes in _entries(values):
        numbers = _index(field).get(entry, ())
        for node in nodes if numbers else ():
            kind = Needs.PORTED if node in ported else Needs.SIGNS
            named = node.name if isinstance(node, ast.FunctionDef | ast.ClassDef) else None
            text = f"`{named or values.module.brief(node) if field == 'words' else entry}`"
            yield from (Seen(kind, node, text, number) for number in numbers)
            if kind is Needs.SIGNS:
                break


@cache
def _conditions(era: Era) -> list[tuple[str, list[int]]]:
    """Each behaviour, with the numbers of signs that ask for it if all of them show."""
    return [
        (row.name, [_numbers()[part] for part in parts])
        for row in rows_of(Behaviour, era)
        for each in row.signs
        for parts in [list(all_signs((each,)))]
        if all(era in part.eras for part in parts)
    ]


def needed(
    signs: Sequence[Sign], era: Era, kinds: Sequence[Kind] = (Needs.SIGNS,)
) -> dict[str, Sign]:
    """The names for `optcompat.enable`, each with the first sign that asks for it."""
    if not signs:
        return {}
    shown: dict[tuple[Kind, Hashable], Sign] = {(s.kind, s.subject): s for s in reversed(signs)}
    by_number = {s.subject: s for s in reversed(signs) if s.kind in kinds}
    found: dict[str, Sign] = {}
    for name, condition in _conditions(era):
        if name not in found and condition[0] in by_number and by_number.keys() >= set(condition):
            found[name] = by_number[condition[0]]
    for (_, shim), sign in shown.items():
        if (
            isinstance(shim, Shim)
            and shim.era == era
            and (shim.only_with in shown or not shim.only_with)
            and (shim.trait is None or era.has(shim.trait))
        ):
            found[shim.name] = sign
    return dict(sorted(found.items()))


@cache
def _needs() -> dict[str, set[str]]:
    return {row.name: set(row.needs) for row in rows_of(Behaviour)}


def implied(names: Iterable[str]) -> set[str]:
    """The behaviours that `optcompat.enable` switches on with these."""
    graph = _needs()
    return reachable((need for name in names for need in graph.get(name, ())), graph)
