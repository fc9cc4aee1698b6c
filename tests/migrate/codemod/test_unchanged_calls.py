"""The quick test that spares most calls their translation never hides an edit or a finding."""

import ast
from pathlib import Path

import pytest

from optcatalog.api import paths
from optcatalog.api.releases import interface
from optcatalog.eras import EVERY_ERA
from optmigrate._codemod.api.arguments import Translation, is_unchanged, translate
from optmigrate._codemod.api.callees import callee_of
from optmigrate._codemod.resolve.layout import ProjectLayout
from optmigrate._codemod.resolve.names import Names, interface_of
from optmigrate._codemod.resolve.values import Values
from optmigrate._codemod.source.module import Module
from optmigrate._codemod.source.script import SourceText


def calls_of(callee):
    """With each number of positional arguments, and each keyword on each value of a row's."""
    rows = callee.rows
    tables = [table for row in rows for table in row.values.values()]
    values = ["2.5", *(repr(old) for table in tables for old in table)]
    keywords = {*callee.old_keywords, *callee.new_keywords, *(k for r in rows for k in r.renamed)}
    lines = [f"f({'2.5, ' * count})" for count in range(len(callee.order) + 1)]
    lines += ["f(*more)", "f(**more)"]
    lines += [f"f({name}={value})" for name in keywords for value in values]
    module, path = Module(SourceText("\n".join(lines).encode())), Path("/project/train.py")
    return Values(Names(path, module, ProjectLayout({path: interface_of(module)}))), module.all(
        ast.Call
    )


@pytest.mark.parametrize("era", EVERY_ERA, ids=lambda era: era.name)
def test_a_call_that_counts_as_unchanged_has_nothing_to_translate(era):
    spared = 0
    for path in filter(interface("keras3").__contains__, paths.arguments(era)):
        callee = callee_of(path, path, era)
        values, calls = calls_of(callee)
        for call in (call for call in calls if is_unchanged(call, callee)):
            assert translate(values, call, callee, era) == Translation(), (path, ast.unparse(call))
            spared += 1
    assert spared > 100
