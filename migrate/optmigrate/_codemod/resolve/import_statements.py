"""The new import statements, once it is decided what each imported name is to come from."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Mapping

from optmigrate._codemod.resolve.names import source_of
from optmigrate._codemod.source.editor import Editor
from optmigrate._codemod.source.module import Module
from optmigrate._codemod.source.syntax import bound_name, start_of

Import = ast.Import | ast.ImportFrom
_LONGEST_LINE = 100


def _source(statement: Import) -> str:
    return source_of(statement) if isinstance(statement, ast.ImportFrom) else ""


def _line(source: str, members: list[str]) -> str:
    return (
        f"from {source} import {', '.join(members)}" if source else f"import {', '.join(members)}"
    )


def _run_of(module: Module, statement: ast.stmt) -> list[Import]:
    """The imports that stand together with this one."""
    block, index = module.position_of(statement)
    cell = module.line_in_cell(statement)[0]

    def imports(indices: range) -> list[Import]:
        found = []
        for other in map(block.__getitem__, indices):
            if not isinstance(other, Import) or module.line_in_cell(other)[0] != cell:
                break
            found.append(other)
        return found

    return imports(range(index, -1, -1))[::-1] + imports(range(index + 1, len(block)))


def new_imports(
    editor: Editor, fates: Mapping[ast.alias, str | None], may_change: Callable[[ast.AST], bool]
) -> dict[ast.stmt, list[str | None]]:
    """`fates` has the new path for each alias that changes, or None if it goes.

    A moved name joins a neighbouring import from its new module, and is not imported twice.
    """
    module = editor.module
    added: dict[Import, dict[str, list[str]]] = defaultdict(dict)

    def kept(statement: Import) -> list[str]:
        return [ast.unparse(alias) for alias in statement.names if alias not in fates]

    def held(statement: Import, source: str) -> list[str]:
        own = kept(statement) if _source(statement) == source else []
        return own + added.get(statement, {}).get(source, [])

    for alias in sorted(fates, key=start_of):
        statement, path = module.parents[alias], fates[alias]
        assert isinstance(statement, Import)
        added.setdefault(statement, {})
        if path is None:
            continue
        from_tensorflow = (_source(statement) or alias.name).startswith(("tensorflow", "tf_keras"))
        if from_tensorflow and path.startswith("keras.") and not path.startswith("keras.src."):
            path = f"tensorflow.{path}"
        (source, _, member), name = path.rpartition("."), bound_name(alias)
        member += "" if member == name else f" as {name}"
        neighbours = {s: held(s, source) for s in _run_of(module, statement)}
        if not any(member in members for members in neighbours.values()):
            hosts = [
                host
                for host, members in neighbours.items()
                if members and source and "*" not in (*members, member) and may_change(host)
                if len(_line(source, [*members, member])) <= _LONGEST_LINE
            ]
            host = statement if source in added[statement] or not hosts else hosts[0]
            added[host].setdefault(source, []).append(member)
    return {s: _statements(editor, s, kept(s), groups, fates) for s, groups in added.items()}


def _statements(
    editor: Editor,
    statement: Import,
    kept: list[str],
    groups: dict[str, list[str]],
    fates: Mapping[ast.alias, str | None],
) -> list[str | None]:
    new: list[str | None] = []
    if kept:
        from optmigrate._codemod.source.fragments import edited_import

        gone = [alias for alias in statement.names if alias in fates]
        new.append(edited_import(editor, statement, gone, groups.pop(_source(statement), [])))
    elif _source(statement) and len(groups) == 1:
        [(source, members)] = groups.items()
        if source and members == [ast.unparse(alias) for alias in statement.names]:
            # Only the module changes, so the layout can stay.
            text = editor.module.text(statement)
            return [re.sub(r"(?<=from)(\s+)[\w.]+", rf"\g<1>{source}", text, count=1)]
    return new + [_line(source, members) for source, members in groups.items()]
