"""What one file tells the rest of its project."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial

from optmigrate._codemod.api.needs import signs_in
from optmigrate._codemod.optimizers.signs import era, legacy, sharing, sparse, training
from optmigrate._codemod.resolve.reach import Mentions, mentions_of, owner_of
from optmigrate._codemod.resolve.signs import Seen, Sign
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.rules import all_rules
from optmigrate._codemod.source.syntax import start_of


@dataclass(frozen=True)
class Survey:
    signs: Sequence[Sign]
    mentions: Mentions


def survey_of(values: Values) -> Survey:
    """Of signs that differ only in their place and wording, the first is kept."""
    module, path = values.module, values.names.path
    collectors = [subject.collect for subject in (sparse, training, era, sharing, legacy)]
    collectors += [rule.collect for rule in all_rules().values() if rule.collect]
    ported = {node for rule in all_rules().values() if rule.ports for node in rule.ports(values)}
    collectors.append(partial(signs_in, ported=ported))
    first: dict[Hashable, tuple[Seen, str | None]] = {}
    for collect in collectors:
        for seen in collect(values):
            owner = owner_of(module, seen.node) if seen.only_if_used else None
            key = seen.kind, seen.subject, seen.sites, owner
            if key not in first or start_of(seen.node) < start_of(first[key][0].node):
                first[key] = seen, owner
    signs = [
        Sign(s.kind, s.text, path, *module.line_in_cell(s.node), s.subject, s.sites, owner)
        for s, owner in first.values()
    ]
    signs.sort(key=lambda sign: (sign.cell or 0, sign.line, sign.text))
    return Survey(signs, mentions_of(values.names))
