"""From a dotted path in old code to the rows that are about it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any

from optcatalog.api import rows_of
from optcatalog.api.releases import Signature, interface
from optcatalog.api.rows import Arguments, Moved, NotCovered, Replaced
from optcatalog.eras import TF215, Era

NameRow = Moved | Replaced | NotCovered


@dataclass(frozen=True)
class Root:
    """One way to reach Keras, or a part of it."""

    path: str
    stands_for: str = "keras"
    alive: bool = False
    """Whether it leads to Keras 3."""
    importable: bool = False
    """Whether it does so in an import statement too. `tf.optimizers` is only an attribute now."""
    private: bool = False
    """Whether it names source files, not the exported interface."""
    era: Era | None = None
    """Set for a separate package that still is Keras 2. `run` leaves that alone."""


_TENSORFLOWS = ("tensorflow", "tensorflow.compat.v2")
_GENERATED = (".api", ".api._v1.keras", ".api._v2.keras")
ROOTS = {
    root.path: root
    for root in (
        *(
            Root(path, alive=True, importable=True)
            for path in ("keras", "tensorflow.keras", "keras._tf_keras.keras")
        ),
        Root("keras.src", alive=True, importable=True, private=True),
        *(Root(f"tensorflow.compat.{version}.keras", alive=True) for version in ("v1", "v2")),
        *(
            Root(f"{tensorflow}.{part}", f"keras.{part}", alive=True)
            for tensorflow in _TENSORFLOWS
            for part in ("initializers", "losses", "metrics", "optimizers")
        ),
        *(Root(f"keras{generated}") for generated in _GENERATED),
        *(
            Root(f"{tensorflow}.python.keras{generated}", private=True)
            for tensorflow in ("tensorflow", "tensorflow_core")
            for generated in ("", ".api.keras", *_GENERATED[1:])
        ),
        *(Root(f"tensorflow.contrib.keras{part}") for part in ("", ".api.keras", ".python.keras")),
        Root("keras_applications", "keras.applications"),
        Root("keras_preprocessing", "keras.preprocessing"),
        *(Root(f"tf_keras{generated}", era=TF215) for generated in ("", *_GENERATED[1:])),
        Root("tf_keras.src", private=True, era=TF215),
    )
}


@dataclass(frozen=True)
class Destination:
    """Where a path ends up."""

    path: str
    """After every move. It may start at `tensorflow.keras`, where Keras 3 keeps some old names."""
    moved: bool = False
    row: Replaced | NotCovered | None = None
    rest: str = ""
    """What follows the row's name in the path, with its dot."""
    leaves_tf: bool = False
    """Whether the name must be taken from plain `keras`, since Keras 3's `tf.keras` lacks it."""


def prefixes(path: str) -> Iterator[str]:
    """`a.b.c`, `a.b`, `a`."""
    while path:
        yield path
        path = path.rpartition(".")[0]


@cache
def canonical(path: str) -> tuple[str, Root | None]:
    """`tensorflow.python.keras.layers.Dense` gives `keras.layers.Dense`, and the root it had."""
    root = next((ROOTS[prefix] for prefix in prefixes(path) if prefix in ROOTS), None)
    return (root.stands_for + path[len(root.path) :], root) if root else (path, None)


@cache
def follow(path: str, era: Era) -> Destination:
    """Apply the row with the longest match, again and again until the path stays."""
    rows, moved = names(era), False
    current, root = canonical(path)
    if root and root.path in rows:  # TensorFlow 1's `tf.losses` was not Keras's.
        current = path
    if root and root.alive and root.path.startswith("tensorflow") and current != path:
        if f"tensorflow.{current}" in rows:
            return Destination(current, moved=True, leaves_tf=True)
        if isinstance(rows.get(current), Moved) and f"tensorflow.{current}" in interface("keras3"):
            return Destination(f"tensorflow.{current}")
    while row := next((rows[prefix] for prefix in prefixes(current) if prefix in rows), None):
        rest = current[len(row.old) :]
        if not isinstance(row, Moved):
            return Destination(current, moved, row, rest)
        current, moved = row.new + rest, True
    return Destination(current, moved)


def is_member(row: NameRow) -> bool:
    """Whether the row is about a method or attribute of a class."""
    return row.old.split(".")[-2][0].isupper() if "." in row.old else False


@cache
def names(era: Era) -> Mapping[str, NameRow]:
    """The rows about modules and what is in them, by their old paths."""
    return {row.old: row for row in _name_rows(era) if not is_member(row)}


@cache
def members(era: Era) -> Mapping[str, list[Replaced | NotCovered]]:
    """The rows about methods and attributes, by the member's name."""
    found: dict[str, list[Replaced | NotCovered]] = {}
    for row in _name_rows(era):
        if is_member(row) and not isinstance(row, Moved):
            found.setdefault(row.old.rpartition(".")[2], []).append(row)
    return found


def _name_rows(era: Era) -> list[NameRow]:
    return [*rows_of(Moved, era), *rows_of(Replaced, era), *rows_of(NotCovered, era)]


@cache
def arguments(era: Era) -> Mapping[str, Arguments]:
    """One row for each callable, merged from all that are about it, by its preferred path."""
    merged: dict[str, Arguments] = {}
    for row in rows_of(Arguments, era):
        path = row.path if row.only_this_name else preferred(row.path)
        merged[path] = _merge(merged[path], row) if path in merged else row
    return merged


def arguments_of(path: str, era: Era) -> Arguments | None:
    """The row for a callable under any of its names. A class's bases have rows of their own."""
    return arguments(era).get(canonical(path)[0]) or arguments(era).get(preferred(path))


def keras3_signature(path: str) -> Signature:
    """Raises KeyError unless Keras 3 has a callable at this path."""
    found = interface("keras3").signature(preferred(path))
    if found is None:
        raise KeyError(path)
    return found


@cache
def preferred(path: str) -> str:
    """One path for all the names that Keras 3 has for a thing."""
    keras3, path = interface("keras3"), canonical(path)[0]
    only_in_tf = path not in keras3 and f"tensorflow.{path}" in keras3
    return keras3.preferred(f"tensorflow.{path}" if only_in_tf else path)


def _merge(first: Arguments, second: Arguments) -> Arguments:
    changes: dict[str, Any] = {}
    for field in fields(Arguments):
        a, b = getattr(first, field.name), getattr(second, field.name)
        if isinstance(a, Mapping):
            changes[field.name] = {**a, **b}
        elif field.name in ("dropped", "as_tuple", "as_int", "for_helper"):
            changes[field.name] = tuple(dict.fromkeys(a + b))
        else:
            changes[field.name] = a or b
    return replace(first, **changes)
