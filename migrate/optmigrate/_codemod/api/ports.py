"""What becomes of a dotted path in Keras 3."""

import ast
import difflib
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from optcatalog.api import paths, rows_of
from optcatalog.api.releases import interface
from optcatalog.api.rows import Behaviour, Moved, NotCovered, Replaced, Signs
from optcatalog.eras import EVERY_ERA, Era
from optmigrate._codemod.optimizers.spellings import NAMESPACES
from optmigrate._codemod.resolve.names import Names
from optmigrate._codemod.resolve.roots import is_current


class Port(NamedTuple):
    new: str | None
    """What does the same now; None if nothing does."""
    works: bool = False
    """Whether the old path can stay."""
    row: Replaced | NotCovered | None = None


@cache
def load_catalog() -> None:
    """Read now what would be read at its first use."""
    for era in EVERY_ERA:
        interface(era.name)
        paths.arguments(era)
    _packages()


def all_signs(signs: tuple[Signs, ...]) -> Iterator[Signs]:
    for each in signs:
        yield each
        yield from all_signs(each.together_with)


@cache
def supplied_by_behaviours(era: Era, field: str) -> frozenset[str]:
    """The paths, attributes or keywords that Keras 3 may lack, since a behaviour sees to them."""
    signs = (each for row in rows_of(Behaviour, era) for each in row.signs)
    return frozenset(name for each in signs for name in getattr(each, field))


def in_keras3(path: str) -> str | None:
    """The path as Keras 3 has it, which for some old names is under `tensorflow.keras` only."""
    return next((p for p in (path, f"tensorflow.{path}") if p in interface("keras3")), None)


@cache
def _packages() -> frozenset[str]:
    """Every path that has names below it, in the catalog or in a release."""
    known = [*paths.ROOTS, *(old for era in EVERY_ERA for old in paths.names(era))]
    found = {prefix for path in known for prefix in paths.prefixes(path.rpartition(".")[0])}
    return frozenset(found | {paths.canonical(m)[0] for m in interface("keras3").modules})


@cache
def is_package(path: str, era: Era) -> bool:
    end = paths.follow(path, era)
    if end.row or end.path in NAMESPACES:
        return end.row is None
    written = paths.canonical(path)[0]
    is_known = not _packages().isdisjoint([path, written, paths.canonical(end.path)[0]])
    return is_known or (not end.moved and written in interface(era.name).modules)


@cache
def port(path: str, era: Era) -> Port:
    written, root = paths.canonical(path)
    end = paths.follow(path, era)
    if end.row:
        new = end.row.helper + end.rest if isinstance(end.row, Replaced) else None
        return Port(new, _is_in_tf_keras(root) and new == f"tensorflow.{written}", end.row)
    if _is_our_private_import(path) or not (root or end.moved):
        return Port(path, works=True)
    if end.path.rpartition(".")[0] in NAMESPACES and not end.path.startswith("keras."):
        return Port(None)  # A member of an old optimizers' module that no row is about.
    target, new_root = paths.canonical(end.path)
    if needs_old_names(path, era):
        return Port(path, works=True)
    if new_root is None or new_root.private:
        return Port(end.path)
    new = in_keras3(target)
    if new is None:
        is_kept = target in supplied_by_behaviours(era, "paths") or target.endswith("__")
        return Port(target, is_current(path) and target == written) if is_kept else Port(None)
    if root and root.path != "keras" and (twin := _twin_in_tf_keras(new, era)):
        return Port(twin)
    is_same = is_current(path) and target == written
    return Port(new, is_same and (new == target or _is_in_tf_keras(root)))


@cache
def needs_old_names(path: str, era: Era) -> bool:
    """Whether Keras 3 has this only in `keras.src`, which changes with each release."""
    is_private = paths.follow(path, era).path.startswith("keras.src.")
    return is_private and not path.startswith("keras.src.")


def _is_in_tf_keras(root: paths.Root | None) -> bool:
    return bool(root and root.alive and not root.private and root.path != "keras")


def _twin_in_tf_keras(path: str, era: Era) -> str | None:
    """The name in `tf.keras` for one that it lacks, such as `saving.*` and `mean_squared_error`."""
    twins: list[str] = []
    if path.startswith("keras.saving."):
        twins = [path.replace("saving", other, 1) for other in ("models", "utils")]
    elif f"tensorflow.{path}" in paths.names(era):
        moves = (row for row in rows_of(Moved, era) if row.new == path)
        twins = sorted((row.old for row in moves if row.old.startswith("keras.")), reverse=True)
    return next(filter(None, map(in_keras3, twins)), None)


def _is_our_private_import(path: str) -> bool:
    """Whether a row sends old code to this private path of Keras 3."""
    return path.startswith("keras.src.") and any(
        f"{row.new}.".startswith(f"{path}.") or path.startswith(f"{row.new}.")
        for row in rows_of(Moved)
        if row.new.startswith("keras.src.")
    )


@cache
def _keras3_index() -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """The paths that end in each name, and the names in each module."""
    by_name, by_parent = defaultdict(list), defaultdict(list)
    for path in interface("keras3"):
        parent, _, name = path.rpartition(".")
        by_name[name].append(path)
        by_parent[parent].append(name)
    return by_name, by_parent


@cache
def way_out(path: str, era: Era) -> str:
    """What to do about a path that has no port."""
    row = port(path, era).row
    if isinstance(row, NotCovered):
        return row.way_out
    parent, _, name = paths.follow(path, era).path.rpartition(".")
    by_name, by_parent = _keras3_index()
    siblings = by_parent.get(parent, ()) if len(name) > 3 else ()
    near = by_name.get(name) or [
        f"{parent}.{n}" for n in difflib.get_close_matches(name, siblings, 1, 0.8)
    ]
    hint = f"See whether `{near[0]}` does what you need. Otherwise copy" if near else "Copy"
    return f"{hint} it from Keras 2's source, or do without it."


def named_object(names: Names, top: ast.expr, era: Era) -> tuple[ast.expr, list[str]]:
    """The part of a chain that names a class, a function or a value, with its paths.

    That is `keras.Model` in `keras.Model.from_config`. For a module, it is the whole chain.
    """
    node = top
    while isinstance(node, ast.Attribute):
        holders = names.paths(node.value)
        if not holders or any(is_package(path, era) for path in holders):
            break
        node = node.value
    return node, sorted(names.paths(node))
