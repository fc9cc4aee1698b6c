"""Writes the parts of the manual that come from the catalog: `python -m tests.catalog_pages`."""

import re
from collections import defaultdict
from pathlib import Path

from optcatalog.api import paths, rows_of
from optcatalog.api.module_paths import LEAKED_BY_STAR_IMPORT
from optcatalog.api.releases import interface
from optcatalog.api.rows import Arguments, Behaviour, Moved, NotCovered, Replaced
from optcatalog.api.tensorflow1 import IN_COMPAT_V1
from optcatalog.eras import EVERY_ERA

DOCS = Path(__file__).parents[1] / "docs"
PAGES = ("coverage.md", "errors.md")
KERAS3 = interface("keras3")
RELEASES = ("Keras 2.2.4", "Keras 2.3.1", "tf.keras 2.10", "tf.keras 2.15")
_PART = re.compile(r"(<!-- from the catalog: (\w+) -->\n).*?(<!-- end -->)", re.S)


def short(path):
    return re.sub(r"^tensorflow\b", "tf", path.removeprefix("keras."))


def listed(names):
    return ", ".join(
        f"`{short(name)}`" for name in sorted(set(names), key=lambda n: (n.lower(), n))
    )


def by_parent(names):
    """`layers.*`: Dense, Dropout takes less room than two paths."""
    children = grouped(short(name).rpartition(".")[::2] for name in set(names))
    parts = []
    for last, parents in grouped((tuple(sorted(last)), parent) for parent, last in children):
        if len(last) == 1:
            parts += [f"`{parent}.{last[0]}`".replace("`.", "`") for parent in parents]
        else:
            stars = ", ".join(f"`{parent or 'keras'}.*`" for parent in parents)
            parts.append(f"{stars}: {', '.join(last)}")
    return "; ".join(sorted(parts))


def table(heading, lines):
    rule = ["---"] * len(heading)
    return "".join(f"| {' | '.join(map(str, cells))} |\n" for cells in (heading, rule, *lines))


def grouped(pairs):
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return sorted(groups.items())


def eras_of(row):
    return "all" if set(row.eras) == set(EVERY_ERA) else ", ".join(era.name for era in row.eras)


def is_tensorflow1(row):
    """Those that differ only by `compat.v1` are too many to list."""
    return row.old.removeprefix("tensorflow.") in IN_COMPAT_V1


def is_let_out(row):
    return (
        isinstance(row, Moved) and LEAKED_BY_STAR_IMPORT.get(row.old.rpartition(".")[2]) == row.new
    )


def name_rows(kind):
    return [row for row in rows_of(kind) if not (is_tensorflow1(row) or is_let_out(row))]


def is_module(row):
    end = paths.follow(row.old, row.eras[0]).path
    modules = (*KERAS3.modules, *(era.home for era in EVERY_ERA))
    return end in modules or any(old.startswith(f"{end}.") for old in paths.names(row.eras[0]))


def counts():
    lines = []
    for era, release in zip(EVERY_ERA, RELEASES, strict=True):
        names = list(interface(era.name))
        root = "" if era.standalone else "tensorflow."
        ends = [paths.follow(root + name, era) for name in names]
        gone = sum(isinstance(end.row, NotCovered) for end in ends)
        there = sum(
            not (end.moved or end.row) and paths.preferred(end.path) in KERAS3 for end in ends
        )
        share = f"{(len(names) - gone) / len(names):.1%}"
        lines.append((release, len(names), there, len(names) - gone - there, gone, share))
    return table(
        ("Release", "Names", "Left as they are", "Brought back", "Not covered", "Work"), lines
    )


def behaviours():
    lines = [(f"`{row.name}`", eras_of(row), row.description) for row in rows_of(Behaviour)]
    return table(("Name", "Eras", "In Keras 2"), sorted(lines))


def roots():
    gone = [(root.stands_for, path) for path, root in paths.ROOTS.items() if not root.era]
    return table(
        ("Keras 3", "Other ways to it"),
        [(f"`{new}`", ", ".join(f"`{p}`" for p in old if p != new)) for new, old in grouped(gone)],
    )


def modules():
    ends = [
        (paths.follow(row.old, row.eras[0]).path, row.old)
        for row in name_rows(Moved)
        if is_module(row)
    ]
    return table(
        ("Now", "Old modules"), [(f"`{new}`", by_parent(old)) for new, old in grouped(ends)]
    )


def moved():
    kept, renamed = [], []
    for row in name_rows(Moved):
        home, _, name = row.new.rpartition(".")
        if not is_module(row):
            same = home and row.old.endswith(f".{name}")
            (kept if same else renamed).append(
                (f"in `{home}`" if same else f"`{row.new}`", row.old)
            )
    lines = [(new, by_parent(old)) for new, old in (*grouped(kept), *grouped(renamed))]
    return table(("Now", "Old names"), lines)


def replaced():
    helpers = [(row.helper.rpartition(".")[0], row.old) for row in rows_of(Replaced)]
    return table(
        ("Now in", "Old names"), [(f"`{new}`", by_parent(old)) for new, old in grouped(helpers)]
    )


def changes_of(row):
    """Each change, under the heading of its column."""
    yield from (("Renamed", f"`{old}` to `{new}`") for old, new in row.renamed.items())
    yield from (("Dropped", f"`{name}`") for name in row.dropped if name not in row.for_helper)
    yield from (("Works as before", f"`{name}`") for name in row.for_helper)
    yield from (("Works as before", f"a bare number for `{name}`") for name in row.as_tuple)
    yield from (("Works as before", f"a float or a tensor for `{name}`") for name in row.as_int)
    yield from (("Works as before", f"the default `{k}={v!r}`") for k, v in row.defaults.items())
    if row.positional:
        yield "Works as before", "the order of positional arguments"


def arguments():
    rows = [row for era in EVERY_ERA for row in paths.arguments(era).values()]
    changes = grouped((change, row.path) for row in rows for change in changes_of(row))
    columns = ("Renamed", "Dropped", "Works as before")
    lines = [
        (of, *(", ".join(text for kind, text in what if kind == column) for column in columns))
        for of, what in grouped((by_parent(callables), change) for change, callables in changes)
    ]
    return table(("Of", *columns), lines)


def not_covered():
    names = [(row.way_out, row.old) for row in name_rows(NotCovered)]
    names += [
        (way_out, f"{row.path}({keyword}=)")
        for row in rows_of(Arguments)
        for keyword, way_out in row.refused.items()
    ]
    return table(
        ("Gone", "The way out"), sorted((by_parent(old), way) for way, old in grouped(names))
    )


def messages():
    """Keras 3's messages, with `X` for what differs."""
    old_modules = [row.old for row in name_rows(Moved) if is_module(row)]
    in_a_release = {module for era in EVERY_ERA for module in interface(era.name).modules}
    members = [row.old for row in rows_of(Replaced) if paths.is_member(row)]
    keywords = defaultdict(set)
    for row in rows_of(Arguments):
        keywords[row.path] |= {*row.renamed, *row.dropped, *row.for_helper}
    of_layers = {path for path in keywords if re.fullmatch(r"keras\.layers\.[A-Z]\w+", path)}
    numpy = [row.old for row in name_rows(Moved | Replaced) if row.old.startswith("numpy.")]

    def words(names):
        return listed(name.rpartition(".")[2] for name in names)

    lines = [
        (
            "`No module named 'keras.X'`",
            listed(in_a_release.intersection(old_modules)) + ", and [more](coverage.md#modules)",
        ),
        ("`object has no attribute 'X'`", words(members)),
        (
            "`Unrecognized keyword arguments passed to`",
            words(word for path in of_layers for word in keywords[path]),
        ),
        (
            "`got an unexpected keyword argument 'X'`",
            words(word for path in keywords.keys() - of_layers for word in keywords[path]),
        ),
        (
            "`module 'numpy' has no attribute 'X'`",
            words(numpy) + ". Or it says that X was removed.",
        ),
        (
            "`cannot import name 'X'`",
            "[A moved name](coverage.md#names), or [a helper's](coverage.md#helpers)",
        ),
    ]
    return table(("Message", "What it names"), lines)


def page(name):
    """The page as it should be."""
    text = (DOCS / name).read_text("utf-8")
    return _PART.sub(lambda part: part[1] + globals()[part[2]]() + part[3], text)


if __name__ == "__main__":
    for name in PAGES:
        (DOCS / name).write_text(page(name), "utf-8")
