"""What one file tells the rest of its project."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from optmigrate._codemod.optimizers.signs import (
    Kind,
    Seen,
    Sign,
    Sites,
    era,
    legacy,
    sharing,
    sparse,
    training,
)
from optmigrate._codemod.resolve.reach import Mentions, mentions_of, owner_of
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.source.module import start_of

# Of other kinds, the first sign in a file says all that there is to say.
_TOLD_APART_BY_TEXT = (Kind.NAME, Kind.OWN_METHOD, Kind.NOT_FLOAT, Kind.EPOCH_SCHEDULE)


@dataclass(frozen=True)
class Survey:
    signs: Sequence[Sign]
    mentions: Mentions


def survey_of(values: Values) -> Survey:
    first: dict[tuple[Kind, str, Sites, str], Seen] = {}
    for subject in (sparse, training, era, sharing, legacy):
        for seen in subject.collect(values):
            owner = owner_of(values.module, seen.node) if seen.kind is Kind.SPARSE else ""
            text = seen.text if seen.kind in _TOLD_APART_BY_TEXT else ""
            key = seen.kind, text, _sites(values, seen), owner
            if key not in first or start_of(seen.node) < start_of(first[key].node):
                first[key] = seen
    signs = []
    for (kind, _, sites, owner), seen in first.items():
        cell, line = values.module.line_in_cell(seen.node)
        signs.append(Sign(kind, seen.text, values.names.path, cell, line, sites, owner))
    signs.sort(key=lambda sign: (sign.cell or 0, sign.line, sign.text))
    return Survey(signs, mentions_of(values.names))


def _sites(values: Values, seen: Seen) -> Sites:
    if seen.optimizer is None:
        return None
    made = [o for o in values.origins(seen.optimizer) if not isinstance(o, ast.Constant)]
    if made and all(map(values.makes_optimizer, made)):
        return frozenset(map(start_of, made))
    return None
